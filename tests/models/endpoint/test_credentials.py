import logging
import traceback

import pytest
from aiohttp import web

from cotevo_dagster.errors import InputError
from cotevo_dagster.models.chat import ModelUnusableError
from tests.models.endpoint.calling import ask, error, reply_to, use
from tests.support.loopback import Loopback, completion

KEY = "sk-Zq81mVt4/Hw72kLp09RdYc35"
TOKEN = "gw7Nf2Xb6Tj4Qs8Ue1Ko"
SETTINGS = {"api_key_env": "LAB_KEY", "headers": {"X-Gateway": TOKEN}}
ECHOES = [KEY, f"Bearer%20{KEY}", "sk-Zq81********Yc35", "sk-...Yc35", "****Yc35", KEY[:14], "Yc35", TOKEN]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("LAB_KEY", f" {KEY}\n")


def shows_a_secret(text):
    return any(part in text for part in ("Zq81", "Yc35", "kLp09", TOKEN[:6]))


def headers_sent(**settings):
    with Loopback(lambda _: "42") as server:
        ask(server, **settings)
    return server.seen[0][2]


def test_the_key_is_sent_trimmed_with_the_headers():
    headers = headers_sent(**SETTINGS)
    assert (headers.getall("Authorization"), headers["X-Gateway"]) == ([f"Bearer {KEY}"], TOKEN)


def test_an_authorization_header_serves_where_there_is_no_key():
    assert headers_sent(headers={"Authorization": "Basic abc"}).getall("Authorization") == ["Basic abc"]


@pytest.mark.parametrize("api_key_env", [None, "LAB_KEY"])
def test_openais_own_variables_reach_no_endpoint(api_key_env, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: ambient\nAuthorization: Bearer ambient")
    with Loopback(lambda _: "42") as elsewhere:
        monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.url)
        headers = headers_sent(api_key_env=api_key_env)
    assert "ambient" not in str(headers)
    assert ("Authorization" in headers) == bool(api_key_env)
    assert elsewhere.seen == []


@pytest.mark.parametrize("value", [None, " \n", f"{KEY}\n{KEY}", f"{KEY}”"])
def test_a_missing_or_garbled_key_is_bad_input_at_first_use(value, monkeypatch):
    monkeypatch.delenv("LAB_KEY")
    if value:
        monkeypatch.setenv("LAB_KEY", value)

    async def work(chat):
        with pytest.raises(InputError, match="LAB_KEY") as raised:
            await chat.check()
        return raised.value

    with Loopback(None) as server:
        assert not shows_a_secret(str(use(server.url, work, **SETTINGS)))
    assert server.seen == []


def test_a_header_that_http_cannot_carry_is_bad_input():
    with pytest.raises(InputError, match="header"):
        headers_sent(headers={"X-Title": "one\ntwo"})


@pytest.mark.parametrize("echo", ECHOES)
def test_an_echoed_secret_is_in_no_error_detail_or_log(echo, caplog):
    caplog.set_level(logging.DEBUG)
    said = f"Rejected {echo}. See the docs."
    reply = reply_to(web.Response(status=500, reason=said, text=said, headers={"X-Request-Id": echo}), **SETTINGS)
    with pytest.raises(ModelUnusableError, match="See the docs") as raised:
        reply_to(error(401, said), **SETTINGS)
    assert "See the docs" in reply.detail
    assert "See the docs" in caplog.text
    assert raised.value.__context__ is None
    assert not shows_a_secret(f"{reply} {caplog.text} {traceback.format_exception(raised.value)}")


@pytest.mark.parametrize(
    "answer",
    [
        completion(f"Use {KEY} or sk-Zq81***Yc35", reasoning=TOKEN) | {"model": KEY},
        completion("4", KEY),
        completion(None, refusal=KEY),
        web.Response(text='{"cut": "' + KEY.replace("/", "\\/")),
        *(error(500, "." * padding + " " + KEY) for padding in (575, 580, 585)),
    ],
)
def test_no_field_of_a_reply_holds_a_secret(answer):
    assert not shows_a_secret(repr(reply_to(answer, **SETTINGS)))


@pytest.mark.parametrize("dummy", ["EMPTY", "x", "ollama", "not-needed", "12345678", "sk-no-key-required"])
def test_dummy_keys_and_ordinary_headers_leave_a_models_text_alone(dummy, monkeypatch):
    monkeypatch.setenv("LAB_KEY", dummy)
    text = "Let x = 12345678. The EMPTY set is not-needed; 1 ollama is **required** for maths research."
    headers = {"X-Title": "maths research", "X-Priority": "1"}
    assert reply_to(text, api_key_env="LAB_KEY", headers=headers).content == text
