"""Finding where a chain leans on something that a student will not have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# How far a phrase reaches from its key word, in characters.
_REACH = 60


class _Rule(NamedTuple):
    key: str
    """Every match holds this. Trying patterns only around it is many times faster on a long chain."""
    pattern: re.Pattern[str]
    can_be_the_subject: bool
    """A question about it may have an answer that names it too: a chemist's solution, a bank's draft."""


def _rules(keys: str, pattern: str, *, can_be_the_subject: bool = False) -> list[_Rule]:
    """A rule for each key, which stands in the pattern as KEY."""
    spaced = pattern.replace(" ", r"[\s*_-]+")
    return [_Rule(key, re.compile(spaced.replace("KEY", key)), can_be_the_subject) for key in keys.split()]


_SUPPLIED = r"(?:given|provided|supplied|suggested|reference|gold|stated|official)"
_EARLIER = r"(?:previous|earlier|original|prior|initial|partial|other|above|existing|flawed|incorrect|your)"
_REWORKED = (
    r"(?:revised|rewritten|corrected|improved|updated|edited|shortened|shorter|condensed|expanded|refined|trimmed"
    r"|streamlined|concise)"
)

_RULES = [
    *_rules("info> think> draft> advice> facts> problem>", r"</?KEY"),
    # A hint or a snippet
    *_rules(
        "hint", r"\b(?:the|a|this|these|your) hints?\b|\bhint(?:s|ed)?\b(?! (?:at|that)\b)", can_be_the_subject=True
    ),
    *_rules("advice snippet", r"\bKEYs?\b", can_be_the_subject=True),
    *_rules("advised", r"\bas KEY\b"),
    *_rules("background", r"\bKEY (?:facts?|knowledge|notes?|information)\b"),
    *_rules("info", r"\b(?:the|this) KEY\b(?! (?:given|in the))|\bKEY (?:block|tags?|section)\b"),
    *_rules(
        "fact knowledge note tip guidance finding",
        r"\b(?:provided|supplied|reference|external) KEYs?\b|\bKEYs? (?:you )?(?:provided|supplied|listed)\b",
    ),
    *_rules("fact note tip", r"\bKEYs? (?:given )?above\b"),
    *_rules("fact", r"\b(?:listed|above) KEYs?\b"),
    *_rules(
        "fact",
        r"\bKEY (?:no\. |#)?\d+\b|\b(?:first|second|third|last) KEY (?:says|states|tells)\b",
        can_be_the_subject=True,
    ),
    *_rules("mention", r"(?:\bnot|\bnever|n['’]t|\bwithout) (?:to )?KEY(?:ing)? (?:the|this|that|it|them|these)\b"),
    # A supplied answer
    *_rules(
        "answer",
        rf"\b{_SUPPLIED} (?:correct |final )?KEY\b(?! (?:choices?|options?|format))"
        r"|\bKEY (?:(?:that )?(?:was|is|you) )?(?:given to (?:us|me)|provided|supplied|gave)\b"
        r"|\bKEY key\b|\b(?:told|given) (?:that )?the (?:correct |final )?KEY\b",
    ),
    *_rules("truth", r"\bground KEY\b"),
    # An earlier draft
    *_rules("draft", r"\bKEYs?\b", can_be_the_subject=True),
    *_rules(
        "solution",
        r"\b(?:provided|supplied|suggested|official|revised|rewritten|corrected|edited|flawed|your) KEY\b"
        r"|\b(?:previous|earlier|original|given|reference) KEY (?:says|said|erred|claims|made|forgot|got)\b",
    ),
    *_rules("solution", rf"\b{_SUPPLIED} KEY\b", can_be_the_subject=True),
    *_rules("solution attempt version", rf"\b(?:{_EARLIER}|{_REWORKED}) KEY\b", can_be_the_subject=True),
    *_rules("reasoning explanation", rf"\b(?:{_SUPPLIED}|{_REWORKED}|previous|original|your) KEY\b"),
    *_rules("thought", rf"\b(?:{_SUPPLIED}|{_REWORKED}|previous|original|your) chain of KEY\b"),
    *_rules("answer", rf"\b(?:{_REWORKED}|previous|earlier|original) KEY\b"),
    *_rules("response", r"\b(?:previous|earlier|original) KEY\b", can_be_the_subject=True),
    *_rules(
        "rewrite revise rewritten revision", r"\bKEY (?:of )?(?:the|this|your) (?:reasoning|solution|answer|text)\b"
    ),
    *_rules("revision rewrite continuation", r"\bhere(?:['’]s| is) (?:a|the|my) KEY\b"),
    *_rules("off", r"\bwhere (?:it|we|you) left KEY\b"),
]


def find_residue(chain: str, question: str) -> str | None:
    """Words that mention a hint, a supplied answer or an earlier draft, unless they are the question's own."""
    text, asked = chain.lower(), question.lower()
    for rule in _RULES:
        for phrase in _phrases(rule, text):
            if phrase not in asked and not (rule.can_be_the_subject and re.search(rf"\b{rule.key}", asked)):
                return phrase
    return None


def _phrases(rule: _Rule, text: str) -> Iterator[str]:
    place = text.find(rule.key)
    while place >= 0:
        for found in rule.pattern.finditer(text, max(place - _REACH, 0), place + _REACH):
            if found.start() <= place < found.end():
                yield found[0]
        place = text.find(rule.key, place + 1)
