"""What the runs of one project share while they are active. None of it has to outlive them."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

import orjson

from ..errors import CotevoError
from .liveness import ProcessId
from .sqlite import is_busy, open_shared, until_free

HEARTBEAT_INTERVAL = 5.0
CLAIM_POLL_INTERVAL = 0.1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS owners (
    id TEXT PRIMARY KEY, host TEXT, pid INTEGER, started REAL, heartbeat REAL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS holdings (
    name TEXT, holder TEXT, owner TEXT, value BLOB, PRIMARY KEY (name, holder)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS common (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
"""

T = TypeVar("T")


@dataclass(slots=True)
class Ledger:
    """Who holds what of one resource, as JSON values. Changes to `common` and `mine` are stored."""

    common: dict[str, Any]
    """Belongs to nobody, so it outlasts every owner."""
    mine: Any = None
    """None where this holder has nothing."""
    others: list[Any] = field(default_factory=list)
    abandoned: list[Any] = field(default_factory=list)
    """What owners held when they died. Only one update ever sees each of these."""


class Coordinator:
    """One owner of claims and leases, which end when it closes or dies. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._owner = uuid4().hex
        self._process = ProcessId.current()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="cotevo-heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._db = self._attempt(lambda: open_shared(self._path, _SCHEMA, wait=0.1))
        self._transact(self._register)
        self._heartbeat.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._heartbeat.join()
        try:
            self._transact(self._unregister)
        finally:
            with self._lock:
                self._db.close()

    @property
    def closed(self) -> bool:
        return self._closing.is_set()

    @contextmanager
    def claim(self, name: str, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
        """Blocks until nobody else has `name`. Calls `on_wait` once if that is not at once."""
        resource, holder = _claim_resource(name), uuid4().hex

        def take(ledger: Ledger) -> bool:
            ledger.mine = None if ledger.others else True
            return not ledger.others

        def give_back(ledger: Ledger) -> None:
            ledger.mine = None

        try:
            while not self.update(resource, take, holder):
                if on_wait:
                    on_wait()
                    on_wait = None
                time.sleep(CLAIM_POLL_INTERVAL)
            yield
        finally:
            if not self.closed:
                self.update(resource, give_back, holder)

    def is_claimed(self, name: str) -> bool:
        return self.update(_claim_resource(name), lambda ledger: bool(ledger.others))

    def update(self, resource: str, change: Callable[[Ledger], T], holder: str = "") -> T:
        """Runs `change`, which must be quick, while no other process can touch the resource's ledger."""

        def read_change_write() -> T:
            self._check_registered()
            common = self._db.execute("SELECT value FROM common WHERE name = ?", (resource,)).fetchone()
            common_before = common[0] if common else b"{}"
            ledger = Ledger(orjson.loads(common_before))
            self._read_holdings(resource, holder, ledger)
            result = change(ledger)
            if (common_after := orjson.dumps(ledger.common)) != common_before:
                self._db.execute("REPLACE INTO common VALUES (?, ?)", (resource, common_after))
            if ledger.mine is None:
                self._drop_holding(resource, holder)
            else:
                row = (resource, holder, self._owner, orjson.dumps(ledger.mine))
                self._db.execute("REPLACE INTO holdings VALUES (?, ?, ?, ?)", row)
            return result

        return self._transact(read_change_write)

    def _read_holdings(self, resource: str, holder: str, ledger: Ledger) -> None:
        rows = self._db.execute(
            "SELECT holder, owner, value, heartbeat, host, pid, started"
            " FROM holdings LEFT JOIN owners ON id = owner WHERE name = ?",
            (resource,),
        )
        for held_by, owner, value, heartbeat, *process in rows.fetchall():
            if held_by == holder:
                ledger.mine = orjson.loads(value)
            elif heartbeat is not None and not self._evict_if_dead(owner, heartbeat, ProcessId(*process)):
                ledger.others.append(orjson.loads(value))
            else:
                ledger.abandoned.append(orjson.loads(value))
                self._drop_holding(resource, held_by)

    def _drop_holding(self, resource: str, holder: str) -> None:
        self._db.execute("DELETE FROM holdings WHERE name = ? AND holder = ?", (resource, holder))

    def _evict_if_dead(self, owner: str, heartbeat: float, process: ProcessId) -> bool:
        if process == self._process or self._process.finds_alive(process, heartbeat):
            return False
        self._db.execute("DELETE FROM owners WHERE id = ?", (owner,))
        return True

    def _register(self) -> None:
        owners = self._db.execute("SELECT id, heartbeat, host, pid, started FROM owners").fetchall()
        for owner, heartbeat, *process in owners:
            self._evict_if_dead(owner, heartbeat, ProcessId(*process))
        row = (self._owner, *self._process, time.time())
        self._db.execute("INSERT INTO owners VALUES (?, ?, ?, ?, ?)", row)

    def _check_registered(self) -> None:
        if not self._db.execute("SELECT 1 FROM owners WHERE id = ?", (self._owner,)).fetchone():
            raise CotevoError(
                "This run was silent for so long that a run on another machine took over its work.",
                "Run the same command again; finished calls are kept.",
            )

    def _unregister(self) -> None:
        self._db.execute("DELETE FROM holdings WHERE owner = ?", (self._owner,))
        self._db.execute("DELETE FROM owners WHERE id = ?", (self._owner,))

    def _beat(self) -> None:
        def touch() -> None:
            self._db.execute("UPDATE owners SET heartbeat = ? WHERE id = ?", (time.time(), self._owner))

        while not self._closing.wait(HEARTBEAT_INTERVAL):
            # A fault that lasts is reported by the run's own next update.
            with suppress(CotevoError):
                self._transact(touch)

    def _transact(self, work: Callable[[], T]) -> T:
        def in_transaction() -> T:
            with self._lock, self._db:
                self._db.execute("BEGIN IMMEDIATE")
                return work()

        return self._attempt(in_transaction)

    def _attempt(self, action: Callable[[], T]) -> T:
        """Waits for a lock in short turns, since SQLite's own wait is deaf to Ctrl-C."""
        try:
            try:
                return action()
            except sqlite3.Error as error:
                if not is_busy(error):
                    raise
            return until_free(action)
        except sqlite3.Error as error:
            raise CotevoError(
                f"Cannot use {self._path}, through which this project's runs take turns: {error}.",
                "Check that its folder is writable, the disk has room and no other run is suspended."
                " The file holds no results, so you can delete it when no run is active.",
            ) from error


def _claim_resource(name: str) -> str:
    return f"claim/{name}"
