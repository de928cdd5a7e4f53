"""Cutting a chain between thoughts, and joining a continuation to what was kept."""

import math
import re

MOST_THOUGHTS = 40
_ENOUGH_THOUGHTS = 3
_SHORTEST_TELLING_OPENING = 20

# Paragraphs, else lines, else sentences. A list's "1." does not end a sentence.
_BOUNDARIES = [
    re.compile(r"\n[ \t]*\n\s*"),
    re.compile(r"\n\s*"),
    re.compile(r"\n\s*|(?<=[.!?])(?<!^\d\.)[ \t]+(?=[A-Z])|(?<=[。！？])(?=\S)", re.MULTILINE),
]


def split_thoughts(reasoning: str) -> list[str]:
    """At most MOST_THOUGHTS pieces, which join back into `reasoning` exactly."""
    for boundary in _BOUNDARIES:
        starts = [0, *(found.end() for found in boundary.finditer(reasoning) if found.end() < len(reasoning))]
        if len(starts) >= _ENOUGH_THOUGHTS:
            break
    starts = starts[:: math.ceil(len(starts) / MOST_THOUGHTS)]
    return [reasoning[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def as_prefix(thoughts: list[str]) -> str:
    """Ends in a line break, so that the model starts a new thought and no token is split."""
    text = "".join(thoughts)
    return text.rstrip() + ("\n\n" if text.endswith("\n\n") else "\n") if thoughts else ""


def join_continuation(prefix: str, continuation: str) -> str | None:
    """The prefix, once, and then what is new. None if the model started over instead of going on."""
    if not prefix.strip():
        return continuation.strip()
    words = prefix.split()
    start = continuation.split(maxsplit=len(words))
    added = ("".join(start[len(words) :]) if start[: len(words)] == words else continuation).strip()
    opening, flat = " ".join(split_thoughts(prefix)[0].split()), " ".join(added.split())
    if flat.startswith(opening) or (len(opening) >= _SHORTEST_TELLING_OPENING and opening in flat):
        return None
    return prefix + added
