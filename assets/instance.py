"""The project's own Dagster instance, which the command line and the UI share."""

import json
import shutil
import time
from importlib.resources import files
from pathlib import Path

import dagster as dg

from ..config.paths import ProjectPaths
from ..models.coordinator import Coordinator
from ..models.liveness import ProcessId

_PROCESS_TAG = ".dagster/cotevo_process"
_UNDER_WAY = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def open_instance(paths: ProjectPaths) -> dg.DagsterInstance:
    with Coordinator(paths.coordinator) as coordinator, coordinator.claim("the Dagster instance"):
        instance = dg.DagsterInstance.from_config(str(_prepare_home(paths)))
        fail_dead_runs(instance)
    return instance


def process_tags() -> dict[str, str]:
    return {_PROCESS_TAG: json.dumps(ProcessId.current())}


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """A killed run would stay STARTED for ever, and keep its place among the runs allowed at once."""
    here = ProcessId.current()
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        process = run.tags.get(_PROCESS_TAG)
        if process and not here.finds_alive(ProcessId(*json.loads(process)), heartbeat=time.time()):
            instance.report_run_failed(run, "Its process was killed. The replies that it got are in the journal.")


def _prepare_home(paths: ProjectPaths) -> Path:
    """Made aside and renamed, because Dagster cannot open tables that a killed process left half made."""
    home = paths.dagster_home
    if not home.exists():
        draft = home.with_suffix(".tmp")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        (draft / "dagster.yaml").write_bytes((files(__package__) / "dagster.yaml").read_bytes())
        dg.DagsterInstance.from_config(str(draft)).dispose()
        draft.rename(home)
    return home
