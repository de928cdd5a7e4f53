"""Stable hashes. Stored ids and journal keys depend on them, so the scheme never changes."""

import hashlib
import random

import orjson


def digest(*parts: object, length: int = 16) -> str:
    """Hex digits that depend only on the JSON value of `parts`."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:length]


def unit_hash(*parts: object) -> float:
    """A number spread evenly over [0, 1)."""
    return int(digest(*parts, length=13), 16) / (1 << 52)


def seeded_random(*parts: object) -> random.Random:
    return random.Random(digest(*parts))
