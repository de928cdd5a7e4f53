"""cotevo status: progress, spend and failures, also during a run."""

from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from .terminal import json_option, show, show_json, show_table

_HINTS = {
    "cut_off": "Raising a model's max_tokens redoes only its replies that were cut off.",
    "context_overflow": "Calls that overflowed are made again once the model's max_tokens or context_tokens changes.",
}


@click.command()
@click.argument("experiment", required=False)
@json_option
def status(experiment: str | None, as_json: bool) -> None:
    """Show progress, spend, failures and scores."""
    (show_json if as_json else show_standing)(read_standing(Path(), experiment))


def read_standing(root: Path, experiment: str | None) -> dict[str, Any]:
    import duckdb

    from ..audit.standing import project_standing
    from ..config.loading import load_project
    from ..models.coordinator import Coordinator
    from ..models.journal import Journal
    from ..warehouse.store import Store

    project = load_project(root)
    names = [experiment] if experiment else list(project.config.experiments)
    with duckdb.connect() as db:
        store = Store(project.paths, db)
        with Journal(project.paths) as journal, Coordinator(project.paths.coordinator) as coordinator:
            standing = project_standing(project, names, store, journal, coordinator)
    for each in standing["experiments"]:
        each["up_to_date"] = each["shards_finished"] == each["shards"] and _is_up_to_date(root, each["experiment"])
    return standing


def _is_up_to_date(root: Path, experiment: str) -> bool:
    """Whether the samples follow from today's data file and settings."""
    from ..pipeline.stages import unfinished_shards
    from ..pipeline.workbench import RunOptions
    from .opening import open_experiment

    try:
        with open_experiment(experiment, RunOptions(), root) as bench:
            return not unfinished_shards(bench)
    except InputError:
        return False


def show_standing(standing: dict[str, Any]) -> None:
    for experiment in standing["experiments"]:
        _show_experiment(experiment)
    project = standing["spend"]
    shown = sum(experiment["spend"]["calls"] for experiment in standing["experiments"])
    if len(standing["experiments"]) != 1 or shown != project["calls"] or _caps(project):
        show(f"\nProject: {_spend(project)}")


def _show_experiment(standing: dict[str, Any]) -> None:
    name = standing["experiment"]
    if standing["problems"] is None:
        show(f"\n{name}: not started. Start it with: cotevo run {name}")
        return
    state = f"{standing['shards_finished']} of {standing['shards']} shards finished"
    if standing["shards_finished"] == standing["shards"] and not standing["up_to_date"]:
        state = f"its data or settings have changed since. See what that costs with: cotevo plan {name}"
    show(f"\n{name}: {standing['samples']:,} samples from {standing['problems']:,} problems; {state}")
    for line in standing["running"]:
        show(f"Running: {line}")
    show(f"Spent: {_spend(standing['spend'])}")
    for label, key in (
        ("Training set", "training_set"),
        ("Suspended problems", "suspended"),
        ("Failed calls", "failed_calls"),
        ("Chains lost", "lost_chains"),
    ):
        if standing[key]:
            show(f"{label}: {', '.join(f'{count:,} {cause}' for cause, count in standing[key].items())}")
    for cause in filter(_HINTS.get, standing["failed_calls"]):
        show(_HINTS[cause])
    if generations := standing["generations"]:
        show()
        show_table(list(generations[0]), [list(generation.values()) for generation in generations])
    if scores := standing["scores"]:
        show()
        show_table(
            ["student", "adapter", "benchmark", "metric", "value", "95% interval", "n"],
            [
                [
                    *(row["student"], row["adapter_id"] or "(base)", row["benchmark"], row["metric"]),
                    *(f"{row['value']:.1%}", f"{row['ci_low']:.1%} to {row['ci_high']:.1%}", row["n"]),
                ]
                for row in sorted(scores, key=lambda row: (row["student"], row["benchmark"], row["metric"]))
            ],
        )


def _spend(spend: dict[str, Any]) -> str:
    text = f"{spend['calls']:,} calls, {spend['prompt_tokens']:,} tokens in, {spend['completion_tokens']:,} out"
    return text + (f", cost {spend['cost']:,.4f}" if spend["cost"] else "") + _caps(spend)


def _caps(spend: dict[str, Any]) -> str:
    caps = [(spend[f"charged_{unit}"], spend[f"max_{unit}"], unit) for unit in ("cost", "tokens")]
    return "".join(f"; {used:,.8g} of max_{unit} {cap:,}" for used, cap, unit in caps if cap is not None)
