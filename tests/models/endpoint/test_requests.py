import asyncio
from typing import Literal, get_args

import pytest
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from cotevo_dagster.config.models import EndpointConfig, ModelConfig, Provider
from cotevo_dagster.models.chat import Outcome
from cotevo_dagster.models.endpoint.chat import EndpointChat
from cotevo_dagster.models.endpoint.connection import Connection
from tests.models.endpoint.calling import QUESTION, ask, error, request, use
from tests.support.loopback import Loopback, completion


class Judgement(BaseModel):
    model_config = ConfigDict(extra="forbid")
    default: str = Field(max_length=200, description="Why.")
    score: int = Field(ge=1, le=5)
    kind: Literal["sound", "flawed"]
    facts: list[str] = Field(min_length=1, max_length=3)


SCHEMA = Judgement.model_json_schema()
NO_COMPRESSION = {"id": "context-compression", "enabled": False}
OWN_FIELDS = {
    "plain": {"max_tokens": 100, "seed": 7},
    "openai": {"max_completion_tokens": 100, "seed": 7},
    "deepseek": {"max_tokens": 100},
    "openrouter": {"max_tokens": 100, "seed": 7, "plugins": [NO_COMPRESSION]},
    "vllm": {"max_completion_tokens": 100, "seed": 7},
    "sglang": {"max_tokens": 100, "seed": 7},
    "llama.cpp": {"max_tokens": 100, "seed": 7},
    "ollama": {"max_tokens": 100, "seed": 7},
}


def sent(asked=None, **settings):
    with Loopback(lambda _: "42") as server:
        assert ask(server, asked, **settings).content == "42"
    [body] = server.chats
    return body


@pytest.mark.parametrize("provider", get_args(Provider))
def test_each_provider_gets_its_own_fields_and_no_others(provider):
    common = {"model": "teacher", "messages": QUESTION, "temperature": 0.5, "top_p": 0.9}
    assert sent(request(top_p=0.9), provider=provider) == common | OWN_FIELDS[provider]


@pytest.mark.parametrize(
    ("provider", "in_body", "in_message"),
    [
        ("plain", {}, {}),
        ("deepseek", {}, {"prefix": True}),
        ("vllm", {"continue_final_message": True, "add_generation_prompt": False}, {}),
        ("sglang", {"continue_final_message": True}, {}),
        ("llama.cpp", {"chat_template_kwargs": {"enable_thinking": False}}, {}),
    ],
)
def test_a_prefix_is_a_trailing_assistant_message_marked_the_providers_way(provider, in_body, in_message):
    body = sent(request(prefix="6*7 is"), provider=provider, model={"continue_prefix": True})
    messages = [*QUESTION, {"role": "assistant", "content": "6*7 is", **in_message}]
    assert body == sent(provider=provider) | in_body | {"messages": messages}


@pytest.mark.parametrize(
    ("provider", "path", "setting", "continues"),
    [
        *((name, "/v1", None, True) for name in ("vllm", "sglang", "llama.cpp")),
        *((name, "/v1", None, False) for name in ("plain", "openai", "openrouter", "ollama", "deepseek")),
        ("deepseek", "/beta/", None, True),
        ("plain", "/v1", True, True),
        ("vllm", "/v1", False, False),
    ],
)
def test_prefixes_are_continued_where_sure_or_where_the_user_says(provider, path, setting, continues):
    connection = Connection("lab", EndpointConfig(base_url=f"http://127.0.0.1{path}", provider=provider))
    chat = EndpointChat(connection, ModelConfig(name="teacher", continue_prefix=setting))
    assert chat.continues_prefix is continues


def test_extra_fields_pass_through_and_the_models_win_over_the_endpoints():
    body = sent(
        provider="openrouter",
        extra_body={"top_k": 5, "provider": {"sort": "price", "zdr": True}, "plugins": [{"id": "web"}]},
        model={"extra_body": {"provider": {"sort": "latency"}, "seed": 1}},
    )
    assert body["provider"] == {"sort": "latency", "zdr": True}
    assert body["plugins"] == [NO_COMPRESSION, {"id": "web"}]
    assert (body["top_k"], body["seed"]) == (5, 1)


def test_a_wide_seed_is_brought_into_every_servers_range():
    assert sent(request(seed=2**70 + 5))["seed"] == 5


def test_a_schema_for_openai_keeps_only_what_strict_mode_takes():
    wrapper = sent(request(schema=SCHEMA), provider="openai")["response_format"]["json_schema"]
    reason = {"type": "string", "title": "Default", "description": "Why. At most 200 characters."}
    assert wrapper["strict"]
    assert wrapper["schema"] == SCHEMA | {"properties": SCHEMA["properties"] | {"default": reason}}
    assert Judgement.model_json_schema() == SCHEMA


def test_a_grammar_server_gets_the_whole_schema():
    assert sent(request(schema=SCHEMA), provider="vllm")["response_format"]["json_schema"]["schema"] == SCHEMA


