"""Several processes in one project at once."""

import asyncio
import json
import threading

import duckdb

from tests.support.loopback import Loopback
from tests.support.teacher import Teacher, rng_for, sums


def test_three_runs_and_a_client_of_the_catalog_share_the_project_and_its_limits(project, server):
    teacher = Teacher()

    async def slow(body):
        await asyncio.sleep(rng_for(body).random() / 50)
        return teacher(body)

    server.chat = slow
    project.write_rows(sums(12))
    project.config["shard_size"] = 4
    project.config["endpoints"]["lab"]["concurrency"] = 3
    project.config["experiments"]["second"] = project.experiment | {"schedule": "paper"}
    project.run("--until", "problems")
    with duckdb.connect(project.root / "warehouse.duckdb") as client:
        runs = [project.start("run", name) for name in ("maths", "second", "maths")]
        outputs = [process.communicate(timeout=240)[0] for process in runs]
        assert [process.returncode for process in runs] == [0, 0, 0], outputs
        assert client.sql("SELECT count(*) FROM problems").fetchall() == [(12,)]

    assert len({json.dumps(body) for body in server.chats}) == len(server.chats)
    # Each run also checks the endpoint once, outside its slots.
    assert 3 <= server.most_in_flight <= 4
    with duckdb.connect(project.root / "warehouse.duckdb", read_only=True) as client:
        counts = "SELECT count(*), count(DISTINCT candidate_id) FROM candidates WHERE experiment = 'second'"
        assert client.sql(counts).fetchall() == [(12 * 12, 12 * 12)]
        assert client.sql("SELECT count(*) = count(DISTINCT candidate_id) FROM candidates").fetchall() == [(True,)]
        assert client.sql("SELECT count(DISTINCT experiment) FROM samples").fetchall() == [(2,)]


def test_status_shows_spend_while_a_run_is_under_way(project, server):
    teacher, stalled, resume = Teacher(), threading.Event(), threading.Event()

    async def stall(body):
        while len(server.chats) > 40 and not resume.is_set():
            stalled.set()
            await asyncio.sleep(0.05)
        return teacher(body)

    server.chat = stall
    with project.start("run", "maths") as process:
        assert stalled.wait(120)
        during = project.standing()
        resume.set()
        process.communicate(timeout=120)
    assert during["running"]
    assert 32 <= during["spend"]["calls"] <= 41
    assert project.standing()["running"] == []


def test_a_slow_endpoint_does_not_idle_another(project, server):
    teacher, seen_when_released = Teacher(), []

    async def wait_for_the_other(body):
        for _ in range(200):
            if len(server.chats) >= 8 * 2:
                break
            await asyncio.sleep(0.05)
        seen_when_released.append(len({json.dumps(body) for body in server.chats}))
        return teacher(body)

    with Loopback(wait_for_the_other) as slow:
        project.config["endpoints"]["slow"] = {"base_url": slow.url, "concurrency": 1}
        project.config["models"]["other"]["endpoint"] = "slow"
        project.run("--until", "calibration")
    assert seen_when_released[0] == 8 * 2
