"""Reading a JSON reply whose shape is up to the server: what is absent or of the wrong type is None."""

from typing import Any

from ..chat import Outcome, Reply

# Counts are stored in 64-bit columns and summed there.
_LARGEST_COUNT = 2**31


def value_at(document: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(step, str) and isinstance(document, dict):
            document = document.get(step)
        elif isinstance(step, int) and isinstance(document, list) and step < len(document):
            document = document[step]
        else:
            return None
    return document


def text_at(document: Any, *path: str | int) -> str:
    value = value_at(document, *path)
    return value if isinstance(value, str) else ""


def list_at(document: Any, *path: str | int) -> list[Any]:
    value = value_at(document, *path)
    return value if isinstance(value, list) else []


def number_at(document: Any, *path: str | int) -> float | None:
    value = value_at(document, *path)
    return float(value) if type(value) in (int, float) else None


def read_usage(document: Any) -> Reply:
    """A reply with no text yet: who answered, and what it cost."""
    prompt, completion, cost = (_amount(document, name) for name in ("prompt_tokens", "completion_tokens", "cost"))
    return Reply(
        Outcome.OK,
        reported_model=text_at(document, "model") or None,
        prompt_tokens=None if prompt is None else int(prompt),
        completion_tokens=None if completion is None else int(completion),
        reported_cost=cost,
    )


def _amount(document: Any, name: str) -> float | None:
    amount = number_at(document, "usage", name)
    return amount if amount is not None and 0 <= amount < _LARGEST_COUNT else None
