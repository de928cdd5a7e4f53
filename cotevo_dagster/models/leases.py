"""A first-come, first-served line in one event loop, in front of a resource that all runs share."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from typing import Generic, TypeVar
from uuid import uuid4

from .coordinator import Coordinator, Ledger

RENEWAL_INTERVAL = 0.05
PROMPT_RENEWAL = 0.005
LEASE_LIFE = 0.25
"""An event loop that was held up for longer than this looks at the ledger again before it admits a call."""
PATIENCE_WITH_RIVALS = 2.0
"""Room is kept for another run only while it keeps asking, so that a suspended one is not waited for."""

Call = TypeVar("Call")


class Leaseholder(ABC, Generic[Call]):
    """Admits calls against a block leased from the coordinator, which it visits once for all who wait."""

    def __init__(self, coordinator: Coordinator, resource: str) -> None:
        self._coordinator = coordinator
        self._resource = resource
        self._holder = uuid4().hex
        self._line: OrderedDict[asyncio.Future[None], Call] = OrderedDict()
        self._in_flight: set[Call] = set()
        self._expires = 0.0
        self._left_waiting = False
        self._timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def _negotiate(self, ledger: Ledger, now: float) -> None:
        """Gives back the last lease, and takes one for the calls in flight and those that may start."""

    @abstractmethod
    def _draw(self, call: Call) -> bool:
        """Charges the call to the lease, if the lease covers it."""

    def _waiting(self) -> Iterator[tuple[asyncio.Future[None], Call]]:
        return ((turn, call) for turn, call in self._line.items() if not turn.done())

    async def _enter(self, call: Call) -> None:
        if not self._line and self._admit(call):
            return
        turn = asyncio.get_running_loop().create_future()
        self._line[turn] = call
        try:
            if not self._left_waiting:
                self._renew()
            await turn
        except BaseException:
            # A cancelled call may have been admitted already.
            self._line.pop(turn, None)
            self._leave(call)
            raise

    def _leave(self, call: Call) -> None:
        self._in_flight.discard(call)
        self._advance_line()
        self._renew_within(RENEWAL_INTERVAL)
        if self._idle:
            # The loop may end before any timer fires.
            asyncio.get_running_loop().call_soon(self._renew_if_idle)

    @property
    def _idle(self) -> bool:
        return not self._in_flight and not self._line

    def _admit(self, call: Call) -> bool:
        if time.monotonic() >= self._expires or not self._draw(call):
            return False
        self._in_flight.add(call)
        return True

    def _advance_line(self) -> None:
        while self._line:
            turn, call = next(iter(self._line.items()))
            if not turn.done():
                if not self._admit(call):
                    return
                turn.set_result(None)
            del self._line[turn]

    def _renew_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer:
            if self._timer.when() <= loop.time() + seconds:
                return
            self._timer.cancel()
        self._timer = loop.call_later(seconds, self._renew)

    def _renew_if_idle(self) -> None:
        if self._idle and self._timer:
            self._renew()

    def _renew(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._expires = 0.0
        renew_again = bool(self._line)
        try:
            self._coordinator.update(self._resource, lambda ledger: self._negotiate(ledger, time.time()), self._holder)
        except Exception as error:  # noqa: BLE001 - raised in a timer, it would leave the line waiting for ever
            for turn, _ in self._waiting():
                turn.set_exception(error)
            renew_again = not self._coordinator.closed
        else:
            self._expires = time.monotonic() + LEASE_LIFE
        self._advance_line()
        self._left_waiting = bool(self._line)
        if renew_again:
            self._renew_within(RENEWAL_INTERVAL)
