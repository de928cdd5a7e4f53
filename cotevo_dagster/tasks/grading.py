"""From a raw reply to right or wrong."""

from dataclasses import dataclass

from ..records import Problem
from ..thinking import split_thinking
from .base import GradingTimeoutError, Task


@dataclass(frozen=True, slots=True)
class Grade:
    answer: str | None
    """None where the reply gives no clear answer."""
    correct: bool
    timed_out: bool


async def grade(task: Task, reply: str, problem: Problem) -> Grade:
    """An answer given only inside the thinking does not count, and neither does one that times out."""
    extraction = task.extract(split_thinking(reply).response, problem)
    if extraction is None:
        return Grade(None, correct=False, timed_out=False)
    try:
        return Grade(extraction.answer, await task.matches(extraction.answer, problem), timed_out=False)
    except GradingTimeoutError:
        return Grade(extraction.answer, correct=False, timed_out=True)
