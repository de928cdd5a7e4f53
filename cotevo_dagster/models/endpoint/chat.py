"""A chat model behind an endpoint."""

import logging
from dataclasses import replace

from ...config.models import ModelConfig
from ..chat import ChatRequest, Outcome, Reply
from .chat_body import build_body, merge, refused_part
from .chat_reply import read_completion
from .connection import Connection
from .context_window import cannot_fit, prompt_bytes, was_cut

_log = logging.getLogger(__name__)


class EndpointChat:
    def __init__(self, connection: Connection, config: ModelConfig) -> None:
        self._connection = connection
        self._config = config
        self._url = connection.url("chat/completions")
        self._extra = merge(connection.config.extra_body, config.extra_body)
        self._window = config.context_tokens or connection.profile.silent_window
        self._refused: frozenset[str] = frozenset()

    @property
    def continues_prefix(self) -> bool:
        if self._config.continue_prefix is not None:
            return self._config.continue_prefix
        profile = self._connection.profile
        return profile.continues_prefix and self._connection.config.base_url.endswith(profile.prefix_route)

    async def check(self) -> None:
        await self._connection.check()

    async def complete(self, request: ChatRequest) -> Reply:
        if self._window is None:
            return await self._ask(request)
        size = prompt_bytes(request)
        if cannot_fit(size, self._window):
            return self._overflowed(Reply(Outcome.CONTEXT_OVERFLOW))
        reply = await self._ask(request)
        if reply.outcome in (Outcome.OK, Outcome.CUT_OFF) and was_cut(size, self._window, reply):
            return self._overflowed(reply)
        return reply

    async def _ask(self, request: ChatRequest) -> Reply:
        connection = self._connection
        deadline = connection.deadline()
        # Each call adapts its own copy, so that what others learn meanwhile cannot end its search early.
        refused = self._refused
        while True:
            body = build_body(self._config.name, request, connection.profile, self._extra, refused)
            exchange = await connection.post(self._url, body, deadline)
            if not exchange.fault or exchange.reply.outcome is not Outcome.BAD_REQUEST:
                break
            part = refused_part(exchange.fault, body, self._extra)
            if part is None or part in refused:
                break
            refused |= {part}

        reply = exchange.reply
        if reply.outcome is Outcome.OK:
            self._remember(refused)
            reply = read_completion(exchange.document, reply, request)
        elif reply.outcome is Outcome.CONTEXT_OVERFLOW:
            advice = "Lower the model's max_tokens, or serve it with a longer context."
            reply = replace(reply, detail=f"{advice} {reply.detail}")
        return connection.clean(reply)

    def _remember(self, refused: frozenset[str]) -> None:
        """Only after a success, which shows that the error was about these and not about the prompt."""
        for part in sorted(refused - self._refused):
            _log.warning(
                "Endpoint %s does not take %s for %s, so it is no longer sent in that form.",
                self._connection.name,
                part,
                self._config.name,
            )
        self._refused |= refused

    def _overflowed(self, reply: Reply) -> Reply:
        detail = (
            f"The prompt and reply do not fit a context of {self._window} tokens. "
            "Serve the model with a longer one, and set its context_tokens to that."
        )
        return replace(reply, outcome=Outcome.CONTEXT_OVERFLOW, content="", reasoning="", detail=detail)
