"""One configured endpoint: what its chat, embedding and reward models share."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import orjson

from ...config.models import EndpointConfig
from ..chat import ModelUnusableError, Outcome, Reply
from .credentials import read_headers
from .document import read_usage
from .faults import Blocker, Fault, read_fault, sort_fault, wording
from .profiles import PROFILES
from .transport import Transport

_CHECK_SECONDS = 10
_CHECK_PAUSE_SECONDS = 0.3
# A key may be allowed to call models but not to list them.
_MAY_NOT_LIST = wording(r"missing scopes")

_ADVICE = {
    Blocker.KEY: ("refused access", "{about_key}"),
    Blocker.CREDIT: ("has no credit left for this key", "Add credit or raise its limit, then run again."),
    Blocker.MODEL: ('does not serve "{model}"', "Correct the model's name, or load it on the server."),
    Blocker.ROUTE: (
        'has nothing at {url} for "{model}"',
        "Check the model's name, and base_url in [endpoints.{name}], which usually ends in /v1.",
    ),
    Blocker.REDIRECT: (
        "redirects {url}, and redirects are not followed",
        "Set base_url in [endpoints.{name}] to the API's final address.",
    ),
    Blocker.CAP: ('refuses the token cap of "{model}"', "Lower that model's max_tokens."),
}


@dataclass(frozen=True, slots=True)
class Exchange:
    """One request's result, with secrets still in it. `reply` is OK if JSON came back with no error."""

    reply: Reply
    document: Any = None
    fault: Fault | None = None


class Connection:
    """Opens on first use, in the running event loop. It can be used again after `close`."""

    def __init__(self, name: str, config: EndpointConfig) -> None:
        self.name = name
        self.config = config
        self.profile = PROFILES[config.provider]
        self._base = urlsplit(config.base_url)
        self._opened: Transport | None = None

    async def check(self) -> None:
        """Raises unless the server answers and accepts the key. Generates nothing."""
        url = self.url("models")
        exchange = await self._probe(url)
        if _is_down(exchange):
            await asyncio.sleep(_CHECK_PAUSE_SECONDS)
            exchange = await self._probe(url)
        if _is_down(exchange):
            raise ModelUnusableError(
                f"Endpoint {self.name} cannot be reached at {_without_query(self.config.base_url)}: "
                f"{self.clean(exchange.reply).detail}",
                f"Start the server or let it finish loading, or correct base_url in [endpoints.{self.name}].",
            )
        if (fault := exchange.fault) and not fault.says(_MAY_NOT_LIST):
            kind = sort_fault(fault)
            if kind is Blocker.KEY or kind is Blocker.CREDIT or kind is Blocker.REDIRECT:
                raise self._unusable(kind, fault, url, model="")

    async def close(self) -> None:
        transport, self._opened = self._opened, None
        if transport:
            await transport.close()

    def url(self, route: str, *, at_root: bool = False) -> str:
        path = self._base.path.rstrip("/")
        return self._base._replace(path=f"{path.removesuffix('/v1') if at_root else path}/{route}").geturl()

    def deadline(self) -> float:
        """When an attempt that starts now must end, however many requests it takes."""
        return asyncio.get_running_loop().time() + self.config.timeout

    async def post(self, url: str, body: dict[str, Any], deadline: float) -> Exchange:
        """Pass whatever is made of the result through `clean` before it leaves the package."""
        try:
            content = orjson.dumps(body)
        except orjson.JSONEncodeError as error:
            return Exchange(Reply(Outcome.BAD_REQUEST, detail=f"The request cannot be sent: {error}"))
        exchange = await self._exchange(url, content, deadline)
        if not (fault := exchange.fault):
            return exchange
        kind = sort_fault(fault)
        if isinstance(kind, Blocker):
            raise self._unusable(kind, fault, url, body["model"])
        return replace(exchange, reply=replace(exchange.reply, outcome=kind))

    def clean(self, reply: Reply) -> Reply:
        return self._transport.redactor.clean(reply)

    @property
    def _transport(self) -> Transport:
        if self._opened is None:
            self._opened = Transport(self.config, read_headers(self.name, self.config))
        return self._opened

    async def _probe(self, url: str) -> Exchange:
        deadline = min(self.deadline(), asyncio.get_running_loop().time() + _CHECK_SECONDS)
        return await self._exchange(url, None, deadline)

    async def _exchange(self, url: str, content: bytes | None, deadline: float) -> Exchange:
        response = await self._transport.send(url, content, deadline)
        if isinstance(response, Reply):
            return Exchange(response)
        raw = response.content
        try:
            document = orjson.loads(raw)
        except orjson.JSONDecodeError:
            document = None
        reply = read_usage(document)
        fault = read_fault(response.status_code, document, raw, response.headers)
        if fault:
            reply = replace(reply, outcome=Outcome.SERVER_ERROR, detail=str(fault), retry_after=fault.retry_after)
        elif not raw.strip():
            reply = Reply(Outcome.EMPTY, detail="The reply has no body.")
        elif not isinstance(document, dict):
            start = raw.strip()[:1000].decode(errors="replace")
            reply = Reply(Outcome.MALFORMED, detail=f"The reply is not a JSON object: {start}")
        return Exchange(reply, document, fault)

    def _unusable(self, blocker: Blocker, fault: Fault, url: str, model: str) -> ModelUnusableError:
        about_key = (
            f"Check that {self.config.api_key_env} holds a current key that may use this model."
            if self.config.api_key_env
            else f"Export a key, and name its variable in api_key_env of [endpoints.{self.name}]."
        )
        cause, remedy = (
            text.format(name=self.name, model=model, url=_without_query(url), about_key=about_key)
            for text in _ADVICE[blocker]
        )
        said = self._transport.redactor.clean_error(str(fault))
        return ModelUnusableError(f"Endpoint {self.name} {cause} ({said})", remedy)


def _is_down(exchange: Exchange) -> bool:
    if exchange.fault:
        return exchange.fault.status in (502, 503, 504)
    return exchange.reply.outcome in (Outcome.CONNECTION, Outcome.TIMEOUT)


def _without_query(url: str) -> str:
    # Some gateways take their key there.
    return url.partition("?")[0]
