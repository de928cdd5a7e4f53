from dataclasses import asdict

import orjson
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from cotevo_dagster.models.chat import Outcome
from cotevo_dagster.models.endpoint.chat_reply import read_completion
from cotevo_dagster.models.endpoint.document import read_usage
from cotevo_dagster.models.endpoint.faults import read_fault, sort_fault
from tests.models.endpoint.calling import reply_to, request
from tests.support.loopback import completion

WHY = "6*7 is 42."
SUMMARY = {"type": "reasoning.summary", "summary": "I multiplied."}
ENCRYPTED = {"type": "reasoning.encrypted", "data": "gAAAA"}
DETAILS = [{"type": "reasoning.text", "text": "6*7 "}, {"type": "reasoning.text", "text": "is 42."}]
ANSWER_PART = {"type": "text", "text": "42"}


@pytest.mark.parametrize(
    "answer",
    [
        completion(f"{WHY}</think>42"),
        completion(f"<think>\n{WHY}\n</think>\n\n42"),
        completion("\n\n42", reasoning=f"\n{WHY}\n"),
        completion("42", reasoning=None, reasoning_content=WHY),
        completion("42", reasoning=WHY, reasoning_content=WHY, reasoning_details=DETAILS),
        completion(f"<think>{WHY}</think>42", reasoning_content=WHY),
        completion("42", reasoning_details=[SUMMARY, *DETAILS, ENCRYPTED]),
        completion([{"type": "text", "text": f"{WHY}</think>"}, ANSWER_PART]),
        completion([{"type": "thinking", "thinking": WHY}, ANSWER_PART]),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": WHY}]}, ANSWER_PART]),
    ],
)
def test_reasoning_reads_the_same_wherever_it_arrives_and_is_never_doubled(answer):
    reply = reply_to(answer)
    assert (reply.outcome, reply.reasoning, reply.content) == (Outcome.OK, WHY, "42")


def test_a_summary_is_not_reasoning():
    reply = reply_to(completion("42", reasoning="I multiplied.", reasoning_details=[SUMMARY, ENCRYPTED]))
    assert (reply.reasoning, reply.content) == ("", "42")


def test_json_that_quotes_a_think_tag_stays_whole():
    text = '{"quote": "it ends at </think> there"}'
    assert reply_to(completion(text), request(schema={"type": "object"})).content == text


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (completion("42", None), Outcome.OK),
        (completion("42", "", usage=None), Outcome.OK),
        (completion("42", "STOP"), Outcome.OK),
        (completion("42", "eos"), Outcome.OK),
        (completion("4", None, usage=(10, 100)), Outcome.CUT_OFF),
        (completion(None, "length", reasoning="6*7"), Outcome.CUT_OFF),
        (completion("444", "repetition"), Outcome.CUT_OFF),
        (completion("", reasoning_content="The answer is 42."), Outcome.EMPTY),
        (completion("\n\n"), Outcome.EMPTY),
        (completion(None), Outcome.EMPTY),
        (completion("<think>never closed"), Outcome.EMPTY),
        (web.Response(text="\n\n\n"), Outcome.EMPTY),
        (completion("4", "content_filter"), Outcome.FILTERED),
        (completion(None, refusal="I can't help."), Outcome.FILTERED),
        (completion([{"type": "refusal", "refusal": "No."}]), Outcome.FILTERED),
        (completion("4", "abort"), Outcome.SERVER_ERROR),
        (completion("4", "insufficient_system_resource"), Outcome.SERVER_ERROR),
        (completion("42", "tool_calls"), Outcome.MALFORMED),
        (completion("42", "something_new"), Outcome.MALFORMED),
        ({"choices": []}, Outcome.MALFORMED),
        (web.Response(text='{"choices": [{"mess'), Outcome.MALFORMED),
        (web.Response(text="<html>Welcome</html>"), Outcome.MALFORMED),
        (web.Response(body=b"\xff\xfe\x00"), Outcome.MALFORMED),
        (web.Response(body=b"\n\n" + orjson.dumps(completion("42"))), Outcome.OK),
        (completion("42") | {"error": None}, Outcome.OK),
    ],
)
def test_only_a_finished_answer_is_ok_and_the_rest_say_why(answer, outcome):
    reply = reply_to(answer)
    assert reply.outcome is outcome
    assert (reply.detail is None) == (outcome is Outcome.OK)


