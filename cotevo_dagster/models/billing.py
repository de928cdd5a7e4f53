"""What a call cost, and the most that it could have."""

from collections.abc import Iterable, Mapping

import orjson

from ..config.models import ModelConfig
from .budget import Spend
from .chat import ChatRequest, Outcome, Reply
from .journal_index import Total

BYTES_PER_TOKEN = 4
_TEMPLATE_TOKENS = 64


def price_of(model: ModelConfig, prompt_tokens: float, completion_tokens: float) -> float | None:
    """None where it is unknown. A model in process is free."""
    if model.price is None:
        return None if model.endpoint else 0.0
    return (prompt_tokens * model.price.input + completion_tokens * model.price.output) / 1_000_000


def most_prompt_tokens(request: ChatRequest) -> int:
    """No tokenizer makes more than a token of a byte."""
    return len(orjson.dumps([request.messages, request.prefix, request.schema])) + _TEMPLATE_TOKENS


def worst_case(model: ModelConfig, request: ChatRequest) -> Spend:
    return _spend(model, most_prompt_tokens(request), request.max_tokens)


def cost_of(model: ModelConfig, reply: Reply) -> float | None:
    if reply.reported_cost is not None:
        return reply.reported_cost
    if reply.prompt_tokens is None and reply.completion_tokens is None:
        return None
    return price_of(model, reply.prompt_tokens or 0, reply.completion_tokens or 0)


def charge_for(model: ModelConfig, request: ChatRequest, reply: Reply) -> Spend:
    """What counts against caps. Text that came with no usage counts as the most that it could be."""
    text = reply.reasoning + reply.content
    prompt, completion = reply.prompt_tokens, reply.completion_tokens
    if prompt is None:
        prompt = most_prompt_tokens(request) if text or reply.outcome is Outcome.OK else 0
    if completion is None:
        completion = min(len(text.encode()), request.max_tokens)
    spend = _spend(model, prompt, completion)
    return spend if reply.reported_cost is None else Spend(reply.reported_cost, spend.tokens)


def total_charge(totals: Iterable[Total], models: Mapping[str, ModelConfig]) -> Spend:
    """Calls made before their model had a price count at today's."""
    priced = {model.name: model for model in models.values() if model.price}
    charge = Spend()
    for total in totals:
        model = priced.get(total.model_name)
        late = price_of(model, total.unpriced_prompt, total.unpriced_completion) if model else 0
        charge += Spend(total.charged_cost + (late or 0), total.charged_tokens)
    return charge


def _spend(model: ModelConfig, prompt_tokens: int, completion_tokens: int) -> Spend:
    if not model.endpoint:
        return Spend()
    return Spend(price_of(model, prompt_tokens, completion_tokens) or 0, prompt_tokens + completion_tokens)
