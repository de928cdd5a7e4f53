import pytest
from aiohttp import web

from cotevo_dagster.models.chat import ModelUnusableError, Outcome
from tests.models.endpoint.calling import error, reply_to
from tests.support.loopback import Loopback, completion


def page(status, text):
    return web.Response(status=status, text=f"<html><h1>{text}</h1></html>", content_type="text/html")


def beside_text(**fault):
    body = completion("The answer is", "stop")
    body["choices"][0]["error"] = fault
    return body


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (error(429, "Slow down", code="rate_limit_exceeded"), Outcome.RATE_LIMITED),
        (error(429, "You exceeded your current quota", status_="RESOURCE_EXHAUSTED"), Outcome.RATE_LIMITED),
        (error(402, "Too much in flight", {"Retry-After": "2"}), Outcome.RATE_LIMITED),
        (page(429, "Too Many Requests"), Outcome.RATE_LIMITED),
        ({"error": {"code": 429, "message": "Busy upstream"}}, Outcome.RATE_LIMITED),
        (beside_text(code=502, message="Provider disconnected"), Outcome.SERVER_ERROR),
        ({"error": "runner stopped"}, Outcome.SERVER_ERROR),
        ({"object": "error", "message": "no good", "code": 400}, Outcome.BAD_REQUEST),
        (error(500, "context deadline exceeded"), Outcome.SERVER_ERROR),
        (error(500, "Context size has been exceeded."), Outcome.SERVER_ERROR),
        (error(503, "Loading model"), Outcome.SERVER_ERROR),
        (page(502, "Bad Gateway"), Outcome.SERVER_ERROR),
        (page(504, "Gateway Timeout"), Outcome.TIMEOUT),
        (Loopback.RESET, Outcome.CONNECTION),
        (error(400, "Roles must alternate"), Outcome.BAD_REQUEST),
        (error(403, "Your input was flagged", metadata={"reasons": ["violence"]}), Outcome.FILTERED),
        (error(403, "Request blocked: prompt injection patterns detected"), Outcome.FILTERED),
        (beside_text(code=403, metadata={"error_type": "content_policy_violation"}), Outcome.FILTERED),
        (error(400, "Content Exists Risk"), Outcome.FILTERED),
    ],
)
def test_errors_are_sorted_by_what_helps_and_give_no_text(answer, outcome):
    reply = reply_to(answer)
    assert (reply.outcome, reply.content) == (outcome, "")
    assert reply.detail


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Too many tokens.", code="context_length_exceeded"),
        error(400, "'max_tokens' is too large: 100. This model's maximum context length is 2048 tokens."),
        error(400, "The decoder prompt (length 3000) is longer than the maximum model length of 2048."),
        error(400, "max_tokens must be at least 1, got -952."),
        web.json_response(
            {
                "object": "error",
                "message": "The input (3000 tokens) is longer than the model's context length",
            },
            status=400,
        ),
        error(400, "Input length (3000 tokens) exceeds the maximum allowed length (2048 tokens)."),
        error(400, "request (3000 tokens) exceeds the available context size", n_ctx=2048),
        error(500, "input (3000 tokens) is too large to process. increase the physical batch size"),
        web.json_response({"error": "the input length exceeds the context length"}, status=400),
        {"error": {"code": 400, "metadata": {"error_type": "context_length_exceeded"}}},
        error(400, "Provider returned error", metadata={"raw": "prompt is too long: 3000 tokens"}),
        page(413, "Request Entity Too Large"),
    ],
)
def test_a_context_overflow_in_any_wording_is_final_and_sent_once(answer):
    reply = reply_to(answer)
    assert reply.outcome is Outcome.CONTEXT_OVERFLOW
    assert not reply.outcome.passing


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (error(401, "No key"), "api_key_env"),
        (web.json_response([{"error": {"message": "API key not valid."}}], status=400), "api_key_env"),
        (error(403, "Your project may not use this model"), "api_key_env"),
        (page(403, "Request blocked."), "api_key_env"),
        (error(429, "You exceeded your current quota", type="insufficient_quota"), "Add credit"),
        (error(429, "Over the limit", code="project_spend_limit_exceeded"), "Add credit"),
        (error(402, "Insufficient Balance"), "Add credit"),
        ({"error": {"code": 402, "message": "Out of money"}}, "Add credit"),
        (error(404, "The model `teacher` does not exist."), "model's name"),
        (error(400, "Model Not Exist"), "model's name"),
        (web.json_response({"detail": "Server is pinned to 'other'."}, status=400), "model's name"),
        (error(400, "teacher is not a valid model ID"), "model's name"),
        (page(404, "Not Found"), "/v1"),
        (error(400, "max_tokens is too large: 100. This model supports at most 50."), "Lower"),
        (error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 50]"), "Lower"),
    ],
)
def test_what_no_retry_can_mend_stops_with_a_remedy(answer, remedy):
    with pytest.raises(ModelUnusableError, match="Endpoint lab") as raised:
        reply_to(answer)
    assert remedy in raised.value.remedy


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "3"}, 3),
        ({"Retry-After": "0.5"}, 0.5),
        ({"Retry-After": "3", "Retry-After-Ms": "250"}, 0.25),
        ({"Retry-After": "3", "Retry-After-Ms": "soon"}, 3),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *(({"Retry-After": junk}, None) for junk in ("-1", "nan", "inf", "soon", "")),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert reply_to(error(429, headers=headers)).retry_after == seconds


def test_a_date_to_come_is_a_wait_also_on_a_503():
    assert reply_to(error(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})).retry_after > 3600
