"""cotevo demo: the whole pipeline on a bundled example, with small real models and no key."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from ..errors import InputError
from .audit import read_trail, show_trail
from .init import copy_starter
from .run import run_experiment
from .status import read_standing, show_standing
from .terminal import say, show

_EXPERIMENT = "demo"


@click.command()
@click.argument("folder", metavar="[DIR]", default="cotevo-demo", type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path) -> None:
    """Run everything on a small example, with no key. It becomes a project in DIR."""
    from ..config.loading import load_project

    if (folder / "cotevo.toml").exists() and _EXPERIMENT not in load_project(folder).config.experiments:
        raise InputError(f"{folder} holds another project.", "Name a new folder.")
    copy_starter("demo", folder)
    say(f"The demo is a project in {folder}. Its first run downloads about 800 MB of models.")
    run_experiment(folder, _EXPERIMENT)

    show()
    show_trail(read_trail(folder, _most_evolved_sample(folder)))
    show_standing(read_standing(folder, _EXPERIMENT))
    command = "cotevo" if shutil.which("cotevo") else shlex.quote(str(Path(sys.executable).with_name("cotevo")))
    show("\nA few samples and a few held-out problems show the steps. They are too few to show a gain.")
    show(f"Next, see the assets in Dagster:\n  cd {shlex.quote(str(folder))} && {command} ui")


def _most_evolved_sample(folder: Path) -> str:
    import duckdb

    from ..config.loading import find_project

    with duckdb.connect(find_project(folder).catalog, read_only=True) as db:
        query = "SELECT sample_id FROM samples WHERE experiment = ? ORDER BY generation DESC, fitness DESC, sample_id"
        return str(db.execute(query, [_EXPERIMENT]).fetchall()[0][0])
