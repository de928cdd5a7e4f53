"""Every reply is appended here before it is used, so that a rerun is a replay.

The files are JSON Lines with one writer each. Appending and indexing share a transaction, which is what
lets the first reply to a key win for every run.
"""

import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO, Self

import orjson

from ..config.paths import ProjectPaths
from ..errors import CotevoError
from ..hashing import digest
from .chat import Outcome
from .entries import Entry, Note
from .journal_index import JournalIndex, Place


class JournalError(CotevoError):
    """The journal cannot be written, so nothing more may be paid for."""


class Journal:
    def __init__(self, paths: ProjectPaths) -> None:
        self._folder = paths.journal
        self._folder.mkdir(parents=True, exist_ok=True)
        self._writer: BinaryIO | None = None
        self._writer_name = ""
        try:
            self.index = JournalIndex(paths.journal_index)
            self._catch_up()
        except sqlite3.DatabaseError as error:
            raise JournalError(
                f"The journal's index cannot be opened: {error}.",
                f"Check that the disk has room. If it has, delete {paths.journal_index}*: "
                "it is rebuilt from the journal, and no reply is lost.",
            ) from error

    def entries(self, key: str) -> list[Entry]:
        """The replayable outcomes of a key, oldest first."""
        return [_as_entry(self._read(place)) for place in self.index.places(key)]

    def call(self, call_id: str) -> Entry | None:
        place = self.index.place_of_call(call_id)
        return _as_entry(self._read(place)) if place else None

    def settle(self, entry: Entry, replays: Callable[[Entry], bool]) -> Entry:
        """Records a final outcome. Returns the one that counts: another run may have answered first."""
        with self._transaction():
            earlier = self.entries(entry.key)
            winner = next(filter(replays, earlier), None)
            if winner is None:
                winner = entry = replace(entry, sequence=len(earlier), call_id=digest(entry.key, len(earlier)))
            self._append(entry)
        return winner

    def log(self, entry: Entry) -> None:
        """Records an attempt that is counted but never replayed."""
        with self._transaction():
            self._append(entry)

    def recall(self, key: str) -> Note | None:
        places = self.index.places(key)
        return Note(**self._read(places[0])) if places else None

    def note(self, key: str, value: object) -> Note:
        with self._transaction():
            note = self.recall(key)
            if note is None:
                self._append(note := Note(key=key, value=value))
        return note

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            os.fsync(self._writer.fileno())
            self._writer.close()
        self.index.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self.index.exclusive():
                yield
        except BaseException as error:
            # The file may now end in a torn or unindexed record, which only a last one may be.
            if self._writer:
                self._writer.close()
                self._writer = None
            if isinstance(error, OSError | sqlite3.OperationalError):
                raise JournalError(
                    f"The journal in {self._folder} cannot be written: {error}.",
                    "Free some disk space, then run the same command again. Journalled replies are kept.",
                ) from error
            raise

    def _append(self, record: Entry | Note) -> None:
        if self._writer is None:
            self._writer_name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:12]}.jsonl"
            self._writer = (self._folder / self._writer_name).open("xb", buffering=0)
        line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        place = Place(self._writer_name, self._writer.tell(), len(line))
        written = 0
        while written < len(line):
            written += self._writer.write(line[written:])
        self.index.add(record, place)

    def _read(self, place: Place) -> Any:
        with (self._folder / place.file).open("rb", buffering=0) as file:
            file.seek(place.offset)
            return orjson.loads(file.read(place.length))

    def _catch_up(self) -> None:
        """Indexes what a killed run wrote last, or everything if the index is new or ahead of the files."""
        with self.index.exclusive():
            sizes = {path.name: path.stat().st_size for path in sorted(self._folder.glob("*.jsonl"))}
            indexed = self.index.indexed_bytes()
            if any(length > sizes.get(name, 0) for name, length in indexed.items()):
                self.index.clear()
                indexed = {}
            for name, size in sizes.items():
                if size > indexed.get(name, 0):
                    self._index_file(name, indexed.get(name, 0))

    def _index_file(self, name: str, offset: int) -> None:
        with (self._folder / name).open("rb") as file:
            file.seek(offset)
            for line in file:
                place = Place(name, offset, len(line))
                offset += len(line)
                try:
                    fields = orjson.loads(line)
                except orjson.JSONDecodeError:
                    continue
                self.index.add(Note(**fields) if fields["kind"] == "note" else _as_entry(fields), place)


def _as_entry(fields: dict[str, Any]) -> Entry:
    return Entry(outcome=Outcome(fields.pop("outcome")), **fields)
