"""Asking before a changed setting throws much paid work away."""

from dataclasses import dataclass, replace

from ..errors import CotevoError
from ..methods.cot_evo.population import State
from ..warehouse.tables import CANDIDATES, VERDICTS
from . import loop
from .estimate import Estimate
from .stages import evolution_stages, stage_partition
from .survey import survey
from .teachers import open_lab, recipe_version
from .workbench import RunOptions, Workbench

_MANY_CALLS = 100
_MUCH_COST = 1.0


@dataclass
class Redo:
    """Paid calls behind the stored chains that a replay under today's settings does not reach."""

    problems: int = 0
    calls: int = 0
    tokens: int = 0
    cost: float = 0

    @property
    def is_much(self) -> bool:
        return self.calls >= _MANY_CALLS or self.cost >= _MUCH_COST

    def __str__(self) -> str:
        cost = f", which cost {self.cost:,.4f}" if self.cost else ""
        return f"up to {self.calls:,} paid calls for {self.problems:,} problems ({self.tokens:,} tokens{cost})"


def confirm_redo(bench: Workbench, shards: list[str]) -> None:
    if bench.options.yes:
        return
    redo, estimate = measure_redo(bench, shards)
    if redo.is_much:
        raise CotevoError(
            f"The settings of {bench.name} have changed, and running it would redo {redo}. Still to pay: {estimate}.",
            f"Undo the change, or accept this with `cotevo run {bench.name} --yes` "
            "(in the UI, tag the run cotevo/yes = true).",
        )


def measure_redo(bench: Workbench, shards: list[str]) -> tuple[Redo, Estimate]:
    """Over whole shards even in a trial, because a trial republishes them under today's settings."""
    bench = replace(bench, options=RunOptions())
    redo, estimate = Redo(), Estimate(bench)

    async def replay(changed: list[str]) -> None:
        async with open_lab(bench) as lab:
            for shard in changed:
                before = _stored_calls(bench, shard)
                for evolution, history in await survey(bench, lab, shard):
                    estimate.add(evolution, history)
                    if history[-1].state is State.SUSPENDED:
                        chains = [chain for population in history for chain in population.born]
                        kept = {
                            key for each in chains for key in (*each.candidate.call_ids, *each.verdict.judge_call_ids)
                        }
                        _count(bench, redo, before.get(evolution.case.problem.version, set()) - kept)

    if changed := [shard for shard in shards if _recipe_changed(bench, shard)]:
        loop.run(replay(changed))
    return redo, estimate


def _recipe_changed(bench: Workbench, shard: str) -> bool:
    stored = bench.store.current(stage_partition(bench, shard, "initial_pool"))
    return stored is not None and stored.facts["recipe"] != recipe_version(bench)


def _stored_calls(bench: Workbench, shard: str) -> dict[str, set[str]]:
    """The calls behind the shard's current candidates, by problem version."""
    store = bench.store
    stages = [store.select(stage_partition(bench, shard, stage)) for stage in evolution_stages(bench.settings)[1:]]
    rows = store.query(
        "SELECT problem_version, flatten(list(call_ids || judge_call_ids)) AS call_ids"
        f" FROM ({store.select(bench.partition(CANDIDATES, shard))})"
        f" JOIN ({store.select(bench.partition(VERDICTS, shard))}"
        "  QUALIFY row_number() OVER (PARTITION BY candidate_id ORDER BY sequence DESC) = 1) USING (candidate_id)"
        f" WHERE candidate_id IN (SELECT unnest(born) FROM ({' UNION ALL '.join(stages)})) GROUP BY ALL"
    )
    return {row["problem_version"]: set(row["call_ids"]) for row in rows}


def _count(bench: Workbench, redo: Redo, call_ids: set[str]) -> None:
    paid = [entry for entry in map(bench.journal.call, call_ids) if entry and entry.endpoint]
    redo.problems += bool(paid)
    redo.calls += len(paid)
    redo.tokens += sum(entry.charged_tokens for entry in paid)
    redo.cost += sum(entry.charged_cost for entry in paid)
