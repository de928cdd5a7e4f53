"""An embedding model behind an endpoint."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...config.models import ModelConfig
from ..chat import Outcome, Reply
from .chat_body import merge
from .connection import Connection
from .document import list_at, number_at

_DEFAULT_CONTEXT_TOKENS = 512
_SPECIAL_TOKENS = 8
_SHORTEST_WINDOW = 4
_INPUTS_PER_REQUEST = 32
# Servers refuse an empty input.
_BLANK = "(blank)"

_Amount = TypeVar("_Amount", int, float)


class EndpointEmbedder:
    def __init__(self, connection: Connection, config: ModelConfig) -> None:
        self._connection = connection
        self._url = connection.url("embeddings")
        self._fields = {"model": config.name, **merge(connection.config.extra_body, config.extra_body)}
        # A token is at least a byte, so this fits whatever the tokenizer makes of digits and formulas.
        context = config.context_tokens or _DEFAULT_CONTEXT_TOKENS
        self._window_bytes = max(context - _SPECIAL_TOKENS, _SHORTEST_WINDOW)

    async def check(self) -> None:
        await self._connection.check()

    async def embed(self, texts: list[str]) -> tuple[Reply, NDArray[np.float32] | None]:
        """One attempt. A text's unit row is the mean of its windows, weighted by their length."""
        if not texts:
            return Reply(Outcome.OK, prompt_tokens=0, completion_tokens=0), np.empty((0, 0), np.float32)
        split = [split_windows(text, self._window_bytes) or [_BLANK] for text in texts]
        windows = [window for pieces in split for window in pieces]
        reply, rows = await self._fetch(windows)
        if reply.outcome is not Outcome.OK:
            return reply, None
        try:
            with np.errstate(all="raise", under="ignore"):
                return reply, _pool(rows, split)
        except (TypeError, ValueError, FloatingPointError):
            detail = "The reply does not hold one usable vector for each input."
            return replace(reply, outcome=Outcome.MALFORMED, detail=detail), None

    async def _fetch(self, windows: list[str]) -> tuple[Reply, list[list[Any]]]:
        """Requests go one after another, since the caller holds one of the endpoint's slots."""
        deadline = self._connection.deadline()
        total = Reply(Outcome.OK)
        rows: list[list[Any]] = []
        for start in range(0, len(windows), _INPUTS_PER_REQUEST):
            batch = windows[start : start + _INPUTS_PER_REQUEST]
            exchange = await self._connection.post(self._url, {**self._fields, "input": batch}, deadline)
            tokens = _add(total.prompt_tokens, exchange.reply.prompt_tokens)
            total = replace(
                exchange.reply,
                prompt_tokens=tokens,
                completion_tokens=None if tokens is None else 0,
                reported_cost=_add(total.reported_cost, exchange.reply.reported_cost),
            )
            if total.outcome is not Outcome.OK:
                break
            rows += _in_order(list_at(exchange.document, "data"), len(batch))
            if not all(rows[start:]):
                break
        return self._connection.clean(total), rows


def split_windows(text: str, limit: int) -> list[str]:
    """Pieces of at most `limit` bytes, cut between words where possible. Blank ones are left out."""
    windows = []
    start = 0
    while start < len(text):
        window = text[start : start + limit].encode(errors="replace")[:limit].decode(errors="ignore")
        gap = max(window.rfind(" "), window.rfind("\n")) + 1
        if start + len(window) < len(text) and gap > len(window) // 2:
            window = window[:gap]
        start += len(window)
        if window.strip():
            windows.append(window)
    return windows


def _in_order(items: list[Any], count: int) -> list[list[Any]]:
    """Each input's vector, or an empty one. An item with no index is taken to stand in its place."""
    by_index = {}
    for position, item in enumerate(items):
        index = number_at(item, "index")
        by_index[position if index is None else index] = list_at(item, "embedding")
    return [by_index.get(index, []) for index in range(count)]


def _pool(rows: list[list[Any]], split: list[list[str]]) -> NDArray[np.float32]:
    vectors = np.array(rows, dtype=np.float64)
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError("not a matrix of numbers")
    lengths = np.array([[len(window)] for pieces in split for window in pieces])
    starts = np.cumsum([0, *map(len, split[:-1])])
    return _unit(np.add.reduceat(_unit(vectors) * lengths, starts)).astype(np.float32)


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    norms: NDArray[np.float64] = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / norms


def _add(first: _Amount | None, second: _Amount | None) -> _Amount | None:
    return first if second is None else second + (first or 0)
