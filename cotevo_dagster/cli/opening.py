"""Opening the project in the current folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ..config.loading import load_project
from ..pipeline.workbench import RunOptions, Workbench, open_workbench


@contextmanager
def open_experiment(experiment: str, options: RunOptions, root: Path = Path()) -> Iterator[Workbench]:
    project = load_project(root)
    with duckdb.connect() as db, open_workbench(project, experiment, db, options) as bench:
        yield bench
