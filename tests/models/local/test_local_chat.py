import asyncio
import gc
import json
import subprocess
import sys
import threading
import weakref
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM

from cotevo_dagster.config.models import ModelConfig
from cotevo_dagster.errors import InputError
from cotevo_dagster.models.chat import ChatRequest, ModelUnusableError, Outcome
from cotevo_dagster.models.local.chat import LocalChat
from tests.support.tiny_models import CHATML, tiny_chat_model, tiny_tokenizer

OPENS_THINKING = CHATML.replace("assistant\n", "assistant\n<think>\n{{ '' }}")
SCORE = {
    "type": "object",
    "properties": {"score": {"type": "integer", "minimum": 1, "maximum": 5}, "sure": {"type": "boolean"}},
    "required": ["score", "sure"],
    "additionalProperties": False,
}


def ask(text, **changes):
    return replace(ChatRequest([{"role": "user", "content": text}], 0, None, 12, 0), **changes)


def open_chat(folder, **settings):
    return closing(LocalChat(ModelConfig(name="tiny", **settings), str(folder)))


def complete_all(folder, requests, **settings):
    async def run():
        with open_chat(folder, **settings) as chat:
            return await asyncio.gather(*map(chat.complete, requests))

    return asyncio.run(run())


def generate_alone(folder, requests):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    for request in requests:
        text = tokenizer.apply_chat_template(request.messages, tokenize=False, add_generation_prompt=True)
        prompt = tokenizer.encode(text + (request.prefix or ""), add_special_tokens=False)
        output = model.generate(torch.tensor([prompt]), max_new_tokens=request.max_tokens, do_sample=False)
        new = output[0, len(prompt) :]
        yield tokenizer.decode(new, skip_special_tokens=True), len(prompt), len(new)


@pytest.fixture
def before_forward(monkeypatch):
    """Calls the function given with the model and the input of every forward pass."""

    def watch(observe):
        forward = LlamaForCausalLM.forward

        def watched(model, input_ids, **inputs):
            observe(model, input_ids)
            return forward(model, input_ids, **inputs)

        monkeypatch.setattr(LlamaForCausalLM, "forward", watched)

    return watch


def reciting_model(folder, words, template=CHATML):
    """Says `words` and stops. It has no layers to speak of: each token alone decides the next."""
    tokenizer = tiny_tokenizer(template, special_tokens=["<think>", "</think>"])
    tiny_chat_model(folder, tokenizer)
    model = AutoModelForCausalLM.from_pretrained(folder)
    script = [*tokenizer.encode(words), tokenizer.eos_token_id]
    assert len(set(script)) == len(script)
    for weights in model.parameters():
        weights.data.zero_()
    model.model.norm.weight.data.fill_(1)
    model.model.embed_tokens.weight.data[:, 0] = 1
    for index, token in enumerate(script):
        model.lm_head.weight.data[token, index] = 10
        model.model.embed_tokens.weight.data[token] = torch.eye(32)[index + 1]
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "architecture",
    [
        {"model_type": "llama"},
        {"model_type": "qwen3", "head_dim": 8, "attention_bias": True, "tie_word_embeddings": True},
        {"model_type": "gpt2"},
        {"model_type": "mistral", "sliding_window": 16},
        {"model_type": "lfm2", "layer_types": ["conv", "full_attention"]},
    ],
    ids=lambda architecture: architecture["model_type"],
)
def test_batched_greedy_replies_equal_generate_on_each_prompt_alone(tmp_path, architecture):
    folder = tiny_chat_model(tmp_path, **architecture)
    requests = [ask("How many hens? " * (n * 5 % 7) + str(n), max_tokens=1 + n * 7 % 20) for n in range(10)]
    requests += [requests[3], ask("Add.", prefix="First add the"), ask("Go on.", max_tokens=160)]
    replies = complete_all(folder, requests, batch_size=4)
    expected = list(generate_alone(folder, requests))
    assert [(each.content, each.prompt_tokens, each.completion_tokens) for each in replies] == expected
    assert len({text for text, _, _ in expected}) > 8


