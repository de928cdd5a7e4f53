"""The interfaces to models, wherever they run."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import CotevoError
from ..records import Message

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, slots=True)
class ChatRequest:
    messages: list[Message]
    temperature: float
    top_p: float | None
    max_tokens: int
    seed: int
    schema: dict[str, Any] | None = None
    """A JSON schema for the reply. A server may ignore it, so the caller validates."""
    prefix: str | None = None
    """The start of the assistant's turn, to be continued. Only for a back end that `continues_prefix`."""


class Outcome(StrEnum):
    OK = "ok"

    # Asking again would end the same way: these cost one candidate, and replay.
    CUT_OFF = "cut_off"
    FILTERED = "filtered"
    CONTEXT_OVERFLOW = "context_overflow"
    BAD_REQUEST = "bad_request"
    UNREADABLE = "unreadable"
    """Finished, but not in the form that was asked for."""

    # Asking again may help: these are retried, and then the problem is suspended.
    RATE_LIMITED = "rate_limited"
    SERVER_ERROR = "server_error"
    CONNECTION = "connection"
    TIMEOUT = "timeout"
    EMPTY = "empty"
    MALFORMED = "malformed"

    @property
    def passing(self) -> bool:
        return self in PASSING


PASSING = {
    Outcome.RATE_LIMITED,
    Outcome.SERVER_ERROR,
    Outcome.CONNECTION,
    Outcome.TIMEOUT,
    Outcome.EMPTY,
    Outcome.MALFORMED,
}


@dataclass(frozen=True, slots=True)
class Reply:
    """How one attempt ended. After a prefix, the text is only what the model added."""

    outcome: Outcome
    content: str = ""
    reasoning: str = ""
    """Thinking, from whichever field or tags it came in."""
    detail: str | None = None
    """What went wrong, in the server's words, with any key removed."""
    reported_model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reported_cost: float | None = None
    retry_after: float | None = None


class ModelUnusableError(CotevoError):
    """No call to this model can work until the user acts: a bad key, no credit, an unknown name."""


class ChatBackend(Protocol):
    @property
    def continues_prefix(self) -> bool: ...

    async def check(self) -> None:
        """Raises a CotevoError if the model cannot be reached or loaded. Generates nothing."""

    async def complete(self, request: ChatRequest) -> Reply:
        """One attempt. Failures come back as outcomes, except for ModelUnusableError."""


class Embedder(Protocol):
    async def check(self) -> None: ...

    async def embed(self, texts: list[str]) -> "tuple[Reply, np.ndarray | None]":
        """A unit row for each text, covering all of it. None unless the outcome is OK."""


class RewardModel(Protocol):
    async def check(self) -> None: ...

    async def score(self, messages: list[Message]) -> Reply:
        """The reply's content is the raw logit."""
