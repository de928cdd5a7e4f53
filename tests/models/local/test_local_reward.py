import asyncio
from contextlib import closing

import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from cotevo_dagster.config.models import ModelConfig
from cotevo_dagster.errors import InputError
from cotevo_dagster.models.chat import Outcome
from cotevo_dagster.models.local.reward import LocalReward
from tests.support.tiny_models import CONTEXT, tiny_chat_model, tiny_reward_model


def exchange(answer):
    return [{"role": "user", "content": "How many hens?"}, {"role": "assistant", "content": answer}]


def score(folder, answer):
    with closing(LocalReward(ModelConfig(name="tiny"), str(folder))) as reward:
        return asyncio.run(reward.score(exchange(answer)))


def test_the_score_is_the_raw_logit_under_the_chat_template(tmp_path):
    reply = score(tiny_reward_model(tmp_path), "42")
    inputs = AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(exchange("42"), return_tensors="pt")
    logit = AutoModelForSequenceClassification.from_pretrained(tmp_path)(**inputs).logits.item()
    assert (reply.outcome, reply.prompt_tokens) == (Outcome.OK, inputs["input_ids"].shape[1])
    assert float(reply.content) == pytest.approx(logit, abs=1e-5)


def test_an_exchange_beyond_the_context_is_refused_rather_than_cut(tmp_path):
    reply = score(tiny_reward_model(tmp_path), "~" * CONTEXT)
    assert (reply.outcome, reply.content) == (Outcome.CONTEXT_OVERFLOW, "")


def test_a_classifier_with_several_labels_is_refused(tmp_path):
    with pytest.raises(InputError, match="3 labels"):
        score(tiny_reward_model(tmp_path, labels=3), "42")


def test_a_model_without_a_trained_head_is_refused_rather_than_given_a_random_one(tmp_path):
    with pytest.raises(InputError, match="lacks weights"):
        score(tiny_chat_model(tmp_path, num_labels=1), "42")
