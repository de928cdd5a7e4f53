"""Running many problems' coroutines from a synchronous step."""

import asyncio
import signal
import threading
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and Dagster's cancel end the work at an await, and only then reach their usual handler.

    Dagster's handler raises wherever the thread happens to be, and an event loop swallows that.
    """
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) for number in numbers}
    caught: list[int] = []

    async def interruptible() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def cancel(number: int, _: object) -> None:
            caught.append(number)
            signal.signal(number, usual[signal.Signals(number)])
            loop.call_soon_threadsafe(task.cancel)

        for number in numbers:
            signal.signal(number, cancel)
        return await task

    try:
        return asyncio.run(interruptible())
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Results in order. If one raises, the rest are cancelled and its error is raised alone."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(item) for item in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
