import asyncio
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotevo_dagster.models.budget import Budget, Cap, CapReachedError, Spend
from cotevo_dagster.models.coordinator import Coordinator
from tests.models.runs import hear, run_together, runs

IMPORTS = "from cotevo_dagster.models.budget import Budget, Cap, CapReachedError, Spend"
PROJECT = Cap("project", "budget", None, 100)


class Journal:
    def __init__(self, coordinator):
        self.coordinator = coordinator
        self.totals = {}

    def spent(self, scope):
        return self.totals.get(scope, Spend())

    def budget(self, *caps):
        return Budget(self.coordinator, list(caps), self.spent)

    async def call(self, budget, worst_case, actual, scopes=("project",), seconds=0):
        async with budget.reserve(worst_case):
            await asyncio.sleep(seconds)
            for scope in scopes:
                self.totals[scope] = self.spent(scope) + actual


@pytest.fixture
def journal(tmp_path):
    with Coordinator(tmp_path / "coordinator.db") as coordinator:
        yield Journal(coordinator)


def tokens(count):
    return Spend(tokens=count)


def test_racing_processes_never_pass_the_cap_and_use_nearly_all_of_it(tmp_path):
    script = """
    import random
    journal = folder / "journal"
    journal.touch()

    async def work(budget):
        while True:
            async with budget.reserve(Spend(tokens=50)):
                log(50)
                await asyncio.sleep(random.random() / 200)
                used = random.randint(1, 50)
                log(used - 50)
                with journal.open("a") as file:
                    file.write("." * used)

    async def main(budget):
        ends = await asyncio.gather(*(work(budget) for _ in range(100)), return_exceptions=True)
        assert all(isinstance(end, CapReachedError) for end in ends)

    random.seed(name)
    with Coordinator(path) as coordinator:
        caps = [Cap("project", "budget", None, 60_000)]
        asyncio.run(main(Budget(coordinator, caps, lambda _: Spend(tokens=journal.stat().st_size))))
    """
    log = run_together(tmp_path, script, count=3, imports=IMPORTS)
    assert max(accumulate(int(change) for [change] in log)) <= 60_000
    assert 60_000 - 50 < (tmp_path / "journal").stat().st_size <= 60_000


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 70), st.floats(0, 1)), max_size=25))
def test_every_call_fits_under_all_its_caps_or_could_not_have(tmp_path_factory, calls):
    caps = {"project": 100, "a": 60, "b": 80}
    exposed = dict.fromkeys(caps, 0)

    async def call(journal, budget, experiment, worst_case, part_used):
        scopes, used = ["project", experiment], int(worst_case * part_used)
        try:
            async with budget.reserve(tokens(worst_case)):
                for scope in scopes:
                    exposed[scope] += worst_case
                    assert exposed[scope] <= caps[scope]
                await asyncio.sleep(0)
                for scope in scopes:
                    exposed[scope] += used - worst_case
                    journal.totals[scope] = journal.spent(scope) + tokens(used)
        except CapReachedError:
            assert any(journal.spent(scope).tokens + worst_case > caps[scope] for scope in scopes)

    async def main(journal):
        budgets = {name: journal.budget(PROJECT, Cap(name, name, None, caps[name])) for name in "ab"}
        await asyncio.gather(*(call(journal, budgets[name], name, *rest) for name, *rest in calls))

    with Coordinator(tmp_path_factory.mktemp("project") / "coordinator.db") as coordinator:
        asyncio.run(main(Journal(coordinator)))


def test_a_call_that_does_not_fit_yet_waits_for_those_in_flight(journal):
    async def main(budget):
        await asyncio.gather(*(journal.call(budget, tokens(60), tokens(1)) for _ in range(41)))

    asyncio.run(main(journal.budget(PROJECT)))
    assert journal.spent("project") == tokens(41)


def test_a_stream_of_small_calls_does_not_starve_another_runs_large_one(journal):
    async def main(busy):
        async def stream(seconds):
            while not large.done():
                await journal.call(busy, tokens(10), Spend(), seconds=seconds)

        async def late_and_large():
            await asyncio.sleep(0.05)
            await journal.call(journal.budget(PROJECT), tokens(95), tokens(7))

        large = asyncio.ensure_future(late_and_large())
        async with asyncio.timeout(30):
            await asyncio.gather(large, *(stream(0.01 + number / 1000) for number in range(20)))

    asyncio.run(main(journal.budget(PROJECT)))
    assert journal.spent("project") == tokens(7)


@pytest.mark.parametrize(
    ("cap", "setting", "figures"),
    [
        (Cap("maths", "experiments.maths", 50.0, 10**6), "max_cost", ["of 50 ", "49.99 spent", "to 0.025."]),
        (Cap("maths", "budget", 99.0, 5000), "max_tokens", ["5,000 tokens", "4,500 tokens", "800 tokens"]),
    ],
)
def test_reaching_a_cap_gives_the_figures_and_the_setting_to_raise(journal, cap, setting, figures):
    journal.totals["maths"] = Spend(49.99, 4500)
    with pytest.raises(CapReachedError) as raised:
        asyncio.run(journal.call(journal.budget(cap), Spend(0.025, 800), Spend()))
    assert [figure for figure in figures if figure not in raised.value.cause] == []
    assert "killed" not in raised.value.cause
    assert f"{setting} under [{cap.table}]" in raised.value.remedy
    assert "same command again" in raised.value.remedy


@pytest.mark.parametrize(
    ("caps", "worst_case"),
    [([], Spend(5, 5)), ([PROJECT], Spend()), ([Cap("project", "budget", 1.0, None)], tokens(500))],
)
def test_a_call_that_no_cap_counts_needs_no_coordinator(tmp_path, caps, worst_case):
    journal = Journal(Coordinator(tmp_path / "never opened"))
    journal.totals["project"] = Spend(1000, 1000)
    asyncio.run(journal.call(journal.budget(*caps), worst_case, tokens(1)))
    assert journal.spent("project").tokens == 1001


def test_cancelled_calls_give_their_reservations_back(journal):
    async def main(budget):
        tasks = [asyncio.create_task(journal.call(budget, tokens(40), Spend(), seconds=999)) for _ in range(5)]
        await asyncio.sleep(0.01)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main(journal.budget(PROJECT)))
    asyncio.run(asyncio.wait_for(journal.call(journal.budget(PROJECT), tokens(100), tokens(100)), 30))
    assert journal.spent("project") == tokens(100)


def test_a_killed_runs_reservations_are_freed_and_reported(tmp_path, journal):
    script = """
    async def main(budget):
        async with budget.reserve(Spend(0.5, 70)):
            say("calling")
            await asyncio.sleep(999)

    with Coordinator(path) as coordinator:
        asyncio.run(main(Budget(coordinator, [Cap("project", "budget", None, 100)], lambda _: Spend())))
    """
    budget = journal.budget(PROJECT)

    async def main(other):
        waiting = asyncio.ensure_future(journal.call(budget, tokens(60), tokens(60)))
        await asyncio.sleep(0.2)
        assert not waiting.done()
        other.kill()
        await waiting
        with pytest.raises(CapReachedError, match=r"killed .* up to 70 tokens more"):
            await journal.call(budget, tokens(60), Spend())

    with runs(tmp_path, script, imports=IMPORTS) as [other]:
        hear(other, "calling")
        asyncio.run(main(other))
    assert journal.budget(PROJECT).unrecorded("project") == Spend(0.5, 70)
    assert budget.unrecorded("another scope") == Spend()
