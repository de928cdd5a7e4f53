"""The assets that follow samples, whichever method made them."""

import dagster as dg
from dagster_duckdb import DuckDBResource

from ..pipeline.adapters import ALL_FIT, LOSS_FELL, publish_adapter
from ..pipeline.scores import HAS_PROBLEMS, NOT_WORSE, publish_scores
from ..pipeline.training_set import COVERS_ALL, HAS_SAMPLES, publish_training_set
from .steps import AssetGroup, Results, check_specs


def student_assets(group: AssetGroup) -> list[dg.AssetsDefinition]:
    students = group.project.experiment(group.experiment).students
    if not students:
        return [_training_set(group)]
    partitions = dg.StaticPartitionsDefinition(list(students))
    return [_training_set(group), _adapters(group, partitions), _scores(group, partitions)]


def _training_set(group: AssetGroup) -> dg.AssetsDefinition:
    description = "A sample in the train split, or removed from it as a repeat or as a question under test."
    spec = group.spec("training_set", description, ["samples"])

    @dg.multi_asset(
        name=group.op_name("training_set"),
        specs=[spec],
        check_specs=check_specs(spec, HAS_SAMPLES, COVERS_ALL),
    )
    def training_set(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            yield from group.report(context, "training_set", publish_training_set(bench))

    return training_set


def _adapters(group: AssetGroup, students: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    spec = group.spec("adapters", "A student's LoRA adapter, and the samples that it saw.", ["training_set"], students)
    # A backfill follows partitioned assets only, so without this "Materialize all" would end at training_set.
    every_shard = dg.AssetDep(group.key("samples"), partition_mapping=dg.AllPartitionMapping())
    spec = spec.merge_attributes(deps=[every_shard])

    @dg.multi_asset(name=group.op_name("adapters"), specs=[spec], check_specs=check_specs(spec, LOSS_FELL, ALL_FIT))
    def adapters(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            yield from group.report(context, "adapters", publish_adapter(bench, context.partition_key))

    return adapters


def _scores(group: AssetGroup, students: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    description = "A figure for the base model or its adapter on held-out problems, with a 95% interval."
    spec = group.spec("scores", description, ["adapters"], students)

    @dg.multi_asset(name=group.op_name("scores"), specs=[spec], check_specs=check_specs(spec, HAS_PROBLEMS, NOT_WORSE))
    def scores(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            yield from group.report(context, "scores", publish_scores(bench, context.partition_key))

    return scores
