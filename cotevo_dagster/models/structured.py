"""Reading a reply that was asked for as JSON. A server may ignore the schema, so it is checked here."""

import json
import re
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Shape = TypeVar("Shape", bound=BaseModel)

_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECTS = 20
# LaTeX in a string, such as \(x\) or \sqrt, which models often leave unescaped.
_STRAY_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')


@cache
def schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema() | {"additionalProperties": False}


def read_shape(content: str, shape: type[Shape]) -> Shape | None:
    """The last object in `content` that has the shape. Prose or a code fence may surround it."""
    content = _STRAY_BACKSLASH.sub(lambda found: found[1] or "\\\\", content)
    for start in islice(reversed(list(_OBJECT_START.finditer(content))), _MOST_OBJECTS):
        try:
            # Through text again, so that half a surrogate pair is refused rather than stored.
            return shape.model_validate_json(json.dumps(_DECODER.raw_decode(content, start.start())[0]))
        except (ValidationError, ValueError, RecursionError):
            continue
    return None
