"""Taking problems as far as the journal, and perhaps a shallow allowance, lets them go. Nothing is published."""

import math
from contextlib import nullcontext

from ..methods.cot_evo.case import Lab
from ..methods.cot_evo.evolution import Evolution
from ..methods.cot_evo.population import Population
from . import loop
from .bounds import Bounds
from .estimate import Estimate
from .problems import problems_to_evolve, trial_ids
from .stages import unfinished_shards
from .workbench import Workbench


async def survey(bench: Workbench, lab: Lab, shard: str, depth: float = 0) -> list[tuple[Evolution, list[Population]]]:
    """Pays only for steps shallower than `depth`: by default, for none."""
    gateway, trial = lab.gateway, trial_ids(bench)
    bounds = Bounds(bench, lab)
    problems = [problem for problem in problems_to_evolve(bench, shard) if trial is None or problem.problem_id in trial]
    evolutions = [bounds.evolution(problem) for problem in problems]

    async def grow(evolution: Evolution) -> list[Population]:
        history = await evolution.grow_all()
        if progress:
            progress.advance(note=str(gateway.dispatcher.meter))
        return history

    usual, gateway.may_pay = gateway.may_pay, lambda step: step.depth < depth
    label = f"shard {shard}, breadth first to chain {math.ceil(depth)}" + (", unjudged" if depth % 1 else "")
    try:
        with bench.progress(label, len(problems), "problem") if depth else nullcontext() as progress:
            histories = await loop.together(map(grow, evolutions))
    finally:
        gateway.may_pay = usual
    return list(zip(evolutions, histories, strict=True))


async def estimate_after(bench: Workbench, lab: Lab, depth: float = 0) -> Estimate:
    """What is left to pay once every problem has gone to `depth`."""
    estimate = Estimate(bench)
    for shard in unfinished_shards(bench):
        for result in await survey(bench, lab, shard, depth):
            estimate.add(*result)
    return estimate
