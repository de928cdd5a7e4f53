"""Short ways to call a loopback server through the endpoint back ends."""

import asyncio
from dataclasses import replace

from aiohttp import web

from cotevo_dagster.config.models import EndpointConfig, ModelConfig
from cotevo_dagster.models.chat import ChatRequest
from cotevo_dagster.models.endpoint.chat import EndpointChat
from cotevo_dagster.models.endpoint.connection import Connection
from tests.support.loopback import Loopback

QUESTION = [{"role": "user", "content": "What is 6*7?"}]


def request(**changes):
    return replace(ChatRequest(QUESTION, temperature=0.5, top_p=None, max_tokens=100, seed=7), **changes)


def use(url, work, backend=EndpointChat, model=None, **endpoint):
    async def main():
        connection = Connection("lab", EndpointConfig(base_url=url, **endpoint))
        try:
            return await work(backend(connection, ModelConfig(name="teacher", **(model or {}))))
        finally:
            await connection.close()

    return asyncio.run(main())


def ask(server, asked=None, **settings):
    return use(server.url, lambda chat: chat.complete(asked or request()), **settings)


def reply_to(answer, asked=None, **settings):
    """The reply made of a server's answer. The server is asked exactly once."""
    with Loopback(lambda _: answer) as server:
        reply = ask(server, asked, **settings)
    assert len(server.chats) == 1
    return reply


def error(status, message="", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)
