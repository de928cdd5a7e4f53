"""One problem, with all that is needed to work on it."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ...config.experiments import ExperimentConfig
from ...models.caller import Caller
from ...models.calls import CallFailedError
from ...models.gateway import Gateway
from ...records import Position, Problem
from ...tasks.base import Task
from .shapes import Facts
from .templates import render

# Knowledge and verdicts belong to the problem, not to a moment in its history, so any round replays them.
_TIMELESS_ROUND = 0


@dataclass(frozen=True)
class Lab:
    """What an experiment's problems share."""

    experiment: str
    settings: ExperimentConfig
    round: int
    task: Task
    gateway: Gateway
    count_tokens: Callable[[str], int]


@dataclass(frozen=True)
class Knowledge:
    facts: list[str]
    withheld: list[str]
    """Facts that gave the answer away."""
    call_ids: list[str]


@dataclass
class Case:
    lab: Lab
    problem: Problem
    knowledge: Knowledge | None = None
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    _asking_for_knowledge: asyncio.Lock = field(default_factory=asyncio.Lock)

    def caller(self, generation: int, slot: int, depth: float) -> Caller:
        position = Position(self.problem.version, self.lab.round, generation, slot)
        return Caller(self.lab.gateway, self.problem.problem_id, position, depth)

    def timeless_caller(self, depth: float) -> Caller:
        position = Position(self.problem.version, _TIMELESS_ROUND, 0, 0)
        return Caller(self.lab.gateway, self.problem.problem_id, position, depth)

    def prompt(self, template: str, **values: object) -> str:
        task = self.lab.task
        return render(template, question=task.pose(self.problem), instruction=task.instruction, **values)

    def without_the_answer(self, sentences: Iterable[str]) -> list[str]:
        distinct = dict.fromkeys(" ".join(sentence.split()) for sentence in sentences)
        return [text for text in distinct if text and not self.lab.task.reveals(text, self.problem)]

    async def recall_knowledge(self, depth: float) -> Knowledge:
        """Written when it is first needed. If that fails, the problem goes on without any."""
        async with self._asking_for_knowledge:
            if self.knowledge is None:
                caller = self.timeless_caller(depth)
                prompt = self.prompt("knowledge", gold=self.problem.answer)
                try:
                    written = (await caller.structured("knowledge", self.lab.settings.knowledge, prompt, Facts)).facts
                except CallFailedError:
                    written = []
                withheld = [fact for fact in written if self.lab.task.reveals(fact, self.problem)]
                self.knowledge = Knowledge(self.without_the_answer(written), withheld, caller.call_ids)
        return self.knowledge
