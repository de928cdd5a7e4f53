import asyncio
from dataclasses import replace

import duckdb
import pytest

from cotevo_dagster.config.loading import load_project
from cotevo_dagster.models.calls import Step
from cotevo_dagster.pipeline.workbench import RunOptions, open_workbench
from cotevo_dagster.records import Position

STEP = Step("p", Position("version", 1, 0, 0), "solve", attempt=0, depth=0)


def through_the_gateway(project, work):
    async def opened(bench):
        async with bench.gateway(lambda _: asyncio.sleep(0)) as gateway:
            return await work(gateway)

    project.save()
    with duckdb.connect() as db, open_workbench(load_project(project.root), "maths", db, RunOptions(), print) as bench:
        return asyncio.run(opened(bench))


@pytest.fixture
def ask(project, server):
    server.chat = lambda _: f"reply {len(server.chats)}"
    return lambda prompt="Hello", step=STEP: (
        through_the_gateway(project, lambda it: it.chat("big", prompt, step)).content
    )


@pytest.mark.parametrize(
    ("change", "is_paid"),
    [
        ({"temperature": 0.2}, True),
        ({"top_p": 0.9}, True),
        ({"name": "org/new"}, True),
        ({"revision": "2"}, True),
        ({"extra_body": {"top_k": 3}}, True),
        ({"max_tokens": 999}, False),
        ({"price": {"input": 9}}, False),
    ],
)
def test_only_a_setting_that_changes_the_reply_causes_a_new_call(project, ask, change, is_paid):
    assert ask() == "reply 1"
    project.config["models"]["big"].update(change)
    assert ask() == ("reply 2" if is_paid else "reply 1")


def test_another_prompt_or_position_is_another_call(ask):
    samples = [ask(step=replace(STEP, position=Position("version", 1, 0, slot))) for slot in range(4)]
    assert [*samples, ask("Goodbye"), ask()] == [*(f"reply {number}" for number in range(1, 6)), "reply 1"]


def test_equal_calls_in_flight_together_are_paid_once(project, server):
    server.chat = lambda _: "once"
    through_the_gateway(project, lambda it: asyncio.gather(*(it.chat("big", "Hello", STEP) for _ in range(5))))
    assert len(server.chats) == 1


def test_a_reward_is_a_raw_logit_and_replays(project, server):
    server.routes["/classify"] = lambda _: {"data": [{"index": 0, "probs": [-3.25], "num_classes": 1}]}
    exchange = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    scores = [through_the_gateway(project, lambda it: it.reward("other", exchange, STEP)) for _ in range(2)]
    assert (scores, len(server.posts)) == ([-3.25, -3.25], 1)


def test_the_work_for_a_reply_does_not_grow_with_the_journal(project, server):
    server.chat = lambda _: "a reply"

    async def sqlite_steps_for_each_hundred(gateway):
        counts = []
        gateway._journal.index._db.set_progress_handler(lambda: counts.__setitem__(-1, counts[-1] + 1), 1)
        for hundred in range(6):
            counts.append(0)
            await asyncio.gather(*(gateway.chat("big", f"{hundred} {number}", STEP) for number in range(100)))
        return counts

    counts = through_the_gateway(project, sqlite_steps_for_each_hundred)
    assert 0 < counts[-1] <= 1.1 * counts[1]
    (file,) = (project.root / ".cotevo/journal").iterdir()
    assert len(file.read_bytes().splitlines()) == 600
