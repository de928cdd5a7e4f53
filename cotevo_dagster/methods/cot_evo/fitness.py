"""R = exact match + length weight * length score + knowledge weight * the judge's raw 1 to 5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

BEST_KNOWLEDGE_SCORE = 5


class LengthBounds(NamedTuple):
    shortest: float
    longest: float


def calibrate_bounds(lengths: Sequence[int]) -> LengthBounds:
    shortest, longest = np.percentile(lengths, [15, 85])
    return LengthBounds(round(float(shortest), 6), round(float(longest), 6))


def score_length(tokens: int, bounds: LengthBounds) -> float:
    """A short chain tends to skip what matters, which is worse than a wordy one."""
    if tokens < bounds.shortest:
        return 0.0
    return 0.5 if tokens > bounds.longest else 1.0


@dataclass(frozen=True)
class Weights:
    length: float
    knowledge: float

    def fitness(self, exact_match: float, length_score: float, knowledge_score: int | None) -> float:
        """A chain that was not judged earns nothing for knowledge. Rounding makes equal sums tie."""
        return round(exact_match + self.length * length_score + self.knowledge * (knowledge_score or 0), 9)

    @property
    def ceiling(self) -> float:
        return self.fitness(1, 1, BEST_KNOWLEDGE_SCORE)
