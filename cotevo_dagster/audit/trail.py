"""One sample's whole history: its problem, its ancestors, and the calls that made and judged each."""

import re
from dataclasses import asdict
from typing import Any

from ..errors import InputError
from ..models.journal import Journal
from ..records import SampleId
from ..warehouse.store import Partition, Row, Store
from ..warehouse.tables import CANDIDATES, PROBLEMS, SAMPLES, VERDICTS

_SAMPLE_ID = re.compile(r"([A-Za-z0-9][\w.-]*)\.(\d+)\.([0-9a-f]+)", re.ASCII)
_CANDIDATE_FIELDS = (
    "candidate_id round generation operator model model_name strategy parents notes reasoning response run_id"
)
_VERDICT_FIELDS = "status reason answer fitness exact_match length_score knowledge_score tokens"
_CALL_FIELDS = (
    "call_id purpose model model_name reported_model endpoint messages prefix temperature max_tokens outcome"
    " reasoning content prompt_tokens completion_tokens cost at run_id"
)


def trace_sample(store: Store, journal: Journal, text: str) -> dict[str, Any]:
    """Works for any sample that was ever chosen, also after a redo or an edit has replaced it."""
    parts = _SAMPLE_ID.fullmatch(text.strip())
    sample_id = SampleId(*parts.groups()) if parts else None
    family = _family(store, sample_id) if sample_id else {}
    if not sample_id or not family:
        raise InputError(
            f"This project has no sample {text[:100]!r}.",
            'Take a sample_id from an exported line, or from: cotevo sql "SELECT sample_id FROM samples"',
        )
    own = family[sample_id.candidate_id]
    ancestors = sorted(_ancestors(own, family), key=lambda row: (-row["round"], -row["generation"], row["slot"]))
    samples = store.select(Partition(SAMPLES, sample_id.experiment, sample_id.shard))
    return {
        "sample_id": str(sample_id),
        "experiment": sample_id.experiment,
        "current": any(store.query(f"{samples} WHERE sample_id = ?", str(sample_id))),
        "problem_id": own["problem_id"],
        "problem": _problem(store, own),
        **_describe(own, journal),
        "ancestors": [_describe(row, journal) for row in ancestors],
    }


def _family(store: Store, sample_id: SampleId) -> dict[str, Row]:
    """Every candidate of the sample's problem, with its latest verdict."""
    candidates = store.select(Partition(CANDIDATES, sample_id.experiment, sample_id.shard))
    verdicts = store.select(Partition(VERDICTS, sample_id.experiment, sample_id.shard))
    rows = store.query(
        f"WITH made AS NOT MATERIALIZED ({candidates}) SELECT * FROM made"
        f" JOIN (SELECT * EXCLUDE (experiment, shard, run_id, written_at) FROM ({verdicts})) USING (candidate_id)"
        " WHERE problem_id IN (SELECT problem_id FROM made WHERE candidate_id = ?) ORDER BY sequence",
        sample_id.candidate_id,
    )
    return {row["candidate_id"]: row for row in rows}


def _ancestors(own: Row, family: dict[str, Row]) -> list[Row]:
    found: dict[str, Row] = {}
    waiting = [own]
    while waiting:
        for parent in waiting.pop()["parents"]:
            if (key := parent["parent_id"]) not in found:
                found[key] = family[key]
                waiting.append(family[key])
    return list(found.values())


def _problem(store: Store, candidate: Row) -> Row:
    """The problem as it was when the candidate was made, and where it last stood so in its file."""
    revisions = store.select(Partition(PROBLEMS, candidate["dataset"], candidate["shard"]), history=True)
    matches = store.query(
        f'SELECT dataset, file, "row", question, choices, answer FROM ({revisions})'
        " WHERE problem_id = ? AND version = ?",
        candidate["problem_id"],
        candidate["problem_version"],
    )
    return list(matches)[-1]


def _describe(row: Row, journal: Journal) -> Row:
    entries = filter(None, map(journal.call, (*row["call_ids"], *row["judge_call_ids"])))
    calls = [_pick(asdict(entry), _CALL_FIELDS) for entry in entries]
    return _pick(row, _CANDIDATE_FIELDS) | _pick(row, _VERDICT_FIELDS) | {"calls": calls}


def _pick(row: Row, names: str) -> Row:
    return {name: row[name] for name in names.split()}