def test_a_seed_decides_a_reply_whatever_shares_its_batch(chat_folder):
    requests = [ask("Hens?", temperature=1, top_p=0.9 if seed % 2 else None, seed=seed) for seed in range(6)]
    together = complete_all(chat_folder, requests)
    assert together == complete_all(chat_folder, requests[::-1], batch_size=1)[::-1]
    assert len({reply.content for reply in together}) == 6


def test_rows_join_a_running_batch_and_a_shared_start_is_computed_once(chat_folder, before_forward):
    shapes = []
    before_forward(lambda _, tokens: shapes.append(tuple(tokens.shape)))
    requests = [ask("Solve the problem. " * 20 + str(n), max_tokens=30 if n == 0 else 3) for n in range(5)]
    replies = complete_all(chat_folder, requests, batch_size=2)
    assert [reply.completion_tokens for reply in replies] == [30, 3, 3, 3, 3]
    assert shapes.count((2, 1)) == 8
    assert sum(length for _, length in shapes if length > 1) < 1.5 * replies[0].prompt_tokens


@pytest.mark.parametrize("template", [CHATML, OPENS_THINKING])
def test_a_schema_gives_compact_valid_json_even_from_a_thinking_model(tmp_path, template):
    folder = tiny_chat_model(tmp_path, tiny_tokenizer(template), vocab_size=400)
    requests = [ask("Rate it.", schema=SCORE, temperature=1, seed=seed, max_tokens=60) for seed in range(8)]
    for reply in complete_all(folder, requests):
        rating = json.loads(reply.content)
        assert (reply.outcome, reply.reasoning) == (Outcome.OK, "")
        assert rating["score"] in range(1, 6)
        assert reply.content == json.dumps(rating, separators=(",", ":"))


def test_a_prefix_counts_towards_the_schema(chat_folder):
    [reply] = complete_all(chat_folder, [ask("Rate it.", schema=SCORE, prefix='{"score":4', max_tokens=60)])
    assert json.loads('{"score":4' + reply.content)["score"] == 4


def test_a_refused_request_does_not_disturb_the_others(tmp_path):
    template = "{{ raise_exception('No system role') if messages[0].role == 'system' }}" + CHATML
    requests = [
        ask("hens " * 100),
        ask("Rate it.", schema={"type": "no such type"}),
        ask("", messages=[{"role": "system", "content": "Be brief."}]),
        ask("\ud800"),
        ask("Hens?", max_tokens=500),
    ]
    folder = tiny_chat_model(tmp_path, tiny_tokenizer(template))
    *refused, last = complete_all(folder, requests, context_tokens=30)
    assert [reply.outcome for reply in refused] == [Outcome.CONTEXT_OVERFLOW] + [Outcome.BAD_REQUEST] * 3
    assert "No system role" in refused[2].detail
    assert (last.outcome, last.prompt_tokens + last.completion_tokens) == (Outcome.CUT_OFF, 30)


@pytest.mark.parametrize(
    ("template", "words", "changes", "expected"),
    [
        (CHATML, "<think>x</think>7", {}, (Outcome.OK, "x", "7")),
        (OPENS_THINKING, "x</think>7", {}, (Outcome.OK, "x", "7")),
        (OPENS_THINKING, "x</think>7", {"max_tokens": 1}, (Outcome.CUT_OFF, "x", "")),
        (OPENS_THINKING, " x</think>7", {"prefix": "So,"}, (Outcome.OK, " x", "7")),
        (CHATML, " x</think>7", {"prefix": "<think>So,", "max_tokens": 2}, (Outcome.CUT_OFF, " x", "")),
        (CHATML, " 7", {"prefix": "So,"}, (Outcome.OK, "", " 7")),
        (CHATML, "7", {"max_tokens": 2}, (Outcome.OK, "", "7")),
        (CHATML, "<think>x</think>", {}, (Outcome.EMPTY, "x", "")),
        (CHATML, "", {}, (Outcome.EMPTY, "", "")),
    ],
)
def test_thinking_is_split_from_the_response(tmp_path, template, words, changes, expected):
    [reply] = complete_all(reciting_model(tmp_path, words, template), [ask("Hens?", **changes)])
    assert (reply.outcome, reply.reasoning, reply.content) == expected


