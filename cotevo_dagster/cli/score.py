"""cotevo score: grades replies made anywhere."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..config.datasets import Columns
    from ..records import Problem
    from ..tasks.base import Task
    from ..tasks.grading import Grade

_FILE = click.Path(path_type=Path)
_IN_FLIGHT = 256


@click.command()
@click.option("--task", "task_name", required=True, metavar="TASK", help="The kind of answer, such as number.")
@click.option("--data", required=True, type=_FILE, metavar="FILE", help="Problems with their answers.")
@click.option(
    "--replies",
    "replies_path",
    required=True,
    type=_FILE,
    metavar="FILE",
    help='JSON Lines, each with a "reply". Matched by "id" or, where none has one, by position.',
)
@click.option(
    "--column",
    "mappings",
    multiple=True,
    metavar="FIELD=NAME",
    help="The data's own name for id, question, answer or choices. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, with every item.")
def score(task_name: str, data: Path, replies_path: Path, mappings: tuple[str, ...], as_json: bool) -> None:
    """Grade a file of replies. Needs no project."""
    import asyncio

    from ..datasets.problems import read_problems
    from ..datasets.replies import align_replies, read_replies
    from ..tasks.catalog import load_task

    with closing(load_task(task_name)) as task:
        columns = _parse_columns(mappings)
        replies = read_replies(replies_path)
        problems = read_problems(data, columns, task.read_gold, repeats=not replies[0].problem_id)
        texts = align_replies(replies_path, replies, problems)
        grades = asyncio.run(_grade_all(task, texts, problems))
    result = _summarize(problems, texts, grades)
    click.echo(json.dumps(result) if as_json else _describe(result))


def _parse_columns(mappings: tuple[str, ...]) -> "Columns":
    from ..config.datasets import Columns
    from ..errors import InputError

    names = {}
    for mapping in mappings:
        field, _, name = (part.strip() for part in mapping.partition("="))
        if field not in Columns.model_fields or not name or field in names:
            raise InputError(
                f"Cannot use --column {mapping}.",
                f"Write FIELD=NAME, at most once for each of {', '.join(Columns.model_fields)}.",
            )
        names[field] = name
    return Columns(**names)


async def _grade_all(task: "Task", texts: list[str], problems: list["Problem"]) -> list["Grade"]:
    import asyncio

    from ..progress import Progress
    from ..tasks.grading import grade

    slots = asyncio.Semaphore(_IN_FLIGHT)

    async def grade_one(text: str, problem: "Problem") -> "Grade":
        async with slots:
            result = await grade(task, text, problem)
        progress.advance()
        return result

    with Progress("Grading", len(problems), "problem") as progress:
        return await asyncio.gather(*map(grade_one, texts, problems))


def _summarize(problems: list["Problem"], texts: list[str], grades: list["Grade"]) -> dict[str, Any]:
    from ..tasks.metrics import wilson_interval

    n, correct, missing = len(grades), sum(grade.correct for grade in grades), texts.count("")
    low, high = wilson_interval(correct, n)
    return {
        "n": n,
        "metrics": {"accuracy": correct / n, "ci_low": low, "ci_high": high},
        "counts": {
            "correct": correct,
            "missing": missing,
            "no_answer": sum(grade.answer is None for grade in grades) - missing,
            "timed_out": sum(grade.timed_out for grade in grades),
        },
        "items": [
            {"id": problem.problem_id, "correct": grade.correct, "answer": grade.answer}
            for problem, grade in zip(problems, grades, strict=True)
        ],
    }


def _describe(result: dict[str, Any]) -> str:
    text = "Accuracy {accuracy:.1%} ({correct} of {n}; 95% interval {ci_low:.1%} to {ci_high:.1%})"
    if any(count for name, count in result["counts"].items() if name != "correct"):
        text += "\nCounted as wrong: {missing} missing, {no_answer} with no clear answer, {timed_out} timed out"
    return text.format(n=result["n"], **result["metrics"], **result["counts"])
