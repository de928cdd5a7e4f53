"""One problem's population as a generation leaves it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ...records import Candidate, Status, Verdict
from .selection import Standing, fittest


class Chain(NamedTuple):
    candidate: Candidate
    verdict: Verdict

    @property
    def fitness(self) -> float:
        return self.verdict.fitness or 0.0

    @property
    def viable(self) -> bool:
        return self.verdict.status in (Status.CORRECT, Status.WRONG)


class State(StrEnum):
    EVOLVING = "evolving"
    CONVERGED = "converged"
    """No new chain could beat its best."""
    EXTINCT = "extinct"
    """Every chain failed or was rejected, so there is nothing to breed from."""
    SUSPENDED = "suspended"


@dataclass
class Population:
    members: list[Chain] = field(default_factory=list)
    """The survivors, oldest first."""
    born: list[Chain] = field(default_factory=list)
    """All that this generation made, whatever became of them."""
    standings: dict[str, Standing] = field(default_factory=dict)
    """Of the previous generation's survivors, when parents were drawn from them."""
    state: State = State.EVOLVING
    suspended_by: str | None = None

    def cull(self, size: int) -> None:
        self.members = [self.members[index] for index in fittest([chain.fitness for chain in self.members], size)]


def choose_sample(members: list[Chain]) -> Chain | None:
    """The fittest correct chain, and the oldest of equals. An unsolved problem gives no sample."""
    correct = [chain for chain in members if chain.verdict.status is Status.CORRECT]
    return max(correct, key=lambda chain: chain.fitness, default=None)
