"""The [endpoints] and [models] tables."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from .base import Name, Table

Provider = Literal["plain", "openai", "deepseek", "openrouter", "vllm", "sglang", "llama.cpp", "ollama"]

# They would change how much a call can cost, behind the back of the caps.
_SET_BY_COTEVO = ("max_tokens", "max_completion_tokens", "n_predict", "n", "best_of", "model", "messages", "stream")


def _leaves_the_call_alone(fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := [name for name in _SET_BY_COTEVO if name in fields]:
        raise ValueError(f"cannot set {taken[0]}, which cotevo sets. For the longest reply, use the model's max_tokens")
    return fields


ExtraBody = Annotated[dict[str, JsonValue], AfterValidator(_leaves_the_call_alone)]


class EndpointConfig(Table):
    base_url: str
    api_key_env: str | None = None
    provider: Provider = "plain"
    concurrency: PositiveInt = 16
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    timeout: PositiveFloat = 900
    """Seconds that one attempt may take in all."""
    retries: NonNegativeInt = 5
    headers: dict[str, str] = Field(default_factory=dict)
    extra_body: ExtraBody = Field(default_factory=dict)

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_http_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError('must be an address such as "http://127.0.0.1:8000/v1"')
        if parts.username or parts.password:
            raise ValueError("must not hold a password; name the key's variable in api_key_env")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # Upper case only, so that a key pasted here is refused and never echoed as a variable's name.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError('must name an environment variable, such as "LAB_KEY", and not be the key itself')
        return name


class Price(Table):
    """Per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat = 0


class ModelConfig(Table):
    name: str = Field(min_length=1)
    endpoint: Name | None = None
    revision: str | None = None
    """Part of the journal's key. In process, it is also the hub revision to load."""
    price: Price | None = None
    temperature: NonNegativeFloat = 0.7
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: PositiveInt = 8192
    context_tokens: PositiveInt | None = None
    """The server's context window, for servers that cut a long prompt without saying so."""
    continue_prefix: bool | None = None
    """Whether recombination sends a real assistant prefix. By default the provider decides."""
    extra_body: ExtraBody = Field(default_factory=dict)
    batch_size: PositiveInt = 32
    """Sequences decoded together in process."""

    def source(self, project_root: Path) -> str:
        """What to load in process: a folder, relative to the project, or else a hub name."""
        folder = project_root / Path(self.name).expanduser()
        return str(folder) if folder.is_dir() else self.name
