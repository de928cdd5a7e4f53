"""Paying for a call: a slot, a reservation, retries, and a journal entry for every attempt."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_exponential_jitter

from ..config.loading import Project
from ..errors import CotevoError
from ..hashing import digest
from .billing import BYTES_PER_TOKEN, charge_for, cost_of, most_prompt_tokens, worst_case
from .breaker import Breaker
from .budget import Budget, CapReachedError
from .calls import CAP_REACHED, RUN_STOPPED, Call, SuspendedError
from .chat import ChatRequest, Outcome, Reply
from .coordinator import Coordinator
from .entries import Entry
from .journal import Journal
from .pacing import Pacer

Send = Callable[[ChatRequest], Awaitable[Reply]]
Record = Callable[[Entry], Entry]

# Calls admitted per endpoint slot. They stay admitted between retries, so a dead server is found out
# by a few calls' retries rather than by every problem's first attempt.
_ADMITTED_PER_SLOT = 4
_BACKOFF = wait_exponential_jitter(initial=1, max=60, jitter=1)


@dataclass
class Meter:
    """What this run has asked of models so far."""

    calls: int = 0
    answered: int = 0
    tokens: int = 0
    cost: float = 0

    def __str__(self) -> str:
        return f"{self.calls:,} calls, {self.tokens:,} tokens" + (f", cost {self.cost:,.4f}" if self.cost else "")


class Dispatcher:
    def __init__(
        self,
        project: Project,
        experiment: str,
        run_id: str | None,
        journal: Journal,
        coordinator: Coordinator,
        budget: Budget,
        breaker: Breaker | None,
    ) -> None:
        self._config = project.config
        self._experiment, self._run_id = experiment, run_id
        self._journal, self._budget = journal, budget
        endpoints = project.config.endpoints
        self._pacers = {name: Pacer(coordinator, name, config) for name, config in endpoints.items()}
        self._doors = {
            name: asyncio.Semaphore(_ADMITTED_PER_SLOT * config.concurrency) for name, config in endpoints.items()
        }
        self._breaker = breaker
        self.meter = Meter()
        self.stopped: CotevoError | None = None
        """Why no more calls are sent. Those in flight still finish, and are journalled."""

    async def pay(self, call: Call, send: Send, record: Record) -> Entry:
        """A final outcome, which `record` has journalled. Anything else suspends the problem."""
        endpoint = self._config.models[call.model].endpoint
        async with self._doors[endpoint] if endpoint else nullcontext():
            entry = await self._retry(call, send, record, self._config.endpoints[endpoint].retries if endpoint else 0)
        if self._breaker and not self.stopped:
            self.stopped = self._breaker.observe(entry, structured=call.request.schema is not None)
        if entry.outcome is Outcome.EMPTY:
            self._journal.note(_stayed_empty(call), True)
        if entry.outcome.passing:
            raise SuspendedError(str(entry.outcome), entry.detail)
        return entry

    def refuse_if_stopped(self) -> None:
        if self.stopped:
            raise SuspendedError(CAP_REACHED if isinstance(self.stopped, CapReachedError) else RUN_STOPPED)

    async def _retry(self, call: Call, send: Send, record: Record, retries: int) -> Entry:
        async def attempt() -> Entry:
            nonlocal call
            self.refuse_if_stopped()
            try:
                entry = await self._attempt(call, send, record)
            except CotevoError as error:
                self.stopped = self.stopped or error
                self.refuse_if_stopped()
                raise
            if entry.outcome is Outcome.EMPTY:
                # The same seed would buy the same nothing.
                call = replace(call, request=replace(call.request, seed=call.request.seed + 1))
            return entry

        retrying = AsyncRetrying(
            retry=retry_if_result(lambda entry: entry.outcome.passing),
            stop=stop_after_attempt(retries + 1),
            wait=_BACKOFF,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        last: Entry = await retrying(attempt)
        return last

    async def _attempt(self, call: Call, send: Send, record: Record) -> Entry:
        model = self._config.models[call.model]
        if not model.endpoint:
            started = time.monotonic()
            return self._write(call, await send(call.request), started, record)
        likely_tokens = most_prompt_tokens(call.request) // BYTES_PER_TOKEN + call.request.max_tokens
        async with self._budget.reserve(worst_case(model, call.request)):
            self.refuse_if_stopped()
            async with self._pacers[model.endpoint].slot(likely_tokens) as slot:
                self.refuse_if_stopped()
                started = time.monotonic()
                reply = await send(call.request)
                slot.report(reply)
                return self._write(call, reply, started, record)

    def _write(self, call: Call, reply: Reply, started: float, record: Record) -> Entry:
        if self._is_unreadable(call, reply):
            reply = replace(reply, outcome=Outcome.UNREADABLE)
        entry = self._describe(call, reply, time.monotonic() - started)
        self.meter.calls += 1
        self.meter.answered += entry.outcome is Outcome.OK
        self.meter.tokens += (entry.prompt_tokens or 0) + (entry.completion_tokens or 0)
        self.meter.cost += entry.cost or 0
        if not entry.outcome.passing:
            return record(entry)
        self._journal.log(entry)
        return entry

    def _is_unreadable(self, call: Call, reply: Reply) -> bool:
        if reply.outcome is Outcome.EMPTY:
            # It is no passing fault in process, nor once it has outlasted its retries and a suspension.
            return not self._config.models[call.model].endpoint or bool(self._journal.recall(_stayed_empty(call)))
        return reply.outcome is Outcome.OK and call.readable is not None and not call.readable(reply.content)

    def _describe(self, call: Call, reply: Reply, seconds: float) -> Entry:
        model, step, request = self._config.models[call.model], call.step, call.request
        charge = charge_for(model, request, reply)
        return Entry(
            call_id=uuid.uuid4().hex,
            key=call.key,
            sequence=None,
            at=datetime.now(UTC).isoformat(),
            experiment=self._experiment,
            run_id=self._run_id,
            problem_id=step.problem_id,
            problem_version=step.position.problem_version,
            round=step.position.round,
            generation=step.position.generation,
            slot=step.position.slot,
            purpose=step.purpose,
            attempt=step.attempt,
            model=call.model,
            model_name=model.name,
            revision=model.revision,
            endpoint=model.endpoint,
            reported_model=reply.reported_model,
            messages=request.messages,
            prefix=request.prefix,
            temperature=request.temperature,
            top_p=request.top_p,
            max_tokens=request.max_tokens,
            setup=call.setup,
            outcome=reply.outcome,
            detail=reply.detail,
            reasoning=reply.reasoning,
            content=reply.content,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
            cost=cost_of(model, reply),
            charged_tokens=charge.tokens,
            charged_cost=charge.cost,
            seconds=round(seconds, 3),
        )


def _stayed_empty(call: Call) -> str:
    return digest("stayed empty", call.key, length=32)
