"""A problem's options by letter, from its choices or from its question."""

import re
from string import ascii_uppercase

_LABELLED = re.compile(r"^[ \t]*+(?:[-*] )?[(\[]?([A-Za-z])[.):\]][ \t]*+(\S.*)", re.MULTILINE)
_INLINE_LABEL = re.compile(r"(?<!\S)\(?([A-Za-z])(?:\)|[.:](?= ))")


def find_options(question: str, choices: tuple[str, ...]) -> dict[str, str]:
    """Labels that are already written hold, also when they are out of order."""
    if not choices:
        return written_options(question)
    labelled = [(match[1], match[2]) for choice in choices if (match := _LABELLED.fullmatch(choice))]
    if len(labelled) == len(choices) and (options := _lettered(labelled)):
        return options
    return dict(zip(ascii_uppercase, choices, strict=False))


def written_options(question: str) -> dict[str, str]:
    """The last list of options in the text, one a line or run together."""
    labels = list(_INLINE_LABEL.finditer(question))
    ends = [label.start() for label in labels[1:]] + [len(question)]
    inline = [
        (label[1], question[label.end() : end].strip().partition("\n")[0].rstrip(",;"))
        for label, end in zip(labels, ends, strict=False)
    ]
    return max(_last_list(_LABELLED.findall(question)), _last_list(inline), key=len)


def _last_list(items: list[tuple[str, str]]) -> dict[str, str]:
    """Stray labels may come before the list ("Q:") or after it ("A:", "E. coli")."""
    items = [item for item in items if item[1]][-2 * len(ascii_uppercase) :]
    for end in range(len(items), 1, -1):
        lists = (_lettered(items[start:end]) for start in range(end - 1))
        if options := next(filter(None, lists), None):
            return options
    return {}


def _lettered(items: list[tuple[str, str]]) -> dict[str, str]:
    ordered = sorted((letter.upper(), text.strip()) for letter, text in items)
    return dict(ordered) if [letter for letter, _ in ordered] == list(ascii_uppercase[: len(items)]) else {}
