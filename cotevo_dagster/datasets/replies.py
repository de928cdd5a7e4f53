"""A file of replies made elsewhere, and which problem each one answers."""

from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..records import Problem
from .rows import Faults, RowError, cell_text, column_key, read_json_rows


class Reply(NamedTuple):
    line: int
    problem_id: str
    """Empty where replies go by position."""
    text: str


def read_replies(path: Path) -> list[Reply]:
    """At least one reply. Either all have an id, or none has."""
    faults = Faults(path)
    rows = read_json_rows(path, faults)
    replies = []
    for row in rows:
        try:
            replies.append(Reply(row.line, cell_text(row.get("id"), "id"), cell_text(row.get("reply"), "reply")))
        except RowError as error:
            faults.add(row.line, *error.args)
    if named := next((reply for reply in replies if reply.problem_id), None):
        for reply in replies:
            if not reply.problem_id:
                faults.add(reply.line, f"It has no id, but row {named.line} has.", "Give all an id, or none.")
    faults.raise_any()
    if not any(column_key(name) == "reply" for row in rows for name, _ in row.cells):
        raise InputError(f'{path} has no line with a "reply".', 'Write each line as {"reply": "..."}.')
    return replies


def align_replies(path: Path, replies: list[Reply], problems: list[Problem]) -> list[str]:
    """Each problem's reply, in the problems' order; empty where there is none."""
    if not replies[0].problem_id:
        if len(replies) != len(problems):
            raise InputError(
                f"Replies without ids go by position, but {path} has {len(replies)} "
                f"and the data has {len(problems)} problems.",
                'Write one line a problem, with {"reply": null} for a gap, or give each line an id.',
            )
        return [reply.text for reply in replies]
    faults = Faults(path)
    known = {problem.problem_id for problem in problems}
    by_id: dict[str, Reply] = {}
    for reply in replies:
        first = by_id.setdefault(reply.problem_id, reply)
        if reply.problem_id not in known:
            faults.add(
                reply.line,
                f"No problem has the id {reply.problem_id!r}.",
                f"Use the data's ids, such as {problems[0].problem_id!r}, or none to match by position.",
            )
        elif first is not reply:
            faults.add(reply.line, f"The id {reply.problem_id!r} is also on row {first.line}.", "Keep one.")
    faults.raise_any()
    return [by_id[problem.problem_id].text if problem.problem_id in by_id else "" for problem in problems]
