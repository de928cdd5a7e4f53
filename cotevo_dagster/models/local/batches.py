"""The attention caches of sequences that are decoded together. Each method returns next-token logits."""

from typing import Any, Protocol

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

_REMEMBERED_PROMPT_TOKENS = 8192
_ROOM_TO_GROW = 128


class Batch(Protocol):
    def room(self) -> int:
        """How many prompts the next `add` may take."""

    def add(self, prompts: list[list[int]]) -> Tensor:
        """The new rows come last."""

    def remove(self, row: int) -> None:
        """The last row takes its place."""

    def step(self, tokens: list[int]) -> Tensor: ...


def new_batch(model: Any, size: int) -> Batch:
    layers = DynamicCache(config=model.config).layers
    plain = all(type(layer) is DynamicLayer for layer in layers)
    return RollingBatch(model, size) if plain else FixedBatch(model, size)


class RollingBatch:
    """For full attention. Rows come and go between steps, and no padding is ever fed to the model."""

    def __init__(self, model: Any, size: int) -> None:
        self._model, self._size = model, size
        self._lengths: list[int] = []
        self._layers: list[_RowsLayer] = []
        self._recent: list[tuple[list[int], DynamicCache]] = []

    def room(self) -> int:
        return min(1, self._size - len(self._lengths))

    def add(self, prompts: list[list[int]]) -> Tensor:
        [prompt] = prompts
        cache = self._cache_of_known_start(prompt)
        logits = _forward(self._model, [prompt[cache.get_seq_length() :]], cache)
        self._remember(prompt, cache)
        states = [(keys, values) for keys, values, _ in cache]
        self._layers = self._layers or [_RowsLayer(*pair, self._size) for pair in states]
        for layer, (keys, values) in zip(self._layers, states, strict=True):
            layer.write_row(len(self._lengths), keys, values)
        self._lengths.append(len(prompt))
        return logits

    def remove(self, row: int) -> None:
        last = len(self._lengths) - 1
        if row != last:
            for layer in self._layers:
                layer.copy_row(last, row, self._lengths[last])
        remove_row(self._lengths, row)
        if not self._lengths:
            self._layers = []

    def step(self, tokens: list[int]) -> Tensor:
        positions = torch.tensor(self._lengths, device=self._model.device)
        rows, longest = torch.arange(len(tokens), device=positions.device), max(self._lengths)
        for layer in self._layers:
            layer.aim(rows, positions, longest)
        mask = torch.arange(longest + 1, device=positions.device) <= positions[:, None]
        self._lengths = [length + 1 for length in self._lengths]
        return _forward(
            self._model,
            [[token] for token in tokens],
            Cache(layers=[*self._layers]),
            attention_mask=mask,
            position_ids=positions[:, None],
        )

    def _cache_of_known_start(self, prompt: list[int]) -> DynamicCache:
        """Prompts share instructions, and often the whole question."""
        # The last token is always computed, for its logits.
        matches = [(_shared_length(prompt[:-1], tokens), cache) for tokens, cache in self._recent]
        length, best = max(matches, key=lambda match: match[0], default=(0, None))
        if not length or best is None:
            return DynamicCache()
        return DynamicCache([(keys[:, :, :length], values[:, :, :length]) for keys, values, _ in best])

    def _remember(self, prompt: list[int], cache: DynamicCache) -> None:
        self._recent = [entry for entry in self._recent if entry[0] != prompt] + [(prompt, cache)]
        while sum(len(tokens) for tokens, _ in self._recent) > _REMEMBERED_PROMPT_TOKENS:
            del self._recent[0]


class _RowsLayer(DynamicLayer):
    """Rows of unequal length, written in place. Its parent copies the whole cache for every token."""

    def __init__(self, keys: Tensor, values: Tensor, most_rows: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        # Keys and values, each shaped [row, head, position, channel].
        self._stores = [states.new_zeros(0, states.shape[1], 0, states.shape[3]) for states in (keys, values)]
        self._most_rows = most_rows
        self.is_initialized = True

    def write_row(self, row: int, keys: Tensor, values: Tensor) -> None:
        self._reserve(row + 1, keys.shape[2])
        for store, states in zip(self._stores, (keys, values), strict=True):
            store[row, :, : states.shape[2]] = states[0]

    def copy_row(self, source: int, target: int, length: int) -> None:
        for store in self._stores:
            store[target, :, :length] = store[source, :, :length]

    def aim(self, rows: Tensor, positions: Tensor, longest: int) -> None:
        """Says where the next `update` writes."""
        self._reserve(len(rows), longest + 1)
        self._rows, self._positions, self._longest = rows, positions, longest

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        for store, states in zip(self._stores, (key_states, value_states), strict=True):
            store[self._rows, :, self._positions] = states[:, :, 0]
        keys, values = (store[: len(self._rows), :, : self._longest + 1] for store in self._stores)
        return keys, values

    def get_seq_length(self) -> int:
        return self._longest

    def _reserve(self, rows: int, length: int) -> None:
        held_rows, _, held_length, _ = self._stores[0].shape
        more_rows = min(2 * rows, self._most_rows) - held_rows if rows > held_rows else 0
        more_length = length + _ROOM_TO_GROW - held_length if length > held_length else 0
        if more_rows or more_length:
            growth = (0, 0, 0, more_length, 0, 0, 0, more_rows)
            self._stores = [torch.nn.functional.pad(store, growth) for store in self._stores]


class FixedBatch:
    """For sliding windows and recurrent layers, whose caches cannot be joined. Rows only leave."""

    def __init__(self, model: Any, size: int) -> None:
        self._model, self._size = model, size
        self._rows: list[int] = []

    def room(self) -> int:
        return 0 if self._rows else self._size

    def add(self, prompts: list[list[int]]) -> Tensor:
        longest = max(map(len, prompts))
        padding = torch.tensor([longest - len(prompt) for prompt in prompts], device=self._model.device)
        self._mask = (torch.arange(longest, device=padding.device) >= padding[:, None]).long()
        self._cache = DynamicCache(config=self._model.config)
        self._rows = list(range(len(prompts)))
        return self._feed([prompt[:1] * (longest - len(prompt)) + prompt for prompt in prompts])

    def remove(self, row: int) -> None:
        remove_row(self._rows, row)
        if not self._rows:
            del self._cache

    def step(self, tokens: list[int]) -> Tensor:
        if len(self._rows) < len(self._mask):
            kept: Any = torch.tensor(self._rows, device=self._mask.device)
            self._cache.reorder_cache(kept)
            self._mask, self._rows = self._mask[kept], list(range(len(kept)))
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return self._feed([[token] for token in tokens])

    def _feed(self, tokens: list[list[int]]) -> Tensor:
        positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, -len(tokens[0]) :]
        return _forward(self._model, tokens, self._cache, attention_mask=self._mask, position_ids=positions)


def remove_row(rows: list[Any], row: int) -> None:
    """Moves one row instead of all that follow."""
    rows[row] = rows[-1]
    rows.pop()


def _forward(model: Any, tokens: list[list[int]], cache: Cache, **inputs: Tensor) -> Tensor:
    input_ids = torch.tensor(tokens, device=model.device)
    logits: Tensor = model(input_ids=input_ids, cache=cache, use_cache=True, logits_to_keep=1, **inputs).logits
    return logits[:, -1].float()


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
