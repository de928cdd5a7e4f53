"""The stored tables and their columns. Together with the journal's entries, this is the storage format."""

from dataclasses import dataclass
from typing import Literal

FORMAT_VERSION = 1

Scope = Literal["datasets", "experiments"]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    scope: Scope = "experiments"
    append_only: bool = False
    """Every file counts, where otherwise only the current revision does."""


def _columns(**by_type: str) -> dict[str, str]:
    return {name: _TYPES[kind] for kind, names in by_type.items() for name in names.split()}


_TYPES = {
    "text": "VARCHAR",
    "texts": "VARCHAR[]",
    "whole": "BIGINT",
    "real": "DOUBLE",
    "flag": "BOOLEAN",
    "time": "TIMESTAMP",
    "notes": "MAP(VARCHAR, VARCHAR)",
    "parents": "STRUCT(parent_id VARCHAR, role VARCHAR)[]",
    "standings": "STRUCT(candidate_id VARCHAR, novelty DOUBLE, local_competition DOUBLE, on_front BOOLEAN)[]",
    "messages": "STRUCT(role VARCHAR, content VARCHAR)[]",
}

_PROBLEM = _columns(text="dataset shard problem_id version question answer file", texts="choices", whole="row")

SHARD_MAP = Table("shard_map", _columns(text="problem_id shard"), "datasets", append_only=True)
SOURCE = Table("source", _PROBLEM, "datasets")
PROBLEMS = Table("problems", _PROBLEM, "datasets")

PLANS = Table("plans", _columns(text="experiment config", whole="round"))
BREADTH = Table("breadth", _columns(text="experiment", real="depth"))
CALIBRATION = Table(
    "calibration",
    _columns(
        text="experiment tokenizer",
        real="shortest longest",
        whole="chains",
        flag="frozen",
        texts="model_names sampled covers",
    ),
)
KNOWLEDGE = Table(
    "knowledge", _columns(text="experiment shard problem_id problem_version", texts="facts withheld call_ids")
)
POPULATIONS = Table(
    "populations",
    _columns(
        text="experiment shard problem_id problem_version state suspended_by",
        whole="round generation",
        texts="members born",
        standings="standings",
    ),
)
CANDIDATES = Table(
    "candidates",
    _columns(
        text="experiment dataset shard candidate_id problem_id problem_version operator model model_name strategy"
        " reasoning response run_id",
        whole="round generation slot",
        parents="parents",
        texts="call_ids",
        notes="notes",
        time="written_at",
    ),
    append_only=True,
)
VERDICTS = Table(
    "verdicts",
    _columns(
        text="experiment shard candidate_id scorer status reason answer run_id",
        whole="sequence tokens knowledge_score",
        real="fitness exact_match length_score",
        texts="judge_call_ids",
        time="written_at",
    ),
    append_only=True,
)
SAMPLES = Table(
    "samples",
    _columns(
        text="experiment shard sample_id candidate_id problem_id problem_version operator model"
        " question prompt reasoning response answer",
        whole="round generation",
        real="fitness",
    ),
)
TRAINING_SET = Table(
    "training_set",
    _columns(text="experiment sample_id problem_id split reason prompt reasoning response"),
)
ADAPTERS = Table(
    "adapters",
    _columns(
        text="experiment student adapter_id base_model folder run_id",
        texts="sample_ids too_long",
        whole="steps supervised_tokens",
        real="first_loss final_loss",
    ),
)
SCORES = Table(
    "scores",
    _columns(text="experiment student adapter_id benchmark metric", real="value ci_low ci_high", whole="n"),
)
PREDICTIONS = Table(
    "predictions",
    _columns(text="experiment student adapter_id benchmark problem_id call_id outcome answer", flag="correct"),
)

QUERIED = (
    PROBLEMS,
    PLANS,
    CALIBRATION,
    KNOWLEDGE,
    POPULATIONS,
    CANDIDATES,
    VERDICTS,
    SAMPLES,
    TRAINING_SET,
    ADAPTERS,
    SCORES,
    PREDICTIONS,
)

JOURNAL_COLUMNS = _columns(
    text="kind call_id experiment run_id problem_id purpose model model_name revision endpoint reported_model"
    " prefix outcome detail reasoning content",
    whole="round generation attempt max_tokens prompt_tokens completion_tokens",
    real="temperature top_p cost seconds",
    messages="messages",
    time="at",
)
