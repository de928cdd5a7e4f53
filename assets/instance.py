"""The project's own Dagster instance, which the command line and the UI share."""

import json
import time
from importlib.resources import files
from pathlib import Path

import dagster as dg

from ..config.paths import ProjectPaths
from ..models.coordinator import Coordinator
from ..models.liveness import ProcessId
from ..warehouse.files import atomically

_PROCESS_TAG = ".dagster/cotevo_process"


def open_instance(paths: ProjectPaths) -> dg.DagsterInstance:
    # Two processes that create Dagster's tables at once trip over each other.
    with Coordinator(paths.coordinator) as coordinator, coordinator.claim("the Dagster instance"):
        instance = dg.DagsterInstance.from_config(str(_prepare_home(paths)))
        fail_dead_runs(instance)
    return instance


def process_tags() -> dict[str, str]:
    return {_PROCESS_TAG: json.dumps(ProcessId.current())}


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """A killed run would stay STARTED for ever, and keep its place among the runs allowed at once."""
    here = ProcessId.current()
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])):
        process = run.tags.get(_PROCESS_TAG)
        if process and not here.finds_alive(ProcessId(*json.loads(process)), heartbeat=time.time()):
            instance.report_run_failed(run, "Its process was killed. The replies that it got are in the journal.")


def _prepare_home(paths: ProjectPaths) -> Path:
    settings = paths.dagster_home / "dagster.yaml"
    if not settings.exists():
        paths.dagster_home.mkdir(parents=True, exist_ok=True)
        with atomically(settings) as draft:
            draft.write_bytes((files(__package__) / settings.name).read_bytes())
    return paths.dagster_home
