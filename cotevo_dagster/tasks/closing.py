"""Where a reply states its answer, whatever kind of answer that is."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

LONGEST_STATEMENT = 2000
_MARKS_CONSIDERED = 12

HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|might|otherwise|unsure|unclear|guess"
    r"|not (?:sure|certain|enough information)"
    r"|(?:cannot|can't|can not|impossible to) (?:be )?(?:determine|tell|say|know|answer|solve)\w*)\b|\?",
    re.IGNORECASE,
)
REASON = re.compile(r"\b(?:because|since|given that)\b", re.IGNORECASE)

_BOX = re.compile(r"\\(?:boxed|fbox) ?(?:\{|(?<= )([^\s${}]{1,40}))")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(r"(?:\\(?:text|q?quad)|and|or|maybe|\w ?=|[\s$,;*{}\\()\[\]])*+")
_MARK = re.compile(
    r"""(?P<label>
        \banswer[*_]{0,2}[ ]?[:：=]
      | ^[#*_ ]{0,8}(?:final[ ])?answer[*_ ]{0,4}$
      | <answer>
    ) | (?P<terse>^[ ]{0,4}(?:\#{4}(?!\#)|(?-i:A):))
      | \b(?:answer|(?:correct|best|right)[ ](?:option|choice))(?:[ ]to[ ](?:the|this|your)[ ]\w{1,12})?
        [*_]{0,2},?[ ](?:is|would[ ]be|must[ ]be|should[ ]be)\b
        (?![ ](?:correct|consistent|reasonable|valid|verified)\b)[ ]?:?
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_STATED = re.compile(
    r"(?:[*_]{1,2}(?=\s|$):?)?[ \t]*+(?:\n\s*+(?:[-*•] )?)?"
    r"(?P<text>\$\$[^$]{1,500}\$\$|\\\[(?s:.{1,500}?)\\\]|.*?)(?:\s?</answer>|$)",
    re.MULTILINE | re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\b[ap]\.m)[.!?。][*\"')]{0,3}(?= (?![a-z])|$)|$", re.M
)
_SIGN_OFF = re.compile(r"\W*+(?:$|(?:i )?hope\b|(?:please )?let me know|feel free|good luck|thank)", re.I)
_SECOND_THOUGHTS = re.compile(
    r"\A[\s$*,.(\\)\]]{0,8}or\b|(?:\A|[.!?\n])[\s$*,(\\)\]]{0,8}(?:(?:but|no|hmm|oh),? )?"
    r"(?:wait|actually|oops|sorry|correction|on second thought|or maybe|maybe|perhaps"
    r"|i made an? (?:mistake|error)"
    r"|(?:(?:that|this)(?:'s| is| was)|is) (?:wrong|incorrect|not (?:right|correct)))\b",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"(?:\b(?:so|thus|therefore|hence|finally|and|then|the|my|our|final|correct|answer|is|boxed)\b|[\W_])*+",
    re.IGNORECASE,
)
_BLOCK_DELIMITERS = (("\\[", "\\]"), ("$$", "$$"))


class Mark(Enum):
    BOX = auto()
    LABEL = auto()
    """`Answer:`, `####` and the like."""
    PHRASE = auto()
    """`The answer is`, within a sentence."""
    NONE = auto()


class Statement(NamedTuple):
    text: str
    mark: Mark
    start: int
    """Where its mark begins in the reply."""
    end: int


def marked_statement(reply: str, could_answer: Callable[[str], bool]) -> Statement | None:
    """The last marked answer, unless the reply goes on to take it back.

    `could_answer` sorts "the answer is 5" from "the answer is in dollars".
    """
    boxes = _boxes(reply)
    labels = [
        label
        for label in _labels(reply)
        if not any(box.start < label.start < box.end for box in boxes)
        and (label.mark is Mark.LABEL or could_answer(label.text))
    ]
    last = max(boxes + labels, key=lambda statement: statement.start, default=None)
    if last is None or len(last.text) > LONGEST_STATEMENT:
        return None
    rest = reply[last.end :]
    if last.mark is not Mark.BOX:
        rest = last.text[len(first_sentence(last.text)) :] + rest
    return None if _SECOND_THOUGHTS.search(rest) else last


def last_sentence(reply: str) -> Statement | None:
    """Sign-offs and lines of bare punctuation do not count."""
    start, spans = 0, deque[tuple[int, int]](maxlen=_MARKS_CONSIDERED)
    for boundary in _SENTENCE_END.finditer(reply):
        if boundary.end() > start:
            spans.append((start, boundary.end()))
        start = boundary.end()
    for start, end in reversed(spans):
        text = reply[start:end].strip()
        if len(text) > LONGEST_STATEMENT:
            break
        if not _SIGN_OFF.match(text):
            return Statement(re.sub(r"^[-*•] ", "", text), Mark.NONE, reply.index(text, start), end)
    return None


def first_sentence(text: str) -> str:
    boundary = _SENTENCE_END.search(text)
    return text[: boundary.end()] if boundary else text


def without_statement(reply: str, statement: Statement) -> str:
    """The reply less its closing statement, if nothing else shares that line or follows it."""
    head, tail = reply[: statement.start], reply[statement.end :]
    working, _, lead_in = head.rpartition("\n")
    if not _FILLER.fullmatch(lead_in) or not _FILLER.fullmatch(tail):
        return reply.strip()
    working = working.rstrip()
    for opener, closer in _BLOCK_DELIMITERS:
        if closer in tail and opener not in lead_in:
            working = working.removesuffix(opener).rstrip()
    above, _, heading = working.rpartition("\n")
    if "answer" in heading.lower() and _FILLER.fullmatch(heading):
        working = above
    # Saying the answer twice is still no working.
    return "" if _FILLER.fullmatch(working.replace(statement.text.rstrip("."), "")) else working.strip()


def closing_brace(text: str, start: int) -> int | None:
    """Where the group whose content begins at `start` is closed."""
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return None


def _boxes(reply: str) -> list[Statement]:
    """Boxes joined by a comma, "and" or "or" make one statement, a list."""
    boxes: list[Statement] = []
    for opening in deque(_BOX.finditer(reply), maxlen=_MARKS_CONSIDERED):
        if opening[1]:
            text, end = opening[1].rstrip("."), opening.end()
        elif (close := closing_brace(reply, opening.end())) is not None:
            text, end = reply[opening.end() : close].strip(), close + 1
        else:
            text, end = "", opening.end()
        box = Statement(text, Mark.BOX, opening.start(), end)
        gap = reply[boxes[-1].end : box.start] if boxes else ""
        if re.search(r",|and|or", gap) and _BETWEEN_BOXES.fullmatch(gap) and text != boxes[-1].text:
            boxes[-1] = boxes[-1]._replace(text=f"{boxes[-1].text}, {text}", end=end)
        else:
            boxes.append(box)
    return boxes


def _labels(reply: str) -> Iterator[Statement]:
    for mark in deque(_MARK.finditer(reply), maxlen=_MARKS_CONSIDERED):
        stated = _STATED.match(reply, mark.end())
        if stated is None:
            continue
        text = stated["text"].strip()
        # `####` is also a heading and `A:` a list item. Then more work follows.
        if mark["terse"] and re.search(r"\d", reply[stated.end() :]):
            continue
        if text.count("**") % 2:
            text = "".join(text.rsplit("**", 1))
        kind = Mark.LABEL if mark["label"] or mark["terse"] else Mark.PHRASE
        yield Statement(text, kind, mark.start(), stated.end())
