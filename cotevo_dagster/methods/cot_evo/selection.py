"""Novelty search with local competition. Chains are indexes, oldest first, and age breaks every tie."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple


class Standing(NamedTuple):
    novelty: float
    """Mean distance to the k nearest chains."""
    local_competition: float
    """Mean lead in fitness over those chains, where trailing counts as 0."""


def measure_standings(fitness: Sequence[float], distances: Sequence[Sequence[float]], k: int) -> list[Standing]:
    """With fewer than k others the means are over those there are. A lone chain stands at (0, 0)."""
    standings = []
    for chain, own in enumerate(fitness):
        others = (other for other in range(len(fitness)) if other != chain)
        nearest = sorted(others, key=distances[chain].__getitem__)[:k] or [chain]
        novelty = fmean(distances[chain][other] for other in nearest)
        lead = fmean(max(own - fitness[other], 0) for other in nearest)
        standings.append(Standing(round(novelty, 9), round(lead, 9)))
    return standings


def pareto_front(standings: Sequence[Standing]) -> list[int]:
    """The chains that none matches on both axes and beats on one. Equal chains are on it together."""

    def dominates(a: Standing, b: Standing) -> bool:
        return a != b and a.novelty >= b.novelty and a.local_competition >= b.local_competition

    return [chain for chain, own in enumerate(standings) if not any(dominates(rival, own) for rival in standings)]


def draw_parent(standings: Sequence[Standing], epsilon: float, rng: random.Random) -> int:
    front = pareto_front(standings)
    return rng.choices(front, [standings[chain].local_competition + epsilon for chain in front])[0]


def fittest(fitness: Sequence[float], count: int) -> list[int]:
    """The `count` best chains, still oldest first. A newcomer has to be strictly fitter to push one out."""
    return sorted(sorted(range(len(fitness)), key=lambda chain: -fitness[chain])[:count])
