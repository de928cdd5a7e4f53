"""A chat completion's text, its reasoning, and how it ended."""

from dataclasses import replace
from typing import Any

import orjson

from ...thinking import CLOSE, OPEN, Thought, split_thinking
from ..chat import ChatRequest, Outcome, Reply
from .document import list_at, text_at, value_at

_ENDINGS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), Outcome.OK),
    **dict.fromkeys(("length", "max_tokens", "model_length", "repetition"), Outcome.CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation"), Outcome.FILTERED),
    **dict.fromkeys(("error", "abort", "aborted", "insufficient_system_resource"), Outcome.SERVER_ERROR),
}


def read_completion(document: Any, usage: Reply, request: ChatRequest) -> Reply:
    """Fills in `usage` from a body in which the server reported no error."""
    choice = value_at(document, "choices", 0)
    message = value_at(choice, "message")
    finish = str(value_at(choice, "finish_reason") or "").lower()
    capped = usage.completion_tokens is not None and usage.completion_tokens >= request.max_tokens
    unstated = Outcome.CUT_OFF if capped else Outcome.OK
    outcome = _ENDINGS.get(finish, Outcome.MALFORMED) if finish else unstated

    reasoning, content = _read_text(message, request)
    if request.prefix and outcome is Outcome.OK and not content.strip():
        # A reasoning parser that sees no closing tag files the whole continuation as reasoning.
        reasoning, content = "", reasoning

    detail = None
    if refusal := text_at(message, "refusal") or _join(list_at(message, "content"), "refusal", "refusal"):
        outcome, detail = Outcome.FILTERED, f"The model refused: {refusal}"
    elif outcome is Outcome.CUT_OFF and finish != "repetition":
        detail = _explain_cut(usage.completion_tokens, request.max_tokens)
    elif outcome is not Outcome.OK:
        detail = f'The reply ended with finish_reason "{str(value_at(choice, "finish_reason"))[:1000]}".'
    elif not isinstance(message, dict):
        outcome, detail = Outcome.MALFORMED, "The reply holds no message."
    elif not content.strip():
        outcome = Outcome.EMPTY
        detail = "The reply has reasoning but no answer." if reasoning.strip() else "The reply is empty."
    return replace(usage, outcome=outcome, content=content, reasoning=reasoning, detail=detail)


def _read_text(message: Any, request: ChatRequest) -> Thought:
    parts = list_at(message, "content")
    text = text_at(message, "content") or _join(parts, "text", "text")
    inline = Thought("", text) if request.schema and _is_json_quoting_a_tag(text) else split_thinking(text)
    if request.prefix and inline.reasoning and not text.lstrip().startswith(OPEN):
        inline = inline._replace(reasoning=text[: len(text) - len(text.lstrip())] + inline.reasoning)
    # Servers often give the same reasoning in several places, so the first one found is all of it.
    sources = (
        text_at(message, "reasoning"),
        text_at(message, "reasoning_content"),
        _join(list_at(message, "reasoning_details"), "reasoning.text", "text"),
        _join(parts, "thinking", "thinking"),
    )
    usable = sources[1:] if _only_summarises(message) else sources
    reasoning = next((source for source in usable if source.strip()), inline.reasoning)
    if request.prefix:
        return Thought(reasoning, inline.response)
    # Parsers leave the blank lines that stood around the tags.
    return Thought(reasoning.strip(), inline.response.strip() if reasoning else inline.response)


def _join(parts: list[Any], kind: str, key: str) -> str:
    """The text of the parts of one type. Mistral nests a thinking part's text in further parts."""
    return "".join(
        text_at(part, key) or "".join(text_at(inner, "text") for inner in list_at(part, key))
        for part in parts
        if text_at(part, "type") == kind
    )


def _only_summarises(message: Any) -> bool:
    """OpenRouter copies a summary into `reasoning` too, and only the details tell that it is one."""
    kinds = {text_at(detail, "type") for detail in list_at(message, "reasoning_details")}
    return "reasoning.summary" in kinds and "reasoning.text" not in kinds


def _is_json_quoting_a_tag(text: str) -> bool:
    if CLOSE not in text:
        return False
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _explain_cut(written: int | None, cap: int) -> str:
    if written is not None and written < 0.9 * cap:
        return (
            f"The reply was cut off after {written} tokens, short of max_tokens = {cap}. "
            "Raise the server's context window or its own output limit."
        )
    return f"The reply was cut off at {cap} tokens. Raise the model's max_tokens."
