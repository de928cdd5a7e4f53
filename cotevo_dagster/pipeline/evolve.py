"""The `knowledge`, `initial_pool` and `population_gen_N` assets of one shard."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import CotevoError
from ..methods.cot_evo.case import Knowledge
from ..methods.cot_evo.evolution import Evolution
from ..methods.cot_evo.population import Population, State
from ..models.budget import CapReachedError
from ..models.calls import NOT_REACHED, SuspendedError
from ..records import Problem
from ..warehouse.tables import CALIBRATION, PROBLEMS
from . import loop
from .bounds import Bounds, valid_tiers
from .breadth import spend_breadth_first
from .chains import load_populations, save_chains
from .generations import Stamp, publish_knowledge, publish_population
from .problems import published_to_evolve, trial_ids
from .redo import confirm_redo
from .results import Published
from .stages import evolution_stages, shared_inputs, stage_partition
from .teachers import open_lab
from .workbench import Workbench


@dataclass
class _History:
    problem: Problem
    knowledge: Knowledge | SuspendedError | None = None
    populations: dict[int, Population] = field(default_factory=dict)


def evolve_shard(bench: Workbench, shard: str, selected: set[str]) -> Iterator[tuple[str, Published]]:
    """Publishes the selected stages in order. Each unbroken run of them starts from the stored stage before it."""
    stages = evolution_stages(bench.settings)
    if not bench.store.current(bench.partition(PROBLEMS, shard)):
        raise _missing(bench, "problems", shard)
    if not valid_tiers(bench):
        raise _missing(bench, CALIBRATION.name, shard)
    confirm_redo(bench, [shard])
    if selected.issuperset(stages[-1:]):
        spend_breadth_first(bench)
    with bench.claim_shard(shard):
        for first, last in _unbroken_runs([stage in selected for stage in stages]):
            if first > 1 and not bench.store.current(stage_partition(bench, shard, stages[first - 1])):
                raise _missing(bench, stages[first - 1], shard)
            yield from _evolve_span(bench, shard, with_knowledge=first == 0, generations=range(max(first - 1, 0), last))


def _unbroken_runs(selected: list[bool]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for place in (place for place, chosen in enumerate(selected) if chosen):
        runs.append((runs.pop()[0] if runs and runs[-1][1] == place - 1 else place, place))
    return runs


def _evolve_span(
    bench: Workbench, shard: str, with_knowledge: bool, generations: range
) -> Iterator[tuple[str, Published]]:
    shared = shared_inputs(bench, shard)
    problems = published_to_evolve(bench, shard)
    with bench.claim_teachers(f"shard {shard}"):
        histories, fault = loop.run(_evolve_all(bench, shard, problems, with_knowledge, generations))

    populations = [population for history in histories for population in history.populations.values()]
    save_chains(bench, shard, (chain for each in populations for chain in (*each.members, *each.born)))
    # A cap suspends exactly the problems that it touched. Any other fault may have spoilt those that finished.
    stamp = Stamp(shard, shared, fault, sound=fault is None or isinstance(fault, CapReachedError))
    if with_knowledge:
        yield publish_knowledge(bench, stamp, [(history.problem, history.knowledge) for history in histories])
    for generation in generations:
        outcomes = [(history.problem, history.populations[generation]) for history in histories]
        yield publish_population(bench, stamp, generation, outcomes)


async def _evolve_all(
    bench: Workbench, shard: str, problems: list[Problem], with_knowledge: bool, generations: range
) -> tuple[list[_History], CotevoError | None]:
    """Each problem moves through its generations at its own pace, so that no stage waits for its slowest call."""
    settings, first = bench.settings, generations.start
    stored = load_populations(bench, shard, evolution_stages(settings)[first]) if first else {}
    chains_each = sum(settings.children if generation else settings.population for generation in generations) or 1
    trial = trial_ids(bench)
    shown = {problem.problem_id for problem in problems if trial is None or problem.problem_id in trial}

    async def evolve(evolution: Evolution) -> _History:
        problem = evolution.case.problem
        history, left = _History(problem), chains_each * (problem.problem_id in shown)

        def count(chains: int = 1) -> None:
            nonlocal left
            chains = min(chains, left)
            left -= chains
            progress.advance(chains, note=str(lab.gateway.dispatcher.meter))

        evolution.on_chain = count
        unreached = Population(state=State.SUSPENDED, suspended_by=NOT_REACHED)
        population = await evolution.resume(stored.get((problem.problem_id, problem.version), unreached), first)
        for generation in generations:
            population = await (evolution.advance(population, generation) if generation else evolution.start())
            history.populations[generation] = population
        if with_knowledge and settings.uses_knowledge:
            try:
                history.knowledge = await evolution.case.recall_knowledge(settings.population)
            except SuspendedError as suspension:
                history.knowledge = suspension
        if population.state is not State.SUSPENDED:
            count(left)
        return history

    async with open_lab(bench) as lab:
        bounds = Bounds(bench, lab)
        with bench.progress(f"shard {shard}", chains_each * len(shown), "chain") as progress:
            histories = await loop.together(evolve(bounds.evolution(problem)) for problem in problems)
        fault = lab.gateway.fault()
        if fault and not isinstance(fault, CapReachedError) and not lab.gateway.dispatcher.meter.answered:
            # Nothing was gained, so whatever is published stays.
            raise fault
    return histories, fault


def _missing(bench: Workbench, asset: str, shard: str) -> CotevoError:
    return CotevoError(
        f"Shard {shard} needs {asset}, which is missing or was made for other settings.",
        f"Materialize {asset} first, or run `cotevo run {bench.name}`.",
    )
