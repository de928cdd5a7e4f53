"""CoT-Evo for one problem: an initial pool, then generations of select, vary, score and cull."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...models.calls import CallFailedError, SuspendedError
from .assessment import Scorer
from .breeding import Write, depth_of, plan_child, rank
from .case import Case
from .drafts import Draft
from .pool import draft_for, plan_pool, write_initial
from .population import Chain, Population, State

Plan = tuple[Draft, Write]

# A judge comes between its chain and the next, so under a tight cap all first chains come before it.
JUDGE_DEPTH = 0.5


@dataclass
class Evolution:
    case: Case
    scorer: Scorer
    calibrated_on: bool = False
    """Calibration has paid for this problem's plain chains already, so all of them join its pool."""
    on_chain: Callable[[], None] = lambda: None

    async def grow_all(self) -> list[Population]:
        """Every generation, from the initial pool on."""
        history = [await self.start()]
        for generation in range(1, self.case.lab.settings.generations + 1):
            history.append(await self.advance(history[-1], generation))
        return history

    async def start(self) -> Population:
        """Generation 0."""
        population = Population()
        plans = [(draft_for(self.case, seat), write_initial) for seat in plan_pool(self.case)]
        at_once = self.case.lab.settings.plain_chains if self.calibrated_on else 1
        await self._grow(population, plans, at_once)
        return self._settle(population)

    async def advance(self, previous: Population, generation: int) -> Population:
        """The next generation. A population that has stopped is carried over as it is."""
        population = Population(list(previous.members), state=previous.state, suspended_by=previous.suspended_by)
        if previous.state is not State.EVOLVING:
            return population
        parents = previous.members
        try:
            standings = await rank(self.case, parents, generation)
        except SuspendedError as suspension:
            population.suspended_by = suspension.cause
            return self._settle(population)
        population.standings = {
            chain.candidate.candidate_id: standing for chain, standing in zip(parents, standings, strict=True)
        }
        slots = range(self.case.lab.settings.children)
        await self._grow(population, [plan_child(self.case, parents, standings, generation, s) for s in slots], 1)
        return self._settle(population)

    async def resume(self, stored: Population, generation: int) -> Population:
        """A stored population as today's settings score it, so that children compete on equal terms."""
        population = Population(suspended_by=stored.suspended_by)
        for chain in stored.members:
            if chain.verdict.scorer != self.scorer.version:
                graded = Chain(chain.candidate, await self.scorer.grade(self.case, chain.candidate))
                chain = await self._judge(population, graded, depth_of(self.case, generation, 0))
            if chain.viable:
                population.members.append(chain)
        return self._settle(population)

    async def _grow(self, population: Population, plans: Sequence[Plan], at_once: int) -> None:
        """`paper` writes every chain together. `adaptive` looks after each one whether it can stop."""
        if self.case.lab.settings.schedule == "paper":
            at_once = len(plans)
        for wave in [plans[:at_once], *([plan] for plan in plans[at_once:])]:
            chains = await asyncio.gather(*(self._make(population, *plan) for plan in wave))
            for chain in filter(None, chains):
                self._admit(population, chain)
            if population.suspended_by or self._has_converged(population):
                return

    async def _make(self, population: Population, draft: Draft, write: Write) -> Chain | None:
        failure = await attempt(draft, write)
        if isinstance(failure, SuspendedError):
            population.suspended_by = failure.cause
            return None
        candidate = draft.finish()
        if failure:
            verdict = self.scorer.fail(candidate, str(failure.entry.outcome))
        elif draft.rejection:
            verdict = self.scorer.reject(candidate, draft.rejection)
        else:
            verdict = await self.scorer.grade(self.case, candidate)
        chain = await self._judge(population, Chain(candidate, verdict), draft.caller.depth + JUDGE_DEPTH)
        self.on_chain()
        return chain

    async def _judge(self, population: Population, graded: Chain, depth: float) -> Chain:
        try:
            return Chain(graded.candidate, await self.scorer.judge(self.case, *graded, depth))
        except SuspendedError as suspension:
            # The chain is paid for and graded, so it can be a sample meanwhile.
            population.suspended_by = suspension.cause
            return graded

    def _admit(self, population: Population, chain: Chain) -> None:
        words = chain.candidate.text.split()
        if chain.viable and any(member.candidate.text.split() == words for member in population.members):
            chain = Chain(chain.candidate, self.scorer.reject(chain.candidate, "duplicate"))
        population.born.append(chain)
        if chain.viable:
            population.members.append(chain)

    def _has_converged(self, population: Population) -> bool:
        return self.case.lab.settings.schedule == "adaptive" and any(
            chain.fitness >= self.scorer.weights.ceiling for chain in population.members
        )

    def _settle(self, population: Population) -> Population:
        population.cull(self.case.lab.settings.population)
        if population.suspended_by:
            population.state = State.SUSPENDED
        elif not population.members:
            population.state = State.EXTINCT
        elif self._has_converged(population):
            population.state = State.CONVERGED
        return population


async def attempt(draft: Draft, write: Write) -> CallFailedError | SuspendedError | None:
    """Writes the draft, or says why not. What a failed call did write is kept for the audit."""
    try:
        await write(draft)
    except CallFailedError as failure:
        draft.reasoning, draft.response = failure.entry.reasoning, failure.entry.content
        return failure
    except SuspendedError as suspension:
        return suspension
    return None
