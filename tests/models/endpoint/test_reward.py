import math

import pytest

from cotevo_dagster.models.chat import ModelUnusableError, Outcome
from cotevo_dagster.models.endpoint.reward import EndpointReward
from tests.models.endpoint.calling import QUESTION, error, use
from tests.support.loopback import Loopback


def score(answer, classify):
    messages = [*QUESTION, {"role": "assistant", "content": answer}]
    with Loopback(None, {"/classify": classify}) as server:
        return use(server.url, lambda reward: reward.score(messages), EndpointReward)


def test_scores_are_raw_logits_so_only_the_good_answer_is_above_zero():
    def classify(body):
        logit = 2 if body["messages"][-1]["content"] == "42" else -3
        value = 1 / (1 + math.exp(-logit)) if body.get("use_activation", True) else logit
        return {"data": [{"index": 0, "probs": [value], "num_classes": 1}], "usage": {"prompt_tokens": 12}}

    replies = [score(answer, classify) for answer in ("41", "42")]
    assert [(reply.content, reply.prompt_tokens) for reply in replies] == [("-3.0", 12), ("2.0", 12)]


def test_a_vector_is_refused():
    with pytest.raises(ModelUnusableError, match="4096 values"):
        score("42", lambda _: {"data": [{"probs": [0.1] * 4096}]})


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"data": []}, Outcome.MALFORMED),
        ({"data": [{"probs": [None]}]}, Outcome.MALFORMED),
        (error(400, "This model's maximum context length is 512 tokens."), Outcome.CONTEXT_OVERFLOW),
    ],
)
def test_a_reply_without_a_score_has_no_content(answer, outcome):
    reply = score("42", lambda _: answer)
    assert (reply.outcome, reply.content) == (outcome, "")
