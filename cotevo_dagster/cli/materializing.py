"""Deciding what is missing or stale, and launching a Dagster run for each such partition."""

from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from ..config.project import suggest
from ..errors import CotevoError, InputError
from ..pipeline.adapters import adapter_is_fresh
from ..pipeline.calibration import calibration_is_fresh
from ..pipeline.problems import problems_are_fresh, retire_leftovers, shards_in_play
from ..pipeline.redo import confirm_redo
from ..pipeline.scores import scores_inputs
from ..pipeline.shortfall import UnfinishedError, raise_if_unfinished
from ..pipeline.stages import shard_stages, stale_stages
from ..pipeline.teachers import check_benchmarks
from ..pipeline.training_set import training_set_inputs
from ..pipeline.workbench import Workbench
from ..warehouse.tables import SCORES, TRAINING_SET
from .terminal import say

if TYPE_CHECKING:
    from ..assets.launcher import Launcher


class Materializer(ExitStack):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self.runs = 0

    def bring_up_to_date(self, until: str | None) -> None:
        bench = self._bench
        # A trial trains no student unless it is asked to.
        wanted = self._assets_until(until or ("training_set" if bench.options.limit else None))
        check_benchmarks(bench)
        if "calibration" in wanted:
            confirm_redo(bench, shards_in_play(bench))
        retire_leftovers(bench)
        self.refresh_problems()
        if "calibration" in wanted and not calibration_is_fresh(bench):
            self._launch(["calibration"])
        shortfall = self._evolve(wanted)
        if "training_set" in wanted:
            self.refresh_training_set()
        if shortfall:
            raise shortfall
        for student in bench.settings.students:
            if "adapters" in wanted and not adapter_is_fresh(bench, student):
                self._launch(["adapters"], student)
            if "scores" in wanted and not bench.store.is_fresh(
                bench.partition(SCORES, student), scores_inputs(bench, student)
            ):
                self._launch(["scores"], student)

    def refresh_problems(self) -> None:
        for shard in self._bench.shards:
            if not problems_are_fresh(self._bench, shard):
                self._launch(["problems"], shard)

    def refresh_training_set(self) -> None:
        if not self._bench.store.is_fresh(self._bench.partition(TRAINING_SET), training_set_inputs(self._bench)):
            self._launch(["training_set"])

    def _evolve(self, wanted: list[str]) -> CotevoError | None:
        """A shard that stops short does not hold up the next, unless the cause would stop that one too."""
        shortfall = None
        for shard in shards_in_play(self._bench):
            if stages := [stage for stage in stale_stages(self._bench, shard) if stage in wanted]:
                try:
                    self._launch(stages, shard)
                    raise_if_unfinished(self._bench, shard, stages[-1])
                except UnfinishedError as error:
                    shortfall = error
                    if error.stops_the_run:
                        break
        return shortfall

    def _assets_until(self, until: str | None) -> list[str]:
        settings = self._bench.settings
        assets = ["problems", "calibration", *shard_stages(settings), "training_set"]
        assets += ["adapters", "scores"] if settings.students else []
        if until is not None and until not in assets:
            raise InputError(f"{self._bench.name} has no asset named {until!r}.", suggest(until, assets))
        return assets[: assets.index(until) + 1] if until else assets

    @cached_property
    def _launcher(self) -> "Launcher":
        from ..assets.launcher import Launcher

        bench = self._bench
        return self.enter_context(Launcher(bench.project, bench.name, bench.shards, bench.options))

    def _launch(self, assets: list[str], partition: str | None = None) -> None:
        span = assets[0] if len(assets) == 1 else f"{assets[0]} to {assets[-1]}"
        say(f"Materializing {span}{f' [{partition}]' if partition else ''}")
        self.runs += 1
        for failed in self._launcher.materialize(assets, partition):
            say(f"Warning: {failed}.")
