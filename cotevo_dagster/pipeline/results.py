"""What a step tells Dagster of what it published."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..warehouse.store import Revision

_PREVIEW_ROWS = 5
_PREVIEW_CHARACTERS = 300


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    severe: bool = False


@dataclass(frozen=True)
class Published:
    revision: Revision
    counts: Mapping[str, float | str]
    preview: list[dict[str, str]]
    checks: dict[Check, bool] = field(default_factory=dict)


def preview(rows: Iterable[Mapping[str, Any]], *columns: str) -> list[dict[str, str]]:
    def shorten(value: object) -> str:
        text = "" if value is None else str(value)
        return text if len(text) <= _PREVIEW_CHARACTERS else text[:_PREVIEW_CHARACTERS] + "…"

    return [{column: shorten(row[column]) for column in columns} for row in islice(rows, _PREVIEW_ROWS)]
