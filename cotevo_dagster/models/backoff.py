"""How all runs slow down together when an endpoint answers 429, and speed up again."""

from dataclasses import dataclass

MAX_PAUSE = 180.0
FORGET_AFTER = 600.0
# A refusal costs one slot and a success earns this much, so 429s scattered over up to a tenth of
# the replies cost almost nothing, while a server that is full refuses about that share.
_SLOTS_PER_SUCCESS = 0.1


@dataclass(slots=True)
class Backoff:
    slots: float | None = None
    """None while the configured concurrency holds."""
    cut_at: float = 0
    """When the latest burst of refusals began."""
    floor: float = 1
    """Half of what there was then: one burst cuts no deeper, however many replies it has."""
    trusted_slots: float = 0
    """The first floor of a series of bursts. Recovery is quick up to here, and careful beyond."""
    succeeded_since_cut: bool = True
    paused_until: float = 0

    def limit(self, concurrency: int) -> int:
        return min(int(self.slots or concurrency), concurrency)

    def age(self, now: float) -> None:
        if abs(now - self.cut_at) > FORGET_AFTER:
            self.slots, self.succeeded_since_cut = None, True
        # Both matter only after the clock was set back.
        self.cut_at = min(self.cut_at, now)
        self.paused_until = min(self.paused_until, now + MAX_PAUSE)

    def recover(self, successes: int, concurrency: int) -> None:
        if not successes or self.slots is None:
            return
        slots = self.slots
        for _ in range(successes):
            slots += 1 if slots < self.trusted_slots else _SLOTS_PER_SUCCESS + 1 / slots
        self.slots = slots if slots < concurrency else None
        self.succeeded_since_cut = True

    def cut(self, sent_at: float, now: float, concurrency: int) -> None:
        slots = min(self.slots or concurrency, concurrency)
        # A call that was sent before the latest burst began belongs to that burst.
        if sent_at > self.cut_at:
            self.cut_at, self.floor = now, max(1, slots / 2)
            if self.succeeded_since_cut:
                self.trusted_slots, self.succeeded_since_cut = self.floor, False
        self.slots = max(self.floor, slots - 1)

    def pause(self, seconds: float, now: float) -> None:
        self.paused_until = max(self.paused_until, now + min(seconds, MAX_PAUSE))
