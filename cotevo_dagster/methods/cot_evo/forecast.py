"""The calls that a problem may still need, from the fewest to the most."""

from collections import Counter
from typing import NamedTuple

from .evolution import Evolution
from .pool import plan_pool
from .population import Population, State


class Need(NamedTuple):
    """One kind of call."""

    model: str
    chains_read: int
    writes: str
    """A chain, a short JSON reply, or nothing."""


def forecast(evolution: Evolution, history: list[Population]) -> tuple[Counter[Need], Counter[Need]]:
    """`history` is as far as the journal goes. Second attempts at unreadable replies are left out."""
    fewest: Counter[Need] = Counter()
    most: Counter[Need] = Counter()
    if history[-1].state is not State.SUSPENDED:
        return fewest, most
    case, settings = evolution.case, evolution.case.lab.settings
    judge = Counter({Need(settings.judge, 1, "json"): int(settings.knowledge_weight > 0)})
    paper = settings.schedule == "paper"

    if settings.uses_knowledge and case.knowledge is None:
        fewest[Need(settings.knowledge, 0, "json")] = most[Need(settings.knowledge, 0, "json")] = 1
    seats = plan_pool(case)
    made = {chain.candidate.slot for chain in history[0].born}
    for seat in seats:
        if seat.slot not in made:
            solve = Counter([Need(seat.model, 0, "chain")])
            most += solve + judge
            if paper:
                fewest += solve + judge
            elif seat.slot == 0 or (evolution.calibrated_on and not seat.informed):
                fewest += solve

    children_made = sum(len(population.born) for population in history[1:])
    for child in range(children_made, settings.generations * settings.children):
        model = seats[child % len(seats)].model
        edit = Counter([Need(model, 1, "chain")]) + judge
        # Innovation is the dearest operator: a diagnosis, a new chain and its trimming.
        most += edit + Counter([Need(model, 1, "json"), Need(model, 0, "chain")])
        if child % settings.children == 0:
            most[Need(settings.embedder, settings.population, "nothing")] += 1
        if paper:
            fewest += edit
    if settings.knowledge_weight:
        unjudged = [
            chain for each in history for chain in each.born if chain.viable and not chain.verdict.judge_call_ids
        ]
        most[Need(settings.judge, 1, "json")] += len(unjudged)
    return fewest, most
