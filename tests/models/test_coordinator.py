import signal
import sqlite3
import threading
import time
from contextlib import closing

import psutil
import pytest

from cotevo_dagster.errors import CotevoError
from cotevo_dagster.models import coordinator as coordinator_module
from cotevo_dagster.models import liveness
from cotevo_dagster.models.coordinator import Coordinator
from tests.models.runs import hear, run_together, runs

HOLD = """
with Coordinator(path) as coordinator, coordinator.claim("shard"):
    say("held")
    sys.stdin.readline()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "coordinator.db"


def edit_owners(path, assignment):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE owners SET {assignment}")


def must_not_wait():
    pytest.fail("had to wait for the claim")


def test_many_processes_open_new_files_at_once_and_claim_one_at_a_time(tmp_path):
    script = """
    for file in range(15):
        with Coordinator(folder / "new" / f"{file}.db") as coordinator:
            coordinator.is_claimed("shard")
    with Coordinator(path) as coordinator, coordinator.claim("shard"):
        log("in")
        time.sleep(0.02)
        log("out")
    """
    assert run_together(tmp_path, script, count=8) == [["in"], ["out"]] * 8


def test_a_claim_holds_only_its_name_and_ends_when_its_body_raises(path):
    with Coordinator(path) as first, Coordinator(path) as second:
        with pytest.raises(ZeroDivisionError), first.claim("a"), second.claim("b", must_not_wait):  # noqa: PT012
            assert [first.is_claimed("a"), second.is_claimed("a"), first.is_claimed("c")] == [
                True,
                True,
                False,
            ]
            raise ZeroDivisionError
        assert not second.is_claimed("a")


def test_a_second_claim_by_the_same_owner_waits_and_says_so_once(path):
    events, waiting = [], threading.Event()

    def on_wait():
        events.append("waiting")
        waiting.set()

    def claim_too():
        with coordinator.claim("shard", on_wait):
            events.append("second")

    with Coordinator(path) as coordinator:
        thread = threading.Thread(target=claim_too)
        with coordinator.claim("shard"):
            thread.start()
            waiting.wait()
            time.sleep(3 * coordinator_module.CLAIM_POLL_INTERVAL)
            events.append("first")
        thread.join()
    assert events == ["waiting", "first", "second"]


def test_closing_frees_what_an_owner_holds(path):
    with Coordinator(path) as other:
        with Coordinator(path) as owner:
            claim = owner.claim("shard")
            claim.__enter__()
            assert other.is_claimed("shard")
        assert not other.is_claimed("shard")


@pytest.mark.parametrize("zombie", [False, True])
def test_after_kill_9_the_next_claim_does_not_wait(path, zombie):
    with runs(path.parent, HOLD) as [holder], Coordinator(path) as coordinator:
        hear(holder, "held")
        assert coordinator.is_claimed("shard")
        holder.kill()
        if zombie:
            while psutil.Process(holder.pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
        else:
            holder.wait()
        with coordinator.claim("shard", must_not_wait):
            pass


def test_a_new_process_with_a_dead_owners_pid_does_not_keep_its_claims(path):
    with runs(path.parent, HOLD) as [holder]:
        hear(holder, "held")
        edit_owners(path, "started = started - 0.5")
        with Coordinator(path) as coordinator:
            assert not coordinator.is_claimed("shard")


def test_a_suspended_local_process_keeps_its_claims(path):
    with runs(path.parent, HOLD) as [holder]:
        hear(holder, "held")
        holder.send_signal(signal.SIGSTOP)
        edit_owners(path, "heartbeat = 0")
        with Coordinator(path) as coordinator:
            assert coordinator.is_claimed("shard")


def test_an_owner_on_another_host_lasts_until_its_heartbeat_expires_and_is_then_told(path):
    with Coordinator(path) as remote:
        claim = remote.claim("shard")
        claim.__enter__()
        edit_owners(path, "host = 'elsewhere', pid = 999999999")
        with Coordinator(path) as local:
            assert local.is_claimed("shard")
            edit_owners(path, f"heartbeat = heartbeat - {liveness.HEARTBEAT_EXPIRY}")
            assert not local.is_claimed("shard")
        with pytest.raises(CotevoError, match="took over"):
            claim.__exit__(None, None, None)


def test_the_heartbeat_goes_on_while_the_owner_is_busy(path, monkeypatch):
    monkeypatch.setattr(coordinator_module, "HEARTBEAT_INTERVAL", 0.01)
    with Coordinator(path) as remote, remote.claim("shard"):
        edit_owners(path, "host = 'elsewhere', heartbeat = 0")
        time.sleep(0.5)
        with Coordinator(path) as local:
            assert local.is_claimed("shard")


def test_ctrl_c_ends_the_wait_for_a_claim(path):
    script = """
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with Coordinator(path) as coordinator, coordinator.claim("shard", lambda: say("waiting")):
            say("held")
    except KeyboardInterrupt:
        say("interrupted")
    """
    with Coordinator(path) as coordinator, coordinator.claim("shard"), runs(path.parent, script) as [waiter]:
        hear(waiter, "waiting")
        waiter.send_signal(signal.SIGINT)
        hear(waiter, "interrupted")
        assert coordinator.is_claimed("shard")


def test_a_damaged_file_is_named_with_a_remedy(path):
    path.write_text("not a database" * 100)
    with pytest.raises(CotevoError, match=r"(?s)coordinator\.db.*delete it"), Coordinator(path):
        pass


def test_opening_waits_for_whoever_has_the_new_file_locked(path):
    with closing(sqlite3.connect(path, check_same_thread=False)) as db:
        db.execute("BEGIN EXCLUSIVE")
        unlock = threading.Timer(0.4, db.commit)
        unlock.start()
        with Coordinator(path) as coordinator:
            assert not coordinator.is_claimed("shard")
        unlock.join()
