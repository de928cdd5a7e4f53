"""Files to rows. Scalars come out as the text that was typed, and each row knows its line."""

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError

_FAULTS_SHOWN = 10
_JSON_LAYOUT = "Put one whole object on each line, or all of them in one list."
_LONGEST_CELL = 2**31 - 1
# Widened directly, a single-precision 0.1 gains digits that nobody typed. Time zones would need pytz.
_CASTS = {
    "FLOAT": "::VARCHAR::DOUBLE",
    "FLOAT[]": "::VARCHAR[]::DOUBLE[]",
    "TIMESTAMP WITH TIME ZONE": "::VARCHAR",
}
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class Row(NamedTuple):
    line: int
    """As an editor counts. In Parquet, the row's number."""
    cells: tuple[tuple[str, object], ...]

    def get(self, column: str | None) -> object:
        """Case and spacing in the column's name do not matter."""
        values = [value for name, value in self.cells if column and column_key(name) == column_key(column)]
        if any(value != values[0] for value in values[1:]):
            raise RowError(f"It has {len(values)} different values named {column!r}.", "Rename all but one.")
        return values[0] if values else None


class RowError(Exception):
    """One row is unusable. Its arguments are the cause and the remedy."""


class Faults:
    """Collects a file's bad rows, so that the user can fix them all in one go."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._faults: list[tuple[int, str]] = []

    def add(self, line: int, cause: str, remedy: str = "") -> None:
        self._faults.append((line, f"{cause} {remedy}".strip()))

    def raise_any(self) -> None:
        count = len(self._faults)
        if not count:
            return
        lines = [f"{self._path} has {count} bad row{'s' if count > 1 else ''}:"]
        lines += [f"  row {line}: {fault}" for line, fault in sorted(self._faults)[:_FAULTS_SHOWN]]
        if count > _FAULTS_SHOWN:
            lines.append(f"  and {count - _FAULTS_SHOWN} more")
        raise InputError("\n".join(lines), "Fix or remove each, then run the command again.")


@cache
def column_key(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def cell_text(value: object, what: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else _drop_zero_fraction(repr(value))
        case list() | tuple() | dict() | bytes():
            raise RowError(f"The {what} is not text or a number.", "Give it as one plain value.")
    text = str(value).strip()
    if re.search(r"[\ud800-\udfff]", text):
        raise RowError(f"The {what} holds half of a Unicode surrogate pair.", "Remove that \\u escape.")
    return text


def read_rows(path: Path, faults: Faults) -> list[Row]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson" | ".json":
            return read_json_rows(path, faults)
        case ".csv":
            return list(_delimited_rows(_read_text(path), ",;\t", faults))
        case ".tsv":
            return list(_delimited_rows(_read_text(path), "\t", faults))
        case ".parquet":
            return _parquet_rows(path)
    raise InputError(
        f"{path} is not a kind of file that cotevo reads.",
        "Name one file that ends in .jsonl, .json, .csv, .tsv or .parquet.",
    )


def read_json_rows(path: Path, faults: Faults) -> list[Row]:
    """A list of objects, or one object a line: both are commonly saved as .json."""
    text = _read_text(path)
    if text.lstrip().partition("\n")[0].strip() == "{":
        raise InputError(f"{path} spreads one object over several lines.", _JSON_LAYOUT)
    rows = []
    for line, item in _list_items(text, path) if text.lstrip().startswith("[") else _lines(text, faults):
        if isinstance(item, dict):
            rows.append(Row(line, tuple(item.items())))
        else:
            faults.add(line, "It is not a JSON object.", 'Write it as {"name": value, ...}.')
    return rows


def _drop_zero_fraction(number: str) -> str:
    """Data frames write whole numbers as 18.0 once their column has a gap or a decimal."""
    return number.removesuffix(".0")


# Unlike orjson, this can keep 2.50 and 30-digit integers as typed, and tells where an item ends.
JSON_AS_TYPED = json.JSONDecoder(parse_int=str, parse_float=_drop_zero_fraction)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text, at row {line}.", "Save it as UTF-8.") from error


def _lines(text: str, faults: Faults) -> Iterator[tuple[int, object]]:
    # Not splitlines(), which also breaks at characters that JSON strings may hold.
    for line, source in enumerate(text.split("\n"), start=1):
        if not source.strip():
            continue
        try:
            yield line, JSON_AS_TYPED.decode(source)
        except json.JSONDecodeError as error:
            faults.add(
                line,
                f"It is not valid JSON ({error.msg}: column {error.colno}).",
                _JSON_LAYOUT,
            )


def _list_items(text: str, path: Path) -> Iterator[tuple[int, object]]:
    try:
        items = JSON_AS_TYPED.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at row {error.lineno}, column {error.colno}: {error.msg}.",
            _JSON_LAYOUT,
        ) from error
    line, counted, end = 1, 0, text.index("[") + 1
    for item in items:
        gap = _BETWEEN_ITEMS.match(text, end)
        start = gap.end() if gap else end
        line, counted = line + text.count("\n", counted, start), start
        _, end = JSON_AS_TYPED.raw_decode(text, start)
        yield line, item


def _delimited_rows(text: str, delimiters: str, faults: Faults) -> Iterator[Row]:
    # Spreadsheets save CSV with semicolons wherever the comma is the decimal mark.
    delimiter = max(delimiters, key=text.lstrip().partition("\n")[0].count)
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            faults.add(line, f"Its quotes are broken ({error}).", "Quote the cell, and double quotes in it.")
            continue
        if cells == header or not "".join(cells).strip():
            continue
        if not header:
            header = cells
        elif _width(cells) > _width(header) or len(cells) < _width(header):
            faults.add(
                line,
                f"It has {len(cells)} cells, but the header names {_width(header)}.",
                f"Quote cells that hold {delimiter!r}, fill gaps with it, and put nothing above the header.",
            )
        else:
            yield Row(line, tuple(zip(header, cells, strict=False)))


def _width(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, start=1) if cell.strip())


def _parquet_rows(path: Path) -> list[Row]:
    import duckdb

    try:
        # DuckDB would take a name such as train[1].parquet for a pattern.
        literal = re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve(strict=True)))
        with duckdb.connect() as connection:
            table = connection.read_parquet(literal, hive_partitioning=False)
            names = table.columns
            columns = [f"#{n}{_CASTS.get(str(kind), '')}" for n, kind in enumerate(table.types, start=1)]
            records = table.select(", ".join(columns)).fetchall()
    except (OSError, duckdb.Error) as error:
        raise InputError(
            f"Cannot read {path} as Parquet: {error}", "Check the path, and that the file is whole."
        ) from error
    return [Row(n, tuple(zip(names, record, strict=True))) for n, record in enumerate(records, start=1)]
