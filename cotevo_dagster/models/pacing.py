"""Holds an endpoint's concurrency and rate limits for the project as a whole."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from ..config.models import EndpointConfig
from .backoff import Backoff
from .chat import Outcome, Reply
from .coordinator import Coordinator, Ledger
from .leases import PATIENCE_WITH_RIVALS, PROMPT_RENEWAL, Leaseholder
from .rates import Meter, Rate


@dataclass(slots=True, eq=False)
class Slot:
    amounts: dict[str, int]
    """What the call is expected to take from each rate."""
    sent_at: float = 0
    booked_in: str = ""
    reply: Reply | None = None

    def report(self, reply: Reply) -> None:
        """Says how the call ended. It takes effect as the slot is left."""
        self.reply = reply


@dataclass(slots=True)
class _Holding:
    """What one pacer tells the others."""

    slots: int
    demand: int
    asked_at: float
    had_odd_slot_at: float
    had_credit_at: float
    next_call: dict[str, int] | None = None
    """Set while a call has a slot and waits only for a rate."""


class Pacer(Leaseholder[Slot]):
    """One for each endpoint in each event loop. Calls start in the order in which they asked."""

    def __init__(self, coordinator: Coordinator, name: str, config: EndpointConfig) -> None:
        super().__init__(coordinator, f"endpoint/{name}")
        self._concurrency = config.concurrency
        limits = {"requests": config.requests_per_minute, "tokens": config.tokens_per_minute}
        self._rates = {unit: Rate(limit) for unit, limit in limits.items() if limit}
        self._slots = 0
        self._has_odd_slot = False
        self._had_odd_slot_at = self._had_credit_at = time.time()
        self._successes = 0
        self._refused: list[tuple[float, float]] = []

    @asynccontextmanager
    async def slot(self, estimated_tokens: int) -> AsyncIterator[Slot]:
        slot = Slot({"requests": 1, "tokens": estimated_tokens})
        await self._enter(slot)
        try:
            yield slot
        finally:
            if slot.reply:
                self._learn(slot, slot.reply)
            self._leave(slot)

    def _learn(self, slot: Slot, reply: Reply) -> None:
        if "tokens" in self._rates and reply.prompt_tokens is not None and reply.completion_tokens is not None:
            used = reply.prompt_tokens + reply.completion_tokens
            self._rates["tokens"].correct(slot.booked_in, slot.amounts["tokens"], used)
            if self._line and len(self._in_flight) < self._slots:
                self._renew_within(PROMPT_RENEWAL)
        if reply.outcome is Outcome.RATE_LIMITED:
            self._refused.append((slot.sent_at, reply.retry_after or 0))
            self._renew()
        elif not reply.outcome.passing:
            self._successes += 1

    def _draw(self, call: Slot) -> bool:
        if len(self._in_flight) >= self._slots:
            return False
        if not all(rate.covers(call.amounts[unit]) for unit, rate in self._rates.items()):
            return False
        for unit, rate in self._rates.items():
            rate.draw(call.amounts[unit])
            call.booked_in = rate.second
        call.sent_at = time.time()
        if self._has_odd_slot:
            self._had_odd_slot_at = call.sent_at
        return True

    def _negotiate(self, ledger: Ledger, now: float) -> None:
        rivals = [_Holding(**other) for other in ledger.others]
        for rival in rivals:
            if now - rival.asked_at > PATIENCE_WITH_RIVALS:
                rival.demand, rival.next_call = rival.slots, None
        backoff = self._update_backoff(ledger.common, now)
        limit = backoff.limit(self._concurrency) if now >= backoff.paused_until else 0
        demand = len(self._in_flight) + len(self._line)
        self._lease_slots(limit, demand, rivals)
        next_call = self._lease_credit(ledger.common, rivals, now)
        slots = max(self._slots, len(self._in_flight))
        holding = _Holding(slots, demand, now, self._had_odd_slot_at, self._had_credit_at, next_call)
        ledger.mine = holding if demand else None

    def _update_backoff(self, common: dict[str, Any], now: float) -> Backoff:
        backoff = common["backoff"] = Backoff(**common.get("backoff", {}))
        backoff.age(now)
        backoff.recover(self._successes, self._concurrency)
        for sent_at, retry_after in self._refused:
            backoff.cut(sent_at, now, self._concurrency)
            if retry_after > 0:
                backoff.pause(retry_after, now)
        self._successes, self._refused = 0, []
        return backoff

    def _lease_slots(self, limit: int, demand: int, rivals: list[_Holding]) -> None:
        demands = [demand, *(rival.demand for rival in rivals)]
        level, odd_slots = split_evenly(limit, demands)
        # Slots that don't divide evenly go round, so that even a single one serves every run.
        before_me = sum(r.demand > level and r.had_odd_slot_at < self._had_odd_slot_at for r in rivals)
        share = min(demand, level + (before_me < odd_slots))
        spare = min(demand, max(0, limit - sum(demands)) // len(demands)) if self._line else 0
        self._slots = max(0, min(share + spare, limit - sum(rival.slots for rival in rivals)))
        self._has_odd_slot = self._slots > level

    def _lease_credit(self, common: dict[str, Any], rivals: list[_Holding], now: float) -> dict[str, int] | None:
        """Returns the amounts of the next call if the rates keep it waiting."""
        for unit, rate in self._rates.items():
            common[unit] = Meter(**common.get(unit, {}))
            rate.settle(common[unit], now)
        first = next((call.amounts for _, call in self._waiting()), None)
        # Even with every slot taken, credit is needed for the calls that follow those now in flight.
        if first is None or not self._slots:
            return None
        calls = [r.next_call for r in rivals if r.next_call and r.had_credit_at < self._had_credit_at]
        ahead = {unit: [call[unit] for call in calls] for unit in self._rates}
        if not all(rate.allows(common[unit], first[unit], ahead[unit]) for unit, rate in self._rates.items()):
            return first if len(self._in_flight) < self._slots else None
        for unit, rate in self._rates.items():
            rate.lease(common[unit], first[unit], ahead[unit], runs=1 + len(rivals))
        self._had_credit_at = now
        return None


def split_evenly(slots: int, demands: list[int]) -> tuple[int, int]:
    """The most that any one demand gets in a max-min fair split, and the odd slots that don't divide."""
    for served, demand in enumerate(sorted(demands)):
        level, odd_slots = divmod(slots, len(demands) - served)
        if demand > level:
            return level, odd_slots
        slots -= demand
    return max(demands) + slots, 0
