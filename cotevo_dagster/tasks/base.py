"""What every kind of answer must be able to do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..records import Problem


class GradingTimeoutError(Exception):
    """A comparison did not end in time, so the answer is neither right nor wrong."""


class Extraction(NamedTuple):
    answer: str
    working: str
    """The reply without a closing line that only states the answer."""


class Task(ABC):
    name: str
    version: int
    """Raised whenever a change could grade some reply differently."""

    @abstractmethod
    def read_gold(self, answer: str, question: str, choices: tuple[str, ...]) -> str:
        """The gold answer in a data file's answer field. ValueError says why there is none."""

    def pose(self, problem: Problem) -> str:
        """The question with its choices, if it has any."""
        return problem.question

    @property
    @abstractmethod
    def instruction(self) -> str:
        """One sentence that asks for reasoning, and for the answer in the form that `state` writes."""

    def state(self, answer: str) -> str:
        """The closing line that gives `answer`. `extract` reads it back."""
        return f"Answer: {answer}"

    @abstractmethod
    def extract(self, reply: str, problem: Problem) -> Extraction | None:
        """The final answer of a reply whose thinking was removed. It never looks at the gold answer."""

    @abstractmethod
    async def matches(self, answer: str, problem: Problem) -> bool:
        """Whether an extracted answer equals the gold one. May raise GradingTimeoutError."""

    @abstractmethod
    def reveals(self, text: str, problem: Problem) -> bool:
        """Whether a fact or a piece of advice gives the gold answer away. In doubt, it does."""

    def prompt(self, problem: Problem) -> str:
        """What a student is asked, in training and in scoring. Small models reason best with the question last."""
        return f"{self.instruction}\n\n{self.pose(problem)}"

    def close(self) -> None:  # noqa: B027 - most tasks hold nothing
        """Ends any worker processes."""
