"""A whole cotevo.toml, and the references between its tables."""

import difflib
import re
from collections.abc import Collection, Iterator
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from .base import Name, Table
from .datasets import DatasetConfig
from .experiments import Caps, ExperimentConfig
from .models import EndpointConfig, ModelConfig


class ProjectConfig(Table):
    endpoints: dict[Name, EndpointConfig] = Field(default_factory=dict)
    models: dict[Name, ModelConfig] = Field(default_factory=dict)
    datasets: dict[Name, DatasetConfig] = Field(default_factory=dict)
    experiments: dict[Name, ExperimentConfig] = Field(default_factory=dict)
    budget: Caps = Caps()
    shard_size: PositiveInt = 1000

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        faults = list(self._unknown_names()) or [*self._unusable_models(), *self._clashing_names()]
        if faults:
            raise ValueError("\n  ".join(faults))
        return self

    def _unknown_names(self) -> Iterator[str]:
        references = [
            (f"models.{name}.endpoint", model.endpoint, "endpoints")
            for name, model in self.models.items()
            if model.endpoint is not None
        ]
        for name, experiment in self.experiments.items():
            for key, table, targets in (
                ("dataset", "datasets", [experiment.dataset]),
                ("benchmarks", "datasets", experiment.benchmarks),
                ("thinkers", "models", [thinker.model for thinker in experiment.thinkers]),
                ("knowledge", "models", [experiment.knowledge]),
                ("judge", "models", [experiment.judge]),
                ("embedder", "models", [experiment.embedder]),
                ("students", "models", experiment.students),
            ):
                references += [(f"experiments.{name}.{key}", target, table) for target in targets]
        for key, target, table in references:
            if target not in getattr(self, table):
                remedy = suggest(target, getattr(self, table))
                yield f"{key} names {target!r}, but there is no [{table}.{target}]. {remedy}"

    def _unusable_models(self) -> Iterator[str]:
        for name, experiment in self.experiments.items():
            for student in experiment.students:
                if self.models[student].endpoint:
                    yield (
                        f"experiments.{name}.students names {student!r}, which has an endpoint. "
                        "A student is trained here: give it a [models] table without one."
                    )
            if experiment.max_cost is None and self.budget.max_cost is None:
                continue
            for teacher in experiment.teachers:
                if self.models[teacher].endpoint and self.models[teacher].price is None:
                    yield (
                        f"max_cost cannot hold for experiments.{name}, because models.{teacher} has no price. "
                        "Add price = { input = ..., output = ... } per million tokens; use 0 if it is free."
                    )

    def _clashing_names(self) -> Iterator[str]:
        for table in ("datasets", "experiments"):
            seen: dict[str, str] = {}
            for name in getattr(self, table):
                other = seen.setdefault(identifier(name).lower(), name)
                if other != name:
                    yield f"{table}.{name} and {table}.{other} differ only in case or punctuation. Rename one."


def identifier(name: str) -> str:
    """The name where only letters, digits and underscores may stand."""
    return re.sub(r"\W", "_", name)


def suggest(wrong: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "Add it."
