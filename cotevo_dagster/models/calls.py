"""A call as a method asks for it, the key that it is journalled under, and the ways in which it can fail."""

from collections.abc import Callable
from dataclasses import dataclass

from ..config.models import ModelConfig
from ..hashing import digest
from ..records import Position
from .chat import ChatRequest
from .entries import Entry

SCORING = "score"
"""The purpose of a call to a student."""

# Why a problem is suspended, where it is not a call's own outcome.
NOT_REACHED = "not_reached"
CAP_REACHED = "cap_reached"
RUN_STOPPED = "run_stopped"


@dataclass(frozen=True, slots=True)
class Step:
    """What a call is for."""

    problem_id: str
    position: Position
    purpose: str
    attempt: int
    depth: float
    """How many of its problem's chains come first. Under a tight cap the shallowest steps are paid first."""


@dataclass(frozen=True, slots=True)
class Call:
    model: str
    step: Step
    key: str
    setup: str
    request: ChatRequest
    readable: Callable[[str], bool] | None = None


def identify(model: ModelConfig) -> object:
    """All about a model that changes its replies, and nothing about how it is reached."""
    return model.name, model.revision, model.temperature, model.top_p, model.extra_body


def key_for(step: Step, *question: object) -> str:
    return digest(step.position, step.purpose, step.attempt, *question, length=32)


class CallFailedError(Exception):
    """A final outcome that gave nothing usable. It costs one candidate."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.outcome)
        self.entry = entry


class SuspendedError(Exception):
    """This problem cannot go on now. The next run takes it up."""

    def __init__(self, cause: str, detail: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.detail = detail
