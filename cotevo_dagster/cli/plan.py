"""cotevo plan: checks an experiment and estimates what is still to pay."""

from typing import TYPE_CHECKING, Any

import click

from .run import limit_option
from .terminal import json_option, show, show_json

if TYPE_CHECKING:
    from ..pipeline.estimate import Estimate
    from ..pipeline.workbench import Workbench


@click.command()
@click.argument("experiment")
@limit_option
@json_option
def plan(experiment: str, limit: int | None, as_json: bool) -> None:
    """Check config, data and models, and estimate the bill. Generates nothing."""
    from dataclasses import asdict

    from ..pipeline import loop
    from ..pipeline.problems import shards_in_play
    from ..pipeline.redo import measure_redo
    from ..pipeline.workbench import RunOptions
    from .opening import open_experiment

    with open_experiment(experiment, RunOptions(limit)) as bench:
        problems = bench.source.rows
        estimate = loop.run(_check_and_estimate(bench))
        redo, _ = measure_redo(bench, shards_in_play(bench))
        low, high, fits = estimate.low, estimate.high, estimate.fits_the_caps()
        result: dict[str, Any] = {
            "experiment": experiment,
            "problems": problems,
            "unfinished": estimate.unfinished,
        }
        result |= {key: {"low": getattr(low, key), "high": getattr(high, key)} for key in ("calls", "tokens", "cost")}
        if as_json:
            show_json(result | {"fits_caps": fits, "unmeasured": estimate.unmeasured, "redo": asdict(redo)})
            return
        show(f"{experiment}: {problems:,} problems read, {estimate.unfinished:,} to evolve. Every model was reached.")
        show(f"Still to pay: {estimate}.")
        if high.cost is None:
            models = bench.project.config.models
            unpriced = [name for name in bench.settings.teachers if models[name].endpoint and not models[name].price]
            show(f"The cost is unknown: there is no price for {', '.join(unpriced)}.")
        if estimate.unmeasured:
            show(
                f"Replies of {', '.join(estimate.unmeasured)} may be as long as their max_tokens. "
                f"A trial narrows this: cotevo run {experiment} --limit 20"
            )
        if redo.calls:
            show(f"Changed settings would redo {redo}{', so the run needs --yes' if redo.is_much else ''}.")
        if not fits:
            show("That may pass a cap, so the run will spend breadth first and stop at the cap.")


async def _check_and_estimate(bench: "Workbench") -> "Estimate":
    from ..pipeline.survey import estimate_after
    from ..pipeline.teachers import check_readiness, open_lab

    async with open_lab(bench) as lab:
        await check_readiness(bench, lab.gateway.backends)
        return await estimate_after(bench, lab)
