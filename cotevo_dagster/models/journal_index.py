"""An SQLite index of the journal's files: where each reply is, and running totals. It can always be rebuilt."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .entries import Entry, Note
from .sqlite import open_shared

_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, indexed_bytes INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS records (
    key TEXT, sequence INTEGER, call_id TEXT, file TEXT, offset INTEGER, length INTEGER,
    PRIMARY KEY (key, sequence)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS records_by_call ON records (call_id);
CREATE TABLE IF NOT EXISTS totals (
    experiment TEXT, model TEXT, model_name TEXT, purpose TEXT, outcome TEXT,
    calls INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER, cost REAL,
    charged_tokens INTEGER, charged_cost REAL, unpriced_prompt INTEGER, unpriced_completion INTEGER,
    PRIMARY KEY (experiment, model, model_name, purpose, outcome)
) WITHOUT ROWID;
"""

_ADD_TO_TOTALS = """
INSERT INTO totals VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    calls = calls + 1,
    prompt_tokens = prompt_tokens + excluded.prompt_tokens,
    completion_tokens = completion_tokens + excluded.completion_tokens,
    cost = cost + excluded.cost,
    charged_tokens = charged_tokens + excluded.charged_tokens,
    charged_cost = charged_cost + excluded.charged_cost,
    unpriced_prompt = unpriced_prompt + excluded.unpriced_prompt,
    unpriced_completion = unpriced_completion + excluded.unpriced_completion
"""


class Place(NamedTuple):
    file: str
    offset: int
    length: int


class Total(NamedTuple):
    experiment: str
    model: str
    model_name: str
    purpose: str
    outcome: str
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float
    charged_tokens: int
    charged_cost: float
    unpriced_prompt: int
    unpriced_completion: int
    """Charged tokens from when the model had no price."""


class JournalIndex:
    def __init__(self, path: Path) -> None:
        self._db = open_shared(path, _SCHEMA)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add(self, record: Entry | Note, place: Place) -> None:
        call_id = record.call_id if isinstance(record, Entry) else None
        if record.sequence is not None:
            self._db.execute(
                "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?)",
                (record.key, record.sequence, call_id, *place),
            )
        if isinstance(record, Entry):
            group = (record.experiment, record.model, record.model_name, record.purpose, str(record.outcome))
            usage = (record.prompt_tokens or 0, record.completion_tokens or 0, record.cost or 0)
            unpriced = record.charged_tokens if record.cost is None and not record.charged_cost else 0
            prompt = min(record.prompt_tokens or 0, unpriced)
            charges = (record.charged_tokens, record.charged_cost, prompt, unpriced - prompt)
            self._db.execute(_ADD_TO_TOTALS, (*group, *usage, *charges))
        self._db.execute("REPLACE INTO files VALUES (?, ?)", (place.file, place.offset + place.length))

    def places(self, key: str) -> list[Place]:
        rows = self._db.execute("SELECT file, offset, length FROM records WHERE key = ? ORDER BY sequence", (key,))
        return [Place(*row) for row in rows]

    def place_of_call(self, call_id: str) -> Place | None:
        row = self._db.execute("SELECT file, offset, length FROM records WHERE call_id = ?", (call_id,)).fetchone()
        return Place(*row) if row else None

    def totals(self) -> list[Total]:
        return [Total(*row) for row in self._db.execute("SELECT * FROM totals")]

    def indexed_bytes(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, indexed_bytes FROM files"))

    def clear(self) -> None:
        self._db.execute("DELETE FROM files")
        self._db.execute("DELETE FROM records")
        self._db.execute("DELETE FROM totals")

    def close(self) -> None:
        self._db.close()
