"""cotevo sql: queries the views."""

import math
from decimal import Decimal
from pathlib import Path

import click

from ..errors import InputError
from .terminal import json_option, say, show_json, show_table

_MOST_ROWS_SHOWN = 200
_CHANGES = {"CREATE", "DROP", "ALTER"}


@click.command()
@click.argument("query")
@json_option
def sql(query: str, as_json: bool) -> None:
    """Query the views with DuckDB. Try: SHOW TABLES"""
    import duckdb

    from ..config.loading import find_project
    from ..warehouse.store import Store
    from ..warehouse.views import create_views

    paths = find_project(Path())
    if not query.strip(" \t\n;"):
        raise InputError("The query is empty.", 'Try: cotevo sql "SHOW TABLES"')
    with duckdb.connect() as db:
        create_views(Store(paths, db))
        try:
            names = [column[0] for column in db.execute(query).description]
            rows = db.fetchall() if as_json else db.fetchmany(_MOST_ROWS_SHOWN + 1)
        except duckdb.Error as error:
            raise InputError(str(error), "SHOW TABLES lists the views, and DESCRIBE samples their columns.") from None
        if db.extract_statements(query)[-1].type.name in _CHANGES:
            say("Nothing was changed: the views are made afresh for each query, and stored rows cannot be edited.")
    if not as_json:
        show_table(names, rows[:_MOST_ROWS_SHOWN])
        if len(rows) > _MOST_ROWS_SHOWN:
            say(f"Only the first {_MOST_ROWS_SHOWN} rows are shown. --json prints them all.")
        return
    keys = _distinct(names)
    show_json([dict(zip(keys, map(_as_json, row), strict=True)) for row in rows])


def _distinct(names: list[str]) -> list[str]:
    """A join can return two columns of one name, and an object can hold only one."""
    keys: list[str] = []
    for name in names:
        while name in keys:
            name += "_1"
        keys.append(name)
    return keys


def _as_json(value: object) -> object:
    match value:
        case Decimal():
            return float(value)
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return [_as_json(item) for item in value]
        case dict():
            return {str(key): _as_json(item) for key, item in value.items()}
        case _:
            return value
