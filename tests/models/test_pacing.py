import asyncio
import random
import time
from itertools import accumulate
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.config.models import EndpointConfig
from cotevo_dagster.errors import CotevoError
from cotevo_dagster.models import backoff
from cotevo_dagster.models.chat import Outcome, Reply
from cotevo_dagster.models.coordinator import Coordinator
from cotevo_dagster.models.pacing import Pacer, split_evenly
from cotevo_dagster.models.rates import BURST_SECONDS, Meter, Rate
from tests.models.runs import hear, run_together, runs

OK = Reply(Outcome.OK)
REFUSED = Reply(Outcome.RATE_LIMITED)
IMPORTS = """
from cotevo_dagster.config.models import EndpointConfig
from cotevo_dagster.models.pacing import Pacer
"""
CALLS = """
async def main(pacer):
    async def call():
        async with pacer.slot(100):
            log(f"{{name}} 1 {{time.time()}}")
            await asyncio.sleep({seconds})
            log(f"{{name}} -1 {{time.time()}}")
    asyncio.get_running_loop().call_later(0.2, say, "calling")
    await asyncio.gather(*(call() for _ in range({calls})))

with Coordinator(path) as coordinator:
    asyncio.run(main(Pacer(coordinator, "lab", EndpointConfig(base_url="http://127.0.0.1/v1", **{limits}))))
"""


@pytest.fixture
def make_pacer(tmp_path):
    with Coordinator(tmp_path / "coordinator.db") as coordinator:
        yield lambda name="lab", **limits: Pacer(coordinator, name, endpoint(**limits))


def endpoint(**limits):
    return EndpointConfig(base_url="http://127.0.0.1/v1", **limits)


async def call(pacer, reply=OK, tokens=1, seconds=0):
    async with pacer.slot(tokens) as slot:
        sent = time.time()
        await asyncio.sleep(seconds)
        slot.report(reply)
    return sent


async def crowd(pacer, calls, reply=OK, refuses=lambda load: False):
    """The server's load as each call that it took began. Like a real one, it refuses at once."""
    loads, load, chance = [], 0, random.Random(0)

    async def one():
        nonlocal load
        async with pacer.slot(1) as slot:
            if refuses(load):
                await asyncio.sleep(0)
                slot.report(REFUSED)
                return
            load += 1
            loads.append(load)
            # Counted in turns of the loop, so that a busy machine gives the same result.
            for _ in range(chance.randint(10, 30)):
                await asyncio.sleep(0)
            load -= 1
            slot.report(reply)

    await asyncio.gather(*(one() for _ in range(calls)))
    return loads


async def free_slots(pacer):
    return max(await crowd(pacer, 100, Reply(Outcome.TIMEOUT)))


async def is_held_back(awaitable):
    done, pending = await asyncio.wait([asyncio.ensure_future(awaitable)], timeout=0.3)
    for task in pending:
        task.cancel()
    return not done


def test_waiters_start_in_order_and_share_their_visits_to_the_coordinator(tmp_path):
    order, visits = [], []

    class Counting(Coordinator):
        def update(self, *arguments):
            visits.append(arguments)
            return super().update(*arguments)

    async def main(pacer):
        async def one(number):
            async with pacer.slot(1):
                order.append(number)
                await asyncio.sleep(0)

        await asyncio.gather(*map(one, range(5000)))

    with Counting(tmp_path / "coordinator.db") as coordinator:
        asyncio.run(main(Pacer(coordinator, "lab", endpoint(concurrency=16, requests_per_minute=10**8))))
    assert order == list(range(5000))
    assert len(visits) < 250


