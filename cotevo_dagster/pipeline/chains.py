"""A shard's candidates, verdicts and populations, to and from the store."""

from collections.abc import Iterable
from dataclasses import asdict, fields

from ..methods.cot_evo.population import Chain, Population, State
from ..methods.cot_evo.selection import pareto_front
from ..records import FIRST_ROUND, Candidate, Parent, Problem, Status, Verdict
from ..warehouse.store import Row, now
from ..warehouse.tables import CANDIDATES, VERDICTS
from .stages import stage_partition
from .workbench import Workbench


def save_chains(bench: Workbench, shard: str, chains: Iterable[Chain]) -> None:
    """Appends the candidates that are new and the verdicts that have changed."""
    store, candidates = bench.store, bench.partition(CANDIDATES, shard)
    by_id = {chain.candidate.candidate_id: chain for chain in chains}
    stored = {row["candidate_id"] for row in store.query(f"SELECT candidate_id FROM ({store.select(candidates)})")}
    latest = _latest_verdicts(bench, shard)
    stamp = {
        "experiment": bench.name,
        "dataset": bench.settings.dataset,
        "shard": shard,
        "run_id": store.run_id,
        "written_at": now(),
    }
    changed = [
        asdict(chain.verdict) | stamp | {"sequence": latest[key]["sequence"] + 1 if key in latest else 0}
        for key, chain in by_id.items()
        if key not in latest or _as_verdict(latest[key]) != chain.verdict
    ]
    # Verdicts first: a crash in between then leaves no candidate without one.
    store.append(bench.partition(VERDICTS, shard), changed)
    store.append(candidates, [asdict(chain.candidate) | stamp for key, chain in by_id.items() if key not in stored])


def population_row(bench: Workbench, shard: str, problem: Problem, generation: int, population: Population) -> Row:
    front = pareto_front(list(population.standings.values()))
    return {
        "experiment": bench.name,
        "shard": shard,
        "problem_id": problem.problem_id,
        "problem_version": problem.version,
        "round": FIRST_ROUND,
        "generation": generation,
        "state": population.state,
        "suspended_by": population.suspended_by,
        "members": [chain.candidate.candidate_id for chain in population.members],
        "born": [chain.candidate.candidate_id for chain in population.born],
        "standings": [
            {"candidate_id": key, **standing._asdict(), "on_front": place in front}
            for place, (key, standing) in enumerate(population.standings.items())
        ],
    }


def load_populations(bench: Workbench, shard: str, stage: str) -> dict[tuple[str, str], Population]:
    """Survivors, by their problem's id and version."""
    store, partition = bench.store, stage_partition(bench, shard, stage)
    verdicts = _latest_verdicts(bench, shard)
    members = store.query(
        f"{store.select(bench.partition(CANDIDATES, shard))}"
        f" WHERE candidate_id IN (SELECT unnest(members) FROM ({store.select(partition)}))"
    )
    chains = {
        row["candidate_id"]: Chain(_as_candidate(row), _as_verdict(verdicts[row["candidate_id"]])) for row in members
    }
    return {
        (row["problem_id"], row["problem_version"]): Population(
            [chains[key] for key in row["members"]],
            state=State(row["state"]),
            suspended_by=row["suspended_by"],
        )
        for row in store.rows(partition)
    }


def _latest_verdicts(bench: Workbench, shard: str) -> dict[str, Row]:
    rows = bench.store.query(f"{bench.store.select(bench.partition(VERDICTS, shard))} ORDER BY sequence")
    return {row["candidate_id"]: row for row in rows}


def _as_candidate(row: Row) -> Candidate:
    row = row | {
        "parents": tuple(Parent(**parent) for parent in row["parents"]),
        "call_ids": tuple(row["call_ids"]),
    }
    return Candidate(**{field.name: row[field.name] for field in fields(Candidate)})


def _as_verdict(row: Row) -> Verdict:
    row = row | {"status": Status(row["status"]), "judge_call_ids": tuple(row["judge_call_ids"])}
    return Verdict(**{field.name: row[field.name] for field in fields(Verdict)})
