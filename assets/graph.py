"""A project's Dagster definitions."""

import dagster as dg
from dagster_duckdb import DuckDBResource

from ..config.loading import Project
from .cot_evo import cot_evo_assets
from .shards import housekeeping_sensor
from .steps import AssetGroup
from .students import student_assets


def build_definitions(project: Project) -> dg.Definitions:
    groups = [AssetGroup(project, name) for name in project.config.experiments]
    return dg.Definitions(
        assets=[asset for group in groups for asset in (*cot_evo_assets(group), *student_assets(group))],
        sensors=[housekeeping_sensor(project)],
        # Never the catalog file: any other process that had it open would block the run.
        resources={"duckdb": DuckDBResource(database=":memory:")},
        executor=dg.in_process_executor,
    )