def test_truncated_json_names_the_setting_while_finished_bad_json_is_left_to_the_caller():
    asked = request(schema={"type": "object"})
    cut = reply_to(completion('{"score": ', "length", usage=(10, 100)), asked)
    finished = reply_to(completion('{"score": '), asked)
    assert (cut.outcome, finished.outcome) == (Outcome.CUT_OFF, Outcome.OK)
    assert cut.content == finished.content == '{"score": '
    assert "Raise the model's max_tokens" in cut.detail


def test_a_cut_short_of_the_cap_does_not_blame_the_cap():
    assert "context window" in reply_to(completion("4", "length", usage=(10, 30))).detail


@pytest.mark.parametrize(
    ("answer", "reasoning", "content"),
    [
        (completion(" 42.\n"), "", " 42.\n"),
        (completion(None, reasoning=" 42."), "", " 42."),
        (completion("So 42", reasoning_content=" 42."), " 42.", "So 42"),
        (completion(" 42.</think>So 42"), " 42.", "So 42"),
    ],
)
def test_a_continuation_keeps_its_leading_space_even_if_filed_as_reasoning(answer, reasoning, content):
    reply = reply_to(answer, request(prefix="6*7 is"), provider="vllm")
    assert (reply.outcome, reply.reasoning, reply.content) == (Outcome.OK, reasoning, content)


def test_usage_is_kept_on_failures_and_unknown_when_absent():
    usage = {"prompt_tokens": 10, "completion_tokens": 3, "cost": 0.002}
    failed = completion("4", "error") | {"usage": usage}
    failed["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected"}
    for answer in (failed, completion("") | {"usage": usage}):
        reply = reply_to(answer)
        assert (reply.prompt_tokens, reply.completion_tokens, reply.reported_cost) == (10, 3, 0.002)
        assert (reply.outcome.passing, reply.reported_model) == (True, "served")
    reply = reply_to(completion("42", usage=None))
    assert (reply.prompt_tokens, reply.completion_tokens, reply.reported_cost) == (None, None, None)


KEYS = ["type", "text", "thinking", "refusal", "message", "code", "loc", "msg", "raw", "error", "detail"]
WORDS = ["stop", "length", "text", "thinking", "reasoning.text", "error", "</think>", "<think>", "429", " "]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(WORDS)
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=5,
)


def shaped(*loose, **nested):
    """Mostly the expected keys, so that the junk gets deep into the reader."""
    expected = st.fixed_dictionaries(nested, optional=dict.fromkeys(loose, JSON))
    return st.integers(0, 5).flatmap(lambda choice: JSON if choice == 5 else expected)


MESSAGE = shaped("content", "reasoning", "reasoning_content", "reasoning_details", "refusal")
BODY = shaped(
    "model",
    "error",
    choices=shaped("finish_reason", "error", message=MESSAGE).map(lambda choice: [choice]),
    usage=shaped("prompt_tokens", "completion_tokens", "cost"),
)


@settings(max_examples=400)
@given(BODY, st.sampled_from([200, 400, 429, 500]), st.sampled_from([None, "6*7 is"]), st.text(max_size=8))
def test_no_json_body_crashes_the_reader_or_passes_as_a_blank_answer(body, status, prefix, wait):
    fault = read_fault(status, body, orjson.dumps(body), {"retry-after": wait})
    assert fault or status == 200
    assert not fault or sort_fault(fault) is not Outcome.OK
    reply = read_completion(body, read_usage(body), request(prefix=prefix, schema={"type": "object"}))
    assert reply.outcome is not Outcome.OK or reply.content.strip()
    assert orjson.loads(orjson.dumps(reply)) == asdict(reply)
    assert all(count is None or count >= 0 for count in (reply.prompt_tokens, reply.completion_tokens))
