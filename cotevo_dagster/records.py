"""The records that every method, the warehouse and the audit share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, TypedDict

from .hashing import digest

FIRST_ROUND = 1


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Problem:
    problem_id: str
    question: str
    answer: str
    """The gold answer alone, as its task reads it: `72`, not the worked solution that ends in it."""
    choices: tuple[str, ...] = ()
    row: int = 0
    """Where it stands in its file, from 1. For messages and audits; never part of an id."""

    @property
    def version(self) -> str:
        return digest(self.question, self.answer, self.choices)


@dataclass(frozen=True, slots=True)
class Position:
    """Where in a problem's history something happens. It keys calls and seeds random choices."""

    problem_version: str
    round: int
    generation: int
    slot: int


@dataclass(frozen=True, slots=True)
class Parent:
    parent_id: str
    role: str


@dataclass(frozen=True, slots=True)
class Candidate:
    """One attempt at a problem. It never changes; what is thought of it is its `Verdict`."""

    candidate_id: str
    problem_id: str
    problem_version: str
    round: int
    generation: int
    slot: int
    operator: str
    model: str
    """Its author's name in the config."""
    model_name: str
    strategy: str
    parents: tuple[Parent, ...]
    call_ids: tuple[str, ...]
    reasoning: str
    response: str
    """What follows the reasoning, and states the answer."""
    notes: dict[str, str]
    """What the operator decided on the way, such as where it cut."""

    @property
    def text(self) -> str:
        return f"{self.reasoning}\n\n{self.response}".strip()


class SampleId(NamedTuple):
    """Written as experiment.shard.candidate, so that it leads to its files without a search."""

    experiment: str
    shard: str
    candidate_id: str

    def __str__(self) -> str:
        return ".".join(self)


class Status(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    REJECTED = "rejected"
    """Written in full, but unfit to train on or breed from."""
    FAILED = "failed"
    """A call that it needed gave nothing usable."""


@dataclass(frozen=True, slots=True)
class Verdict:
    candidate_id: str
    scorer: str
    """The version of the grader, judge, weights and bounds. Only equal scorers' fitness compares."""
    status: Status
    reason: str | None = None
    answer: str | None = None
    tokens: int | None = None
    fitness: float | None = None
    exact_match: float | None = None
    length_score: float | None = None
    knowledge_score: int | None = None
    """From 1 to 5, or None where the chain was not judged."""
    judge_call_ids: tuple[str, ...] = ()
