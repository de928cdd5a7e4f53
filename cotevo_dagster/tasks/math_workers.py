"""Processes that compare formulas. SymPy can compute for ever, and only a process can be stopped."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.process import BaseProcess

from pebble import ProcessExpired, ProcessPool

from ..errors import CotevoError
from .base import GradingTimeoutError

# A comparison takes milliseconds. The second worker keeps the queue moving while one is stuck.
_WORKERS = 2


class MathWorkers:
    """Started by the first comparison. Safe to share between threads and event loops."""

    def __init__(self, cpu_seconds: float) -> None:
        self._cpu_seconds = cpu_seconds
        self._pool: ProcessPool | None = None
        self._lock = threading.Lock()

    async def compare(self, gold: str, answer: str) -> bool:
        future = self._running_pool().schedule(_compare, args=(gold, answer, self._cpu_seconds))
        try:
            return await asyncio.wrap_future(future)
        except ProcessExpired as error:
            raise GradingTimeoutError(f"No verdict within {self._cpu_seconds:g} s of CPU time") from error
        except BrokenProcessPool as error:
            raise CotevoError(
                "The processes that compare math answers ended unexpectedly.",
                "Check that memory is free and that `python -c 'import math_verify'` works, then run again.",
            ) from error

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _running_pool(self) -> ProcessPool:
        with self._lock:
            if self._pool is None or not self._pool.active:
                self._stop()
                self._pool = ProcessPool(
                    _WORKERS, initializer=_start_worker, context=multiprocessing.get_context("spawn")
                )
            return self._pool

    def _stop(self) -> None:
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()
            self._pool = None


def _start_worker() -> None:
    # Python's own handlers wait for the running operation, which may be one endless multiplication.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
    from .equivalence import equivalent

    # Loads the parser and SymPy's lazy parts before any answer's clock runs.
    equivalent("(x+1)^2", "x^2+2x+1")


def _exit_after(parent: BaseProcess) -> None:
    parent.join()
    os._exit(0)


def _compare(gold: str, answer: str, cpu_seconds: float) -> bool:
    from .equivalence import equivalent

    # The kernel ends the process, also if its parent is gone. CPU time keeps a busy machine out of the grade.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        return equivalent(gold, answer)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
