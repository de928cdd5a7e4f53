"""Why a shard's stage is unfinished."""

from ..errors import CotevoError
from ..models.calls import CAP_REACHED, NOT_REACHED
from .stages import evolution_stages, stage_partition
from .workbench import Workbench


class UnfinishedError(CotevoError):
    """What was finished is published, and the next run takes up the rest."""

    stops_the_run = False


class StoppedError(UnfinishedError):
    """Other shards would meet the same fault. A cap is no such fault: they may have replies to publish."""

    stops_the_run = True


def raise_if_unfinished(bench: Workbench, shard: str, stage: str) -> None:
    """Problems outside a trial are not expected to finish."""
    stage = evolution_stages(bench.settings)[-1] if stage == "samples" else stage
    revision = bench.store.current(stage_partition(bench, shard, stage))
    if revision is None or revision.complete:
        return
    causes = dict(revision.facts["suspended_by"])
    if revision.facts["fault"]:
        raise (UnfinishedError if CAP_REACHED in causes else StoppedError)(*revision.facts["fault"])
    if bench.options.limit is not None:
        causes.pop(NOT_REACHED, None)
    if causes:
        by_cause = ", ".join(f"{count} by {cause}" for cause, count in causes.items())
        raise UnfinishedError(
            f"Shard {shard} is unfinished, with problems suspended: {by_cause}.",
            f"Run `cotevo run {bench.name}` again to take them up. Nothing that was answered is paid for twice.",
        )