def test_cancelling_a_call_frees_its_row(chat_folder, before_forward):
    passes, running, cancelled = [], threading.Event(), threading.Event()
    before_forward(lambda *_: (passes.append(1), running.set(), cancelled.wait()))

    async def run():
        with open_chat(chat_folder, batch_size=1) as chat:
            calls = [asyncio.create_task(chat.complete(ask("Go on.", max_tokens=n))) for n in (999, 999, 3)]
            await asyncio.to_thread(running.wait)
            calls[0].cancel(), calls[1].cancel()
            await asyncio.wait(calls[:2])
            cancelled.set()
            return await calls[2]

    assert asyncio.run(run()).completion_tokens == 3
    assert len(passes) == 1 + 3


def test_running_out_of_memory_fails_every_waiting_call_with_a_remedy(chat_folder, before_forward):
    def overflow(_, tokens):
        if len(tokens) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    before_forward(overflow)

    async def run():
        with open_chat(chat_folder, batch_size=2) as chat:
            return await asyncio.gather(*(chat.complete(ask("?")) for _ in range(5)), return_exceptions=True)

    for error in asyncio.run(run()):
        assert isinstance(error, ModelUnusableError)
        assert "out of memory" in error.cause
        assert "batch_size" in error.remedy


def test_closing_fails_waiting_calls_ends_the_thread_and_frees_the_weights(chat_folder, before_forward):
    models, running = [], threading.Event()
    before_forward(lambda model, _: (models.append(weakref.ref(model)), running.set()))

    async def run():
        with open_chat(chat_folder, batch_size=1) as chat:
            calls = [asyncio.create_task(chat.complete(ask("Go on.", max_tokens=999))) for _ in range(50)]
            await asyncio.to_thread(running.wait)
        return chat, await asyncio.gather(*calls, chat.check(), return_exceptions=True)

    _still_held, results = asyncio.run(run())
    gc.collect()
    assert all(isinstance(error, ModelUnusableError) for error in results[-2:])
    assert models[0]() is None
    assert "model tiny" not in [thread.name for thread in threading.enumerate()]


def test_ctrl_c_ends_a_busy_process_that_never_closes_its_model(chat_folder):
    program = """
import asyncio, signal, sys
from cotevo_dagster.config.models import ModelConfig
from cotevo_dagster.models.chat import ChatRequest
from cotevo_dagster.models.local.chat import LocalChat

async def main():
    chat = LocalChat(ModelConfig(name="tiny"), sys.argv[1])
    requests = [ChatRequest([{"role": "user", "content": "?"}], 1, None, 1 + n, n) for n in range(3000)]
    calls = [asyncio.create_task(chat.complete(request)) for request in requests]
    await calls[5]
    signal.raise_signal(signal.SIGINT)
    await asyncio.gather(*calls)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    asyncio.run(main())
except KeyboardInterrupt:
    sys.exit(130)
"""
    ended = subprocess.run([sys.executable, "-c", program, chat_folder], capture_output=True, check=False)
    assert (ended.returncode, ended.stdout) == (130, b""), ended.stderr.decode()


@pytest.mark.parametrize(
    ("missing", "complaint"),
    [
        ("config.json", "could not be loaded"),
        ("model.safetensors", "could not be loaded"),
        ("chat_template.jinja", "no chat template"),
    ],
)
def test_check_names_what_a_model_lacks(tmp_path, missing, complaint):
    (tiny_chat_model(tmp_path) / missing).unlink()
    with open_chat(tmp_path) as chat, pytest.raises(InputError, match=complaint):
        asyncio.run(chat.check())


def test_a_missing_adapter_is_an_error_rather_than_the_base_model(chat_folder, tmp_path):
    chat = LocalChat(ModelConfig(name="tiny"), str(chat_folder), tmp_path)
    with closing(chat), pytest.raises(InputError, match="no adapter"):
        asyncio.run(chat.complete(ask("?")))
