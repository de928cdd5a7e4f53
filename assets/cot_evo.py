"""CoT-Evo's assets, from problems to samples."""

import dagster as dg
from dagster_duckdb import DuckDBResource

from ..pipeline.calibration import ENOUGH_CHAINS, publish_calibration
from ..pipeline.evolve import evolve_shard
from ..pipeline.generations import HAS_FACTS, MOSTLY_JUDGED, MOSTLY_USABLE, NONE_SUSPENDED
from ..pipeline.problems import DISTINCT_QUESTIONS, publish_problems
from ..pipeline.samples import RIGHT_AND_CLEAN, SOME_SOLVED, publish_samples
from ..pipeline.shortfall import raise_if_unfinished
from ..pipeline.stages import evolution_stages
from .steps import AssetGroup, Results, check_specs


def cot_evo_assets(group: AssetGroup) -> list[dg.AssetsDefinition]:
    return [_problems(group), _calibration(group), _evolution(group), _samples(group)]


def _problems(group: AssetGroup) -> dg.AssetsDefinition:
    spec = group.spec("problems", "A question with its gold answer, from the dataset's file.", [], group.shards)

    @dg.multi_asset(name=group.op_name("problems"), specs=[spec], check_specs=check_specs(spec, DISTINCT_QUESTIONS))
    def problems(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            yield from group.report(context, "problems", publish_problems(bench, context.partition_key))

    return problems


def _calibration(group: AssetGroup) -> dg.AssetsDefinition:
    description = "The length bounds: the 15th and 85th token percentiles of a sample of chains, then frozen."
    spec = group.spec("calibration", description, ["problems"])

    @dg.multi_asset(name=group.op_name("calibration"), specs=[spec], check_specs=check_specs(spec, ENOUGH_CHAINS))
    def calibration(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            yield from group.report(context, "calibration", publish_calibration(bench))

    return calibration


def _evolution(group: AssetGroup) -> dg.AssetsDefinition:
    """One step makes all the stages, so that no problem waits for another between generations."""
    stages = evolution_stages(group.project.experiment(group.experiment))
    descriptions = [
        "A problem's background facts, reasoned back from its answer.",
        "A problem's first chains, from each thinker and strategy, with and without knowledge.",
        *(
            f"A problem's survivors, and the children born, in generation {number}."
            for number in range(1, len(stages) - 1)
        ),
    ]
    upstream = [["problems", "calibration"], *([stage] for stage in stages[:-1])]
    specs = [
        group.spec(stage, description, deps, group.shards, skippable=True)
        for stage, description, deps in zip(stages, descriptions, upstream, strict=True)
    ]
    checks = check_specs(specs[0], NONE_SUSPENDED, HAS_FACTS)
    checks += [check for spec in specs[1:] for check in check_specs(spec, NONE_SUSPENDED, MOSTLY_USABLE, MOSTLY_JUDGED)]

    @dg.multi_asset(name=group.op_name("evolution"), specs=specs, check_specs=checks, can_subset=True)
    def evolution(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        selected = {key.path[-1] for key in context.selected_asset_keys}
        with group.workbench(context, duckdb) as bench:
            for stage, published in evolve_shard(bench, context.partition_key, selected):
                yield from group.report(context, stage, published)

    return evolution


def _samples(group: AssetGroup) -> dg.AssetsDefinition:
    last = evolution_stages(group.project.experiment(group.experiment))[-1]
    spec = group.spec("samples", "The fittest correct chain of a solved problem.", [last], group.shards)

    @dg.multi_asset(
        name=group.op_name("samples"),
        specs=[spec],
        check_specs=check_specs(spec, RIGHT_AND_CLEAN, SOME_SOLVED),
    )
    def samples(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Results:
        with group.workbench(context, duckdb) as bench:
            published = publish_samples(bench, context.partition_key)
            # The samples so far can be queried and exported, but the partition shows as failed.
            raise_if_unfinished(bench, context.partition_key, "samples")
            yield from group.report(context, "samples", published)

    return samples
