"""SQL for the places where DuckDB takes no parameters: a view's definition."""

import glob
from collections.abc import Sequence
from pathlib import Path

LARGEST_ROW_BYTES = 2**27


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def pattern(path: Path, rest: str = "") -> str:
    """DuckDB reads every file name as a glob, and a project's folder may be called `runs [old]`."""
    return glob.escape(str(path)) + rest


def column_types(columns: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items()) + "}"


def select_parquet(patterns: Sequence[str], columns: dict[str, str]) -> str:
    if not patterns:
        return select_nothing(columns)
    return f"SELECT * FROM read_parquet([{', '.join(map(literal, patterns))}], hive_partitioning = false)"


def select_json_lines(files: str, columns: dict[str, str], *, skip_torn: bool = False) -> str:
    return (
        f"SELECT * FROM read_ndjson({literal(files)}, columns = {column_types(columns)}, hive_partitioning = false,"
        f" maximum_object_size = {LARGEST_ROW_BYTES}, ignore_errors = {skip_torn})"
    )


def select_nothing(columns: dict[str, str]) -> str:
    nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
    return f"SELECT * FROM (SELECT {nulls} WHERE false)"
