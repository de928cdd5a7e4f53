"""The initial pool: who writes each chain, with which strategy, and whether with knowledge."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from ...config.experiments import Strategy
from ...hashing import digest
from .case import Case
from .drafts import Draft

_STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


@dataclass(frozen=True)
class Seat:
    slot: int
    model: str
    strategy: Strategy
    informed: bool
    repeat: int
    """How many earlier seats ask the same of the same model. It keys the call, so that seats can move."""


def plan_pool(case: Case) -> list[Seat]:
    """Thinkers take turns, in an order drawn for each problem: a pool cut short favours none of them."""
    settings, models = case.lab.settings, case.lab.gateway.config.models
    order = sorted(
        settings.thinkers,
        key=lambda thinker: digest(case.problem.version, settings.seed, models[thinker.model].name, thinker.strategy),
    )
    repeats: Counter[object] = Counter()
    seats = []
    for slot in range(settings.population):
        turn, place = divmod(slot, len(order))
        thinker, informed = order[place], slot >= settings.plain_chains
        strategy = thinker.strategy or _STRATEGIES[turn % len(_STRATEGIES)]
        # With or without knowledge counts as the same: where none was written, the prompts are equal.
        asked = (models[thinker.model].name, strategy)
        seats.append(Seat(slot, thinker.model, strategy, informed, repeats[asked]))
        repeats[asked] += 1
    return seats


def draft_for(case: Case, seat: Seat) -> Draft:
    caller = case.caller(generation=0, slot=seat.repeat, depth=seat.slot)
    operator = "initial_with_knowledge" if seat.informed else "initial"
    return Draft(case, caller, 0, seat.slot, operator, seat.model, seat.strategy)


async def write_initial(draft: Draft) -> None:
    facts = []
    if draft.operator == "initial_with_knowledge":
        knowledge = await draft.case.recall_knowledge(draft.caller.depth)
        draft.caller.call_ids += knowledge.call_ids
        facts = knowledge.facts
    await solve(draft, facts=facts, advice=[])


async def solve(draft: Draft, facts: list[str], advice: list[str]) -> None:
    prompt = draft.case.prompt("solve", strategy=draft.strategy, facts=facts, advice=advice)
    reply = await draft.caller.chat("solve", draft.model, prompt)
    draft.take(reply.content, reply.reasoning)
