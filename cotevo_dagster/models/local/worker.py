"""A thread that owns one model, so that the event loop never waits for it."""

import asyncio
import atexit
import gc
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import torch

from ...errors import CotevoError
from ..chat import ModelUnusableError

Model = TypeVar("Model")
Result = TypeVar("Result")

# Time for a forward pass to end. A download is not waited for.
_SECONDS_TO_STOP = 10


class Worker(Generic[Model]):
    """Loads the model for the first job, and runs jobs in order."""

    def __init__(self, name: str, load: Callable[[], Model]) -> None:
        self._name, self._load = name, load
        self._jobs: SimpleQueue[tuple[Callable[[Model], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=f"model {name}", daemon=True)
        self._lock = threading.Lock()
        self._closed = False
        self._model: Model | None = None
        self._load_error: CotevoError | None = None

    def submit(self, job: Callable[[Model], Result]) -> Future[Result]:
        """The future fails only with a CotevoError."""
        future: Future[Result] = Future()
        with self._lock:
            self.raise_if_closed()
            if self._thread.ident is None:
                self._thread.start()
                # Python aborts if it exits while a thread is inside torch.
                atexit.register(self.close)
            self._jobs.put((job, future))
        return future

    async def run(self, job: Callable[[Model], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(job))

    def raise_if_closed(self) -> None:
        """A long job calls this between its steps."""
        if self._closed:
            raise ModelUnusableError(f"The model {self._name} has been closed.", "Run the command again.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._jobs.put(None)
        atexit.unregister(self.close)
        if self._thread.is_alive():
            self._thread.join(_SECONDS_TO_STOP)

    def _serve(self) -> None:
        for job, future in iter(self._jobs.get, None):
            if not future.set_running_or_notify_cancel():
                continue
            try:
                with torch.no_grad():
                    future.set_result(job(self._loaded()))
            except Exception as error:  # noqa: BLE001 - the caller gets it
                # The frames would keep the weights alive for as long as the error is.
                traceback.clear_frames(error.__traceback__)
                future.set_exception(error if isinstance(error, CotevoError) else self._unusable(error))
        self._model = None
        gc.collect()
        torch.cuda.empty_cache()

    def _loaded(self) -> Model:
        self.raise_if_closed()
        if self._load_error:
            raise self._load_error.with_traceback(None)
        if self._model is None:
            try:
                self._model = self._load()
            except CotevoError as error:
                self._load_error = error
                raise
        return self._model

    def _unusable(self, error: Exception) -> ModelUnusableError:
        unusable = ModelUnusableError(
            f"The model {self._name} failed: {type(error).__name__}: {error}",
            "If memory ran out, lower its batch_size or max_tokens. Otherwise serve it from an endpoint.",
        )
        unusable.__cause__ = error
        return unusable
