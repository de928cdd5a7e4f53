import re
from functools import cache
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.processors import TemplateProcessing

from cotevo_dagster.models.local.template import ChatTemplate
from cotevo_dagster.students.rendering import NO_LOSS, Example, render
from tests.support.tiny_models import CHATML, tiny_tokenizer

EXAMPLE = Example("s1", "How many hens?", "Count the marmalade.", "42")

# Published templates, as TRL ships them, with the token that ends a turn in each.
PUBLISHED = {
    "deepseek_r1_distill": "<｜end▁of▁sentence｜>",
    "gemma3": "<end_of_turn>",
    "llama3": "<|eot_id|>",
    "phi3": "<|end|>",
    "qwen2_5": "<|im_end|>",
    "qwen3": "<|im_end|>",
    "qwen3_5_nothink": "<|im_end|>",
    "qwen3_thinking_2507": "<|im_end|>",
}


@cache
def chatml():
    return ChatTemplate(tiny_tokenizer())


@pytest.mark.parametrize(("name", "end"), PUBLISHED.items())
def test_published_templates_keep_the_reasoning_in_one_block_and_label_their_end_token(name, end):
    tokenizer = tiny_tokenizer((files("trl") / "chat_templates" / f"{name}.jinja").read_text("utf-8"), [end])
    template = ChatTemplate(tokenizer)
    row = render(EXAMPLE, template)
    prompt = template.prompt([{"role": "user", "content": EXAMPLE.prompt}]).tokens
    assert row.tokens[: len(prompt)] == prompt
    assert row.labels == [NO_LOSS] * len(prompt) + row.tokens[len(prompt) :]
    ending = f"Count the marmalade.\n</think>\n\n42{end}"
    assert tokenizer.decode(row.reply).removeprefix("<think>\n") == ending
    assert tokenizer.decode(row.tokens).endswith(f"<think>\n{ending}")
    assert re.findall("</?think>", tokenizer.decode(row.tokens)) == ["<think>", "</think>"]


def test_a_start_token_from_both_template_and_tokenizer_appears_once():
    tokenizer = tiny_tokenizer("{{ bos_token }}" + CHATML)
    start = (tokenizer.bos_token, tokenizer.bos_token_id)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(f"{start[0]} $A", special_tokens=[start])
    assert tokenizer.encode("?")[0] == start[1]
    assert render(EXAMPLE, ChatTemplate(tokenizer)).tokens.count(start[1]) == 1


def test_a_token_that_would_span_prompt_and_reply_is_split():
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["\n<"])
    row = render(EXAMPLE, ChatTemplate(tokenizer))
    assert tokenizer.decode(row.prompt).endswith("assistant\n")
    assert tokenizer.decode(row.reply) == "<think>\nCount the marmalade.\n</think>\n\n42<|im_end|>"


def test_a_template_is_asked_not_to_think_for_structured_replies():
    template = ChatTemplate(tiny_tokenizer(CHATML + "{{ 'No thinking.' if enable_thinking is false }}"))
    for thinking in (True, False):
        prompt = template.prompt([{"role": "user", "content": "?"}], thinking=thinking)
        assert ("No thinking." in template.tokenizer.decode(prompt.tokens)) != thinking


TEXT = st.lists(st.text() | st.sampled_from(["<|im_end|>", "<|im_start|>", "{{ 7 }}", "\n"])).map("".join)


@given(TEXT, TEXT, TEXT)
def test_any_text_is_trained_on_as_text_even_if_it_quotes_control_tokens(prompt, reasoning, response):
    tokenizer = chatml().tokenizer
    row = render(Example("s", prompt, reasoning, response), chatml())
    assert tokenizer.decode(row.prompt) == f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
    assert tokenizer.decode(row.reply) == f"<think>\n{reasoning}\n</think>\n\n{response}<|im_end|>"
    assert row.prompt.count(tokenizer.eos_token_id) == row.reply.count(tokenizer.eos_token_id) == 1
