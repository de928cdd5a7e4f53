"""Answers in LaTeX, compared as mathematics."""

import re
from fractions import Fraction
from reprlib import repr as brief

from ..records import Problem
from .base import Extraction, Task
from .closing import (
    HEDGE,
    LONGEST_STATEMENT,
    Mark,
    closing_brace,
    first_sentence,
    last_sentence,
    marked_statement,
    without_statement,
)
from .conclusion import concluded_number
from .math_workers import MathWorkers
from .numerals import Numeral, find_numerals, mentions_value, plain
from .wording import mentions

_SPAN = re.compile(r"\$\$([^$]+)\$\$|(?<!\\)\$((?:\\.|[^$\\])+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_NOT_PROSE = re.compile(
    r"\\(?:text\w{0,2}|mbox|mathrm|operatorname|begin|end) ?\{[^{}]{0,200}\}|\\[a-zA-Z]+"
    r"|\b(?:sqrt|(?:arc)?(?:sin|cos|tan)|cot|sec|csc|log|exp|mod)\b"
)
_WORD = re.compile(r"(?<![\w^{])(?:[^\W\d_]{3,}+|is|or|so|to|of|we|it|no)(?![\w^}(])", re.IGNORECASE)
_LONGEST_GOLD_PHRASE = 2
_LAYOUT = re.compile(r"\\(?:left|right|text|mathrm|mbox)\b|\\[!,; ]|\^\{?\\circ\}?|[\s${}]")


class MathTask(Task):
    name = "math"
    version = 1

    def __init__(self, cpu_seconds: float = 5) -> None:
        self._workers = MathWorkers(cpu_seconds)

    def read_gold(self, answer: str, question: str, choices: tuple[str, ...]) -> str:
        statement = marked_statement(answer, _could_answer)
        if statement is None and len(answer) > LONGEST_STATEMENT:
            raise ValueError("The answer is a long text with no marked result. Put that in \\boxed{}.")
        gold = _undecorated(statement.text if statement else answer)
        if not _LAYOUT.sub("", gold):
            raise ValueError("The answer is empty. Write it in LaTeX.")
        if len(_words(gold)) > _LONGEST_GOLD_PHRASE and not (statement and statement.mark is Mark.BOX):
            raise ValueError(f"The answer {brief(gold)} is prose. Give the result alone, or put it in \\boxed{{}}.")
        if closing_brace(gold + "}", 0) != len(gold):
            raise ValueError(f"The answer {brief(gold)} has unbalanced braces. Correct its LaTeX.")
        if re.search(r"[\b\f]|\t(?:ext|imes|heta|an|frac)", answer):
            raise ValueError(
                f"The answer {brief(answer)} has a control character where a LaTeX command should begin. "
                "In JSON, write each backslash twice."
            )
        return gold

    @property
    def instruction(self) -> str:
        return "Write out every step of your reasoning, and close with the final answer inside \\boxed{}."

    def state(self, answer: str) -> str:
        return f"\\boxed{{{answer}}}"

    def extract(self, reply: str, problem: Problem) -> Extraction | None:
        statement = marked_statement(reply, _could_answer) or last_sentence(reply)
        if statement is None:
            return None
        sentence = statement.text if statement.mark is Mark.BOX else first_sentence(statement.text)
        if statement.text.startswith(("$$", "\\[")):
            sentence = statement.text
        answer: str | None = _undecorated(sentence)
        is_bare = statement.mark is Mark.BOX or not _words(sentence) or len(sentence.split()) == 1
        if not is_bare:
            answer = _answer_in_prose(sentence, problem.question, reply[: statement.start])
        if not answer:
            return None
        is_calculation = statement.mark is Mark.NONE and "=" in answer
        if is_bare and sentence == statement.text and not (is_calculation and reply[: statement.start].strip()):
            return Extraction(answer, without_statement(reply, statement))
        return Extraction(answer, reply.strip())

    async def matches(self, answer: str, problem: Problem) -> bool:
        if not answer.strip():
            return False
        return answer == problem.answer or await self._workers.compare(problem.answer, answer)

    def reveals(self, text: str, problem: Problem) -> bool:
        gold = re.sub(r"^[a-zA-Z] ?=", "", problem.answer)
        match find_numerals(plain(gold)):
            case [Numeral(value=Fraction() as value, start=0)]:
                return mentions_value(text, value)
        if plain(gold).isalpha():
            return mentions(plain(text), plain(gold))
        return _compact(gold) in _compact(text)

    def close(self) -> None:
        self._workers.close()


def _words(text: str) -> list[str]:
    return _WORD.findall(_NOT_PROSE.sub(" ", text))


def _could_answer(text: str) -> bool:
    return bool(re.search(r"[\d$\\]", text)) or not _words(text) or text.startswith("**")


def _undecorated(text: str) -> str:
    text = text.strip().removesuffix(".").strip()
    if text.startswith("**") and text.endswith("**"):
        text = text.strip("*")
    return _SPAN.sub(lambda span: span[span.lastindex or 0], text).strip().removesuffix(".").strip()


def _answer_in_prose(sentence: str, question: str, earlier: str) -> str | None:
    """The one formula that is not quoted from the question or, in a sentence without formulas, its number."""
    spans = [span[span.lastindex or 0].strip() for span in _SPAN.finditer(sentence)]
    prose = _SPAN.sub(" ", sentence)
    if not spans or any(_words(span) for span in spans):
        is_algebra = re.search(r"[\\^_]|\d[a-z]\b|\b[a-z] ?[-+*/]|\(.*,", sentence)
        number = None if is_algebra else concluded_number(sentence, question, earlier)
        return number and number.replace("%", "\\%")
    if HEDGE.search(prose) or re.search(r"\b(?:not|or|if|let|suppose|need)\b|n't|:$", prose, re.IGNORECASE):
        return None
    if re.search(r"\d", prose) and len(spans) == 1 and spans[0] in question:
        return concluded_number(prose, question, earlier)
    new = set(spans) if len(spans) == 1 else {span for span in spans if span not in question}
    return new.pop().rstrip(".,") if len(new) == 1 else None


def _compact(text: str) -> str:
    text = re.sub(r"\\[dt]?frac ?\{([^{}]{1,99})\} ?\{([^{}]{1,99})\}", r"\1/\2", text)
    text = text.replace("√", "sqrt").replace("π", "pi").replace("−", "-")
    return re.sub(r"[\\()*]", "", _LAYOUT.sub("", text)).lower()
