"""How far a score can be trusted."""

from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(correct: int, n: int) -> tuple[float, float]:
    """The 95% Wilson score interval of an accuracy. With no trials it is all of [0, 1]."""
    if n == 0:
        return 0.0, 1.0
    centre = (correct + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * sqrt(correct * (n - correct) / n + _Z**2 / 4) / (n + _Z**2)
    # Rounding would leave the ends a hair off 0 and 1, on either side.
    return (0.0 if correct == 0 else centre - margin, 1.0 if correct == n else centre + margin)
