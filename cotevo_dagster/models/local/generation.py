"""One request on its way from messages to a reply."""

import random
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import llguidance.hf
from llguidance import LLMatcher, LLTokenizer
from torch import Tensor

from ...thinking import OPEN, split_thinking
from ..chat import ChatRequest, Outcome, Reply
from .loading import declared_stop_tokens
from .refusals import UNRENDERABLE, context_overflow, unrenderable
from .sampling import allowed_logits, sample
from .template import ChatTemplate, Prompt


@dataclass(slots=True)
class Generation:
    request: ChatRequest
    prompt: Prompt
    grammar: LLMatcher | None
    generator: random.Random
    tokens: list[int] = field(default_factory=list)


class Writer:
    """Starts generations for one model, extends them, and knows when they end."""

    def __init__(self, name: str, model: Any, template: ChatTemplate, context: int) -> None:
        self._name, self._template, self._context = name, template, context
        self._vocabulary_size: int = model.config.get_text_config().vocab_size
        self._stop_tokens = declared_stop_tokens(model) | {template.end_of_turn}

    def start(self, request: ChatRequest) -> Generation | Reply:
        """A reply, if the request is refused."""
        try:
            prompt = self._template.prompt(request.messages, request.prefix or "", request.schema is None)
        except UNRENDERABLE as error:
            return unrenderable(error)
        if len(prompt.tokens) >= self._context:
            return context_overflow(len(prompt.tokens), self._context)
        grammar = self._grammar(request)
        if grammar and grammar.is_error():
            return Reply(Outcome.BAD_REQUEST, detail=f"The schema cannot be enforced: {grammar.get_error()}")
        return Generation(request, prompt, grammar, random.Random(request.seed))

    def extend(self, generation: Generation, logits: Tensor) -> Reply | None:
        """Adds one token. A reply, if that was the last."""
        request, grammar, tokens = generation.request, generation.grammar, generation.tokens
        if grammar:
            logits = allowed_logits(logits, grammar)
        tokens.append(sample(logits, request.temperature, request.top_p, generation.generator))
        if grammar and not grammar.consume_token(tokens[-1]):
            return self._reply(generation, Outcome.BAD_REQUEST, grammar.get_error())
        if tokens[-1] in self._stop_tokens or (grammar and grammar.is_stopped()):
            return self._reply(generation, Outcome.OK)
        if len(generation.prompt.tokens) + len(tokens) >= self._context:
            return self._reply(generation, Outcome.CUT_OFF, f"The context of {self._context} tokens is full.")
        if len(tokens) >= request.max_tokens:
            return self._reply(generation, Outcome.CUT_OFF, f"max_tokens is {request.max_tokens}.")
        return None

    def _reply(self, generation: Generation, outcome: Outcome, detail: str | None = None) -> Reply:
        prompt = generation.prompt
        words = [token for token in generation.tokens if token not in self._stop_tokens]
        text = self._template.new_text(prompt.tokens, words)
        if generation.grammar:
            # A think tag in a JSON string is only text.
            reasoning, content = "", text
        else:
            reasoning, content = split_thinking(OPEN + text if prompt.in_thinking else text)
        if reasoning and generation.request.prefix:
            # The space that parts the continuation from its prefix.
            reasoning = text.removesuffix(text.lstrip()) + reasoning
        return Reply(
            Outcome.EMPTY if outcome is Outcome.OK and not content.strip() else outcome,
            content,
            reasoning,
            detail,
            reported_model=self._name,
            prompt_tokens=len(prompt.tokens),
            completion_tokens=len(generation.tokens),
        )

    def _grammar(self, request: ChatRequest) -> LLMatcher | None:
        if request.schema is None:
            return None
        # Given the choice, a small model writes whitespace until it is cut off.
        rules = LLMatcher.grammar_from_json_schema(request.schema, overrides={"whitespace_flexible": False})
        grammar = LLMatcher(self._grammar_tokenizer, rules, log_level=0)
        if request.prefix:
            grammar.consume_tokens(self._grammar_tokenizer.tokenize_str(request.prefix))
        return grammar

    @cached_property
    def _grammar_tokenizer(self) -> LLTokenizer:
        tokenizer: Any = self._template.tokenizer
        size = max(self._vocabulary_size, len(tokenizer))
        return llguidance.hf.from_tokenizer(tokenizer, size, sorted(self._stop_tokens))
