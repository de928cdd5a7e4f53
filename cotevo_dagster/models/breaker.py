"""Stopping when nearly every call to a model fails, before a whole dataset is spent on it."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable

from ..errors import CotevoError
from .chat import Outcome
from .entries import Entry

_WINDOW = 50
_FAILURES_THAT_STOP = 48
_UNREADABLE_THAT_WARN = 20

_REMEDIES = {
    Outcome.CUT_OFF: "Raise max_tokens in [models.{model}]; only the replies that were cut off are asked for again.",
    Outcome.CONTEXT_OVERFLOW: "Lower max_tokens in [models.{model}], or lengthen the context and set context_tokens.",
    Outcome.BAD_REQUEST: "Check [models.{model}] and its endpoint's provider against what the server takes.",
    Outcome.UNREADABLE: "Give this role to a model that can reply in JSON, or set its endpoint's provider.",
    Outcome.FILTERED: "The provider refuses these problems. Use another model than {model}.",
    Outcome.RATE_LIMITED: "Lower concurrency or set requests_per_minute on the endpoint of {model}, then run again.",
    Outcome.TIMEOUT: "Raise timeout or lower concurrency on the endpoint of {model}, then run again.",
}


def remedy_for(outcome: Outcome, model: str) -> str:
    default = "Check the server behind {model}, then run the same command again. Finished work is kept."
    return _REMEDIES.get(outcome, default).format(model=model)


class Breaker:
    """Sees each call once, after its retries, so a short outage does not trip it."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._recent: dict[str, deque[Outcome]] = defaultdict(lambda: deque(maxlen=_WINDOW))
        self._unreadable_in_a_row: Counter[str] = Counter()

    def observe(self, entry: Entry, *, structured: bool) -> CotevoError | None:
        if structured:
            self._watch_json(entry)
            if entry.outcome is Outcome.UNREADABLE:
                return None
        recent = self._recent[entry.model]
        recent.append(entry.outcome)
        if entry.outcome is Outcome.OK or len(recent) - recent.count(Outcome.OK) < _FAILURES_THAT_STOP:
            return None
        failures = Counter(outcome for outcome in recent if outcome is not Outcome.OK)
        commonest = failures.most_common(1)[0][0]
        return CotevoError(
            f"Stopped: {failures.total()} of the last {len(recent)} calls to {entry.model} failed, "
            f"most as {commonest}. The last: {entry.detail or entry.outcome}",
            remedy_for(commonest, entry.model),
        )

    def _watch_json(self, entry: Entry) -> None:
        """Samples are still correct without JSON, so this only warns, but while the user can still act."""
        streak = self._unreadable_in_a_row[entry.model] + 1 if entry.outcome is Outcome.UNREADABLE else 0
        self._unreadable_in_a_row[entry.model] = streak
        if streak == _UNREADABLE_THAT_WARN:
            self._warn(
                f"Warning: the last {streak} replies of {entry.model} were not the JSON asked for. Without a judge's "
                f"score no problem stops early. {remedy_for(Outcome.UNREADABLE, entry.model)}"
            )
