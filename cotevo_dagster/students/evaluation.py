"""Asking a student held-out problems, and turning its answers into scores with intervals."""

from dataclasses import dataclass

from ..models.calls import SCORING, Step, SuspendedError
from ..models.chat import Outcome
from ..models.gateway import Gateway
from ..progress import Progress
from ..records import Position, Problem
from ..tasks.base import Task
from ..tasks.grading import grade
from ..tasks.metrics import wilson_interval


@dataclass(frozen=True)
class Exam:
    name: str
    task: Task
    problems: list[Problem]


@dataclass(frozen=True, slots=True)
class Prediction:
    problem_id: str
    call_id: str
    outcome: Outcome
    answer: str | None
    correct: bool


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    value: float
    n: int
    ci_low: float
    ci_high: float


async def predict(gateway: Gateway, student: str, task: Task, problem: Problem, progress: Progress) -> Prediction:
    """Greedy. A reply that was cut off counts as wrong, whatever number it stopped on."""
    step = Step(problem.problem_id, Position(problem.version, 0, 0, 0), SCORING, attempt=0, depth=0)
    try:
        entry = await gateway.chat(student, task.prompt(problem), step, temperature=0)
    except SuspendedError as suspension:
        raise gateway.fault() or suspension from None
    graded = await grade(task, entry.content if entry.outcome is Outcome.OK else "", problem)
    progress.advance(note=str(gateway.dispatcher.meter))
    return Prediction(problem.problem_id, entry.call_id, entry.outcome, graded.answer, graded.correct)


def measure(predictions: list[Prediction]) -> list[Score]:
    """Accuracy, and the share of replies that ended by themselves: a low one explains a low accuracy."""
    n = len(predictions)
    hits = {
        "accuracy": sum(prediction.correct for prediction in predictions),
        "finished": sum(prediction.outcome is Outcome.OK for prediction in predictions),
    }
    return [Score(metric, count / n, n, *wilson_interval(count, n)) for metric, count in hits.items()]
