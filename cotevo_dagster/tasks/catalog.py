"""Tasks by name."""

from collections.abc import Callable

from ..errors import InputError
from .base import Task
from .choice import ChoiceTask
from .math import MathTask
from .number import NumberTask
from .text import TextTask

TASKS: dict[str, Callable[[], Task]] = {task.name: task for task in (NumberTask, MathTask, ChoiceTask, TextTask)}


def load_task(name: str) -> Task:
    """A new task, which the caller closes."""
    if name not in TASKS:
        raise InputError(f"There is no task named {name!r}.", f"Use one of {', '.join(TASKS)}.")
    return TASKS[name]()
