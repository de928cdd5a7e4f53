"""The [datasets] tables."""

from pathlib import Path

from .base import Table


class Columns(Table):
    """The file's own name for each field, where it is not a common one."""

    id: str | None = None
    question: str | None = None
    answer: str | None = None
    choices: str | None = None


class DatasetConfig(Table):
    path: Path
    task: str
    columns: Columns = Columns()
