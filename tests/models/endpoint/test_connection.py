import asyncio
import socket
import threading

import pytest
from aiohttp import web

from cotevo_dagster.models.chat import ModelUnusableError, Outcome
from cotevo_dagster.models.endpoint import transport
from tests.models.endpoint.calling import ask, error, reply_to, request, use
from tests.support.loopback import Loopback


def check(url, **settings):
    use(url, lambda chat: chat.check(), **settings)


def listing(*answers):
    answers = iter(answers)
    return Loopback(None, {"/v1/models": lambda _: next(answers)})


@pytest.fixture
def closed_port():
    """Bound by this test, so that it is nobody else's, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    "answers",
    [
        [{"data": []}],
        [web.Response(status=404)],
        [error(500, "cannot list")],
        [error(429, "busy")],
        [error(403, "Missing scopes: api.model.read")],
        [error(503, "Loading model"), {"data": []}],
        [Loopback.RESET, {"data": []}],
    ],
)
def test_a_server_that_answers_is_reachable_and_generates_nothing(answers):
    with listing(*answers) as server:
        check(server.url)
    assert (len(server.seen), server.posts) == (len(answers), [])


@pytest.mark.parametrize(
    ("answers", "cause"),
    [([error(401, "Bad key")], "refused access"), ([error(502), error(502)], "cannot be reached")],
)
def test_a_refused_key_or_a_dead_back_end_fails_the_check(answers, cause):
    with listing(*answers) as server, pytest.raises(ModelUnusableError, match=cause):
        check(server.url)
    assert len(server.seen) == len(answers)


def test_an_unreachable_endpoint_fails_the_check_but_only_one_attempt_of_a_call(closed_port):
    with pytest.raises(ModelUnusableError, match=f"lab cannot be reached at {closed_port}") as raised:
        check(closed_port)
    assert "base_url" in raised.value.remedy
    assert use(closed_port, lambda chat: chat.complete(request())).outcome is Outcome.CONNECTION


def test_a_stall_times_out_and_frees_its_place_in_the_pool():
    async def stall_once(_):
        if len(server.chats) == 1:
            await asyncio.Event().wait()
        return "42"

    async def work(chat):
        return [(await chat.complete(request())).outcome for _ in range(2)]

    with Loopback(stall_once) as server:
        assert use(server.url, work, timeout=1, concurrency=1) == [Outcome.TIMEOUT, Outcome.OK]


def test_a_server_that_dribbles_blank_lines_still_times_out():
    async def blank_lines():
        while True:
            yield b"\n"
            await asyncio.sleep(0.02)

    assert reply_to(web.Response(body=blank_lines()), timeout=1).outcome is Outcome.TIMEOUT


@pytest.mark.parametrize(
    "raw",
    [
        b"SSH-2.0-not-http\r\n",
        b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choices"',
        b'HTTP/1.1 429 Busy\r\nContent-Length: 500\r\n\r\n{"error"',
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\njunk",
        b"HTTP/1.1 502 \xff\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 500 Oops\r\nContent-Type: text/html; charset=utf-16\r\nContent-Length: 3\r\n\r\nabc",
    ],
)
def test_broken_http_is_a_passing_failure(raw):
    async def answer(reader, writer):
        await reader.readuntil(b'"max_tokens":100}')
        writer.write(raw)
        writer.close()

    async def work(chat):
        async with await asyncio.start_server(answer, sock=listener):
            return await chat.complete(request())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        reply = use(f"http://127.0.0.1:{listener.getsockname()[1]}", work, timeout=10)
    assert reply.outcome.passing
    assert reply.outcome is not Outcome.TIMEOUT


@pytest.mark.parametrize("status", [200, 500])
def test_an_oversized_reply_is_not_read_to_its_end(status, monkeypatch):
    async def endless():
        while True:
            yield b" " * 2**16
            await asyncio.sleep(0)

    monkeypatch.setattr(transport, "LARGEST_REPLY", 2**20)
    assert reply_to(web.Response(status=status, body=endless())).outcome is Outcome.MALFORMED


def test_the_pool_admits_the_whole_concurrency():
    everyone = asyncio.Barrier(150)

    async def wait_for_all(_):
        await everyone.wait()
        return "42"

    async def work(chat):
        return await asyncio.gather(*(chat.complete(request()) for _ in range(150)))

    with Loopback(wait_for_all) as server:
        replies = use(server.url, work, concurrency=150, timeout=30)
    assert {reply.outcome for reply in replies} == {Outcome.OK}


def test_a_cancelled_call_is_not_taken_for_a_failure():
    async def work(chat):
        call = asyncio.create_task(chat.complete(request()))
        await asyncio.to_thread(arrived.wait, 30)
        call.cancel()
        await call

    arrived = threading.Event()
    with Loopback(lambda _: arrived.set() or asyncio.Event().wait()) as server:
        with pytest.raises(asyncio.CancelledError):
            use(server.url, work)
        assert arrived.is_set()


def test_a_redirect_is_not_followed():
    with Loopback(lambda _: "42") as elsewhere:
        moved = web.Response(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(ModelUnusableError, match="redirects"):
            reply_to(moved)
    assert elsewhere.seen == []


def test_a_local_server_is_reached_past_the_environments_proxy(closed_port, monkeypatch):
    monkeypatch.setenv("http_proxy", closed_port)
    monkeypatch.setenv("no_proxy", "")
    assert reply_to("42").content == "42"


def test_a_query_in_base_url_stays_after_the_route():
    with Loopback(lambda _: "42") as server:
        server.url += "?api-version=preview"
        assert ask(server).content == "42"