def test_json_mode_has_the_schema_in_the_prompt():
    body = sent(request(schema=SCHEMA), provider="deepseek")
    assert body["response_format"] == {"type": "json_object"}
    assert "JSON" in body["messages"][0]["content"]
    assert '"sound","flawed"' in body["messages"][0]["content"]
    assert QUESTION[0]["content"] == "What is 6*7?"


def reasoning_model(body):
    if "max_tokens" in body:
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, message, param="max_tokens", code="unsupported_parameter")
    for name in body.keys() & {"temperature", "top_p"}:
        return error(400, "Only the default value is supported.", param=name, code="unsupported_value")
    return "42"


def strict_validator(body):
    if extras := body.keys() & {"seed", "response_format"}:
        items = [{"loc": ["body", name], "msg": "Extra inputs are not permitted"} for name in extras]
        return web.json_response({"detail": [item | {"input": body} for item in items]}, status=422)
    return "42"


def json_mode_only(body):
    if body["response_format"]["type"] == "json_schema":
        return error(400, "This response_format type is unavailable now")
    return "42"


@pytest.mark.parametrize(
    ("serve", "kept"),
    [
        (reasoning_model, {"max_completion_tokens", "seed", "response_format"}),
        (strict_validator, {"max_tokens", "temperature", "top_p"}),
        (json_mode_only, {"max_tokens", "temperature", "top_p", "seed", "response_format"}),
    ],
)
def test_concurrent_calls_all_adapt_to_a_refused_parameter_and_later_ones_remember(serve, kept):
    asked = request(top_p=0.9, schema=SCHEMA)

    async def work(chat):
        replies = await asyncio.gather(*(chat.complete(asked) for _ in range(12)))
        server.seen.clear()
        return [*replies, await chat.complete(asked)]

    with Loopback(serve) as server:
        replies = use(server.url, work, concurrency=3)
    assert {reply.content for reply in replies} == {"42"}
    [body] = server.chats
    assert body.keys() - {"model", "messages"} == kept


def test_what_the_user_set_in_extra_body_is_never_dropped():
    with Loopback(strict_validator) as server:
        reply = ask(server, model={"extra_body": {"seed": 3}})
    assert reply.outcome is Outcome.BAD_REQUEST
    assert "seed" in reply.detail
    assert len(server.chats) == 1


def test_a_value_out_of_range_is_reported_and_not_dropped():
    with Loopback(lambda _: error(400, "temperature must be at most 2", param="temperature")) as server:
        assert ask(server).outcome is Outcome.BAD_REQUEST
    assert len(server.chats) == 1


def test_no_request_goes_without_a_cap():
    with Loopback(lambda _: error(400, "max_tokens and max_completion_tokens are unsupported")) as server:
        assert ask(server).outcome is Outcome.BAD_REQUEST
    assert [body.get("max_tokens") or body["max_completion_tokens"] for body in server.chats] == [100] * 3


def test_an_error_that_only_quotes_the_prompt_teaches_nothing():
    def serve(body):
        prompt = body["messages"][0]["content"]
        return error(400, f"Bad prompt: {prompt}") if "unknown" in prompt else "42"

    async def work(chat):
        await chat.complete(request(messages=[{"role": "user", "content": "The temperature is unknown."}]))
        await chat.complete(request())

    with Loopback(serve) as server:
        use(server.url, work)
    assert server.chats[-1]["temperature"] == 0.5


def test_text_that_json_cannot_hold_fails_one_request():
    with Loopback(lambda _: "42") as server:
        reply = ask(server, request(messages=[{"role": "user", "content": "\ud83d"}]), provider="ollama")
    assert (reply.outcome, server.chats) == (Outcome.BAD_REQUEST, [])


def prompt_of(words):
    return request(messages=[{"role": "user", "content": "word " * words}])


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"provider": "ollama"}, 0),
        ({"model": {"context_tokens": 2048}}, 0),
        ({"provider": "ollama", "model": {"context_tokens": 32768}}, 1),
        ({}, 1),
    ],
)
def test_a_prompt_that_cannot_fit_a_known_window_is_not_sent(settings, calls):
    with Loopback(lambda _: completion("42", usage=(5000, 20))) as server:
        reply = ask(server, prompt_of(5000), **settings)
    assert len(server.chats) == calls
    assert reply.outcome is (Outcome.OK if calls else Outcome.CONTEXT_OVERFLOW)


@pytest.mark.parametrize(
    ("usage", "cut"),
    [
        ((4096, 20), True),
        ((2050, 20), True),
        ((3000, 1500), True),
        ((300, 20), True),
        ((3000, 20), False),
        ((0, 20), False),
        (None, False),
    ],
)
def test_usage_gives_away_a_prompt_that_was_cut(usage, cut):
    with Loopback(lambda _: completion("42", usage=usage)) as server:
        reply = ask(server, prompt_of(3000), provider="ollama")
    assert (reply.outcome, reply.content) == ((Outcome.CONTEXT_OVERFLOW, "") if cut else (Outcome.OK, "42"))
    assert reply.prompt_tokens == (usage and usage[0])
    assert not cut or "context_tokens" in reply.detail
