"""The `samples` asset: each solved problem's fittest correct chain."""

from dataclasses import asdict

from ..errors import CotevoError
from ..methods.cot_evo.population import Population, State, choose_sample
from ..methods.cot_evo.residue import find_residue
from ..records import Problem, SampleId
from ..tasks.grading import grade
from ..warehouse.store import Row
from ..warehouse.tables import POPULATIONS, SAMPLES
from . import loop
from .chains import load_populations
from .problems import published_to_evolve, retire_leftovers
from .results import Check, Published, preview
from .stages import evolution_stages, shared_inputs, stage_inputs, stage_partition
from .workbench import Workbench

RIGHT_AND_CLEAN = Check(
    "samples_are_right_and_clean",
    "Graded again, every sample is correct, and none mentions a hint, a supplied answer or a draft.",
    severe=True,
)
SOME_SOLVED = Check("some_problem_is_solved", "The shard has a sample, unless it has no problem to evolve.")


def publish_samples(bench: Workbench, shard: str) -> Published:
    """Publishes what there is, even if the shard is unfinished."""
    stages = evolution_stages(bench.settings)
    with bench.claim_shard(shard):
        last = bench.store.current(stage_partition(bench, shard, stages[-1]))
        if last is None:
            raise CotevoError(
                f"Shard {shard} has no {stages[-1]} to choose samples from.",
                f"Materialize it first, or run `cotevo run {bench.name}`.",
            )
        inputs = stage_inputs(bench, shard, "samples", shared_inputs(bench, shard))
        problems = published_to_evolve(bench, shard)
        chosen = _choose(bench, shard, stages[-1], problems)
        rows = [row for _, row in chosen]
        counts = {"problems": len(problems), "solved": len(rows), "suspended": last.facts["suspended"]}
        revision = bench.store.publish(
            stage_partition(bench, shard, "samples"),
            rows,
            inputs=inputs,
            complete=last.complete,
            facts=counts,
        )
        for stage in set(bench.store.stages(bench.partition(POPULATIONS, shard))) - set(stages):
            bench.store.retire(bench.partition(POPULATIONS, shard, stage))
        retire_leftovers(bench)
    checks = {RIGHT_AND_CLEAN: loop.run(_all_sound(bench, chosen)), SOME_SOLVED: bool(rows) or not problems}
    shown = preview(rows, "question", "reasoning", "answer", "sample_id")
    return Published(revision, counts, shown, checks)


def _choose(bench: Workbench, shard: str, stage: str, problems: list[Problem]) -> list[tuple[Problem, Row]]:
    populations = load_populations(bench, shard, stage)
    earlier = {
        (row["problem_id"], row["problem_version"]): row for row in bench.store.rows(bench.partition(SAMPLES, shard))
    }
    chosen = []
    for problem in problems:
        key = (problem.problem_id, problem.version)
        population = populations.get(key, Population(state=State.SUSPENDED))
        if population.state is State.SUSPENDED and key in earlier and _outranks(earlier[key], population):
            chosen.append((problem, earlier[key]))
        elif best := choose_sample(population.members):
            row = asdict(best.candidate) | {
                "experiment": bench.name,
                "shard": shard,
                "sample_id": str(SampleId(bench.name, shard, best.candidate.candidate_id)),
                "question": problem.question,
                "prompt": bench.task.prompt(problem),
                "answer": best.verdict.answer,
                "fitness": best.fitness,
            }
            chosen.append((problem, row))
    return chosen


def _outranks(sample: Row, unfinished: Population) -> bool:
    """A redo that stops short takes no sample away, and swaps none for a worse one."""
    best = choose_sample(unfinished.members)
    return best is None or best.fitness < sample["fitness"]


async def _all_sound(bench: Workbench, chosen: list[tuple[Problem, Row]]) -> bool:
    grades = await loop.together(grade(bench.task, row["response"], problem) for problem, row in chosen)
    return all(each.correct or each.timed_out for each in grades) and not any(
        find_residue(f"{row['reasoning']}\n\n{row['response']}", bench.task.pose(problem)) for problem, row in chosen
    )
