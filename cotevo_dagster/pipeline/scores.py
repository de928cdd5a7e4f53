"""The `scores` asset: one student with and without its adapter, on problems that it was not trained on."""

from contextlib import ExitStack, closing
from dataclasses import asdict

from ..errors import CotevoError
from ..hashing import digest
from ..students.evaluation import Exam, Prediction, measure, predict
from ..tasks.catalog import load_task
from ..warehouse.store import Row
from ..warehouse.tables import ADAPTERS, PREDICTIONS, PROBLEMS, SCORES
from . import loop
from .ingestion import read_dataset
from .problems import is_held_out, published_problems
from .results import Check, Published, preview
from .training_set import benchmark_versions
from .workbench import Workbench

HAS_PROBLEMS = Check("has_held_out_problems", "There is a benchmark, or a validation problem, to score on.")
NOT_WORSE = Check("adapter_is_not_clearly_worse", "No interval of the adapter's accuracy lies wholly below the base's.")

VALIDATION = "validation"


def scores_inputs(bench: Workbench, student: str) -> str:
    model = bench.project.config.models[student]
    shards = [bench.store.content(bench.partition(PROBLEMS, shard)) for shard in bench.shards]
    adapter = bench.store.content(bench.partition(ADAPTERS, student))
    held_out = (shards, bench.settings.validation_share, bench.task.version)
    return digest(adapter, held_out, benchmark_versions(bench), model.max_tokens, model.context_tokens)


def publish_scores(bench: Workbench, student: str) -> Published:
    inputs = scores_inputs(bench, student)
    adapters = bench.store.rows(bench.partition(ADAPTERS, student))
    if not adapters:
        raise CotevoError(f"{student} has no adapter to score.", "Materialize adapters first.")
    scores: list[Row] = []
    predictions: list[Row] = []
    with ExitStack() as tasks, bench.claim_hardware([student]):
        exams = _exams(bench, tasks)
        for adapter in (None, adapters[0]):
            answers = loop.run(_sit(bench, student, adapter, exams))
            for exam, answered in zip(exams, answers, strict=True):
                who = {"experiment": bench.name, "student": student, "benchmark": exam.name}
                place = who | {"adapter_id": adapter and adapter["adapter_id"]}
                scores += [place | asdict(score) for score in measure(answered)]
                predictions += [place | asdict(prediction) for prediction in answered]
    bench.store.publish(bench.partition(PREDICTIONS, student), predictions, inputs=inputs)
    revision = bench.store.publish(bench.partition(SCORES, student), scores, inputs=inputs)

    accuracy = [row for row in scores if row["metric"] == "accuracy"]
    base, tuned = accuracy[: len(exams)], accuracy[len(exams) :]
    counts = {f"{row['benchmark']}_{'adapter' if row['adapter_id'] else 'base'}": row["value"] for row in accuracy}
    not_worse = all(after["ci_high"] >= before["ci_low"] for before, after in zip(base, tuned, strict=True))
    shown = preview(accuracy, "benchmark", "adapter_id", "value", "ci_low", "ci_high", "n")
    return Published(revision, counts, shown, {HAS_PROBLEMS: bool(exams), NOT_WORSE: not_worse})


def _exams(bench: Workbench, tasks: ExitStack) -> list[Exam]:
    problems = (problem for shard in bench.shards for problem in published_problems(bench, shard))
    held_out = [problem for problem in problems if is_held_out(bench, problem.problem_id)]
    exams = [Exam(VALIDATION, bench.task, held_out)] if held_out else []
    for name in bench.settings.benchmarks:
        task = tasks.enter_context(closing(load_task(bench.project.config.datasets[name].task)))
        exams.append(Exam(name, task, read_dataset(bench.project, name, task)))
    return exams


async def _sit(bench: Workbench, student: str, adapter: Row | None, exams: list[Exam]) -> list[list[Prediction]]:
    folder = bench.project.paths.root / adapter["folder"] if adapter else None
    label = f"scoring {student}, {'adapter' if adapter else 'base'}"
    async with bench.gateway(lambda backends: backends.chat(student).check(), adapter=folder) as gateway:
        with bench.progress(label, sum(len(exam.problems) for exam in exams), "problem") as progress:
            return await loop.together(
                loop.together(predict(gateway, student, exam.task, problem, progress) for problem in exam.problems)
                for exam in exams
            )
