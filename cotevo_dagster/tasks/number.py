"""Answers that are one number, compared exactly."""

import re
from fractions import Fraction
from reprlib import repr as brief

from ..records import Problem
from .base import Extraction, Task
from .closing import (
    LONGEST_STATEMENT,
    REASON,
    Mark,
    Statement,
    first_sentence,
    last_sentence,
    marked_statement,
    without_statement,
)
from .conclusion import concluded_number
from .numerals import find_numerals, mentions_value, plain

_BEFORE_VALUE = re.compile(r"[\s$€£¥₹*_\"'+]*+(?:(?:USD|EUR|GBP|Rs\.?) ?|[a-z] ?= ?)?")
_UNIT = re.compile(
    r"[\s$€£*_\"'°]*+(?!.*\b(?:or|is|not|maybe|plus|minus|squared|cubed)\b)"
    r"(?:[^\W\d]{1,20}+(?:\^?[23²³])?[ /.-]{0,2}){0,3}[\s$*_\"'.]*"
)


class NumberTask(Task):
    name = "number"
    version = 1

    def read_gold(self, answer: str, question: str, choices: tuple[str, ...]) -> str:
        statement = marked_statement(answer, _has_number)
        text = statement.text if statement else answer
        if (gold := _sole_value(text, question)) is not None:
            return gold
        if re.fullmatch(r"\W*[\d. ]*\d,\d+\W*", text):
            raise ValueError(
                f"The answer {brief(text)} is ambiguous: its comma could be a decimal mark. "
                "Write decimals with a point."
            )
        raise ValueError(
            f"The answer {brief(text)} is not one number. "
            "Give the number alone, end a worked solution with '#### NUMBER', or choose another task."
        )

    @property
    def instruction(self) -> str:
        return 'Write out every step of your reasoning, and close with a line of the form "Answer: <number>".'

    def extract(self, reply: str, problem: Problem) -> Extraction | None:
        statement = _closing_statement(reply, problem.question)
        # In a box, "12!" is a factorial.
        if statement is None or (statement.mark is Mark.BOX and statement.text.endswith("!")):
            return None
        sentence = first_sentence(statement.text)
        bare = _sole_value(sentence, problem.question)
        answer = bare or concluded_number(sentence, problem.question, reply[: statement.start])
        if answer is None:
            return None
        # A concluding sentence belongs to the working that it follows, if there is any.
        stands_apart = bare or statement.mark is not Mark.NONE or not reply[: statement.start].strip()
        if stands_apart and sentence == statement.text and (bare or not _reasons(sentence, problem.question)):
            return Extraction(answer, without_statement(reply, statement))
        return Extraction(answer, reply.strip())

    async def matches(self, answer: str, problem: Problem) -> bool:
        given = _sole_value(answer, problem.question)
        if given is None:
            return False
        if _face_value(given) == _face_value(problem.answer):
            return True
        # 25% is also 0.25, unless a percentage is what was asked for.
        return "percent" not in problem.question.lower() and _ratio(given) == _ratio(problem.answer)

    def reveals(self, text: str, problem: Problem) -> bool:
        return any(mentions_value(text, read(problem.answer)) for read in (_face_value, _ratio))


def _closing_statement(reply: str, question: str) -> Statement | None:
    """A label before prose and more numbers, as in "Answer: First, add...", only opens the working."""
    marked = marked_statement(reply, _has_number)
    if marked is None:
        return last_sentence(reply)
    sentence = first_sentence(marked.text)
    rest = marked.text[len(sentence) :] + reply[marked.end :]
    if marked.mark is Mark.LABEL and _sole_value(sentence, question) is None and re.search(r"\d", rest):
        return last_sentence(reply)
    return marked


def _reasons(sentence: str, question: str) -> bool:
    """Whether the sentence calculates, gives a reason, or reaches some number besides its result."""
    stated, given = ({numeral.value for numeral in find_numerals(plain(text))} for text in (sentence, question))
    return bool(REASON.search(sentence) or re.search(r"=|\d ?[-+*/×x] ?\d", sentence) or len(stated - given) > 1)


def _has_number(text: str) -> bool:
    return bool(find_numerals(plain(first_sentence(text))))


def _sole_value(text: str, question: str) -> str | None:
    """The number in a text that has nothing else but its currency or unit."""
    text = plain(text)
    numerals = find_numerals(text)
    if not numerals or len(text) > LONGEST_STATEMENT:
        return None
    numeral = numerals[0]
    if any(other.in_words for other in numerals[1:]) or (numeral.in_words and " " in text[numeral.end + 1 :]):
        return None
    if _BEFORE_VALUE.fullmatch(text, 0, numeral.start) and _UNIT.fullmatch(text, numeral.end):
        return numeral.written(question)
    return None


def _face_value(number: str) -> Fraction:
    return Fraction(number.removesuffix("%"))


def _ratio(number: str) -> Fraction:
    return _face_value(number) / (100 if number.endswith("%") else 1)
