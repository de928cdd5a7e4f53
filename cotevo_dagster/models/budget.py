"""Hard caps on cost and tokens, which count the calls that every run has in flight."""

import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import CotevoError
from .coordinator import Coordinator, Ledger
from .leases import PATIENCE_WITH_RIVALS, PROMPT_RENEWAL, Leaseholder

_RESOURCE = "budget"
# Calls leased in advance: the largest block of which four would fit under the caps.
_BLOCK_SIZES = (32, 4)


@dataclass(frozen=True, slots=True)
class Spend:
    cost: float = 0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.cost + other.cost, self.tokens + other.tokens)

    def __mul__(self, calls: int) -> "Spend":
        return Spend(self.cost * calls, self.tokens * calls)


@dataclass(frozen=True, slots=True)
class Cap:
    scope: str
    table: str
    """Where the user sets it in cotevo.toml."""
    max_cost: float | None
    max_tokens: int | None

    def setting_passed(self, taken: Spend, call: Spend) -> str | None:
        """A call with no cost passes no cost cap, even one that is already exceeded."""
        if self.max_cost is not None and call.cost and taken.cost + call.cost > self.max_cost:
            return "max_cost"
        if self.max_tokens is not None and call.tokens and taken.tokens + call.tokens > self.max_tokens:
            return "max_tokens"
        return None


class CapReachedError(CotevoError):
    """The next call could pass a cap even with no other call in flight."""


@dataclass(slots=True, eq=False)
class _Reservation:
    worst_case: Spend
    asked_at: float


class _Rival(NamedTuple):
    scopes: list[str]
    held: Spend
    wanted: Spend
    wanted_since: float


class Budget(Leaseholder[_Reservation]):
    """For one event loop at a time. `spent` must see at once what any process has journalled."""

    def __init__(self, coordinator: Coordinator, caps: list[Cap], spent: Callable[[str], Spend]) -> None:
        super().__init__(coordinator, _RESOURCE)
        self._caps = [cap for cap in caps if cap.max_cost is not None or cap.max_tokens is not None]
        self._caps_cost = any(cap.max_cost is not None for cap in caps)
        self._caps_tokens = any(cap.max_tokens is not None for cap in caps)
        self._spent = spent
        self._leased = self._drawn = Spend()

    @asynccontextmanager
    async def reserve(self, worst_case: Spend) -> AsyncIterator[None]:
        """Waits until the call fits under every cap. Journal what it cost before leaving."""
        if not (self._caps_cost and worst_case.cost) and not (self._caps_tokens and worst_case.tokens):
            yield
            return
        reservation = _Reservation(worst_case, time.time())
        await self._enter(reservation)
        try:
            yield
        finally:
            self._leave(reservation)
            if self._line:
                self._renew_within(PROMPT_RENEWAL)

    def unrecorded(self, scope: str) -> Spend:
        """The most that killed runs can have been billed under a cap without it reaching the journal.

        It is reported but not charged: worst cases are so high that one kill could use up a whole cap.
        """
        return self._coordinator.update(_RESOURCE, lambda ledger: _tally_unrecorded(ledger).get(scope, Spend()))

    def _draw(self, call: _Reservation) -> bool:
        # A finished call's part is not reused: only the next renewal knows how much of it was spent.
        drawn = self._drawn + call.worst_case
        if drawn.cost > self._leased.cost or drawn.tokens > self._leased.tokens:
            return False
        self._drawn = drawn
        return True

    def _negotiate(self, ledger: Ledger, now: float) -> None:
        unrecorded = _tally_unrecorded(ledger)
        rivals = [_read_rival(other, now) for other in ledger.others]
        in_flight = _total(call.worst_case for call in self._in_flight)
        self._leased = self._drawn = Spend()
        blocked = self._lease_for_line(in_flight, rivals, unrecorded) if self._line else None
        ledger.mine = None
        if not self._idle:
            ledger.mine = {
                "scopes": [cap.scope for cap in self._caps],
                "held": in_flight + self._leased,
                "wanted": blocked.worst_case if blocked else Spend(),
                "wanted_since": blocked.asked_at if blocked else now,
                "asked_at": now,
            }

    def _lease_for_line(
        self, in_flight: Spend, rivals: list[_Rival], unrecorded: dict[str, Spend]
    ) -> _Reservation | None:
        """Leases for as much of the line as fits, and returns the first call that has to wait."""
        # Read under the ledger's lock: a call leaves its lease only after it is journalled.
        spent = {cap.scope: self._spent(cap.scope) for cap in self._caps}

        def fits(amount: Spend, asked_at: float) -> bool:
            for cap in self._caps:
                taken = spent[cap.scope] + in_flight + self._leased
                for rival in rivals:
                    if cap.scope in rival.scopes:
                        taken += rival.held + rival.wanted if rival.wanted_since < asked_at else rival.held
                if cap.setting_passed(taken, amount):
                    return False
            return True

        last = None
        for turn, call in self._waiting():
            if error := self._refusal(call.worst_case, spent, unrecorded):
                turn.set_exception(error)
            elif fits(call.worst_case, call.asked_at):
                self._leased += call.worst_case
                last = call
            else:
                return call
        if last:
            sizes = (size for size in _BLOCK_SIZES if fits(last.worst_case * (4 * size), last.asked_at))
            self._leased += last.worst_case * next(sizes, 0)
        return None

    def _refusal(self, call: Spend, spent: dict[str, Spend], unrecorded: dict[str, Spend]) -> CapReachedError | None:
        for cap in self._caps:
            if setting := cap.setting_passed(spent[cap.scope], call):
                return _explain(cap, setting, spent[cap.scope], call, unrecorded.get(cap.scope, Spend()))
        return None


def _explain(cap: Cap, setting: str, spent: Spend, call: Spend, unrecorded: Spend) -> CapReachedError:
    def show(spend: Spend) -> str:
        return f"{spend.cost:,.8g}" if setting == "max_cost" else f"{spend.tokens:,} tokens"

    cause = (
        f"The cap of {show(Spend(cap.max_cost or 0, cap.max_tokens or 0))} in [{cap.table}] is reached:"
        f" {show(spent)} spent, and the next call could take up to {show(call)}."
    )
    if show(unrecorded) != show(Spend()):
        cause += f" Calls in flight when a run was killed may have been billed up to {show(unrecorded)} more."
    remedy = f"Raise {setting} under [{cap.table}] in cotevo.toml, and run the same command again."
    return CapReachedError(cause, remedy)


def _total(spends: Iterable[Spend]) -> Spend:
    cost, tokens = 0.0, 0
    for spend in spends:
        cost += spend.cost
        tokens += spend.tokens
    return Spend(cost, tokens)


def _read_rival(holding: dict[str, Any], now: float) -> _Rival:
    still_asking = now - holding["asked_at"] <= PATIENCE_WITH_RIVALS
    wanted = Spend(**holding["wanted"]) if still_asking else Spend()
    return _Rival(holding["scopes"], Spend(**holding["held"]), wanted, holding["wanted_since"])


def _tally_unrecorded(ledger: Ledger) -> dict[str, Spend]:
    """Adds what dead runs had reserved to the ledger's totals by scope."""
    totals = {scope: Spend(**total) for scope, total in ledger.common.items()}
    for holding in ledger.abandoned:
        for scope in set(holding["scopes"]):
            totals[scope] = totals.get(scope, Spend()) + Spend(**holding["held"])
    ledger.common = dict(totals)
    return totals
