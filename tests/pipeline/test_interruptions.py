"""However a run is ended, the same command finishes it, and sends again only what was in flight."""

import asyncio
import errno
import json
import random
import resource
import signal
import threading

import dagster as dg
import pytest
from cotevo_dagster.assets.instance import open_instance

from cotevo_dagster.config.paths import ProjectPaths
from cotevo_dagster.warehouse import store
from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher

CONCURRENCY = 4
SETTINGS = {"schedule": "paper", "calibration_problems": 4}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with Loopback(Teacher()) as server:
        project = ProjectFolder(tmp_path_factory.mktemp("undisturbed"), server.url, **SETTINGS)
        project.run()
        return project.samples(), len(server.chats)


@pytest.fixture
def project(project):
    project.experiment.update(SETTINGS)
    project.config["endpoints"]["lab"]["concurrency"] = CONCURRENCY
    return project


def end_after(project, server, calls, signal_number):
    """Starts a run, and signals it when the server has had `calls` more."""
    teacher, reached, goal = Teacher(), threading.Event(), len(server.chats) + calls

    async def counting(body):
        if len(server.chats) >= goal:
            reached.set()
            await asyncio.sleep(0.02)
        return teacher(body)

    server.chat = counting
    with project.start("run", "maths") as process:
        assert reached.wait(120), process.stdout.read()
        process.send_signal(signal_number)
        output, _ = process.communicate(timeout=60)
    server.chat = teacher
    return process.returncode, output


def run_statuses(project):
    with open_instance(ProjectPaths(project.root)) as instance:
        return {run.status for run in instance.get_runs()}


def test_after_kills_at_random_moments_the_samples_are_those_of_an_undisturbed_run(project, server, undisturbed):
    samples, calls = undisturbed
    rng, kills = random.Random(0), 4
    for _ in range(kills):
        assert end_after(project, server, rng.randint(1, calls // 5), signal.SIGKILL)[0] == -signal.SIGKILL
    project.run()
    assert project.samples() == samples
    assert len({json.dumps(body) for body in server.chats}) == calls
    assert len(server.chats) <= calls + kills * CONCURRENCY
    assert run_statuses(project) == {dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE}


def test_ctrl_c_ends_the_run_with_a_plain_message_and_loses_nothing(project, server, undisturbed):
    samples, calls = undisturbed
    status, output = end_after(project, server, 60, signal.SIGINT)
    assert (status, "Traceback" in output, "run the same command" in output) == (1, False, True), output
    assert len(server.chats) < calls
    project.run()
    assert project.samples() == samples
    assert len(server.chats) <= calls + CONCURRENCY


def test_a_journal_that_cannot_grow_stops_the_spending(project, server, undisturbed):
    samples, calls = undisturbed
    project.run("--until", "calibration")
    teacher, started = Teacher(), threading.Event()

    def fill_the_disk(body):
        started.wait()
        if len(server.chats) == 150:
            newest = max((project.root / ".cotevo/journal").iterdir(), key=lambda file: file.stat().st_mtime)
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (newest.stat().st_size + 100,) * 2)
        return teacher(body)

    server.chat = fill_the_disk
    with project.start("run", "maths") as process:
        started.set()
        output, _ = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in output, "disk" in output) == (1, False, True), output
    assert len(server.chats) <= 150 + 2 * CONCURRENCY
    project.run()
    assert project.samples() == samples
    assert len(server.chats) <= calls + 2 * CONCURRENCY


def test_a_partition_that_cannot_be_written_leaves_the_last_revision_current(project, server, monkeypatch):
    project.run()
    before = project.samples()
    project.experiment["length_weight"] = 0.2

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(store, "atomically", full)
        assert "Free some disk space" in project.run("--yes", status=1).output
    assert project.samples() == before
    assert list(project.root.rglob("*.tmp")) == []
