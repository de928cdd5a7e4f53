"""Messages to tokens and back. Generation and training share this, so their prompts cannot differ."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from uuid import uuid4

from ...records import Message
from ...thinking import CLOSE, OPEN

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# Put inside a control token that a message merely quotes. The two sides are encoded apart, as text.
_SEAM = uuid4().hex
_PROBE: list[Message] = [{"role": "user", "content": "?"}]


class Prompt(NamedTuple):
    tokens: list[int]
    in_thinking: bool
    """Whether the next token falls inside a think block."""


class ChatTemplate:
    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self.tokenizer = tokenizer
        self._control = {
            token_id: token.content
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special and token.content not in (OPEN, CLOSE)
        }
        self._quoted_control = re.compile("|".join(map(re.escape, self._control.values())) or "(?!)")
        # Some templates write an empty think block unless told otherwise, leaving no place for reasoning.
        skips_thinking = self._render(_PROBE, add_generation_prompt=True).rstrip().endswith(CLOSE)
        self._thinking_on = {"enable_thinking": True} if skips_thinking else {}
        self.end_of_turn = self._find_end_of_turn()

    def prompt(self, messages: list[Message], prefix: str = "", thinking: bool = True) -> Prompt:
        """The tokens up to where the assistant writes on, after `prefix`."""
        switch = self._thinking_on if thinking else {"enable_thinking": False}
        text = self._render(messages, add_generation_prompt=True, **switch)
        opened = text.rstrip().endswith(OPEN)
        if opened and not thinking:
            text, opened = f"{text}\n{CLOSE}\n\n", False
        if prefix.startswith(OPEN):
            if opened:
                prefix = prefix.removeprefix(OPEN).removeprefix(text.rpartition(OPEN)[2])
            opened = True
        return Prompt(self._encode(text + self._shield(prefix)), opened and CLOSE not in prefix)

    def reply(self, messages: list[Message], text: str) -> list[int]:
        """What a model must generate after `prompt(messages)` to say `text` and stop."""
        prompt, whole = self.prompt(messages).tokens, self.prompt(messages, text).tokens
        if whole[: len(prompt)] == prompt:
            return [*whole[len(prompt) :], self.end_of_turn]
        # A token spans the boundary, which cannot happen in generation.
        added = self._decode(whole)[len(self._decode(prompt)) :]
        return [*self._encode(self._shield(added)), self.end_of_turn]

    def conversation(self, messages: list[Message]) -> list[int]:
        return self._encode(self._render(messages))

    def new_text(self, prompt: list[int], generated: list[int]) -> str:
        # Decoded after a little context, since some tokenizers drop the space that starts a text.
        context = prompt[-8:]
        words = [token for token in generated if token not in self._control]
        return self._decode(context + words)[len(self._decode(context)) :]

    def _find_end_of_turn(self) -> int:
        """Often not the tokenizer's end token, which may end a whole document."""
        marker = uuid4().hex
        ending = self._render([*_PROBE, {"role": "assistant", "content": marker}]).partition(marker)[2]
        controls = (token for token in self._encode(ending) if token in self._control)
        end = next(controls, self.tokenizer.eos_token_id)
        if end is None:
            raise ValueError("neither its chat template nor its tokenizer has a token that ends a turn")
        return cast(int, end)

    def _render(self, messages: list[Message], **options: Any) -> str:
        shielded = [{"role": each["role"], "content": self._shield(each["content"])} for each in messages]
        return cast(str, self.tokenizer.apply_chat_template(shielded, tokenize=False, **options))

    def _shield(self, text: str) -> str:
        return self._quoted_control.sub(lambda found: found[0][:1] + _SEAM + found[0][1:], text)

    def _encode(self, text: str) -> list[int]:
        # The template has written any start token that the model wants.
        pieces = self.tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in pieces for token in piece]

    def _decode(self, tokens: list[int]) -> str:
        return cast(str, self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
