"""Servers' errors, in all their shapes and wordings, sorted by what would help."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ..chat import Outcome
from .document import list_at, text_at, value_at

_LONGEST_MESSAGE = 8000


class Blocker(Enum):
    """What stops every call until the user acts."""

    KEY = auto()
    CREDIT = auto()
    MODEL = auto()
    ROUTE = auto()
    REDIRECT = auto()
    CAP = auto()


@dataclass(frozen=True, slots=True)
class Fault:
    """An error as the server sent it, so it may hold the key."""

    status: int
    """The HTTP status or, inside a 200, the one that the error names."""
    message: str
    labels: frozenset[str] = frozenset()
    param: str = ""
    retry_after: float | None = None
    from_api: bool = True
    """False for a page from something in front of the API."""

    def says(self, wording: re.Pattern[str]) -> bool:
        return bool(wording.search(self.message)) or any(wording.search(label) for label in self.labels)

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.message else f"HTTP {self.status}"

    def __repr__(self) -> str:
        return f"Fault(status={self.status})"


def wording(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


# "You exceeded your current quota" is not here: some providers say it of a per-minute limit.
_NO_CREDIT = wording(
    r"insufficient[ _](quota|balance|credits?|funds)",
    r"credit_balance|credit balance is too low",
    r"(usage|spend)_limit_exceeded",
    r"billing_(hard_limit|not_active)",
    r"payment_required",
)
_TOO_FAST = wording(r"rate[ _]limit", r"^slow_down$", r"in_flight_budget")
_BAD_KEY = wording(r"^authentication(_error)?$", r"(invalid|incorrect)[ _]api[ _]key", r"api key not valid")
_UNKNOWN_MODEL = wording(
    r"model_not_found|server is pinned to",
    r"\bmodel( \S+)? (does not exist|not exist|not found)",
    r"(unknown|invalid|not a valid|no such) model\b",
)
_FILTERED = wording(
    r"content[ _](management[ _])?(policy|filter)",
    r"^refusal$",
    r"moderation|flagged|guardrail|request blocked|content exists risk|data_inspection_failed",
)
_OVERFLOW = wording(
    r"context[ _](length|window|limit)",
    r"exceed_context_size|(available|max) context size",
    r"maximum (model|allowed( input)?|prompt) length",
    r"(prompt|input) (is )?too (long|large)",
    r"too large to process|string_too_long|string_above_max_length",
    r"reduce the length of the messages",
    r"input token count.{0,30} exceeds",
    r"tokens \+ .?max_new_tokens",
    r"must have less than \d+ tokens",
    r"max_tokens must be at least 1, got -",
)
_CAP_TOO_HIGH = wording(
    r"max_(completion_)?tokens.{0,80}(too large|at most|valid range|less than|greater than|above max|<=)"
)
_CUT_OFF = wording(r"^max_tokens_exceeded$")


def read_fault(status: int, document: Any, raw: bytes, headers: Mapping[str, str]) -> Fault | None:
    """None where the server reports no error. A success status does not settle that."""
    error = (
        value_at(document, "error")
        or value_at(document, "choices", 0, "error")
        or value_at(document, 0, "error")
        or (document if text_at(document, "object") == "error" else None)
    )
    succeeded = 200 <= status < 300
    if succeeded and not error:
        return None
    error = error or document
    code = str(value_at(error, "code"))
    if succeeded and re.fullmatch(r"[45][0-9][0-9]", code):
        status = int(code)
    places = [("code",), ("type",), *(("metadata", name) for name in ("error_type", "limit_source"))]
    return Fault(
        status,
        (_message(error) or raw[:_LONGEST_MESSAGE].decode(errors="replace").strip())[:_LONGEST_MESSAGE],
        frozenset(text_at(error, *place) for place in places),
        text_at(error, "param"),
        _retry_after(headers),
        from_api=document is not None,
    )


def sort_fault(fault: Fault) -> Outcome | Blocker:
    status = fault.status
    if 300 <= status < 400:
        return Blocker.REDIRECT
    if status == 402:
        # OpenRouter also uses it for too much spend in flight, and then says when to come back.
        passing = fault.retry_after is not None or fault.says(_TOO_FAST)
        return Outcome.RATE_LIMITED if passing else Blocker.CREDIT
    # A 5xx may quote a gateway's trouble with its own key or credit upstream, which can pass.
    ours = status < 500 and fault.from_api
    if ours and fault.says(_NO_CREDIT):
        return Blocker.CREDIT
    if status in (401, 407) or (ours and fault.says(_BAD_KEY)):
        return Blocker.KEY
    if status == 429 or fault.says(_TOO_FAST):
        return Outcome.RATE_LIMITED
    if ours and fault.says(_UNKNOWN_MODEL):
        return Blocker.MODEL
    if status in (404, 405):
        return Blocker.ROUTE
    if ours and fault.says(_FILTERED):
        return Outcome.FILTERED
    if fault.says(_CUT_OFF):
        return Outcome.CUT_OFF
    if status == 413 or (fault.from_api and fault.says(_OVERFLOW)):
        return Outcome.CONTEXT_OVERFLOW
    if ours and fault.says(_CAP_TOO_HIGH):
        return Blocker.CAP
    if status == 403:
        return Blocker.KEY
    if status in (408, 504, 524):
        return Outcome.TIMEOUT
    if 400 <= status < 500 and status not in (409, 423, 424, 425, 499):
        return Outcome.BAD_REQUEST
    return Outcome.SERVER_ERROR


def _message(error: Any) -> str:
    if isinstance(error, str):
        return error
    # A validation error also quotes the whole request, whose words must not be taken for the server's.
    invalid = [
        f"{'.'.join(map(str, list_at(item, 'loc')))}: {text_at(item, 'msg')}" for item in list_at(error, "detail")
    ]
    parts = [text_at(error, "message"), text_at(error, "detail"), *invalid, text_at(error, "metadata", "raw")]
    return "; ".join(filter(None, parts))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, email.utils.mktime_tz(date) - time.time())
    return None
