"""Partitions as Parquet revisions. No data file is ever overwritten; a last rename says which is current."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import orjson

from ..config.paths import ProjectPaths
from ..errors import CotevoError, InputError
from .files import atomically
from .sql_text import pattern, select_json_lines, select_parquet
from .tables import FORMAT_VERSION, Table

Row = dict[str, Any]

WHOLE = "all"
CURRENT = "current.json"
_ROWS_PER_FETCH = 2048


@dataclass(frozen=True)
class Partition:
    table: Table
    owner: str
    """The dataset or experiment."""
    key: str = WHOLE
    stage: str = ""
    """Which of several assets, where they share a table."""


@dataclass(frozen=True)
class Revision:
    name: str
    inputs: str
    """A hash of all that it was made from. Staleness is decided from this, not from Dagster's."""
    content: str
    complete: bool
    rows: int
    facts: dict[str, Any]
    run_id: str | None
    published_at: str


class Store:
    def __init__(self, paths: ProjectPaths, db: duckdb.DuckDBPyConnection, run_id: str | None = None) -> None:
        self.paths, self.db, self.run_id = paths, db, run_id
        self._check_format()

    def folder(self, partition: Partition) -> Path:
        table = partition.table
        return self.paths.state / table.scope / partition.owner / table.name / partition.key / partition.stage

    def current(self, partition: Partition) -> Revision | None:
        return read_revision(self.folder(partition) / CURRENT)

    def is_fresh(self, partition: Partition, inputs: str) -> bool:
        current = self.current(partition)
        return current is not None and current.complete and current.inputs == inputs

    def content(self, partition: Partition) -> str | None:
        current = self.current(partition)
        return current.content if current else None

    def keys(self, table: Table, owner: str) -> list[str]:
        """The partitions that have ever been written."""
        return _folders_in(self.folder(Partition(table, owner)).parent)

    def stages(self, partition: Partition) -> list[str]:
        return _folders_in(self.folder(partition))

    def publish(
        self,
        partition: Partition,
        rows: Iterable[Mapping[str, Any]],
        *,
        inputs: str,
        content: str | None = None,
        complete: bool = True,
        facts: dict[str, Any] | None = None,
    ) -> Revision:
        """`content` tells assets downstream whether anything changed. By default it hashes the rows."""
        name, count, rows_hash = self._write(partition, rows)
        revision = Revision(name, inputs, content or rows_hash, complete, count, facts or {}, self.run_id, now())
        for manifest in (f"{name}.json", CURRENT):
            with atomically(self.folder(partition) / manifest) as draft:
                draft.write_bytes(orjson.dumps(revision))
        return revision

    def append(self, partition: Partition, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self._write(partition, rows)

    def retire(self, partition: Partition) -> None:
        """Takes a partition out of the views. Its revisions stay."""
        for manifest in self.folder(partition).rglob(CURRENT):
            manifest.unlink()

    def select(self, partition: Partition, *, history: bool = False) -> str:
        """A query for the partition's current rows or, with `history`, the rows of every revision."""
        if not history and not partition.table.append_only:
            return self.select_revision(partition, self.current(partition))
        files = sorted(self.folder(partition).glob("*.parquet"))
        return select_parquet([pattern(file) for file in files], partition.table.columns)

    def select_revision(self, partition: Partition, revision: Revision | None) -> str:
        files = [pattern(self.folder(partition) / f"{revision.name}.parquet")] if revision else []
        return select_parquet(files, partition.table.columns)

    def rows(self, partition: Partition) -> list[Row]:
        return list(self.query(self.select(partition)))

    def query(self, sql: str, *parameters: object) -> Iterator[Row]:
        with self.db.cursor() as cursor:
            cursor.execute(sql, parameters)
            names = [column[0] for column in cursor.description]
            while batch := cursor.fetchmany(_ROWS_PER_FETCH):
                yield from (dict(zip(names, values, strict=True)) for values in batch)

    def _write(self, partition: Partition, rows: Iterable[Mapping[str, Any]]) -> tuple[str, int, str]:
        folder, columns = self.folder(partition), partition.table.columns
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}"
        staging, count, content = folder / f".{name}.tmp", 0, hashlib.sha256()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with staging.open("wb") as lines:
                for row in rows:
                    line = orjson.dumps({column: row[column] for column in columns}, option=orjson.OPT_APPEND_NEWLINE)
                    lines.write(line)
                    content.update(line)
                    count += 1
            with atomically(folder / f"{name}.parquet") as draft:
                staged = self.db.sql(select_json_lines(pattern(staging), columns))
                staged.write_parquet(str(draft), compression="zstd")
        except (OSError, duckdb.IOException) as error:
            raise CotevoError(
                f"{folder} cannot be written: {error}",
                "Free some disk space, then run the same command again. No reply is lost.",
            ) from error
        finally:
            staging.unlink(missing_ok=True)
        return name, count, content.hexdigest()[:16]

    def _check_format(self) -> None:
        marker = self.paths.state / "format"
        if not marker.exists():
            self.paths.state.mkdir(exist_ok=True)
            with atomically(marker) as draft:
                draft.write_text(f"{FORMAT_VERSION}\n")
        elif (stored := marker.read_text().strip()) != str(FORMAT_VERSION):
            raise InputError(
                f"This project is stored in format {stored}, and this cotevo reads format {FORMAT_VERSION}.",
                "Upgrade cotevo. Nothing was changed.",
            )


def read_revision(manifest: Path) -> Revision | None:
    try:
        return Revision(**orjson.loads(manifest.read_bytes()))
    except FileNotFoundError:
        return None


def now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")


def _folders_in(folder: Path) -> list[str]:
    return sorted(child.name for child in folder.glob("*/"))
