"""What differs between providers, as data. Replies and errors are read the same way for all of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...config.models import Provider

CapName = Literal["max_tokens", "max_completion_tokens"]
Structure = Literal["json_schema", "json_object", "prompt"]


@dataclass(frozen=True, slots=True)
class Profile:
    cap_name: CapName = "max_tokens"
    sends_seed: bool = True
    structure: Structure = "json_schema"
    """How a reply's schema is asked for."""
    takes_length_limits: bool = False
    """Whether a schema may limit a string's length. OpenAI's strict mode documents no such limit."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Sent with every chat request."""
    silent_window: int | None = None
    """For a server that cuts long prompts without saying so, its default context window."""

    continues_prefix: bool = False
    """Whether a trailing assistant message is continued for every model that the provider serves."""
    prefix_route: str = ""
    """What base_url must end in for that."""
    prefix_fields: Mapping[str, Any] = field(default_factory=dict)
    prefix_message_fields: Mapping[str, Any] = field(default_factory=dict)


PROFILES: Mapping[Provider, Profile] = {
    "plain": Profile(),
    "openai": Profile(cap_name="max_completion_tokens"),
    "deepseek": Profile(
        sends_seed=False,
        structure="json_object",
        continues_prefix=True,
        prefix_route="/beta",
        prefix_message_fields={"prefix": True},
    ),
    # Otherwise the middle of a long prompt is cut out for models with a window of 8,192 tokens or fewer.
    "openrouter": Profile(fields={"plugins": [{"id": "context-compression", "enabled": False}]}),
    "vllm": Profile(
        cap_name="max_completion_tokens",
        takes_length_limits=True,
        continues_prefix=True,
        prefix_fields={"continue_final_message": True, "add_generation_prompt": False},
    ),
    "sglang": Profile(takes_length_limits=True, continues_prefix=True, prefix_fields={"continue_final_message": True}),
    "llama.cpp": Profile(
        takes_length_limits=True,
        continues_prefix=True,
        # Many builds refuse a prefix while thinking is on, and the prefix lies outside think tags anyway.
        prefix_fields={"chat_template_kwargs": {"enable_thinking": False}},
    ),
    "ollama": Profile(takes_length_limits=True, silent_window=4096),
}
