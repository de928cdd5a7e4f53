"""Finding where a chain leans on something that a student will not have."""

import re
from typing import NamedTuple


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    subject: str | None
    """A question that uses this word may have an answer that uses it too: a chemist's solution, a bank's draft."""


def _rule(pattern: str, subject: str | None = None) -> _Rule:
    return _Rule(re.compile(pattern.replace(" ", r"[\s*_-]+"), re.IGNORECASE), subject)


_SUPPLIED = r"(?:given|provided|supplied|suggested|reference|gold|stated|official)"
_EARLIER = r"(?:previous|earlier|original|prior|initial|partial|other|above|existing|flawed|incorrect|your)"
_REWORKED = (
    r"(?:revised|rewritten|corrected|improved|updated|edited|shortened|shorter|condensed|expanded|refined|trimmed"
    r"|streamlined|concise)"
)

_RULES = [
    _rule(r"</?(?:info|think|draft|advice|facts|problem)>"),
    # A hint or a snippet
    _rule(r"\b(?:the|a|this|these|your) hints?\b|\bhint(?:s|ed)?\b(?! (?:at|that)\b)", "hint"),
    _rule(r"\badvice\b|\bas advised\b", "advice"),
    _rule(r"\bsnippets?\b", "snippet"),
    _rule(r"\bbackground (?:facts?|knowledge|notes?|information)\b"),
    _rule(r"\b(?:the|this) info\b(?! (?:given|in the))|\binfo (?:block|tags?|section)\b"),
    _rule(r"\b(?:provided|supplied|reference|external) (?:facts?|knowledge|notes?|tips?|guidance|findings?)\b"),
    _rule(r"\b(?:facts?|knowledge|notes?|tips?|guidance|findings?) (?:you )?(?:provided|supplied|listed)\b"),
    _rule(r"\b(?:facts?|notes?|tips?) (?:given )?above\b|\b(?:listed|above) facts?\b"),
    _rule(r"\bfact (?:no\. |#)?\d+\b|\b(?:first|second|third|last) (?:listed )?fact (?:says|states|tells)\b", "fact"),
    _rule(r"\b(?:not|never|n['’]t|without) (?:to )?mention(?:ing)? (?:the|this|that|it|them|these)\b"),
    # A supplied answer
    _rule(rf"\b{_SUPPLIED} (?:correct |final )?answer\b(?! (?:choices?|options?|format))"),
    _rule(r"\banswer (?:(?:that )?(?:was|is|you) )?(?:given to (?:us|me)|provided|supplied|gave)\b"),
    _rule(r"\banswer key\b|\bground truth\b|\b(?:told|given) (?:that )?the (?:correct |final )?answer\b"),
    # An earlier draft
    _rule(r"\bdrafts?\b", "draft"),
    _rule(r"\b(?:provided|supplied|suggested|official|revised|rewritten|corrected|edited|flawed|your) solution\b"),
    _rule(rf"\b(?:{_SUPPLIED}|{_EARLIER}|{_REWORKED}) solution\b", "solution"),
    _rule(r"\b(?:previous|earlier|original|given|reference) solution (?:says|said|erred|claims|made|forgot|got)\b"),
    _rule(rf"\b(?:{_EARLIER}|{_REWORKED}) attempt\b", "attempt"),
    _rule(rf"\b(?:{_EARLIER}|{_REWORKED}) version\b", "version"),
    _rule(rf"\b(?:{_SUPPLIED}|{_REWORKED}|previous|original|your) (?:reasoning|chain of thought|explanation)\b"),
    _rule(rf"\b(?:{_REWORKED}|previous|earlier|original) answer\b"),
    _rule(r"\b(?:previous|earlier|original) response\b", "response"),
    _rule(r"\b(?:rewrite|revise|rewritten|revision) (?:of )?(?:the|this|your) (?:reasoning|solution|answer|text)\b"),
    _rule(r"\bhere(?:['’]s| is) (?:a|the|my) (?:revision|rewrite|continuation)\b|\bwhere (?:it|we|you) left off\b"),
]


def find_residue(chain: str, question: str) -> str | None:
    """The first words that mention a hint, a supplied answer or an earlier draft, unless they are the question's."""
    asked = question.lower()
    for pattern, subject in _RULES:
        for found in pattern.finditer(chain):
            if found[0].lower() not in asked and not (subject and re.search(rf"\b{subject}", asked)):
                return found[0]
    return None
