"""Who breeds: the standings of a population, and each child's parents and operator."""

from collections.abc import Awaitable, Callable
from functools import partial

import numpy as np

from ...hashing import seeded_random
from ...models.calls import key_for
from ...records import Candidate, Parent, Status
from . import operators
from .case import Case
from .drafts import Draft
from .population import Chain
from .selection import Standing, draw_parent, measure_standings

Write = Callable[[Draft], Awaitable[None]]

_MUTATIONS = {"add": operators.add, "delete": operators.delete, "innovate": operators.innovate}


def depth_of(case: Case, generation: int, slot: int) -> int:
    settings = case.lab.settings
    return settings.population + (generation - 1) * settings.children + slot


async def rank(case: Case, members: list[Chain], generation: int) -> list[Standing]:
    distances = await _distances(case, [chain.candidate.text for chain in members], generation)
    return measure_standings([chain.fitness for chain in members], distances, case.lab.settings.neighbours)


def plan_child(
    case: Case, members: list[Chain], standings: list[Standing], generation: int, slot: int
) -> tuple[Draft, Write]:
    settings = case.lab.settings
    caller = case.caller(generation, slot, depth_of(case, generation, slot))
    rng = seeded_random(settings.seed, caller.position)
    target = members[draw_parent(standings, settings.epsilon, rng)]
    providers = [chain.candidate for chain in members if chain is not target]
    parents = [Parent(target.candidate.candidate_id, "target")]

    write: Write
    if rng.random() < settings.recombination and target.verdict.status is Status.WRONG and providers:
        operator, provider = "recombine", rng.choice(providers)
        parents.append(Parent(provider.candidate_id, "provider"))
        write = partial(operators.recombine, target=target.candidate, provider=provider)
    else:
        operator = rng.choices(list(_MUTATIONS), [getattr(settings.mutations, name) for name in _MUTATIONS])[0]
        write = partial(_MUTATIONS[operator], target=target.candidate)
    model = _operator_model(case, target.candidate) or rng.choice(settings.thinkers).model
    return Draft(case, caller, generation, slot, operator, model, target.candidate.strategy, tuple(parents)), write


def _operator_model(case: Case, target: Candidate) -> str | None:
    """The target's author, under its old name in the config or a new one. None if it has left."""
    models = case.lab.gateway.config.models
    same = [thinker.model for thinker in case.lab.settings.thinkers if models[thinker.model].name == target.model_name]
    return target.model if target.model in same else next(iter(same), None)


async def _distances(case: Case, texts: list[str], generation: int) -> list[list[float]]:
    """Journalled rather than the embeddings, which are large and differ a little between machines."""
    gateway, embedder = case.lab.gateway, case.lab.settings.embedder
    unknown = [[0.0] * len(texts)] * len(texts)
    if len(texts) == 1:
        return unknown
    step = case.timeless_caller(depth_of(case, generation, 0)).step("embed")

    async def measure() -> list[list[float]]:
        if new := [text for text in texts if text not in case.embeddings]:
            vectors = await gateway.embed(embedder, new, step)
            if vectors is None:
                # The embedder will not take these chains, so fitness alone selects.
                return unknown
            case.embeddings.update(zip(new, vectors, strict=True))
        points = np.array([case.embeddings[text] for text in texts], dtype=np.float64)
        measured: list[list[float]] = np.linalg.norm(points[:, None] - points, axis=2).round(6).tolist()
        return measured

    config = gateway.config.models[embedder]
    key = key_for(step, config.name, config.revision, config.context_tokens, config.extra_body, texts)
    distances: list[list[float]] = await gateway.remember(key, measure)
    return distances
