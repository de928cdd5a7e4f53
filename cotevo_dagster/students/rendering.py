"""Samples to training tokens.

A chat template is never shown the assistant's text, since many delete its reasoning. The tokens are the
prompt that generation uses, and then what the student should write.
"""

from dataclasses import dataclass

from ..models.local.template import ChatTemplate
from ..records import Message
from ..thinking import join_thinking

NO_LOSS = -100


@dataclass(frozen=True, slots=True)
class Example:
    sample_id: str
    prompt: str
    reasoning: str
    response: str


@dataclass(frozen=True, slots=True)
class Rendered:
    prompt: list[int]
    reply: list[int]
    """Ends with the token that ends a turn."""

    @property
    def tokens(self) -> list[int]:
        return self.prompt + self.reply

    @property
    def labels(self) -> list[int]:
        return [NO_LOSS] * len(self.prompt) + self.reply


def render(example: Example, template: ChatTemplate) -> Rendered:
    messages: list[Message] = [{"role": "user", "content": example.prompt}]
    text = join_thinking(example.reasoning, example.response)
    return Rendered(template.prompt(messages).tokens, template.reply(messages, text))
