"""Stopping when nearly every call to a model fails, before a whole dataset is spent on it."""

from collections import Counter, defaultdict, deque

from ..errors import CotevoError
from .chat import Outcome
from .entries import Entry

_WINDOW = 50
_FAILURES_THAT_STOP = 48

_REMEDIES = {
    Outcome.CUT_OFF: "Raise max_tokens in [models.{model}]; only the replies that were cut off are asked for again.",
    Outcome.CONTEXT_OVERFLOW: "Lower max_tokens in [models.{model}], or serve it with a longer context.",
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

    def __init__(self) -> None:
        self._recent: dict[str, deque[Outcome]] = defaultdict(lambda: deque(maxlen=_WINDOW))

    def observe(self, entry: Entry) -> CotevoError | None:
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
