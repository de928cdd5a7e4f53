"""Under a cap that may not cover everything, every problem gets a try before any goes deeper.

The passes only fill the journal. Each shard's assets then replay it, and stop where the money ran out.
"""

from ..hashing import digest
from ..methods.cot_evo.case import Lab
from ..methods.cot_evo.evolution import JUDGE_DEPTH
from ..models.budget import CapReachedError
from ..warehouse.tables import BREADTH, CALIBRATION
from . import loop
from .survey import estimate_after
from .teachers import open_lab, recipe_version
from .workbench import Workbench


async def give_every_problem_a_try(bench: Workbench, lab: Lab) -> None:
    """First chains need no length bounds, so they can come before calibration."""
    if bench.caps and not (await estimate_after(bench, lab)).fits_the_caps():
        await estimate_after(bench, lab, JUDGE_DEPTH)


def spend_breadth_first(bench: Workbench) -> None:
    """The first shard's run does this for all of them."""
    if not bench.caps:
        return
    partition = bench.partition(BREADTH)
    work = (bench.source.content, bench.store.content(bench.partition(CALIBRATION)), recipe_version(bench))
    inputs = digest(bench.caps, work, bench.settings.generations, bench.options.limit)
    with bench.claim(f"the budget of {bench.name}"):
        if not bench.store.is_fresh(partition, inputs):
            with bench.claim_teachers("every shard"):
                depth = loop.run(_deepen_while_tight(bench))
            bench.store.publish(partition, [{"experiment": bench.name, "depth": depth}], inputs=inputs)


async def _deepen_while_tight(bench: Workbench) -> float:
    settings = bench.settings
    generations = range(settings.population, settings.most_chains + 1, settings.children)
    async with open_lab(bench) as lab:
        for depth in sorted({0, JUDGE_DEPTH, 1, 2, *generations}):
            estimate = await estimate_after(bench, lab, depth)
            fault = lab.gateway.fault()
            if fault and not isinstance(fault, CapReachedError):
                raise fault
            if fault or estimate.fits_the_caps():
                break
    return depth
