"""Choosing one request's next token."""

import random

import torch
from llguidance import LLMatcher
from torch import Tensor


def allowed_logits(logits: Tensor, grammar: LLMatcher) -> Tensor:
    allowed = torch.frombuffer(bytearray(grammar.compute_logit_bias()), dtype=torch.uint8)
    return logits.masked_fill(allowed[: len(logits)].to(logits.device) == 0, -torch.inf)


def sample(logits: Tensor, temperature: float, top_p: float | None, generator: random.Random) -> int:
    top, likeliest = logits.max(dim=0)
    if not top.isfinite():
        raise FloatingPointError("its output is not a number")
    if temperature == 0:
        return int(likeliest)
    probabilities = ((logits - top).double() / temperature).softmax(dim=0)
    # Drawing again after a token outside the nucleus is exact, and far cheaper than sorting the vocabulary.
    while True:
        running_total = probabilities.cumsum(dim=0)
        token = int(torch.searchsorted(running_total, running_total[-1] * (1 - generator.random())))
        if top_p is None:
            return token
        probabilities = probabilities * (probabilities > probabilities[token])
        if probabilities.sum() < top_p:
            return token
