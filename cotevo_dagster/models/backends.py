"""The back end behind each configured model, made on first use: torch is imported only if it is needed."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ..config.loading import Project
from ..config.models import ModelConfig
from .chat import ChatBackend, Embedder, RewardModel

if TYPE_CHECKING:
    from .endpoint.connection import Connection

T = TypeVar("T")


class Backends:
    def __init__(self, project: Project, adapter: Path | None = None) -> None:
        """With an `adapter`, in-process chat models are loaded with it."""
        self._project = project
        self.adapter = adapter
        self._connections: dict[str, Connection] = {}
        self._made: dict[object, Any] = {}
        self._closing = AsyncExitStack()

    def chat(self, model: str) -> ChatBackend:
        return self._once(model, self._make_chat)

    def embedder(self, model: str) -> Embedder:
        return self._once(model, self._make_embedder)

    def reward(self, model: str) -> RewardModel:
        return self._once(model, self._make_reward)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    def _once(self, model: str, make: Callable[[ModelConfig], T]) -> T:
        config = self._project.config.models[model]
        # Names for one in-process model at different temperatures share its weights and its batches.
        loaded_as = (config.name, config.revision, config.context_tokens, config.continue_prefix)
        identity = (make, model if config.endpoint else loaded_as)
        if identity not in self._made:
            self._made[identity] = make(config)
            if not config.endpoint:
                self._closing.callback(self._made[identity].close)
        backend: T = self._made[identity]
        return backend

    def _make_chat(self, config: ModelConfig) -> ChatBackend:
        if config.endpoint:
            from .endpoint.chat import EndpointChat

            return EndpointChat(self._connection(config.endpoint), config)
        from .local.chat import LocalChat

        return LocalChat(config, config.source(self._project.paths.root), self.adapter)

    def _make_embedder(self, config: ModelConfig) -> Embedder:
        if config.endpoint:
            from .endpoint.embedding import EndpointEmbedder

            return EndpointEmbedder(self._connection(config.endpoint), config)
        from .local.embedding import LocalEmbedder

        return LocalEmbedder(config, config.source(self._project.paths.root))

    def _make_reward(self, config: ModelConfig) -> RewardModel:
        if config.endpoint:
            from .endpoint.reward import EndpointReward

            return EndpointReward(self._connection(config.endpoint), config)
        from .local.reward import LocalReward

        return LocalReward(config, config.source(self._project.paths.root))

    def _connection(self, endpoint: str) -> "Connection":
        if endpoint not in self._connections:
            from .endpoint.connection import Connection

            self._connections[endpoint] = Connection(endpoint, self._project.config.endpoints[endpoint])
            self._closing.push_async_callback(self._connections[endpoint].close)
        return self._connections[endpoint]
