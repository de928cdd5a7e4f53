"""A limit per minute that several runs spend evenly. The caller supplies the time."""

from collections import Counter
from dataclasses import dataclass, field

BURST_SECONDS = 0.25
# A minute, plus the second in which an amount was leased, plus the time that the lease may be used.
_WINDOW_SECONDS = 61.5


@dataclass(slots=True)
class Meter:
    """What all runs have spent of one limit."""

    level: float = 0
    """A token bucket, which spaces calls out. One call may overdraw it."""
    updated: float = 0
    by_second: dict[str, int] = field(default_factory=dict)
    """The last minute's spending, which stops large calls from passing the limit between them."""

    def book(self, second: str, amount: int) -> None:
        self.by_second[second] = max(0, self.by_second.get(second, 0) + amount)


class Rate:
    """One run's part of the limit: credit leased from the meter, and corrections owed to it."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._credit = 0
        self._refunds: Counter[str] = Counter()
        self._excess = 0
        self.second = "0"
        """Where the meter booked the present credit."""

    def covers(self, amount: int) -> bool:
        return self._charge(amount) <= self._credit

    def draw(self, amount: int) -> None:
        self._credit -= self._charge(amount)

    def correct(self, second: str, estimated: int, used: int) -> None:
        difference = used - self._charge(estimated)
        if difference < 0:
            self._refunds[second] -= difference
        else:
            self._excess += difference

    def settle(self, meter: Meter, now: float) -> None:
        """Brings the meter up to date, with unused credit and corrections."""
        per_second = self._per_minute / 60
        refill = max(0, now - meter.updated) * per_second
        level = min(meter.level + self._credit + refill, per_second * BURST_SECONDS)
        # A refund may overfill the bucket until the next update, or most of a large one would be lost.
        meter.level = max(level + self._refunds.total() - self._excess, -self._per_minute)
        meter.updated = now

        self._refunds[self.second] += self._credit
        for second, refund in self._refunds.items():
            meter.book(second, -refund)
        self.second = str(int(now))
        meter.book(self.second, self._excess)
        meter.by_second = {
            second: amount for second, amount in meter.by_second.items() if abs(now - int(second)) < _WINDOW_SECONDS
        }
        self._credit = self._excess = 0
        self._refunds.clear()

    def allows(self, meter: Meter, amount: int, ahead: list[int]) -> bool:
        """Whether a call may go, and still leave room for the other runs' calls that are `ahead` of it."""
        kept = sum(map(self._charge, ahead))
        return meter.level >= kept and kept + self._charge(amount) <= self._room(meter)

    def lease(self, meter: Meter, amount: int, ahead: list[int], runs: int) -> None:
        """Takes credit for a call that the meter allows, or this run's share of what is free if more."""
        free = min(meter.level, self._room(meter)) - sum(map(self._charge, ahead))
        self._credit = max(self._charge(amount), int(free / runs))
        meter.level -= self._credit
        meter.book(self.second, self._credit)

    def _room(self, meter: Meter) -> int:
        return self._per_minute - sum(meter.by_second.values())

    def _charge(self, amount: int) -> int:
        # A call that is larger than the limit counts as a whole minute, and so goes alone.
        return min(max(amount, 1), self._per_minute)
