"""Where each experiment stands: progress, spend and failures. It reads manifests and totals, not rows."""

from collections import Counter
from typing import Any

from ..config.loading import Project
from ..models.billing import total_charge
from ..models.calls import SCORING
from ..models.chat import Outcome
from ..models.coordinator import Coordinator
from ..models.journal import Journal
from ..models.journal_index import Total
from ..warehouse.store import Partition, Revision, Store
from ..warehouse.tables import POPULATIONS, SAMPLES, SCORES, SOURCE, TRAINING_SET


def project_standing(
    project: Project, names: list[str], store: Store, journal: Journal, coordinator: Coordinator
) -> dict[str, Any]:
    totals = journal.index.totals()
    experiments = [
        _experiment(project, store, name, [total for total in totals if total.experiment == name])
        | {"running": coordinator.update(f"activity/{name}", lambda ledger: ledger.others)}
        for name in names
    ]
    return {"experiments": experiments, "spend": _spend(project, totals) | project.config.budget.model_dump()}


def _experiment(project: Project, store: Store, name: str, totals: list[Total]) -> dict[str, Any]:
    settings = project.experiment(name)
    source = store.current(Partition(SOURCE, settings.dataset))
    samples = [each for shard in store.keys(SAMPLES, name) if (each := store.current(Partition(SAMPLES, name, shard)))]
    training_set = store.current(Partition(TRAINING_SET, name))
    by_shard = [_generations(store, name, shard) for shard in store.keys(POPULATIONS, name)]
    stages = [stage for shard in by_shard for stage in shard]
    failed_calls: Counter[str] = Counter()
    for total in totals:
        # A student's unfinished replies are part of its score, not failures of the run.
        if total.outcome != Outcome.OK and total.purpose != SCORING:
            failed_calls[total.outcome] += total.calls
    return {
        "experiment": name,
        "problems": source.rows if source else None,
        "shards": len(source.facts["shards"]) if source else None,
        "shards_finished": sum(revision.complete for revision in samples),
        "samples": sum(revision.rows for revision in samples),
        "training_set": training_set.facts["counts"] if training_set else None,
        "generations": [
            _generation(number, [stage for stage in stages if stage.facts["generation"] == number])
            for number in sorted({stage.facts["generation"] for stage in stages})
        ],
        "suspended": _added([shard[-1] for shard in by_shard if shard], "suspended_by"),
        "lost_chains": _added(stages, "unusable"),
        "failed_calls": dict(failed_calls.most_common()),
        "spend": _spend(project, totals) | {"max_cost": settings.max_cost, "max_tokens": settings.max_tokens},
        "scores": [row for student in settings.students for row in store.rows(Partition(SCORES, name, student))],
    }


def _generations(store: Store, name: str, shard: str) -> list[Revision]:
    stages = store.stages(Partition(POPULATIONS, name, shard))
    revisions = filter(None, (store.current(Partition(POPULATIONS, name, shard, stage)) for stage in stages))
    return sorted(revisions, key=lambda revision: revision.facts["generation"])


def _generation(number: int, shards: list[Revision]) -> dict[str, int]:
    counts = {key: sum(shard.facts[key] for shard in shards) for key in ("solved", "converged", "new_chains")}
    return {"generation": number, "problems": sum(shard.rows for shard in shards), **counts}


def _added(revisions: list[Revision], fact: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for revision in revisions:
        counts.update(revision.facts[fact])
    return dict(counts.most_common())


def _spend(project: Project, totals: list[Total]) -> dict[str, Any]:
    fields = ("calls", "prompt_tokens", "completion_tokens", "cost")
    charge = total_charge(totals, project.config.models)
    spend = {field: sum(getattr(total, field) for total in totals) for field in fields}
    return spend | {"charged_tokens": charge.tokens, "charged_cost": charge.cost}
