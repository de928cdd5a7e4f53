"""HTTP through the openai client, with all that it would do of its own accord turned off."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import cast

import aiohttp
import httpx2
import openai

from ...config.models import EndpointConfig
from ..chat import Outcome, Reply
from .credentials import Redactor

LARGEST_REPLY = 64 * 2**20
_CONNECT_SECONDS = 20
# uvicorn and llama.cpp drop an idle connection after 5 seconds; reusing one just then is a reset.
_IDLE_SECONDS = 4
# These log the status line and the request id, which the server chooses.
_LOGGERS = ("httpx2", "openai._base_client")
_BROKEN = (
    openai.APIConnectionError,
    httpx2.HTTPError,
    aiohttp.ClientError,
    aiohttp.http.HttpProcessingError,
    OSError,
    UnicodeError,
)


class Transport:
    def __init__(self, config: EndpointConfig, headers: dict[str, str]) -> None:
        self.redactor = Redactor(headers)
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self.redactor)
        self._options: openai.RequestOptions = {
            "headers": {
                "accept": "application/json",
                "content-type": "application/json",
                "user-agent": "cotevo",
                "authorization": openai.omit,
                **headers,
            }
        }
        self._client = _Client(
            base_url=config.base_url,
            api_key="replaced by the header",
            admin_api_key="",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,
                limits=httpx2.Limits(max_connections=config.concurrency, keepalive_expiry=_IDLE_SECONDS),
                event_hooks={"response": [_bound]},
                # A proxy named in the environment cannot reach this machine's servers.
                mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
            ),
        )

    async def send(self, url: str, content: bytes | None, deadline: float) -> httpx2.Response | Reply:
        """POSTs the content, or GETs. Gives the whole response, whatever its status, or why there is none.

        The client's exceptions hold the request and so the key: none leaves here, even as a context.
        """
        limit = asyncio.timeout_at(deadline)
        try:
            async with limit:
                if content is None:
                    return await self._client.get(url, cast_to=httpx2.Response, options=self._options)
                return await self._client.post(url, cast_to=httpx2.Response, content=content, options=self._options)
        except openai.APIStatusError as error:
            return error.response
        except _OversizedError:
            return Reply(Outcome.MALFORMED, detail=f"The reply is larger than {LARGEST_REPLY >> 20} MiB.")
        except _BROKEN as error:
            # The client calls a reset a time-out, so only our own deadline counts as one.
            if limit.expired():
                return Reply(Outcome.TIMEOUT, detail="No whole reply came within the endpoint's timeout.")
            return Reply(Outcome.CONNECTION, detail=_describe(error))

    async def close(self) -> None:
        await self._client.close()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self.redactor)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The client's own include OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
        return {}


class _OversizedError(Exception):
    pass


class _BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > LARGEST_REPLY:
                raise _OversizedError
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _bound(response: httpx2.Response) -> None:
    response.stream = _BoundedStream(cast(httpx2.AsyncByteStream, response.stream))


def _describe(error: BaseException) -> str:
    while isinstance(error, openai.APIError | httpx2.HTTPError) and error.__cause__:
        error = error.__cause__
    return str(error) or type(error).__name__
