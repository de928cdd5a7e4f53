"""The `training_set` asset: the choices that span shards. It makes no model call."""

from collections import Counter
from collections.abc import Iterator

from ..hashing import digest
from ..tasks.catalog import load_task
from ..warehouse.store import Partition, Row
from ..warehouse.tables import PROBLEMS, SAMPLES, TRAINING_SET, Table
from .ingestion import dataset_version, read_benchmark
from .problems import is_held_out, question_key
from .results import Check, Published, preview
from .workbench import Workbench

HAS_SAMPLES = Check("has_samples", "There is something to train on.", severe=True)
COVERS_ALL = Check("covers_every_shard", "Every shard has samples, and none has a suspended problem.")

TRAIN = "train"


def training_set_inputs(bench: Workbench) -> str:
    shards = [bench.store.content(each) for table in (SAMPLES, PROBLEMS) for each in _stored(bench, table)]
    return digest(shards, bench.settings.validation_share, benchmark_versions(bench))


def benchmark_versions(bench: Workbench) -> dict[str, str]:
    datasets = bench.project.config.datasets
    return {
        name: dataset_version(bench.project, name, load_task(datasets[name].task)) for name in bench.settings.benchmarks
    }


def select_train_split(bench: Workbench) -> str:
    return f"{bench.store.select(bench.partition(TRAINING_SET))} WHERE split = '{TRAIN}'"


def publish_training_set(bench: Workbench) -> Published:
    counts: Counter[str] = Counter({TRAIN: 0})

    def counted() -> Iterator[Row]:
        for row in _split(bench):
            counts[row["reason"] or TRAIN] += 1
            yield row

    revision = bench.store.publish(
        bench.partition(TRAINING_SET), counted(), inputs=training_set_inputs(bench), facts={"counts": counts}
    )
    samples = map(bench.store.current, _stored(bench, SAMPLES))
    checks = {HAS_SAMPLES: counts[TRAIN] > 0, COVERS_ALL: all(each and each.complete for each in samples)}
    shown = preview(
        bench.store.query(f"{select_train_split(bench)} LIMIT 5"),
        "sample_id",
        "prompt",
        "reasoning",
        "response",
    )
    return Published(revision, counts, shown, checks)


def _stored(bench: Workbench, table: Table) -> list[Partition]:
    return [bench.partition(table, shard) for shard in bench.store.keys(PROBLEMS, bench.settings.dataset)]


def _split(bench: Workbench) -> Iterator[Row]:
    """Every sample, with the reason if it is removed."""
    barred = _questions_under_test(bench)
    for problems, samples in zip(_stored(bench, PROBLEMS), _stored(bench, SAMPLES), strict=True):
        current = {(row["problem_id"], row["version"]): row for row in bench.store.rows(problems)}
        for sample in bench.store.rows(samples):
            reason: str | None = "problem_changed"
            if problem := current.get((sample["problem_id"], sample["problem_version"])):
                question = question_key(problem["question"], problem["choices"])
                reason = barred.get(question)
                barred.setdefault(question, "repeated_question")
            yield sample | {"split": "removed" if reason else TRAIN, "reason": reason}


def _questions_under_test(bench: Workbench) -> dict[str, str]:
    barred = {}
    for name in bench.settings.benchmarks:
        for problem in read_benchmark(bench.project, name):
            barred[question_key(problem.question, problem.choices)] = "in_benchmark"
    if bench.settings.validation_share:
        for partition in _stored(bench, PROBLEMS):
            for row in bench.store.rows(partition):
                if is_held_out(bench, row["problem_id"]):
                    barred[question_key(row["question"], row["choices"])] = "in_validation"
    return barred
