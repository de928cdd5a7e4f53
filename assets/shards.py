"""Keeping Dagster's shard partitions in step with the datasets' files."""

import dagster as dg
import duckdb

from ..config.loading import Project
from ..errors import InputError
from ..hashing import digest
from ..pipeline.ingestion import dataset_file
from ..pipeline.workbench import RunOptions, open_workbench
from .instance import fail_dead_runs
from .steps import shard_partitions


def add_shards(instance: dg.DagsterInstance, dataset: str, shards: list[str]) -> None:
    instance.add_dynamic_partitions(shard_partitions(dataset).name or "", shards)


def add_all_shards(project: Project, instance: dg.DagsterInstance) -> list[InputError]:
    """Returns what is wrong with any dataset. One bad file does not hold up the others."""
    faults = []
    for dataset, experiment in {
        settings.dataset: name for name, settings in project.config.experiments.items()
    }.items():
        try:
            with (
                duckdb.connect() as db,
                open_workbench(project, experiment, db, RunOptions()) as bench,
            ):
                add_shards(instance, dataset, bench.shards)
        except InputError as error:
            faults.append(error)
    return faults


def housekeeping_sensor(project: Project) -> dg.SensorDefinition:
    @dg.sensor(
        description="Adds a partition when new rows open a shard, and fails runs whose process was killed.",
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=10,
    )
    def housekeeping(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        fail_dead_runs(context.instance)
        files = [dataset_file(project, name) for name in project.config.datasets]
        stats = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        if (seen := digest(stats, project.config.model_dump(mode="json"))) != context.cursor:
            if faults := add_all_shards(project, context.instance):
                raise dg.Failure("\n\n".join(map(str, faults)))
            context.update_cursor(seen)
        return dg.SkipReason("Every shard has its partition.")

    return housekeeping
