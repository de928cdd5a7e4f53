"""Publishing what evolution left in each stage, with its counts, preview and checks."""

from collections import Counter
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from ..errors import CotevoError
from ..methods.cot_evo.case import Knowledge
from ..methods.cot_evo.population import Population, State, choose_sample
from ..models.calls import SuspendedError
from ..records import Problem
from ..warehouse.store import Revision, Row
from .chains import population_row
from .results import Check, Published, preview
from .stages import population_name, stage_inputs, stage_partition
from .teachers import recipe_version
from .workbench import Workbench

HAS_FACTS = Check("most_problems_have_facts", "Half the problems or more have a fact that keeps the answer secret.")
NONE_SUSPENDED = Check("no_problem_is_suspended", "No problem is waiting for a call.", severe=True)
MOSTLY_USABLE = Check("most_chains_are_usable", "Half the new chains or more neither failed nor were rejected.")
MOSTLY_JUDGED = Check("the_judge_gave_scores", "Half the new chains that were put to the judge, or more, got a score.")


@dataclass(frozen=True)
class Stamp:
    shard: str
    shared_inputs: str
    fault: CotevoError | None
    sound: bool


def publish_knowledge(
    bench: Workbench, stamp: Stamp, written: list[tuple[Problem, Knowledge | SuspendedError | None]]
) -> tuple[str, Published]:
    place = {"experiment": bench.name, "shard": stamp.shard}
    rows = [
        place | asdict(knowledge) | {"problem_id": problem.problem_id, "problem_version": problem.version}
        for problem, knowledge in written
        if isinstance(knowledge, Knowledge)
    ]
    causes = Counter(outcome.cause for _, outcome in written if isinstance(outcome, SuspendedError))
    informed = sum(bool(row["facts"]) for row in rows)
    counts = {
        "problems_with_facts": informed,
        "facts": sum(len(row["facts"]) for row in rows),
        "facts_withheld": sum(len(row["withheld"]) for row in rows),
        "suspended": causes.total(),
    }
    revision = _publish(bench, stamp, "knowledge", rows, counts | {"suspended_by": causes})
    checks = {HAS_FACTS: 2 * informed >= len(rows), NONE_SUSPENDED: not causes}
    return "knowledge", Published(revision, counts, preview(rows, "problem_id", "facts", "withheld"), checks)


def publish_population(
    bench: Workbench, stamp: Stamp, generation: int, outcomes: list[tuple[Problem, Population]]
) -> tuple[str, Published]:
    stage = population_name(generation)
    populations = [population for _, population in outcomes]
    born = [chain for population in populations for chain in population.born]
    best = list(filter(None, (choose_sample(population.members) for population in populations)))
    states = Counter(population.state for population in populations)
    usable = sum(chain.viable for chain in born)
    counts = {
        "solved": len(best),
        "mean_best_fitness": round(fmean(chain.fitness for chain in best), 4) if best else 0.0,
        "new_chains": len(born),
        "failed_or_rejected": len(born) - usable,
        **{str(state): states[state] for state in State},
    }
    facts = counts | {
        "generation": generation,
        "suspended_by": Counter(each.suspended_by for each in populations if each.suspended_by),
        "unusable": Counter((chain.verdict.reason or "").partition(":")[0] for chain in born if not chain.viable),
    }
    rows = [population_row(bench, stamp.shard, problem, generation, each) for problem, each in outcomes]
    revision = _publish(bench, stamp, stage, rows, facts)
    shown = preview(
        (asdict(chain.candidate) | asdict(chain.verdict) for chain in born),
        *("reasoning", "operator", "status", "fitness"),
    )
    scored = [chain.verdict.knowledge_score is not None for chain in born if chain.verdict.judge_call_ids]
    checks = {
        NONE_SUSPENDED: not states[State.SUSPENDED],
        MOSTLY_USABLE: 2 * usable >= len(born),
        MOSTLY_JUDGED: 2 * sum(scored) >= len(scored),
    }
    return stage, Published(revision, counts, shown, checks)


def _publish(bench: Workbench, stamp: Stamp, stage: str, rows: list[Row], facts: dict[str, Any]) -> Revision:
    fault = stamp.fault and [stamp.fault.cause, stamp.fault.remedy]
    return bench.store.publish(
        stage_partition(bench, stamp.shard, stage),
        rows,
        inputs=stage_inputs(bench, stamp.shard, stage, stamp.shared_inputs),
        complete=stamp.sound and not facts["suspended"],
        facts=facts | {"recipe": recipe_version(bench), "fault": fault},
    )
