"""Which of a sentence's numbers is its result. In doubt, none is."""

import re
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise

from .closing import HEDGE, LONGEST_STATEMENT, REASON
from .numerals import Numeral, find_numerals, plain

_NEAR = 30
_STEP_NUMBER = re.compile(r"^\W*(?:step \d+ ?[:.)-]|\d+\) )", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"^\W*(?:(?:now|so|then),? )?(?:first|next|let's|let us|let me|(?:we|i) (?:need|have) to"
    r"|(?:add|subtract|multiply|divide)(?!.* (?:get|give|find)))\b|[:,=+(/×-]$",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(r"[^.;\d]{0,20}\bor(?: \w+)?[ $*]*|[ $*]*to[ $*]*", re.IGNORECASE)
_JOINED = re.compile(r"(?: \w+)?,? and \$?| (?:hours?|minutes?|f(?:ee|oo)t|pounds?|years?|dollars?) ")
_PREMISE = re.compile(rf"^{REASON.pattern}.*?, ", re.IGNORECASE)
_JUSTIFICATION = re.compile(rf"{REASON.pattern}(?!.*(?:, |\bso\b)).*", re.IGNORECASE)
_ASIDE = re.compile(r"(?<= )\([^()]*\)")
_RESULT_SIGN = re.compile(r"(?<![<>!])=|≈|\bequals\b|\btotal of\b", re.IGNORECASE)
_OPERATOR = r"(?:[+×÷^±√<>≤≥≠]|(?<!\*)\*(?!\*)|\b(?:plus|minus|divided by|multiplied by)\b)"
_OPERAND_AFTER = re.compile(
    rf"(?:{_OPERATOR}|[\d)] ?[-/]|[ \d](?:-|x|times) |\\[a-z]+|\b(?:sqrt|log|ln|sin|cos|tan|root of))[ ($]*$"
)
_OPERAND_BEFORE = re.compile(rf"\(|[ )]*(?:{_OPERATOR}|(?:[-/x]|times)[ ($]*\.?\d|- [a-z]\b|squared|cubed)")
_DENIED = re.compile(
    r"(?:\bnot|n't|\bnever|(?:more|less|fewer|greater) than|\bbetween|\b(?:is|be) (?:over|under|above|below))"
    r"(?: be| have| equal(?: to)?)?[ $*]*$",
    re.IGNORECASE,
)
_DISOWNED = re.compile(r"[ *]*(?:or (?:more|less|fewer|so)\b|is (?:wrong|incorrect|not)\b)", re.IGNORECASE)


def concluded_number(sentence: str, question: str, earlier: str) -> str | None:
    """The result in its standard spelling. `earlier` is the working that leads up to the sentence."""
    text = _STEP_NUMBER.sub("", plain(sentence))
    text = re.sub(r"(?<![\w*)])\*([^\s*][^*]*)(?<! )\*(?![\w*(])", r"**\1**", text)
    if HEDGE.search(text) or _offers_alternatives(text):
        return None
    if _UNFINISHED.search(text) and not _RESULT_SIGN.search(text):
        return None
    *calculation, text = _RESULT_SIGN.split(_main_clause(text))
    text = text.strip()
    found = find_numerals(text)
    numerals = [numeral for numeral in found if _stands_alone(numeral, text)]
    if calculation and (not numerals or numerals[0] is not found[0]):
        return None
    if _is_list(numerals, text):
        return None
    results = {numerals[0].value} if calculation else _results(earlier)
    bold = [numeral for numeral in numerals if text.count("**", 0, numeral.start) % 2]
    if len({numeral.value for numeral in bold}) == 1:
        return bold[0].written(question)
    numerals = _drop_given(numerals, text, plain(question), results, certain=bool(calculation))
    answers = {numeral.written(question) for numeral in numerals}
    return answers.pop() if len(answers) == 1 else None


def _main_clause(text: str) -> str:
    """Without its reasons and asides, as long as a number is left."""
    for side_remark in (_PREMISE, _JUSTIFICATION, _ASIDE):
        if re.search(r"\d", shorter := side_remark.sub("", text)):
            text = shorter
    return text


def _offers_alternatives(text: str) -> bool:
    return any(
        left.value != right.value and _ALTERNATIVE.fullmatch(text, left.end, right.start)
        for left, right in pairwise(find_numerals(text))
    ) or bool(re.search(r"\bbetween \$?[\d.,]+ and \$?\d", text))


def _is_list(numerals: list[Numeral], text: str) -> bool:
    """As in "12 and 18" or "3 hours 30 minutes", where no part is the whole answer."""
    return any(
        _JOINED.fullmatch(text, left.end, right.start)
        or (text[left.end : right.start] in (", ", "; ") and not text[right.end :].strip(".* "))
        for left, right in pairwise(numerals)
    )


def _stands_alone(numeral: Numeral, text: str) -> bool:
    """Whether it is neither part of a calculation nor denied."""
    before, after = text[max(0, numeral.start - _NEAR) : numeral.start], text[numeral.end :]
    return not (
        _OPERAND_AFTER.search(before)
        or _OPERAND_BEFORE.match(after)
        or _DENIED.search(before)
        or _DISOWNED.match(after)
    )


def _results(working: str) -> set[Fraction | None]:
    """The values that the last steps worked out."""
    sides = _RESULT_SIGN.split(plain(working[-LONGEST_STATEMENT:]))[1:]
    return {numeral.value for side in sides for numeral in find_numerals(side)[:1]}


def _drop_given(
    numerals: list[Numeral], text: str, question: str, results: set[Fraction | None], *, certain: bool
) -> list[Numeral]:
    """Sets aside numbers that only repeat the question, like the 3 of "12 apples after 3 days".

    `certain` says that the first numeral follows an equals sign, so it is a result whatever it repeats.
    """
    given = {_phrase(numeral, question) for numeral in find_numerals(question)}
    given_values = {value for value, _ in given}

    def is_echo(numeral: Numeral) -> bool:
        value, unit = _phrase(numeral, text)
        return bool(unit) and (value, unit) in given and not (certain and numeral is numerals[0])

    def is_new(numeral: Numeral) -> bool:
        return not is_echo(numeral) and (numeral.value in results or numeral.value not in given_values)

    def is_incidental(numeral: Numeral) -> bool:
        ordinal = re.match(r"(?:st|nd|rd|th)\b|-[a-z]", text[numeral.end :])
        return numeral.in_words or bool(ordinal)

    def is_pronoun(numeral: Numeral) -> bool:
        return numeral.in_words and numeral.value == 1 and len(text.split()) > 2

    tiers: list[Callable[[Numeral], bool]] = [
        lambda numeral: is_new(numeral) and not is_incidental(numeral),
        lambda numeral: not is_echo(numeral) and not is_pronoun(numeral),
        lambda numeral: is_echo(numeral) and numeral.value in results,
    ]
    return next((kept for tier in tiers if (kept := list(filter(tier, numerals)))), [])


def _phrase(numeral: Numeral, text: str) -> tuple[Fraction | None, str]:
    """A value with the stem of the word after it."""
    unit = re.match(r"[- ]?([^\W\d]{1,3})", text[numeral.end : numeral.end + _NEAR])
    return numeral.value, unit[1].lower() if unit else ""
