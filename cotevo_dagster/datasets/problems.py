"""Rows to problems: which column is which, what each problem is called, and what is wrong with the rest."""

import ast
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase

from ..config.datasets import Columns
from ..errors import InputError
from ..hashing import digest
from ..records import Problem
from .rows import JSON_AS_TYPED, Faults, Row, RowError, cell_text, column_key, read_rows

GoldReader = Callable[[str, str, tuple[str, ...]], str]

_ALIASES = {
    "id": ("unique_id", "problem_id"),
    "question": ("problem", "prompt", "query"),
    "answer": ("ground_truth", "target", "solution", "final_answer", "gold"),
    "choices": ("options",),
}
_REQUIRED = ("question", "answer")


def read_problems(path: Path, columns: Columns, read_gold: GoldReader, *, repeats: bool = False) -> list[Problem]:
    """The file's problems in order. Unless `repeats`, ids are unique and a repeated row counts once."""
    faults = Faults(path)
    rows = [row for row in read_rows(path, faults) if not _is_blank(row)]
    if not rows:
        faults.raise_any()
        raise InputError(f"{path} holds no problems.", "Add rows that have a question and an answer.")
    columns = _find_columns(path, rows, columns)
    problems = []
    first_by_id: dict[str, Problem] = {}
    for row in rows:
        try:
            problem = _read_problem(row, columns, read_gold)
            first = first_by_id.setdefault(problem.problem_id, problem)
            if repeats or first is problem:
                problems.append(problem)
            elif first.version != problem.version:
                raise _clash(first)
        except RowError as error:
            faults.add(row.line, *error.args)
    faults.raise_any()
    return problems


def _is_blank(row: Row) -> bool:
    return all(value is None or (isinstance(value, str) and not value.strip()) for _, value in row.cells)


def _find_columns(path: Path, rows: list[Row], given: Columns) -> Columns:
    names = {column_key(name): name.strip() for row in rows for name, _ in row.cells if name.strip()}
    listing = f"Its columns are {', '.join(repr(name[:40]) for name in names.values())}."
    found = given.model_dump(exclude_none=True)
    taken = {column_key(name) for name in found.values()}
    for field, aliases in _ALIASES.items():
        remedy = (
            f'Name the right one: columns = {{ {field} = "NAME" }} in the dataset\'s table, '
            f"or --column {field}=NAME for cotevo score."
        )
        if field in found:
            if column_key(found[field]) not in names:
                raise InputError(f"{path} has no column {found[field]!r}. {listing}", remedy)
            continue
        free = [key for key in (field, *aliases) if key in names and key not in taken]
        if len(free) > 1 and field not in free:
            rivals = " or ".join(repr(names[key]) for key in free)
            raise InputError(f"In {path}, the {field} could be in {rivals}.", remedy)
        if free:
            found[field] = names[free[0]]
        elif field in _REQUIRED:
            raise InputError(f"{path} has no {field} column. {listing}", remedy)
    return Columns(**found)


def _read_problem(row: Row, columns: Columns, read_gold: GoldReader) -> Problem:
    question = cell_text(row.get(columns.question), "question")
    answer = cell_text(row.get(columns.answer), "answer")
    for column, text in ((columns.question, question), (columns.answer, answer)):
        if not text:
            raise RowError(f"{column!r} is missing or empty.", "Fill it in.")
    choices = _read_choices(row.get(columns.choices))
    try:
        gold = read_gold(answer, question, choices)
    except ValueError as error:
        raise RowError(str(error)) from error
    return Problem(cell_text(row.get(columns.id), "id") or digest(question), question, gold, choices, row.line)


def _read_choices(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _parse_list(value.strip()) if value.strip() else None
    if isinstance(value, dict):
        lettered = {str(key).upper(): text for key, text in value.items()}
        if sorted(lettered) == list(ascii_uppercase[: len(lettered)]):
            value = [lettered[letter] for letter in sorted(lettered)]
        else:
            value = lettered.get("TEXT", value)
    if value is None:
        return ()
    if not isinstance(value, list | tuple):
        raise RowError("The choices are not a list.", 'Write them as ["first", "second"].')
    return tuple(cell_text(choice, "choice") for choice in value)


def _parse_list(cell: str) -> object:
    """A CSV cell holds a list as JSON, or as Python prints it."""
    for parse in (JSON_AS_TYPED.decode, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(cell)
    return cell


def _clash(first: Problem) -> RowError:
    if first.problem_id == digest(first.question):
        return RowError(
            f"It has the question of row {first.row}, with another answer or other choices.",
            "Keep one, or give each an id.",
        )
    return RowError(
        f"Its id {first.problem_id!r} is also that of row {first.row}, which differs.",
        "Give each its own id.",
    )
