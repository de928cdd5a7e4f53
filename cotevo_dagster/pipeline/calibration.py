"""The `calibration` asset: length bounds, measured once on chains that the initial pools then reuse."""

from collections import Counter

from ..errors import CotevoError, InputError
from ..methods.cot_evo.case import Case
from ..methods.cot_evo.drafts import Draft
from ..methods.cot_evo.evolution import attempt
from ..methods.cot_evo.fitness import calibrate_bounds
from ..methods.cot_evo.pool import draft_for, plan_pool, write_initial
from ..models.breaker import remedy_for
from ..models.budget import CapReachedError
from ..models.calls import CallFailedError, SuspendedError
from ..models.chat import PASSING, Outcome
from ..records import Problem
from ..warehouse.store import Row
from ..warehouse.tables import CALIBRATION
from . import loop
from .bounds import calibration_inputs, calibration_sample, valid_tiers
from .breadth import give_every_problem_a_try
from .results import Check, Published, preview
from .teachers import open_lab, tokenizer_name
from .workbench import Workbench

_ENOUGH_CHAINS = 20
ENOUGH_CHAINS = Check("enough_chains", f"The bounds were set by hand, or rest on {_ENOUGH_CHAINS} chains or more.")


def calibration_is_fresh(bench: Workbench) -> bool:
    tiers = valid_tiers(bench)
    if any(tier["frozen"] for tier in tiers):
        return True
    covered = {version for tier in tiers for version in tier["covers"]}
    return bool(tiers) and all(problem.version in covered for problem in calibration_sample(bench))


def publish_calibration(bench: Workbench) -> Published:
    with bench.claim(f"the calibration of {bench.name}"):
        tiers = valid_tiers(bench)
        if not calibration_is_fresh(bench):
            tiers = [*(tier for tier in tiers if tier["covers"]), _new_tier(bench)]
        revision = bench.store.publish(bench.partition(CALIBRATION), tiers, inputs=calibration_inputs(bench))
    latest = tiers[-1]
    counts = {key: latest[key] for key in ("shortest", "longest", "chains", "tokenizer")}
    enough = bool(bench.settings.length_bounds) or latest["chains"] >= _ENOUGH_CHAINS
    shown = preview(tiers, "shortest", "longest", "chains", "tokenizer", "frozen")
    return Published(revision, counts, shown, {ENOUGH_CHAINS: enough})


def _new_tier(bench: Workbench) -> Row:
    tier: Row = {"experiment": bench.name, "tokenizer": tokenizer_name(bench)}
    if bench.settings.length_bounds:
        shortest, longest = bench.settings.length_bounds
        measured = {"chains": 0, "model_names": [], "sampled": [], "covers": []}
        return tier | measured | {"shortest": shortest, "longest": longest, "frozen": True}

    sample = calibration_sample(bench)
    if not sample:
        raise InputError(
            f"Every problem of {bench.settings.dataset} is held out, so none is left to evolve.",
            f"Add problems, or lower validation in [experiments.{bench.name}].",
        )
    with bench.claim_teachers("the calibration"):
        lengths, capped = loop.run(_measure(bench, sample))
    versions = [problem.version for problem in sample]
    few = len(sample) < bench.settings.calibration_problems
    return (
        tier
        | calibrate_bounds(lengths)._asdict()
        | {
            "chains": len(lengths),
            "model_names": sorted(
                {bench.project.config.models[thinker.model].name for thinker in bench.settings.thinkers}
            ),
            "sampled": versions,
            "covers": versions if few and not capped else [],
            "frozen": not few and not capped,
        }
    )


async def _measure(bench: Workbench, sample: list[Problem]) -> tuple[list[int], bool]:
    """The lengths of the sample's plain chains, and whether a cap cut the measuring short."""
    async with open_lab(bench) as lab:
        await give_every_problem_a_try(bench, lab)
        cases = [Case(lab, problem) for problem in sample]
        drafts = [draft_for(case, seat) for case in cases for seat in plan_pool(case) if not seat.informed]
        drafts.sort(key=lambda draft: draft.slot)
        failures: Counter[tuple[str, str, str]] = Counter()
        lengths = []

        async def write(draft: Draft) -> None:
            failure = await attempt(draft, write_initial)
            if isinstance(failure, CallFailedError):
                failures[draft.model, failure.entry.outcome, failure.entry.detail or ""] += 1
            elif failure:
                failures[draft.model, failure.cause, failure.detail or ""] += 1
            else:
                lengths.append(lab.count_tokens(draft.text))
            progress.advance(int(not isinstance(failure, SuspendedError)), note=str(lab.gateway.dispatcher.meter))

        with bench.progress("calibration", len(drafts), "chain") as progress:
            await loop.together(map(write, drafts))
        fault = lab.gateway.fault()
    capped = isinstance(fault, CapReachedError)
    suspended = sum(count for (_, cause, _), count in failures.items() if cause in PASSING)
    if fault and not (capped and lengths):
        raise fault
    if not capped and (not lengths or 2 * suspended > len(drafts)):
        model, outcome, detail = failures.most_common(1)[0][0]
        raise CotevoError(
            f"Calibration got {len(lengths)} of {len(drafts)} chains. Most calls ended as {outcome}. {detail}".strip(),
            remedy_for(Outcome(outcome), model),
        )
    return lengths, capped
