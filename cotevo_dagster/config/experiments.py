"""The [experiments] and [budget] tables."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from .base import Name, Table
from .training import TrainingConfig

Strategy = Literal["step-by-step", "tree-of-thought", "backward"]

_VALIDATION_WITH_STUDENTS = 0.05


class Caps(Table):
    """Limits on all that is ever spent at endpoints."""

    max_cost: NonNegativeFloat | None = None
    max_tokens: NonNegativeInt | None = None


class Thinker(Table):
    model: Name
    strategy: Strategy | None = None
    """Without one, the model takes the three in turn."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_name(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value


class MutationMix(Table):
    add: NonNegativeFloat = 0.25
    delete: NonNegativeFloat = 0.25
    innovate: NonNegativeFloat = 0.5

    @model_validator(mode="after")
    def _has_a_mutation(self) -> Self:
        if not self.add + self.delete + self.innovate:
            raise ValueError("needs a weight above 0 for add, delete or innovate")
        return self


class ExperimentConfig(Caps):
    method: Literal["cot-evo"]
    dataset: Name
    thinkers: tuple[Thinker, ...] = Field(min_length=1)
    knowledge: Name
    judge: Name
    embedder: Name
    schedule: Literal["adaptive", "paper"] = "adaptive"

    population: PositiveInt = 6
    knowledge_chains: NonNegativeInt | None = None
    generations: int = Field(default=5, ge=0, le=100)
    children: PositiveInt = 3
    neighbours: PositiveInt = 2
    epsilon: PositiveFloat = 0.1
    recombination: float = Field(default=0.4, ge=0, le=1)
    mutations: MutationMix = MutationMix()
    length_weight: NonNegativeFloat = 0.3
    knowledge_weight: NonNegativeFloat = 0.1
    length_bounds: tuple[NonNegativeInt, PositiveInt] | None = None
    calibration_problems: PositiveInt = 50
    tokenizer: str | None = None
    seed: int = 0

    students: tuple[Name, ...] = ()
    benchmarks: tuple[Name, ...] = ()
    validation: float | None = Field(default=None, ge=0, lt=1)
    training: TrainingConfig = TrainingConfig()

    @property
    def plain_chains(self) -> int:
        """How many chains of the initial pool are written without knowledge."""
        informed = self.population // 3 if self.knowledge_chains is None else self.knowledge_chains
        return self.population - informed

    @property
    def most_chains(self) -> int:
        return self.population + self.generations * self.children

    @property
    def uses_knowledge(self) -> bool:
        return self.knowledge_weight > 0 or self.plain_chains < self.population

    @property
    def validation_share(self) -> float:
        if self.validation is not None:
            return self.validation
        return _VALIDATION_WITH_STUDENTS if self.students else 0

    @property
    def chat_teachers(self) -> list[str]:
        return list(dict.fromkeys([*(thinker.model for thinker in self.thinkers), self.knowledge, self.judge]))

    @property
    def teachers(self) -> list[str]:
        return [*self.chat_teachers, self.embedder]

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.plain_chains < 1:
            raise ValueError(f"needs knowledge_chains below its population of {self.population}")
        if self.length_bounds and self.length_bounds[0] > self.length_bounds[1]:
            raise ValueError("needs length_bounds in the order [shortest, longest]")
        if self.length_weight + 5 * self.knowledge_weight >= 1:
            raise ValueError(
                "needs length_weight + 5 * knowledge_weight below 1, or a wrong chain could outrank a right one"
            )
        if self.embedder in self.chat_teachers:
            raise ValueError(f"needs an embedding model as its embedder, but {self.embedder!r} also has to chat")
        for key, names in (("students", self.students), ("benchmarks", self.benchmarks)):
            if len(set(names)) < len(names):
                raise ValueError(f"names one of its {key} twice; remove the repeat")
        if self.dataset in self.benchmarks:
            raise ValueError("cannot use its own dataset as a benchmark; set validation to hold part of it out")
        if "validation" in self.benchmarks:
            raise ValueError("has a benchmark named like its held-out problems, 'validation'; rename that dataset")
        return self
