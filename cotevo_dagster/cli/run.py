"""cotevo run: materializes what is missing or stale."""

from pathlib import Path

import click

from .status import read_standing, show_standing
from .terminal import json_option, say, show_json

limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="A trial on N random problems. The full run reuses its calls.",
)


@click.command()
@click.argument("experiment")
@click.option("--until", metavar="ASSET", help="Stop after this asset, such as problems or samples.")
@limit_option
@click.option("--yes", is_flag=True, help="Go on even if changed settings mean paying for much work again.")
@json_option
def run(experiment: str, until: str | None, limit: int | None, yes: bool, as_json: bool) -> None:
    """Materialize what is missing or stale."""
    from ..pipeline.shortfall import UnfinishedError

    def show_result() -> None:
        standing = read_standing(Path(), experiment)
        (show_json if as_json else show_standing)(standing)

    try:
        run_experiment(Path(), experiment, until, limit, yes)
    except UnfinishedError:
        show_result()
        raise
    show_result()
    if limit:
        say(f"\nThis was a trial on up to {limit} problems. The rest are not_reached until: cotevo run {experiment}")


def run_experiment(
    root: Path, experiment: str, until: str | None = None, limit: int | None = None, yes: bool = False
) -> None:
    from ..pipeline.workbench import RunOptions
    from .materializing import Materializer
    from .opening import open_experiment

    with (
        open_experiment(experiment, RunOptions(limit, yes), root) as bench,
        Materializer(bench) as materializer,
    ):
        materializer.bring_up_to_date(until)
        if not materializer.runs:
            # The catalog holds absolute paths, and the folder may have moved.
            bench.refresh_catalog()
            say("Nothing to do: everything is up to date.")
