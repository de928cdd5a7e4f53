"""The per-shard stages of CoT-Evo, in order, and which of them are stale."""

from ..config.experiments import ExperimentConfig
from ..hashing import digest
from ..warehouse.store import Partition
from ..warehouse.tables import CALIBRATION, KNOWLEDGE, POPULATIONS, PROBLEMS, SAMPLES
from .problems import problems_are_fresh, shards_in_play
from .teachers import recipe_version
from .workbench import Workbench


def population_name(generation: int) -> str:
    return f"population_gen_{generation}" if generation else "initial_pool"


def evolution_stages(settings: ExperimentConfig) -> list[str]:
    return ["knowledge", *map(population_name, range(settings.generations + 1))]


def shard_stages(settings: ExperimentConfig) -> list[str]:
    return [*evolution_stages(settings), "samples"]


def stage_partition(bench: Workbench, shard: str, stage: str) -> Partition:
    if stage in ("knowledge", "samples"):
        return bench.partition(KNOWLEDGE if stage == "knowledge" else SAMPLES, shard)
    return bench.partition(POPULATIONS, shard, stage)


def shared_inputs(bench: Workbench, shard: str) -> str:
    """Taken before the work starts, so that a change made meanwhile leaves the result stale."""
    upstream = [bench.partition(PROBLEMS, shard), bench.partition(CALIBRATION)]
    return digest(recipe_version(bench), bench.settings.validation_share, [*map(bench.store.content, upstream)])


def stage_inputs(bench: Workbench, shard: str, stage: str, shared: str) -> str:
    stages = shard_stages(bench.settings)
    place = stages.index(stage)
    return digest(shared, place and bench.store.content(stage_partition(bench, shard, stages[place - 1])))


def stale_stages(bench: Workbench, shard: str) -> list[str]:
    """The first stage that is missing, incomplete or out of date, and all that follow it."""
    stages, shared = shard_stages(bench.settings), shared_inputs(bench, shard)
    for place, stage in enumerate(stages):
        if not bench.store.is_fresh(stage_partition(bench, shard, stage), stage_inputs(bench, shard, stage, shared)):
            return stages[place:]
    return []


def unfinished_shards(bench: Workbench) -> list[str]:
    return [
        shard for shard in shards_in_play(bench) if not problems_are_fresh(bench, shard) or stale_stages(bench, shard)
    ]
