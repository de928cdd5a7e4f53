"""A real HTTP server on loopback that speaks as much of the OpenAI protocol as a test tells it to."""

import asyncio
import inspect
import threading
import zlib

from aiohttp import web


def completion(content, finish_reason="stop", usage=(10, 20), **message_fields):
    message = {"role": "assistant", "content": content, **message_fields}
    body = {"model": "served", "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return body


def bag_of_words(body):
    """Embeddings in which texts that share words lie close."""
    data = []
    for index, text in enumerate(body["input"]):
        vector = [0.0] * 32
        for word in text.split():
            vector[zlib.crc32(word.encode()) % 32] += 1
        data.append({"index": index, "embedding": vector})
    return {"data": data, "usage": {"prompt_tokens": sum(len(text.split()) for text in body["input"])}}


class Loopback:
    """`chat(body)` gives a reply's text, a JSON body, an aiohttp response, or RESET. It may be async."""

    RESET = object()

    def __init__(self, chat, routes=None):
        self.chat = chat
        self.routes = {
            "/v1/models": lambda _: {"data": []},
            "/v1/embeddings": bag_of_words,
            "/v1/chat/completions": lambda body: self.chat(body),
            **(routes or {}),
        }
        self.seen = []
        self.in_flight = self.most_in_flight = 0

    @property
    def chats(self):
        return [body for path, body, _ in self.seen if path.endswith("/chat/completions")]

    @property
    def posts(self):
        return [body for _, body, _ in self.seen if body is not None]

    async def _handle(self, request):
        body = await request.json() if request.method == "POST" else None
        self.seen.append((request.path, body, request.headers))
        if request.path not in self.routes:
            return web.Response(status=404)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self.routes[request.path](body)
            if inspect.isawaitable(answer):
                answer = await answer
        finally:
            self.in_flight -= 1
        if answer is self.RESET:
            request.transport.abort()
            return web.Response()
        if isinstance(answer, str):
            answer = completion(answer)
        return web.json_response(answer) if isinstance(answer, dict) else answer

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
