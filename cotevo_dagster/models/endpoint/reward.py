"""A reward model behind vLLM's /classify."""

from dataclasses import replace

from ...config.models import ModelConfig
from ...records import Message
from ..chat import ModelUnusableError, Outcome, Reply
from .chat_body import merge
from .connection import Connection
from .document import list_at, number_at


class EndpointReward:
    def __init__(self, connection: Connection, config: ModelConfig) -> None:
        self._connection = connection
        self._name = config.name
        self._url = connection.url("classify", at_root=True)
        self._extra = merge(connection.config.extra_body, config.extra_body)

    async def check(self) -> None:
        await self._connection.check()

    async def score(self, messages: list[Message]) -> Reply:
        """One attempt. The content is the repr of the raw logit."""
        connection = self._connection
        # By default the score goes through a sigmoid, and then every answer scores above zero.
        body = {"model": self._name, **self._extra, "messages": messages, "use_activation": False}
        exchange = await connection.post(self._url, body, connection.deadline())
        reply = connection.clean(exchange.reply)
        if reply.outcome is not Outcome.OK:
            return reply
        values = list_at(exchange.document, "data", 0, "probs")
        if len(values) > 1:
            raise ModelUnusableError(
                f'"{self._name}" at endpoint {connection.name} gives {len(values)} values, not one score.',
                "Serve a reward model that has a sequence classification head with one label.",
            )
        logit = number_at(values, 0)
        if logit is None:
            return replace(reply, outcome=Outcome.MALFORMED, detail="The reply holds no score.")
        return replace(reply, content=repr(logit))
