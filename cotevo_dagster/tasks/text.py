"""Short answers in words, matched exactly once case, spacing and decoration are set aside."""

import re

from ..records import Problem
from .base import Extraction, Task
from .closing import Mark, Statement, marked_statement, without_statement
from .wording import mentions, normalize, unwrap

# The full stop of "St. Louis" or "J. Smith" ends no sentence.
_EXPLANATION = re.compile(r"(?<=[^\sA-Z]{3})\. (?=[A-Z])|,? (?:because|since) ")


class TextTask(Task):
    name = "text"
    version = 1

    def read_gold(self, answer: str, question: str, choices: tuple[str, ...]) -> str:
        if not normalize(answer):
            raise ValueError("The answer is empty, or only punctuation. Write it out.")
        return " ".join(answer.split())

    @property
    def instruction(self) -> str:
        return 'Write out every step of your reasoning, and close with a line of the form "Answer: <short answer>".'

    def extract(self, reply: str, problem: Problem) -> Extraction | None:
        statement = marked_statement(reply, bool) or _last_paragraph(reply)
        text = _EXPLANATION.split(statement.text)[0] if statement.mark is Mark.PHRASE else statement.text
        if "\n" in text or not unwrap(text):
            return None
        working = without_statement(reply, statement) if text == statement.text else reply.strip()
        return Extraction(unwrap(text), working)

    async def matches(self, answer: str, problem: Problem) -> bool:
        return normalize(answer) == normalize(problem.answer) != ""

    def reveals(self, text: str, problem: Problem) -> bool:
        return mentions(text, problem.answer)


def _last_paragraph(reply: str) -> Statement:
    text = reply.strip().rpartition("\n\n")[2].strip()
    return Statement(text, Mark.NONE, reply.rindex(text), len(reply))
