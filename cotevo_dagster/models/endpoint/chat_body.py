"""The body of a chat request, and how it changes when a server refuses one of its parameters."""

from collections.abc import Mapping
from typing import Any, get_args

import orjson

from ..chat import ChatRequest
from .document import value_at
from .faults import Fault, wording
from .profiles import CapName, Profile, Structure

CAP_NAMES: tuple[CapName, ...] = get_args(CapName)
_STRUCTURES: tuple[Structure, ...] = get_args(Structure)
# The range that every server's seed holds.
_SEEDS = 2**31

_NOT_TAKEN = wording(
    r"unsupported|(not|n't) (\w+ )?(support|permitted|allowed|accept|available)",
    r"unknown|unrecogni[sz]ed|unexpected|extra_forbidden|deprecated|cannot both",
)
_ABOUT_STRUCTURE = wording(r"response[_ ]format|json[_ ](schema|object|mode)|structured output|grammar")


def build_body(
    model: str, request: ChatRequest, profile: Profile, extra: Mapping[str, Any], refused: frozenset[str]
) -> dict[str, Any]:
    """`refused` names parameters and ways of asking for structure. `extra` always has the last word."""
    messages: list[dict[str, Any]] = [dict(message) for message in request.messages]
    sampling = {
        "temperature": request.temperature,
        "top_p": request.top_p,
        "seed": request.seed % _SEEDS if profile.sends_seed else None,
    }
    body: dict[str, Any] = {"model": model, "messages": messages, **profile.fields}
    body |= {name: value for name, value in sampling.items() if value is not None and name not in refused}
    other = next(name for name in CAP_NAMES if name != profile.cap_name)
    body[other if profile.cap_name in refused else profile.cap_name] = request.max_tokens
    if request.schema is not None and "response_format" not in extra:
        _ask_for_structure(body, request.schema, profile, refused)
    if request.prefix:
        messages.append({"role": "assistant", "content": request.prefix, **profile.prefix_message_fields})
        body |= profile.prefix_fields
    return merge(body, extra)


def refused_part(fault: Fault, body: Mapping[str, Any], extra: Mapping[str, Any]) -> str | None:
    """What the error blames, of the things in the body that we chose and can do without."""
    if fault.status not in (400, 422):
        return None
    ours = body.keys() - extra.keys()
    # A value out of range is the user's to correct: without it, the server would sample some other way.
    if fault.says(_NOT_TAKEN):
        for name in (*CAP_NAMES, "seed", "top_p", "temperature"):
            named = fault.param == name if fault.param in body else fault.says(wording(rf"\b{name}\b"))
            if name in ours and named:
                return name
    if "response_format" in ours and (fault.says(_ABOUT_STRUCTURE) or _ABOUT_STRUCTURE.search(fault.param)):
        return str(body["response_format"]["type"])
    return None


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge, and so do lists of tables with an `id`. Anything else in `over` replaces."""
    merged = {**base, **over}
    for name in base.keys() & over.keys():
        old, new = base[name], over[name]
        if isinstance(old, dict) and isinstance(new, dict):
            merged[name] = merge(old, new)
        elif isinstance(old, list) and isinstance(new, list):
            replaced = [None, *(value_at(item, "id") for item in new)]
            merged[name] = [*(item for item in old if value_at(item, "id") not in replaced), *new]
    return merged


def _ask_for_structure(body: dict[str, Any], schema: dict[str, Any], profile: Profile, refused: frozenset[str]) -> None:
    structure = next(way for way in _STRUCTURES[_STRUCTURES.index(profile.structure) :] if way not in refused)
    if structure == "json_schema":
        body["response_format"] = {
            "type": structure,
            "json_schema": {
                "name": "reply",
                "strict": True,
                "schema": schema if profile.takes_length_limits else _strict(schema),
            },
        }
        return
    if structure == "json_object":
        body["response_format"] = {"type": structure}
    # The server never sees the schema now, and JSON mode is refused unless the prompt asks for JSON.
    body["messages"][-1]["content"] += (
        f"\n\nReply with one JSON object that fits this schema:\n{orjson.dumps(schema).decode()}"
    )


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema within OpenAI's strict subset. A length limit becomes part of the description."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict = {key: value for key, value in schema.items() if key not in ("minLength", "maxLength", "default")}
    if "maxLength" in schema:
        limit = f"At most {schema['maxLength']} characters."
        strict["description"] = f"{schema.get('description', '')} {limit}".strip()
    for key in schema.keys() & {"properties", "$defs"}:
        strict[key] = {name: _strict(part) for name, part in schema[key].items()}
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(part) for part in schema["anyOf"]]
    return strict
