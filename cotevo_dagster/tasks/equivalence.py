"""Whether two formulas are equal: Math-Verify, less the cases where it is too lenient.

Importing this takes a second, so only worker processes do.
"""

import logging
import re
from dataclasses import replace
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify
from sympy import Eq, Expr, simplify, solve  # type: ignore[import-untyped]

# It warns that its own time-outs are off. The worker's replaces them.
logging.getLogger("math_verify").setLevel(logging.ERROR)

# Its removal of units reads 2t, 2ab and "2 or more" all as 2.
_LATEX = LatexExtractionConfig(
    boxed_match_priority=0,
    normalization_config=replace(LatexExtractionConfig().normalization_config, units=False),
)
_UNIT = re.compile(
    r"(?<=[\d}i])(?:\\[ ,;]|[ ~])*"
    r"(?:\\(?:text|mbox|mathrm) ?\{(?P<name>[a-zA-Z ./]+)\}|(?<= )(?P<word>[ckm]m|kg|ft|[a-z]{4,}))"
    r"(?:\^\{?\d\}?)?$"
)
_NOT_A_UNIT = re.compile(r"\b(?:or|and|not|hundred|thousand|\w+illion|dozen|squared|cubed|factorial|i|pi)\b")
_BASE = re.compile(r"\d_\{?(\d+)")
_TOLERANCE = 1e-5


def equivalent(gold: str, answer: str) -> bool:
    expected, given = _parse(gold), _parse(answer)
    if not verify(expected, given, allow_set_relation_comp=True, timeout_seconds=None):
        return False
    if expected[-1] == given[-1]:
        return True
    bases = [_BASE.findall(text) for text in (gold, answer)]
    if all(bases) and bases[0] != bases[1]:
        return False
    try:
        return not _differ(expected[0], given[0], has_percent="%" in gold + answer)
    except (TypeError, ValueError, ArithmeticError, NotImplementedError):
        # SymPy could not take the second look, so Math-Verify's verdict stands.
        return True


def _parse(latex: str) -> list[Any]:
    """The expression, if it parses, and then its normalized text."""
    latex = re.sub(r"√(?:(\d+|\w)|\(([^()]*)\))", r"\\sqrt{\1\2}", latex).replace("°", "^\\circ").strip()
    unit = _UNIT.search(latex)
    if unit and not _NOT_A_UNIT.search(unit["name"] or unit["word"]):
        latex = latex[: unit.start()]
    return list(parse(f"\\boxed{{{latex}}}", [_LATEX], extraction_mode="first_match", parsing_timeout=None))


def _differ(expected: Any, given: Any, *, has_percent: bool) -> bool:
    if isinstance(expected, Eq) and isinstance(given, Eq):
        # Any two equations without real solutions pass for equal.
        ratio = (expected.lhs - expected.rhs) / (given.lhs - given.rhs)
        return not solve(expected, expected.free_symbols) and bool(simplify(ratio).free_symbols)
    if isinstance(given, Eq):
        # An equation in standard form, such as 5x - y + 9 = 0, passes for the number 0.
        return bool(given.rhs == 0 and given.lhs.free_symbols and given.lhs.doit().as_coeff_Add()[0] != 0)
    if not has_percent and all(isinstance(side, Expr) and side.is_number for side in (expected, given)):
        # Rounding to six decimals makes all small numbers equal.
        size = abs(expected.evalf())
        return bool(size.is_finite and size > 0 and abs(expected.evalf() - given.evalf()) > _TOLERANCE * size)
    return False
