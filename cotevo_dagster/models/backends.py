"""The back end behind each configured model, made on first use: torch is imported only if it is needed."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..config.loading import Project
from .chat import ChatBackend

if TYPE_CHECKING:
    from .endpoint.connection import Connection
    from .endpoint.embedding import EndpointEmbedder
    from .local.embedding import LocalEmbedder


class Backends:
    def __init__(self, project: Project, adapter: Path | None = None) -> None:
        """With an `adapter`, in-process chat models are loaded with it."""
        self._project = project
        self.adapter = adapter
        self._connections: dict[str, Connection] = {}
        self._chats: dict[object, ChatBackend] = {}
        self._embedders: dict[str, EndpointEmbedder | LocalEmbedder] = {}
        self._closing = AsyncExitStack()

    def chat(self, model: str) -> ChatBackend:
        config = self._project.config.models[model]
        # Names for one in-process model at different temperatures share its weights and its batches.
        identity = model if config.endpoint else (config.name, config.revision)
        if identity in self._chats:
            return self._chats[identity]
        if config.endpoint:
            from .endpoint.chat import EndpointChat

            self._chats[identity] = EndpointChat(self._connection(config.endpoint), config)
        else:
            from .local.chat import LocalChat

            self._chats[identity] = local = LocalChat(config, config.source(self._project.paths.root), self.adapter)
            self._closing.callback(local.close)
        return self._chats[identity]

    def embedder(self, model: str) -> "EndpointEmbedder | LocalEmbedder":
        config = self._project.config.models[model]
        if model in self._embedders:
            return self._embedders[model]
        if config.endpoint:
            from .endpoint.embedding import EndpointEmbedder

            self._embedders[model] = EndpointEmbedder(self._connection(config.endpoint), config)
        else:
            from .local.embedding import LocalEmbedder

            self._embedders[model] = local = LocalEmbedder(config, config.source(self._project.paths.root))
            self._closing.callback(local.close)
        return self._embedders[model]

    def _connection(self, endpoint: str) -> "Connection":
        if endpoint not in self._connections:
            from .endpoint.connection import Connection

            self._connections[endpoint] = Connection(endpoint, self._project.config.endpoints[endpoint])
            self._closing.push_async_callback(self._connections[endpoint].close)
        return self._connections[endpoint]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()
