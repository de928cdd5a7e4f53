"""Which length bounds hold for which problem."""

import math
from dataclasses import dataclass

from ..hashing import digest
from ..methods.cot_evo.assessment import Scorer
from ..methods.cot_evo.case import Case, Lab
from ..methods.cot_evo.evolution import Evolution
from ..methods.cot_evo.fitness import LengthBounds
from ..records import Problem
from ..warehouse.store import Row
from ..warehouse.tables import CALIBRATION, POPULATIONS
from .problems import draw, has_any
from .stages import population_name
from .teachers import tokenizer_name
from .workbench import Workbench


@dataclass(frozen=True)
class Tier:
    """One calibration. One from too few problems is not frozen, but holds for those for good, so no call repeats."""

    scorer: Scorer
    sampled: frozenset[str]
    covers: frozenset[str]


class Bounds:
    def __init__(self, bench: Workbench, lab: Lab) -> None:
        """Before any calibration, every length passes. That serves for estimates and for first chains."""
        self._lab = lab
        rows = valid_tiers(bench) or [_uncalibrated(bench)]
        self._tiers = [
            Tier(
                Scorer(lab, LengthBounds(row["shortest"], row["longest"]), row["tokenizer"]),
                frozenset(row["sampled"]),
                frozenset(row["covers"]),
            )
            for row in rows
        ]

    def evolution(self, problem: Problem) -> Evolution:
        version = problem.version
        tier = next((tier for tier in self._tiers if version in tier.covers), self._tiers[-1])
        return Evolution(Case(self._lab, problem), tier.scorer, calibrated_on=version in tier.sampled)


def calibration_inputs(bench: Workbench) -> str:
    settings = bench.settings
    return digest(settings.length_bounds, settings.calibration_problems, tokenizer_name(bench))


def valid_tiers(bench: Workbench) -> list[Row]:
    """Bounds outlive new rows and new thinkers, but not a change of all the problems or all the thinkers."""
    partition = bench.partition(CALIBRATION)
    if not bench.store.is_fresh(partition, calibration_inputs(bench)):
        return []
    tiers = bench.store.rows(partition)
    if bench.settings.length_bounds:
        return tiers
    thinkers = {bench.project.config.models[thinker.model].name for thinker in bench.settings.thinkers}
    return [tier for tier in tiers if thinkers.intersection(tier["model_names"]) and _still_in_use(bench, tier)]


def _still_in_use(bench: Workbench, tier: Row) -> bool:
    """Whether the dataset has a problem that the tier was measured on or, once frozen, was applied to."""
    store = bench.store
    pools = (bench.partition(POPULATIONS, shard, population_name(0)) for shard in store.keys(POPULATIONS, bench.name))
    evolved = ([row["problem_version"] for row in store.rows(pool)] for pool in pools)
    return has_any(bench, tier["sampled"]) or (tier["frozen"] and any(has_any(bench, each) for each in evolved if each))


def calibration_sample(bench: Workbench) -> list[Problem]:
    if bench.settings.length_bounds:
        return []
    count = min(bench.settings.calibration_problems, bench.options.limit or bench.settings.calibration_problems)
    return [problem for _, problem in draw(bench, count)]


def _uncalibrated(bench: Workbench) -> Row:
    shortest, longest = bench.settings.length_bounds or (0, math.inf)
    sampled = [problem.version for problem in calibration_sample(bench)]
    return {
        "shortest": shortest,
        "longest": longest,
        "tokenizer": tokenizer_name(bench),
        "sampled": sampled,
        "covers": [],
    }
