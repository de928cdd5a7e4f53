import asyncio
from contextlib import closing

import huggingface_hub.utils._telemetry as telemetry
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from cotevo_dagster.config.models import ModelConfig
from cotevo_dagster.config.training import TrainingConfig
from cotevo_dagster.errors import CotevoError, InputError
from cotevo_dagster.models.chat import ChatRequest, Outcome
from cotevo_dagster.models.local.chat import LocalChat
from cotevo_dagster.models.local.loading import load_template
from cotevo_dagster.students.rendering import Example, render
from cotevo_dagster.students.training import check_student, train_adapter
from tests.support.tiny_models import CONTEXT, tiny_chat_model, tiny_reward_model, tiny_tokenizer

EXAMPLES = [
    Example("hens", "How many hens?", "First add the two numbers.", "42"),
    Example("eggs", "And eggs, in all of the farm?", "None.", "0"),
]


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    return str(tiny_chat_model(tmp_path_factory.mktemp("student")))


def train(student, folder, examples=EXAMPLES, log=lambda _: None, **settings):
    return train_adapter(str(student), None, examples, TrainingConfig(**settings), folder, log)


def adapter_weights(folder):
    return load_file(folder / "adapter_model.safetensors")


def test_a_trained_student_recites_its_samples_and_stops(student, tmp_path):
    result = train(student, tmp_path, epochs=60, learning_rate=0.01, lora_dropout=0)
    assert result.final_loss < result.first_loss / 10
    moved = {name.split(".")[-3] for name, w in adapter_weights(tmp_path).items() if "_B" in name and w.any()}
    assert moved == {f"{layer}_proj" for layer in ("q", "k", "v", "o", "gate", "up", "down")}

    with closing(LocalChat(ModelConfig(name="tiny"), student, tmp_path)) as chat:
        for example in EXAMPLES:
            request = ChatRequest([{"role": "user", "content": example.prompt}], 0, None, 60, 0)
            reply = asyncio.run(chat.complete(request))
            assert reply.outcome is Outcome.OK
            assert (reply.reasoning, reply.content) == (example.reasoning, example.response)

    tokens = torch.tensor([[5, 6, 7]])
    base = AutoModelForCausalLM.from_pretrained(student)
    before = base(tokens).logits
    assert not torch.allclose(PeftModel.from_pretrained(base, tmp_path)(tokens).logits, before, atol=0.1)


def test_the_first_loss_is_the_base_models_mean_over_reply_tokens(student, tmp_path):
    result = train(student, tmp_path, epochs=1)
    model = AutoModelForCausalLM.from_pretrained(student)
    rows = [render(example, load_template(student, None)) for example in EXAMPLES]
    losses = [model(torch.tensor([row.tokens]), labels=torch.tensor([row.labels])).loss for row in rows]
    total = sum(loss.item() * len(row.reply) for loss, row in zip(losses, rows, strict=True))
    assert result.first_loss == pytest.approx(total / result.supervised_tokens, rel=1e-4)


def test_long_samples_are_left_out_and_listed(student, tmp_path):
    long = [Example("prompt", "~" * 80, "a", "b"), Example("trace", "a", "~" * 80, "b")]
    lines = []
    result = train(student, tmp_path, long + EXAMPLES, lines.append, max_length=80, batch_size=1, epochs=2)
    assert (result.sample_ids, result.too_long, result.steps) == (("hens", "eggs"), ("prompt", "trace"), 4)
    assert "2 of 4 samples" in lines[0]
    assert "4/4 steps" in lines[-1]


def test_a_long_sample_within_the_limits_is_trained_on_whole(student, tmp_path):
    lines = []
    result = train(student, tmp_path, [Example("long", "?", "~" * 1500, "42")], lines.append, epochs=1)
    length = len(render(Example("long", "?", "~" * 1500, "42"), load_template(student, None)).tokens)
    assert result.supervised_tokens > 1500
    assert f"{length:,} tokens" in lines[-1]


@pytest.mark.parametrize(
    ("examples", "settings", "complaint"),
    [
        ([], {}, "no samples"),
        (EXAMPLES, {"max_length": 5}, "Raise max_length"),
        ([Example("s", "?", "~" * CONTEXT, "1")], {}, "longer context"),
        (EXAMPLES, {"learning_rate": 1e30}, "diverged"),
    ],
)
def test_training_that_cannot_work_fails_and_leaves_no_adapter(student, tmp_path, examples, settings, complaint):
    with pytest.raises(CotevoError, match=complaint):
        train(student, tmp_path, examples, **settings)
    assert not list(tmp_path.iterdir())


def test_the_seed_decides_the_adapter(student, tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        train(student, tmp_path / name, seed=seed, epochs=1)
    a, b, c = (torch.cat([w.flatten() for w in adapter_weights(tmp_path / name).values()]) for name in "abc")
    assert torch.equal(a, b)
    assert not torch.equal(a, c)


def test_training_prints_nothing_and_reports_to_nobody(student, tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(telemetry, "_start_telemetry_thread", lambda: pytest.fail("telemetry was sent"))
    train(student, tmp_path, epochs=1)
    assert capfd.readouterr().out == ""


def test_a_base_model_that_never_learned_to_end_a_turn_gets_a_warning(tmp_path):
    lines = []
    train(tiny_chat_model(tmp_path / "base", eos_token_id=0), tmp_path / "adapter", log=lines.append, epochs=1)
    assert "base model" in lines[0]


def test_checking_a_student_needs_no_weights_but_needs_a_template(tmp_path):
    (tiny_chat_model(tmp_path / "good") / "model.safetensors").unlink()
    check_student(str(tmp_path / "good"), None)
    with pytest.raises(InputError, match="no chat template"):
        check_student(str(tiny_chat_model(tmp_path / "bare", tiny_tokenizer(template=None))), None)


def test_a_reward_model_cannot_be_a_student(tmp_path):
    with pytest.raises(InputError, match="not a causal language model"):
        check_student(str(tiny_reward_model(tmp_path)), None)
