"""How all runs slow down together when an endpoint answers 429, and speed up again."""

from dataclasses import dataclass

MAX_PAUSE = 180.0
FORGET_AFTER = 600.0
# Successes undo a mild cut within about one round of calls, so that scattered 429s cost little.
_MILD_CUT = 0.75
_HARD_CUT = 0.5
_SLOTS_PER_SUCCESS = 0.25


@dataclass(slots=True)
class Backoff:
    slots: float | None = None
    """None while the configured concurrency holds."""
    trusted_slots: float = 0
    """Where the first cut of a series left off. Recovery is quick up to here, and careful beyond."""
    cut_at: float = 0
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
        quick = min(successes, max(0, self.trusted_slots - self.slots))
        slots = self.slots + quick + (successes - quick) * _SLOTS_PER_SUCCESS
        self.slots = slots if slots < concurrency else None
        self.succeeded_since_cut = True

    def cut(self, sent_at: float, now: float, concurrency: int) -> None:
        """A refusal of a call sent before the last cut belongs to the burst that caused that cut."""
        if sent_at <= self.cut_at:
            return
        slots = min(self.slots or concurrency, concurrency)
        if self.succeeded_since_cut:
            self.slots = self.trusted_slots = max(1, slots * _MILD_CUT)
        else:
            self.slots = max(1, slots * _HARD_CUT)
        self.cut_at, self.succeeded_since_cut = now, False

    def pause(self, seconds: float, now: float) -> None:
        self.paused_until = max(self.paused_until, now + min(seconds, MAX_PAUSE))
