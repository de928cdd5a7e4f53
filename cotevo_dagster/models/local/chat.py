"""A chat model in this process. Concurrent calls are decoded together."""

import asyncio
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from ...config.models import ModelConfig
from ...errors import InputError
from ..chat import ChatRequest, Reply
from .batches import new_batch, remove_row
from .generation import Generation, Writer
from .loading import context_length, load_template, load_weights, loading
from .packing import pack_for_cpu
from .worker import Worker


class _Call(NamedTuple):
    request: ChatRequest
    reply: Future[Reply]


class LocalChat:
    def __init__(self, config: ModelConfig, source: str, adapter: Path | None = None) -> None:
        self._config = config
        self._waiting: deque[_Call] = deque()
        self._worker = Worker(config.name, partial(_Decoder, config, source, adapter))

    @property
    def continues_prefix(self) -> bool:
        return self._config.continue_prefix is not False

    async def check(self) -> None:
        await self._worker.run(lambda _: None)

    async def complete(self, request: ChatRequest) -> Reply:
        call = _Call(request, Future())
        self._waiting.append(call)
        # If the worker is decoding already, it takes this call up, and the job below finds nothing to do.
        self._worker.submit(self._decode_all).add_done_callback(partial(_pass_on_failure, call.reply))
        return await asyncio.wrap_future(call.reply)

    def close(self) -> None:
        """Fails any waiting calls, and frees the weights. The model cannot be used again."""
        self._worker.close()

    def _decode_all(self, decoder: "_Decoder") -> None:
        if decoder.failure:
            raise decoder.failure.with_traceback(None)
        try:
            while self._waiting or decoder.rows:
                self._worker.raise_if_closed()
                decoder.advance(self._waiting)
        except Exception as error:
            # The cache may be half written. Every unanswered call has a job of its own, which now fails.
            decoder.failure = error
            raise


class _Decoder:
    def __init__(self, config: ModelConfig, source: str, adapter: Path | None) -> None:
        template = load_template(source, config.revision)
        model = load_weights(AutoModelForCausalLM, source, config.revision)
        if adapter:
            model = _with_adapter(model, adapter)
        if model.device.type == "cpu":
            pack_for_cpu(model)
        self._writer = Writer(config.name, model, template, context_length(model.config, config.context_tokens))
        self._batch = new_batch(model, config.batch_size)
        self.rows: list[tuple[Generation, Future[Reply]]] = []
        self.failure: Exception | None = None

    def advance(self, waiting: deque[_Call]) -> None:
        """One forward pass: over new prompts if there is room for any, else over every row's last token."""
        for row in reversed(range(len(self.rows))):
            if self.rows[row][1].cancelled():
                self._remove(row)
        if joining := self._admit(waiting):
            self._extend(self._batch.add([generation.prompt.tokens for generation in joining]))
        elif self.rows:
            self._extend(self._batch.step([generation.tokens[-1] for generation, _ in self.rows]))

    def _admit(self, waiting: deque[_Call]) -> list[Generation]:
        joining: list[Generation] = []
        while waiting and len(joining) < self._batch.room():
            request, future = waiting.popleft()
            if future.done():
                continue
            started = self._writer.start(request)
            if isinstance(started, Reply):
                _answer(future, started)
            else:
                joining.append(started)
                self.rows.append((started, future))
        return joining

    def _extend(self, logits: Tensor) -> None:
        """`logits` belong to the last rows."""
        first = len(self.rows) - len(logits)
        for row in reversed(range(first, len(self.rows))):
            generation, future = self.rows[row]
            if reply := self._writer.extend(generation, logits[row - first]):
                _answer(future, reply)
                self._remove(row)

    def _remove(self, row: int) -> None:
        remove_row(self.rows, row)
        self._batch.remove(row)


def _with_adapter(model: Any, adapter: Path) -> Any:
    from peft import PeftModel

    # PEFT would look for a missing folder on the hub.
    if not (adapter / "adapter_model.safetensors").is_file():
        raise InputError(f"There is no adapter in {adapter}.", "Train the student again.")
    with loading(str(adapter)):
        adapted = PeftModel.from_pretrained(model, adapter)
    # Merging is faster, but bfloat16 would round much of a small update away.
    return adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()


def _answer(future: Future[Reply], reply: Reply) -> None:
    with suppress(InvalidStateError):  # The caller has just cancelled.
        future.set_result(reply)


def _pass_on_failure(reply: Future[Reply], job: Future[None]) -> None:
    if error := job.exception():
        with suppress(InvalidStateError):  # The call was answered before the failure, or cancelled.
            reply.set_exception(error)