@pytest.mark.parametrize("concurrency", [1, 7])
def test_concurrency_holds_across_processes_and_none_starves(tmp_path, concurrency):
    script = CALLS.format(calls=25 * concurrency, seconds=0.02, limits={"concurrency": concurrency})
    log = run_together(tmp_path, script, count=3, imports=IMPORTS)
    assert max(accumulate(int(step) for _, step, _ in log)) == concurrency
    assert {name for name, _, _ in log[: len(log) // 3]} == {"0", "1", "2"}


@pytest.mark.parametrize("limits", [{"requests_per_minute": 6000}, {"tokens_per_minute": 600_000}])
def test_rates_are_spread_out_and_shared_across_processes(tmp_path, limits):
    log = run_together(tmp_path, CALLS.format(calls=80, seconds=0, limits=limits), count=2, imports=IMPORTS)
    starts = sorted((float(at), name) for name, step, at in log if step == "1")
    for count, (at, _) in enumerate(starts):
        # A run that the system holds up may log a call well after its admission.
        assert count <= 100 * (at - starts[0][0] + BURST_SECONDS + 0.25)
    assert 20 <= [name for _, name in starts[:100]].count("0") <= 80


def test_a_killed_runs_slots_go_to_a_run_that_is_waiting(tmp_path, make_pacer):
    async def main(other):
        pacer = make_pacer(concurrency=4)
        waiting = asyncio.ensure_future(free_slots(pacer))
        assert await is_held_back(asyncio.shield(waiting))
        other.kill()
        assert await waiting == 4

    with runs(tmp_path, CALLS.format(calls=9, seconds=999, limits={"concurrency": 4}), 1, IMPORTS) as [other]:
        hear(other, "calling")
        asyncio.run(main(other))


def test_slots_are_given_back_before_the_event_loop_ends(make_pacer):
    assert [asyncio.run(free_slots(make_pacer(concurrency=8))) for _ in range(2)] == [8, 8]


def test_a_slow_call_idles_neither_its_runs_other_slots_nor_another_endpoint(make_pacer):
    async def main():
        slow = make_pacer(concurrency=8)
        async with slow.slot(1):
            await crowd(slow, 30)
            assert await free_slots(make_pacer("other", concurrency=8)) == 8
            await asyncio.sleep(0.2)
            assert await free_slots(make_pacer(concurrency=8)) == 7

    asyncio.run(main())


@pytest.mark.parametrize("seed", range(3))
def test_cancelled_and_failed_calls_leak_no_slot(make_pacer, seed):
    chance = random.Random(seed)

    async def one(pacer):
        async with pacer.slot(1):
            await asyncio.sleep(0)
            if chance.random() < 0.3:
                raise ZeroDivisionError

    async def main(pacer):
        tasks = [asyncio.ensure_future(one(pacer)) for _ in range(300)]
        while pending := [task for task in tasks if not task.done()]:
            await asyncio.sleep(0)
            chance.choice(pending[:10]).cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        assert await free_slots(pacer) == 5

    asyncio.run(main(make_pacer(concurrency=5)))


def test_waiters_get_an_error_when_the_coordinator_fails(tmp_path):
    async def main():
        with Coordinator(tmp_path / "coordinator.db") as coordinator:
            pacer = Pacer(coordinator, "lab", endpoint(requests_per_minute=1))
            await call(pacer)
            waiting = asyncio.ensure_future(call(pacer))
            await asyncio.sleep(0)
        await waiting

    with pytest.raises(CotevoError, match="Cannot use"):
        asyncio.run(main())


@pytest.mark.parametrize(
    ("estimate", "used", "held_back"),
    [(900, 1, False), (900, None, True), (1, 900, True), (10**6, 1, False), (10**6, None, True)],
)
def test_reported_usage_replaces_the_estimate_and_an_oversized_call_goes_alone(make_pacer, estimate, used, held_back):
    async def main(pacer):
        await call(pacer, Reply(Outcome.OK, prompt_tokens=used, completion_tokens=0), tokens=estimate)
        await asyncio.sleep(0)
        return await is_held_back(call(pacer, tokens=500))

    assert asyncio.run(main(make_pacer(tokens_per_minute=1000))) == held_back


@given(
    limit=st.integers(1, 2000),
    steps=st.lists(st.tuples(st.integers(0, 2), st.floats(0, 30), st.integers(1, 2500), st.floats(0, 1))),
)
def test_no_minute_holds_more_than_the_limit_except_for_one_call_alone(limit, steps):
    meter, rates, now, sent = Meter(), [Rate(limit) for _ in range(3)], 1e9, []
    for run, wait, estimate, part_used in steps:
        now += wait
        rate = rates[run]
        rate.settle(meter, now)
        if rate.allows(meter, estimate, []):
            rate.lease(meter, estimate, [], runs=1)
            for _ in range(3):
                if rate.covers(estimate):
                    used = max(1, int(estimate * part_used))
                    rate.draw(estimate)
                    rate.correct(rate.second, estimate, min(used, limit))
                    sent.append((now, used))
    assert bool(sent) == bool(steps)
    for start, _ in sent:
        minute = [used for at, used in sent if start <= at <= start + 60]
        assert sum(minute) <= limit or len(minute) == 1


@pytest.mark.parametrize(("limit", "size"), [(20, 1), (30_000, 1), (200_000, 3000)])
def test_a_steady_demand_gets_nearly_all_of_the_limit(limit, size):
    meter, rate, sent = Meter(), Rate(limit), 0
    for tick in range(20 * 60 * 5):
        rate.settle(meter, 1e9 + tick / 20)
        if rate.allows(meter, size, []):
            rate.lease(meter, size, [], runs=1)
        while rate.covers(size):
            rate.draw(size)
            sent += size
    assert 0.95 * 5 * limit <= sent <= 5 * limit


@given(slots=st.integers(0, 100), demands=st.lists(st.integers(0, 100), min_size=1, max_size=6))
def test_an_even_split_wastes_no_slot(slots, demands):
    level, odd_slots = split_evenly(slots, demands)
    assert sum(min(demand, level) for demand in demands) + odd_slots == min(slots, sum(demands))
    assert odd_slots < max(1, sum(demand > level for demand in demands))


@pytest.mark.parametrize(("refusals", "slots_left"), [(1, 15), (16, 8)])
def test_a_burst_of_429s_cuts_every_run_by_half_at_most_until_calls_succeed(make_pacer, refusals, slots_left):
    async def main(pacer):
        await crowd(pacer, refusals, REFUSED)
        assert await free_slots(make_pacer(concurrency=16)) == slots_left
        await crowd(pacer, 50)
        assert await free_slots(pacer) == 16

    asyncio.run(main(make_pacer(concurrency=16)))


def test_an_outage_cuts_to_one_call_and_is_soon_recovered_from(make_pacer):
    async def main(pacer):
        await crowd(pacer, 200, REFUSED)
        assert await free_slots(pacer) == 1
        await crowd(pacer, 130)
        assert await free_slots(pacer) == 32

    asyncio.run(main(make_pacer(concurrency=32)))


def test_an_old_cut_is_forgotten():
    state = backoff.Backoff()
    state.cut(sent_at=1e9, now=1e9, concurrency=16)
    state.age(1e9 + backoff.FORGET_AFTER + 1)
    assert state.limit(16) == 16


def test_scattered_429s_leave_most_slots_in_use(make_pacer):
    chance = random.Random(0)
    loads = asyncio.run(crowd(make_pacer(concurrency=64), 3000, refuses=lambda _: chance.random() < 0.05))
    assert mean(loads) > 48


def test_concurrency_settles_near_what_the_server_takes(make_pacer):
    loads = asyncio.run(crowd(make_pacer(concurrency=64), 3000, refuses=lambda load: load >= 10))
    assert len(loads) > 0.75 * 3000
    assert mean(loads) > 7


@pytest.mark.parametrize(("retry_after", "pause"), [(0.3, 0.3), (float("inf"), 0.5), (-1, 0)])
def test_retry_after_pauses_every_run_for_a_bounded_time(make_pacer, monkeypatch, retry_after, pause):
    monkeypatch.setattr(backoff, "MAX_PAUSE", 0.5)

    async def main(pacer):
        refused_at = await call(pacer, Reply(Outcome.RATE_LIMITED, retry_after=retry_after))
        assert min(await asyncio.gather(call(pacer), call(make_pacer()))) >= refused_at + pause

    asyncio.run(main(make_pacer()))
