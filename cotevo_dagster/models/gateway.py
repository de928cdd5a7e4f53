"""The one way to a model: replay what the journal holds, and pay for the rest."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..config.loading import Project
from ..errors import CotevoError
from ..hashing import digest
from ..records import Message
from .backends import Backends
from .breaker import remedy_for
from .calls import NOT_REACHED, Call, CallFailedError, Step, SuspendedError, key_for
from .chat import ChatRequest, Outcome, Reply
from .dispatcher import Dispatcher, Send
from .entries import Entry
from .journal import Journal

_REFUSALS = (Outcome.BAD_REQUEST, Outcome.CONTEXT_OVERFLOW)
_SEED_RANGE = 2**30


class Gateway:
    def __init__(
        self,
        project: Project,
        journal: Journal,
        backends: Backends,
        dispatcher: Dispatcher,
        preflight: Callable[[], Awaitable[None]],
    ) -> None:
        """`preflight` runs once, before the first call that is not a replay."""
        self.config = project.config
        self.backends = backends
        self.dispatcher = dispatcher
        self.may_pay: Callable[[Step], bool] = lambda _: True
        """Any other step is replayed if it can be, and otherwise suspends its problem as NOT_REACHED."""
        self._journal = journal
        self._preflight = preflight
        self._readiness: asyncio.Task[None] | None = None
        self._in_flight: dict[str, asyncio.Task[Entry]] = {}
        self._refused: dict[str, Entry] = {}
        self._answered_before = self._models_that_answered()

    async def chat(
        self,
        model: str,
        prompt: str,
        step: Step,
        *,
        temperature: float | None = None,
        prefix: str | None = None,
        schema: dict[str, Any] | None = None,
        readable: Callable[[str], bool] | None = None,
    ) -> Entry:
        """The call's final outcome, good or bad. Raises SuspendedError if there is none yet."""
        config = self.config.models[model]
        messages = [Message(role="user", content=prompt)]
        temperature = float(config.temperature if temperature is None else temperature)
        key = self._key(model, step, messages, prefix, schema, temperature, config.top_p)
        seed = int(key[:8], 16) % _SEED_RANGE
        request = ChatRequest(messages, temperature, config.top_p, config.max_tokens, seed, schema, prefix)
        call = Call(model, step, key, self._setup(model), request, readable)
        return await self._replay_or_pay(call, lambda sent: self.backends.chat(model).complete(sent))

    async def reward(self, model: str, messages: list[Message], step: Step) -> float:
        """A reward model's raw logit for an exchange."""
        call = Call(model, step, self._key(model, step, messages), self._setup(model), _unsampled(messages))
        entry = await self._replay_or_pay(call, lambda _: self.backends.reward(model).score(messages))
        if entry.outcome is not Outcome.OK:
            raise CallFailedError(entry)
        return float(entry.content)

    async def embed(self, model: str, texts: list[str], step: Step) -> np.ndarray | None:
        """Unit rows, or None if the server will not take these texts. Vectors are not journalled."""
        self._refuse_unless_payable(step)
        await self._prepare()
        embedder = self.backends.embedder(model)
        vectors = None

        async def send(_: ChatRequest) -> Reply:
            nonlocal vectors
            reply, vectors = await embedder.embed(texts)
            return reply

        def record(entry: Entry) -> Entry:
            self._journal.log(replace(entry, messages=[]))
            return entry

        request = _unsampled([Message(role="user", content=text) for text in texts])
        entry = await self.dispatcher.pay(Call(model, step, key_for(step, texts), "", request), send, record)
        self._watch(entry)
        if vectors is None and entry.model_name not in self._models_that_answered():
            raise SuspendedError(str(entry.outcome), entry.detail)
        return vectors

    async def remember(self, key: str, compute: Callable[[], Awaitable[Any]]) -> Any:
        """A JSON value that is computed once, and replays ever after."""
        note = self._journal.recall(key) or self._journal.note(key, await compute())
        return note.value

    def fault(self) -> CotevoError | None:
        """What the user must put right before the work can count as done."""
        for entry in self._refused.values():
            if not self.dispatcher.stopped and entry.model_name not in self._models_that_answered():
                return CotevoError(
                    f"The server refused every call to {entry.model}: {entry.detail or entry.outcome}",
                    remedy_for(entry.outcome, entry.model),
                )
        return self.dispatcher.stopped

    def _key(self, model: str, step: Step, *request: object) -> str:
        config, adapter = self.config.models[model], self.backends.adapter
        return key_for(step, config.name, config.revision, adapter and adapter.name, config.extra_body, *request)

    def _setup(self, model: str) -> str:
        """How the request is shaped, a dot, and how much room it has."""
        config = self.config.models[model]
        endpoint = self.config.endpoints[config.endpoint] if config.endpoint else None
        shape = digest(endpoint and [endpoint.provider, endpoint.extra_body])
        return f"{shape}.{digest(config.max_tokens, config.context_tokens)}"

    async def _replay_or_pay(self, call: Call, send: Send) -> Entry:
        if replayed := next((entry for entry in self._journal.entries(call.key) if self._replays(entry, call)), None):
            return replayed
        self._refuse_unless_payable(call.step)
        if call.key not in self._in_flight:
            self._in_flight[call.key] = asyncio.create_task(self._pay(call, send))
            self._in_flight[call.key].add_done_callback(lambda _: self._in_flight.pop(call.key))
        return await self._in_flight[call.key]

    async def _pay(self, call: Call, send: Send) -> Entry:
        await self._prepare()
        entry = await self.dispatcher.pay(
            call, send, lambda entry: self._journal.settle(entry, lambda earlier: self._replays(earlier, call))
        )
        self._watch(entry)
        return entry

    def _replays(self, entry: Entry, call: Call) -> bool:
        if entry.outcome is Outcome.CUT_OFF:
            return call.request.max_tokens <= entry.max_tokens
        if entry.outcome is Outcome.UNREADABLE:
            return entry.setup.partition(".")[0] == call.setup.partition(".")[0]
        if entry.outcome in _REFUSALS:
            # A refusal is free, and says nothing of the problem if the set-up was at fault.
            return entry.setup == call.setup and entry.model_name in self._answered_before
        return True

    def _watch(self, entry: Entry) -> None:
        if entry.outcome in _REFUSALS:
            self._refused[entry.model] = entry

    def _models_that_answered(self) -> set[str]:
        return {total.model_name for total in self._journal.index.totals() if total.outcome == Outcome.OK}

    def _refuse_unless_payable(self, step: Step) -> None:
        if not self.may_pay(step):
            raise SuspendedError(NOT_REACHED)

    async def _prepare(self) -> None:
        self._readiness = self._readiness or asyncio.create_task(self._check_readiness())
        await self._readiness
        self.dispatcher.refuse_if_stopped()

    async def _check_readiness(self) -> None:
        try:
            await self._preflight()
        except CotevoError as error:
            self.dispatcher.stopped = error


def _unsampled(messages: list[Message]) -> ChatRequest:
    """A request to a model that reads, and writes nothing."""
    return ChatRequest(messages, temperature=0, top_p=None, max_tokens=0, seed=0)
