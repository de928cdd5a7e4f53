"""A reward model in this process."""

import math
from functools import partial

import torch
from transformers import AutoModelForSequenceClassification

from ...config.models import ModelConfig
from ...errors import InputError
from ...records import Message
from ..chat import Outcome, Reply
from .loading import context_length, load_config, load_template, load_weights
from .refusals import UNRENDERABLE, context_overflow, unrenderable
from .worker import Worker


class LocalReward:
    def __init__(self, config: ModelConfig, source: str) -> None:
        self._worker = Worker(config.name, partial(_Scorer, config, source))

    async def check(self) -> None:
        await self._worker.run(lambda _: None)

    async def score(self, messages: list[Message]) -> Reply:
        """The reply's content is the raw logit."""
        return await self._worker.run(lambda scorer: scorer.score(messages))

    def close(self) -> None:
        self._worker.close()


class _Scorer:
    def __init__(self, config: ModelConfig, source: str) -> None:
        architecture = load_config(source, config.revision)
        if architecture.num_labels != 1:
            raise InputError(
                f"The model {source} is not a reward model: it has {architecture.num_labels} labels.",
                "Choose a sequence-classification model with one label.",
            )
        self._name = config.name
        self._context = context_length(architecture, config.context_tokens)
        self._template = load_template(source, config.revision)
        self._model = load_weights(AutoModelForSequenceClassification, source, config.revision)

    def score(self, messages: list[Message]) -> Reply:
        try:
            tokens = self._template.conversation(messages)
        except UNRENDERABLE as error:
            return unrenderable(error)
        if len(tokens) > self._context:
            return context_overflow(len(tokens), self._context)
        logit = float(self._model(input_ids=torch.tensor([tokens], device=self._model.device)).logits)
        if not math.isfinite(logit):
            raise FloatingPointError("its output is not a number")
        return Reply(Outcome.OK, repr(logit), reported_model=self._name, prompt_tokens=len(tokens), completion_tokens=0)
