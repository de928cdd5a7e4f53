"""Opening an SQLite file that several runs use at once."""

import sqlite3
from pathlib import Path

import tenacity

LOCK_PATIENCE = 120.0


def is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


# SQLite's own wait for a lock is skipped while a new file turns to WAL.
until_free = tenacity.Retrying(
    retry=tenacity.retry_if_exception(is_busy),
    wait=tenacity.wait_random(0, 0.02),
    stop=tenacity.stop_after_delay(LOCK_PATIENCE),
    reraise=True,
)


def open_shared(path: Path, schema: str, wait: float = LOCK_PATIENCE) -> sqlite3.Connection:
    """A connection that commits each statement unless a transaction is begun."""
    db = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        until_free(db.executescript, f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {schema}")
    except sqlite3.Error:
        db.close()
        raise
    return db
