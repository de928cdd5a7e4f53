"""What one line of the journal holds."""

from dataclasses import dataclass
from typing import Any

from ..records import Message
from .chat import Outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One attempt at a call: what was asked, where, and how it ended."""

    kind: str = "call"
    call_id: str
    key: str
    sequence: int | None
    """Its place among the replayable outcomes of its key. None if it never replays."""
    at: str
    experiment: str
    run_id: str | None
    problem_id: str
    problem_version: str
    round: int
    generation: int
    slot: int
    purpose: str
    attempt: int
    model: str
    model_name: str
    revision: str | None
    endpoint: str | None
    reported_model: str | None
    messages: list[Message]
    prefix: str | None
    temperature: float | None
    top_p: float | None
    max_tokens: int
    setup: str
    """A hash of the settings that are not in the key, but can decide whether a server takes the request."""
    outcome: Outcome
    detail: str | None
    reasoning: str
    content: str
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None
    charged_tokens: int
    """What counts against a cap: the reported usage, or an upper bound where the server reported none."""
    charged_cost: float
    seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    """Something other than a reply that steers a choice, such as a selection's distances."""

    kind: str = "note"
    key: str
    sequence: int | None = 0
    value: Any
