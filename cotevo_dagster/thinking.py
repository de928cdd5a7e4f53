"""The think tags that set a model's reasoning apart from its response."""

from typing import NamedTuple

OPEN, CLOSE = "<think>", "</think>"


class Thought(NamedTuple):
    reasoning: str
    response: str


def split_thinking(text: str) -> Thought:
    """Many templates put the opening tag in the prompt, so only the closing one is required."""
    reasoning, closed, response = text.rpartition(CLOSE)
    if closed:
        return Thought(reasoning.strip().removeprefix(OPEN).strip(), response.strip())
    if text.lstrip().startswith(OPEN):
        return Thought(text.strip().removeprefix(OPEN).strip(), "")
    return Thought("", text)


def join_thinking(reasoning: str, response: str) -> str:
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{response}"
