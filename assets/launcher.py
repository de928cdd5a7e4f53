"""Launching runs from this process, on the project's instance so that they show in the UI."""

from typing import Self

import dagster as dg
from sqlalchemy.exc import OperationalError

from ..config.loading import Project
from ..errors import CotevoError
from ..pipeline.calibration import ENOUGH_CHAINS
from ..pipeline.generations import NONE_SUSPENDED
from ..pipeline.training_set import COVERS_ALL
from ..pipeline.workbench import RunOptions
from .graph import build_definitions
from .instance import open_instance, process_tags
from .shards import add_shards
from .steps import LIMIT_TAG, YES_TAG

_FAIL_IN_ANY_TRIAL = {NONE_SUSPENDED.name, COVERS_ALL.name, ENOUGH_CHAINS.name}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Launcher:
    def __init__(self, project: Project, experiment: str, shards: list[str], options: RunOptions) -> None:
        self._experiment = experiment
        self._job = build_definitions(project).resolve_implicit_global_asset_job_def()
        self._instance = open_instance(project.paths)
        add_shards(self._instance, project.experiment(experiment).dataset, shards)
        self._tags = process_tags()
        if options.limit is not None:
            self._tags[LIMIT_TAG] = str(options.limit)
        if options.yes:
            self._tags[YES_TAG] = "true"

    def materialize(self, assets: list[str], partition: str | None = None) -> list[str]:
        """Raises what stopped the run. Returns a line for each check that failed."""
        try:
            result = self._job.execute_in_process(
                run_config=_QUIET,
                instance=self._instance,
                partition_key=partition,
                asset_selection=[dg.AssetKey([self._experiment, asset]) for asset in assets],
                tags=self._tags,
            )
        except dg.Failure as failure:
            raise (failure.__cause__ if isinstance(failure.__cause__, CotevoError) else failure) from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except OperationalError as error:
            raise CotevoError(
                f"Dagster cannot record the run: {error.orig}.",
                "Check that the disk has room, then run the same command again. Journalled replies are kept.",
            ) from None
        return [
            f"{check.asset_key.path[-1]}{f' {partition}' if partition else ''} failed its check {check.check_name}"
            for check in result.get_asset_check_evaluations()
            if not check.passed and not (LIMIT_TAG in self._tags and check.check_name in _FAIL_IN_ANY_TRIAL)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._instance.dispose()
