"""A dataset's file, read once for each change, with every problem given a shard for good."""

import hashlib
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from ..config.loading import Project
from ..datasets.problems import read_problems
from ..errors import InputError
from ..hashing import digest
from ..records import Problem
from ..tasks.base import Task
from ..tasks.catalog import load_task
from ..warehouse.store import Partition, Revision, Store
from ..warehouse.tables import SHARD_MAP, SOURCE


def dataset_file(project: Project, dataset: str) -> Path:
    return project.paths.root / project.config.datasets[dataset].path.expanduser()


def read_dataset(project: Project, dataset: str, task: Task) -> list[Problem]:
    return read_problems(dataset_file(project, dataset), project.config.datasets[dataset].columns, task.read_gold)


def read_benchmark(project: Project, dataset: str) -> list[Problem]:
    """For a caller that grades nothing, and so holds no task."""
    with closing(load_task(project.config.datasets[dataset].task)) as task:
        return read_dataset(project, dataset, task)


def dataset_version(project: Project, dataset: str, task: Task) -> str:
    path = dataset_file(project, dataset)
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}.",
            f"Check path in [datasets.{dataset}]. It is relative to cotevo.toml.",
        ) from error
    return digest(content, project.config.datasets[dataset].model_dump(mode="json"), task.version)


def draw_order(problem_id: str) -> str:
    """Problems fill shards in this order, so the first few of a shard are a random sample."""
    return digest("draw", problem_id)


def ingest(project: Project, dataset: str, task: Task, store: Store) -> Revision:
    source, version = Partition(SOURCE, dataset), dataset_version(project, dataset, task)
    if (current := store.current(source)) and current.inputs == version:
        return current
    problems = sorted(read_dataset(project, dataset, task), key=lambda problem: draw_order(problem.problem_id))
    shard_of = _assign_shards(store, dataset, problems, project.config.shard_size)
    by_shard: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_shard[shard_of[problem.problem_id]].append(problem)
    shards = sorted(set(shard_of.values()))
    file = str(project.config.datasets[dataset].path)
    rows = (
        asdict(problem) | {"dataset": dataset, "shard": shard, "version": problem.version, "file": file}
        for shard in shards
        for problem in by_shard[shard]
    )
    facts = {"shards": {shard: digest(file, by_shard[shard]) for shard in shards}}
    return store.publish(source, rows, inputs=version, facts=facts)


def _assign_shards(store: Store, dataset: str, problems: list[Problem], size: int) -> dict[str, str]:
    """New problems go to the last shard until it is full. No problem ever moves."""
    shard_map = Partition(SHARD_MAP, dataset)
    shard_of: dict[str, str] = dict(store.db.execute(store.select(shard_map)).fetchall())
    sizes = Counter(shard_of.values())
    number = max(map(int, sizes), default=0)
    added = []
    for problem in problems:
        if problem.problem_id not in shard_of:
            number += sizes[f"{number:04}"] >= size
            shard_of[problem.problem_id] = shard = f"{number:04}"
            sizes[shard] += 1
            added.append({"problem_id": problem.problem_id, "shard": shard})
    store.append(shard_map, added)
    return shard_of
