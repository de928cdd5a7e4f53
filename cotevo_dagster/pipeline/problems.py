"""The `problems` asset, and which problems are evolved, held out or part of a trial."""

from collections.abc import Iterator
from itertools import chain, islice

from ..hashing import digest, unit_hash
from ..records import Problem
from ..warehouse.store import Row
from ..warehouse.tables import ADAPTERS, KNOWLEDGE, POPULATIONS, PREDICTIONS, PROBLEMS, SAMPLES, SCORES, SOURCE
from .results import Check, Published, preview
from .workbench import Workbench

_BY_STUDENT = (ADAPTERS, SCORES, PREDICTIONS)

DISTINCT_QUESTIONS = Check("questions_are_distinct", "No question stands twice under different ids.")


def problems_are_fresh(bench: Workbench, shard: str) -> bool:
    current = bench.store.current(bench.partition(PROBLEMS, shard))
    return current is not None and current.inputs == bench.source.facts["shards"][shard]


def publish_problems(bench: Workbench, shard: str) -> Published:
    rows = _source_rows(bench, shard)
    revision = bench.store.publish(
        bench.partition(PROBLEMS, shard),
        rows,
        inputs=bench.source.facts["shards"].get(shard, ""),
        # Not the row numbers: moving a row makes nothing stale.
        content=digest([(row["problem_id"], row["version"]) for row in rows]),
    )
    retire_leftovers(bench)
    repeats = len(rows) - len({question_key(row["question"], row["choices"]) for row in rows})
    counts = {
        "held_out": sum(is_held_out(bench, row["problem_id"]) for row in rows),
        "repeated_questions": repeats,
    }
    shown = preview(rows, "problem_id", "row", "question", "answer")
    return Published(revision, counts, shown, {DISTINCT_QUESTIONS: not repeats})


def is_held_out(bench: Workbench, problem_id: str) -> bool:
    return unit_hash("validation", problem_id) < bench.settings.validation_share


def question_key(question: str, choices: list[str] | tuple[str, ...]) -> str:
    """Equal for questions that differ only in spacing. Case can matter: Co is not CO."""
    return digest(question.split(), [choice.split() for choice in choices])


def published_problems(bench: Workbench, shard: str) -> list[Problem]:
    return [_as_problem(row) for row in bench.store.rows(bench.partition(PROBLEMS, shard))]


def published_to_evolve(bench: Workbench, shard: str) -> list[Problem]:
    return [problem for problem in published_problems(bench, shard) if not is_held_out(bench, problem.problem_id)]


def problems_to_evolve(bench: Workbench, shard: str) -> list[Problem]:
    """From the dataset's file, whether or not `problems` has been materialized."""
    return [_as_problem(row) for row in _source_rows(bench, shard) if not is_held_out(bench, row["problem_id"])]


def draw(bench: Workbench, count: int) -> Iterator[tuple[str, Problem]]:
    """A random sample with its shards. A larger one holds every smaller one."""
    shards = (((shard, problem) for problem in problems_to_evolve(bench, shard)) for shard in bench.shards)
    return islice(chain.from_iterable(shards), count)


def has_any(bench: Workbench, versions: list[str]) -> bool:
    source = bench.store.select_revision(bench.partition(SOURCE), bench.source)
    return any(bench.store.query(f"SELECT 1 FROM ({source}) WHERE version IN (SELECT unnest(?)) LIMIT 1", versions))


def shards_in_play(bench: Workbench) -> list[str]:
    limit = bench.options.limit
    return bench.shards if limit is None else list(dict.fromkeys(shard for shard, _ in draw(bench, limit)))


def trial_ids(bench: Workbench) -> set[str] | None:
    limit = bench.options.limit
    return None if limit is None else {problem.problem_id for _, problem in draw(bench, limit)}


def _source_rows(bench: Workbench, shard: str) -> list[Row]:
    source = bench.store.select_revision(bench.partition(SOURCE), bench.source)
    return list(bench.store.query(f"{source} WHERE shard = ?", shard))


def _as_problem(row: Row) -> Problem:
    return Problem(row["problem_id"], row["question"], row["answer"], tuple(row["choices"]), row["row"])


def retire_leftovers(bench: Workbench) -> None:
    """Takes out of the views what the config no longer has: a student, or the shards of a larger dataset."""
    for tables, keys in (((KNOWLEDGE, POPULATIONS, SAMPLES), bench.shards), (_BY_STUDENT, bench.settings.students)):
        for table in tables:
            for key in set(bench.store.keys(table, bench.name)) - set(keys):
                bench.store.retire(bench.partition(table, key))
