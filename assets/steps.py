"""What every asset does around its own work: open the experiment, and report to Dagster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg
from dagster_duckdb import DuckDBResource

from ..config.loading import Project
from ..config.project import identifier
from ..errors import CotevoError
from ..pipeline.results import Check, Published
from ..pipeline.workbench import RunOptions, Workbench, open_workbench
from .instance import process_tags

LIMIT_TAG = "cotevo/limit"
YES_TAG = "cotevo/yes"

Results = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


@dataclass(frozen=True)
class AssetGroup:
    """One experiment's assets."""

    project: Project
    experiment: str

    @property
    def shards(self) -> dg.DynamicPartitionsDefinition:
        return shard_partitions(self.project.experiment(self.experiment).dataset)

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.experiment, asset])

    def op_name(self, step: str) -> str:
        return f"{identifier(self.experiment)}__{step}"

    def spec(
        self,
        asset: str,
        description: str,
        deps: list[str],
        partitions: dg.PartitionsDefinition | None = None,
        *,
        skippable: bool = False,
    ) -> dg.AssetSpec:
        return dg.AssetSpec(
            self.key(asset),
            description=description,
            deps=map(self.key, deps),
            group_name=identifier(self.experiment),
            partitions_def=partitions,
            kinds={"duckdb"},
            skippable=skippable,
        )

    @contextmanager
    def workbench(self, context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> Iterator[Workbench]:
        run, tags = context.run, context.run.tags
        context.instance.add_run_tags(run.run_id, process_tags())
        options = RunOptions(int(tags[LIMIT_TAG]) if LIMIT_TAG in tags else None, tags.get(YES_TAG) == "true")
        try:
            with (
                duckdb.get_connection() as db,
                open_workbench(self.project, self.experiment, db, options, context.log.info, run.run_id) as bench,
            ):
                try:
                    yield bench
                except CotevoError:
                    # A step that stops short may have published all the same.
                    bench.refresh_catalog()
                    raise
                bench.refresh_catalog()
        except CotevoError as error:
            raise dg.Failure(str(error), allow_retries=False) from error

    def report(self, context: dg.AssetExecutionContext, asset: str, published: Published) -> Results:
        key = self.key(asset)
        metadata: dict[str, Any] = {
            "dagster/partition_row_count"
            if context.has_partition_key
            else "dagster/row_count": published.revision.rows,
            **published.counts,
            "revision": published.revision.name,
        }
        if published.preview:
            # A table, not Markdown, so that users' and models' text is shown as text.
            metadata["preview"] = dg.MetadataValue.table(
                [dg.TableRecord(dict(row)) for row in published.preview],
                dg.TableSchema([dg.TableColumn(name) for name in published.preview[0]]),
            )
        yield dg.MaterializeResult(
            asset_key=key, metadata=metadata, data_version=dg.DataVersion(published.revision.content)
        )
        for check, passed in published.checks.items():
            if dg.AssetCheckKey(key, check.name) in context.selected_asset_check_keys:
                severity = dg.AssetCheckSeverity.ERROR if check.severe else dg.AssetCheckSeverity.WARN
                yield dg.AssetCheckResult(asset_key=key, check_name=check.name, passed=passed, severity=severity)


def shard_partitions(dataset: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"shards_of_{identifier(dataset)}")


def check_specs(spec: dg.AssetSpec, *checks: Check) -> list[dg.AssetCheckSpec]:
    # Without partitions of their own, one shard's passing check would hide another's failed one.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                check.name, asset=spec.key, description=check.description, partitions_def=spec.partitions_def
            )
            for check in checks
        ]
