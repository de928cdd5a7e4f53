"""Multiple choice. The answer is an option's letter."""

import re
from reprlib import repr as brief
from string import ascii_uppercase

from ..records import Problem
from .base import Extraction, Task
from .closing import (
    HEDGE,
    REASON,
    Mark,
    Statement,
    first_sentence,
    last_sentence,
    marked_statement,
    without_statement,
)
from .options import find_options, written_options
from .wording import mentions, normalize, unwrap

_LEADING_LETTER = re.compile(
    r"(?:(?i:option|choice|letter) )?[(\[]?([A-Za-z])(?:[)\]][.:]?|[.:,](?= |$)| [-—]|(?= )|$) ?(.*)"
)
# "A" and "I" are also words: before a word, they count only if it could not follow an article or pronoun.
_LETTER = re.compile(
    r"\b(?i:option|choice) \(?([A-Z])\b|(?<!\w)\(([A-Za-z])\)"
    r"|(?<![\w'.-])([B-HJ-Z]|[AI](?! (?!(?:is|or|and|because|since|seems)\b)[\w\"']))(?![\w'+#-]|\.\w)"
)
_CHOOSING = re.compile(
    r"\b(?:is|be|choose|pick|select|go with|option|choice):? \(?[A-Z]\b|\([A-Za-z]\)"
    r"|\b[A-Z] is (?:the )?(?:correct|right|best|answer)",
)
_REJECTING = re.compile(
    r"\b(?:not|wrong|incorrect|false|neither|except|eliminated?|ruled? out|fails?|cannot)\b|n't",
    re.IGNORECASE,
)
_CONCLUDING = re.compile(r"\b(?:so|thus|therefore|hence|correct|right|best|answer|choose|pick|select|go)\b", re.I)
_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\b|\\[()]|\*\*|[{}`]|\$(?!\d)")


class ChoiceTask(Task):
    name = "choice"
    version = 1

    def read_gold(self, answer: str, question: str, choices: tuple[str, ...]) -> str:
        options = find_options(question, choices)
        if len(options) < 2 or len(choices) > len(ascii_uppercase) or not all(options.values()):
            raise ValueError(
                "It needs 2 to 26 options, none of them empty. "
                "List them in a choices column, or in the question as 'A. ...', 'B. ...'."
            )
        letters = _letters_with_text(answer, options)
        if (letter := _bare_letter(answer, options)) and (not letters or len(unwrap(answer)) == 1):
            letters = {letter} if letter in letters or answer.startswith("(") else letters | {letter}
        if len(letters) == 1:
            return letters.pop()
        if letters:
            raise ValueError(
                f"The answer {brief(answer)} could mean option {' or '.join(sorted(letters))}. "
                f"Give the letter in brackets, such as ({min(letters)})."
            )
        if answer.isdecimal():
            raise ValueError(
                f"The answer {brief(answer)} is no option's text, and an index could count from 0 or 1. "
                "Give the option's letter or its text."
            )
        raise ValueError(f"The answer {brief(answer)} is no option. Give one of {', '.join(options)}, or its text.")

    def pose(self, problem: Problem) -> str:
        options = find_options(problem.question, problem.choices)
        if options == written_options(problem.question):
            return problem.question
        return "\n".join([problem.question, "", *(f"{letter}. {text}" for letter, text in options.items())])

    @property
    def instruction(self) -> str:
        return 'Write out every step of your reasoning, and close with a line of the form "Answer: <letter>".'

    def extract(self, reply: str, problem: Problem) -> Extraction | None:
        options = find_options(problem.question, problem.choices)
        marked = marked_statement(reply, lambda text: bool(_named_letters(text, options)))
        statement = marked or _unmarked_statement(reply, options)
        if statement is None:
            return None
        if letter := _only_option(statement.text, options):
            return Extraction(letter, without_statement(reply, statement))
        claim = REASON.split(first_sentence(_DECORATION.sub("", statement.text)))[0]
        letters = _named_letters(claim, options)
        # In "B. Lyon", the letter and the text must agree.
        if leading := _LEADING_LETTER.fullmatch(_DECORATION.sub("", statement.text)):
            letters |= _letters_with_text(leading[2], options) if letters else set()
        # An option's own wording may hold a "not" or a "might".
        for letter in letters:
            claim = claim.replace(options[letter].rstrip("."), "") if len(options[letter]) > 1 else claim
        if len(letters) != 1 or HEDGE.search(claim) or _REJECTING.search(claim):
            return None
        return Extraction(letters.pop(), reply.strip())

    async def matches(self, answer: str, problem: Problem) -> bool:
        return answer == problem.answer != ""

    def reveals(self, text: str, problem: Problem) -> bool:
        option = find_options(problem.question, problem.choices)[problem.answer]
        named = re.search(rf"(?i)\b(?:option|choice|letter) \(?{problem.answer}\b", text)
        return bool(named) or problem.answer in _letters(text) or mentions(text, option)


def _letters(text: str) -> set[str]:
    return {"".join(groups).upper() for groups in _LETTER.findall(_DECORATION.sub("", text))}


def _letters_with_text(text: str, options: dict[str, str]) -> set[str]:
    exact = {letter for letter, option in options.items() if option == text}
    return exact or {letter for letter, option in options.items() if normalize(option) == normalize(text) != ""}


def _bare_letter(text: str, options: dict[str, str]) -> str | None:
    """The letter of `b`, `(B)`, `Option B`, or `B. ` and that option's text."""
    match = _LEADING_LETTER.fullmatch(unwrap(text.replace("**", ""))) or _LEADING_LETTER.fullmatch(
        unwrap(_DECORATION.sub("", text))
    )
    if match is None or (letter := match[1].upper()) not in options:
        return None
    return letter if normalize(match[2]) in ("", normalize(options[letter])) else None


def _only_option(text: str, options: dict[str, str]) -> str | None:
    letters = _letters_with_text(text, options)
    return _bare_letter(text, options) or (letters.pop() if len(letters) == 1 else None)


def _named_letters(text: str, options: dict[str, str]) -> set[str]:
    """Every option that the text names by letter, or that it consists of or ends in."""
    if letter := _only_option(text, options):
        return {letter}
    text = _DECORATION.sub("", text)
    letters = _letters(text) & options.keys()
    ending = re.split(r"\b(?:is|are|was|were|be)\b|=", text)[-1]
    return letters | _letters_with_text(ending.strip(), options)


def _unmarked_statement(reply: str, options: dict[str, str]) -> Statement | None:
    """A concluding sentence, or a first or last line that is one option in a reply that lists no other."""
    lines = reply.strip().split("\n")
    listed = {line for line in lines if _only_option(line.removeprefix("- "), options)}
    sentence = last_sentence(reply)
    if sentence and lines[-1] not in listed:
        is_whole_reply = not reply[: sentence.start].strip()
        chooses = _CHOOSING.search(_DECORATION.sub("", sentence.text)) or not _letters(sentence.text)
        concludes = (is_whole_reply and " is " in sentence.text) or _CONCLUDING.search(sentence.text)
        if chooses and concludes and _named_letters(sentence.text, options):
            return sentence
    if len(listed) == 1 and (line := listed.pop()) in (lines[0], lines[-1]):
        if line != lines[-1] and (_letters(reply) & options.keys()) - {_only_option(line, options)}:
            return None
        start = reply.rindex(line) if line == lines[-1] else reply.index(line)
        return Statement(line, Mark.NONE, start, start + len(line))
    return None
