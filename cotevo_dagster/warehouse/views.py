"""The views that users query: `stored.*` over the files, and the SQL models over those."""

from importlib.resources import files
from pathlib import Path

import duckdb

from .. import sql
from ..config.paths import ProjectPaths
from .files import atomically
from .sql_text import literal, pattern, select_json_lines, select_nothing, select_parquet
from .store import CURRENT, Store, read_revision
from .tables import JOURNAL_COLUMNS, QUERIED, Table

_LAYERS = ("staging", "marts")


def create_views(store: Store) -> None:
    db, paths = store.db, store.paths
    db.execute("CREATE SCHEMA IF NOT EXISTS stored")
    for table in QUERIED:
        rows = select_parquet(_patterns(paths, table), table.columns)
        db.execute(f"CREATE OR REPLACE VIEW stored.{table.name} AS {rows}")
    db.execute(f"CREATE OR REPLACE VIEW stored.journal AS {_select_journal(paths)}")
    for layer in _LAYERS:
        for model in sorted((files(sql) / layer).iterdir(), key=lambda file: file.name):
            db.execute(f"CREATE OR REPLACE VIEW {model.name.removesuffix('.sql')} AS {model.read_text('utf-8')}")


def write_catalog(paths: ProjectPaths) -> None:
    """A new file takes the old one's name, so a client that holds the old one open blocks nothing."""
    with atomically(paths.catalog) as draft, duckdb.connect() as db:
        db.execute(f"ATTACH {literal(str(draft))} AS warehouse (STORAGE_VERSION 'v1.0.0')")
        db.execute("USE warehouse")
        create_views(Store(paths, db))


def _patterns(paths: ProjectPaths, table: Table) -> list[str]:
    found: list[str] = []
    for folder in sorted((paths.state / table.scope).glob(f"*/{table.name}")):
        if not table.append_only:
            found += filter(None, map(_current_pattern, sorted(folder.rglob(CURRENT))))
        elif any(folder.glob("*/*.parquet")):
            found.append(pattern(folder, "/*/*.parquet"))
    return found


def _current_pattern(manifest: Path) -> str | None:
    revision = read_revision(manifest)
    return pattern(manifest.with_name(f"{revision.name}.parquet")) if revision else None


def _select_journal(paths: ProjectPaths) -> str:
    if not any(paths.journal.glob("*.jsonl")):
        return select_nothing(JOURNAL_COLUMNS)
    return select_json_lines(pattern(paths.journal, "/*.jsonl"), JOURNAL_COLUMNS, skip_torn=True)
