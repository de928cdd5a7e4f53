"""A failure costs as little as it can: a candidate, a problem until the next run, or a clean stop."""

import asyncio
import json
import random
import socket
from collections import Counter

import pytest
from aiohttp import web
from tenacity import wait_none

from cotevo_dagster.models import dispatcher
from tests.support.loopback import Loopback, completion
from tests.support.teacher import Teacher, problem_of, purpose_of, rng_for, sums


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(dispatcher, "_BACKOFF", wait_none())


def error(status, message, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status)


def test_with_three_in_ten_replies_faulty_the_run_ends_and_counts_them_by_cause(project, server):
    teacher, rng, sent = Teacher(right=0.5), random.Random(0), Counter()

    async def unreliable(body):
        if rng.random() >= 0.3:
            return teacher(body)
        spoilt = f"FAULTY {teacher.text(body)}"
        cause, reply = rng.choice(
            [
                ("rate_limited", error(429, "Slow down")),
                ("server_error", error(500, "Oops")),
                ("server_error", web.Response(status=502, text="<html>Bad gateway</html>", content_type="text/html")),
                ("connection", Loopback.RESET),
                ("timeout", None),
                ("empty", completion("\n")),
                ("cut_off", completion(spoilt, "length")),
                ("malformed", web.Response(text=json.dumps(completion(spoilt))[:-9], content_type="application/json")),
            ]
        )
        sent[cause] += 1
        return reply if reply is not None else await asyncio.sleep(60)

    server.chat = unreliable
    project.config["endpoints"]["lab"].update(retries=12, timeout=4, concurrency=32)
    project.write_rows(sums(20))
    project.experiment.update(generations=1, schedule="paper")
    project.run()
    assert project.standing()["failed_calls"] == sent
    assert len(sent) == 7
    assert len(project.samples()) >= 18
    assert project.value("SELECT count(*) FROM samples WHERE reasoning || response LIKE '%FAULTY%'") == 0


def test_replies_out_of_order_stay_with_their_problems_and_a_refusal_costs_one_candidate(project, server):
    teacher = Teacher(right=1)

    async def shuffled(body):
        await asyncio.sleep(rng_for(body).random() / 50)
        if (body["model"], problem_of(body)) == ("org/other", "p3"):
            return error(400, "Not this one")
        return teacher(body)

    server.chat = shuffled
    project.experiment.update(population=2, generations=0, schedule="paper")
    project.run()
    assert project.sql("SELECT problem_id, model, reason FROM candidates WHERE status != 'correct'") == [
        {"problem_id": "p3", "model": "other", "reason": "bad_request"}
    ]
    assert (
        project.value("SELECT count(*) FROM candidates c JOIN problems p USING (problem_id) WHERE c.answer = p.answer")
        == 15
    )


def test_a_prompt_too_long_for_the_server_fails_its_child_without_a_retry_and_replays(project, server):
    teacher = Teacher(right=0)
    overflow = "This model's maximum context length is 2048 tokens. However, you requested 3000 tokens."
    server.chat = lambda body: error(400, overflow) if purpose_of(body) == "extract" else teacher(body)
    project.config["endpoints"]["lab"]["retries"] = 3
    project.experiment.update(recombination=1)
    project.run()
    assert project.standing()["lost_chains"] == {"context_overflow": 8 * 6}
    assert sum(purpose_of(body) == "extract" for body in server.chats) == 8 * 6
    assert set(project.column("SELECT len(members) FROM populations")) == {6}
    assert (
        project.value(
            "SELECT count(*) FROM lineage JOIN candidates ON candidate_id = parent_id WHERE status = 'failed'"
        )
        == 0
    )
    server.seen.clear()
    project.config["experiments"]["again"] = project.experiment
    project.cotevo("run", "again")
    assert server.seen == []


def test_a_call_that_keeps_failing_suspends_its_problem_alone_until_the_next_run(project, server):
    teacher = Teacher(right=0.6)
    server.chat = lambda body: error(503, "Busy") if problem_of(body) == "p3" else teacher(body)
    project.config["endpoints"]["lab"]["retries"] = 1
    project.config["shard_size"] = 3
    assert "problems suspended: 1 by" in project.run(status=1).output
    standing = project.standing()
    assert (standing["samples"], standing["shards_finished"], sum(standing["suspended"].values())) == (7, 2, 1)
    assert "unfinished" in project.cotevo("export", "maths", "so-far.jsonl").output

    server.chat = teacher
    server.seen.clear()
    project.run()
    assert {problem_of(body) for body in server.chats} == {"p3"}
    assert len(project.samples()) == 8


def test_a_quick_burst_of_failures_does_not_stop_the_run(project, server):
    teacher, count = Teacher(right=1), iter(range(10**6))

    async def bad_start(body):
        if next(count) < 21:
            return error(400, "No")
        await asyncio.sleep(0.01)
        return teacher(body)

    server.chat = bad_start
    project.write_rows(sums(60))
    project.run()
    assert len(project.samples()) == 60


@pytest.mark.parametrize(
    ("reply", "words", "most_calls"),
    [
        (lambda: error(500, "Out of order"), "Out of order", 200),
        (lambda: error(400, "Unsupported thing"), "Unsupported thing", 100),
        (lambda: completion("Let me th", "length"), "Raise max_tokens in [models.", 100),
        (lambda: error(401, "Incorrect API key"), "api_key_env", 8),
        (lambda: error(429, "You exceeded your quota", type="insufficient_quota"), "credit", 8),
    ],
)
def test_when_nothing_can_work_the_run_stops_early_and_says_why(project, server, reply, words, most_calls):
    server.chat = lambda _: reply()
    project.write_rows(sums(400))
    project.config["endpoints"]["lab"]["retries"] = 1
    project.experiment.update(thinkers=["big"], length_bounds=[10, 60])
    output = project.run(status=1).output
    assert words in output
    assert output.count("Error:") == 1
    assert len(server.chats) <= most_calls


def test_credit_that_runs_out_keeps_what_was_made_and_the_rest_follows_later(project, server, tmp_path):
    teacher = Teacher(right=0.6)
    server.chat = lambda body: teacher(body) if len(server.chats) < 45 else error(402, "Insufficient Balance")
    assert "credit" in project.run(status=1).output
    assert project.samples()
    answered = [(body["messages"], body["seed"]) for body in server.chats[:36]]
    server.chat = teacher
    server.seen.clear()
    project.run()
    assert not any((body["messages"], body["seed"]) in answered for body in server.chats)
    assert project.standing()["shards_finished"] == 1


def test_a_judge_that_the_server_always_refuses_is_an_error_and_is_asked_again_once_mended(project, server):
    teacher = Teacher(right=1)
    project.config["models"]["critic"] = {"endpoint": "lab", "name": "org/critic"}
    project.experiment.update(judge="critic", generations=0, population=2)
    server.chat = lambda body: error(400, "Bad template") if body["model"] == "org/critic" else teacher(body)
    assert "refused every call to critic: " in project.run(status=1).output
    server.chat = teacher
    project.run()
    assert project.value("SELECT count(*) FROM candidates WHERE knowledge_score IS NULL") == 0


def test_cut_off_json_and_malformed_json_are_told_apart(project, server):
    teacher = Teacher(right=1)

    def spoil(body):
        if purpose_of(body) != "judge" or problem_of(body) > "p1":
            return teacher(body)
        return completion('{"sco', "length" if problem_of(body) == "p0" else "stop")

    server.chat = spoil
    project.experiment.update(generations=0, population=1)
    assert "max_tokens" in project.run().output
    assert project.standing()["failed_calls"] == {"cut_off": 1, "unreadable": 2}


def test_an_unreachable_endpoint_is_found_before_any_other_is_paid(project, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        project.config["endpoints"]["down"] = {"base_url": url}
        project.config["models"]["embed"]["endpoint"] = "down"
        for command in ("plan", "run"):
            output = project.cotevo(command, "maths", status=1).output
            assert "down" in output
            assert "base_url" in output
            assert "Traceback" not in output
    assert server.posts == []


def test_a_bad_row_in_a_benchmark_or_the_dataset_is_named_before_any_call(project, server):
    project.write_rows([*sums(2), {"question": "What is 1 plus 1?", "answer": "nobody knows"}], "test.jsonl")
    project.config["datasets"]["test"] = {"path": "test.jsonl", "task": "number"}
    for settings in ({"benchmarks": ["test"]}, {"benchmarks": [], "dataset": "test"}):
        project.experiment.update(settings)
        output = project.run(status=2).output
        assert "test.jsonl" in output
        assert "row 3" in output.lower()
    assert server.seen == []


def test_a_key_is_sent_to_its_endpoint_and_stored_nowhere(project, server, monkeypatch):
    key, teacher = "sk-test-0123456789abcdefghijklmnop", Teacher()
    monkeypatch.setenv("LAB_KEY", key)
    project.config["endpoints"]["lab"]["api_key_env"] = "LAB_KEY"

    def echo(body):
        if len(server.chats) > 60:
            return error(401, f"Incorrect API key provided: {key}")
        return error(500, f"Bearer {key} upset us") if problem_of(body) == "p2" else teacher(body)

    server.chat = echo
    output = project.run(status=1).output + project.cotevo("status").output
    assert {headers["Authorization"] for _, _, headers in server.seen} == {f"Bearer {key}"}
    assert "upset us" in json.dumps(project.sql("SELECT detail FROM calls"))
    assert key not in output + json.dumps(project.sql("SELECT * FROM stored.plans"))
    assert [file for file in project.root.rglob("*") if file.is_file() and key.encode() in file.read_bytes()] == []


@pytest.mark.parametrize("recovers", [True, False])
def test_an_empty_child_is_retried_with_new_seeds_then_asked_in_the_next_run_and_only_then_failed(
    project, server, recovers
):
    teacher, seeds = Teacher(right=0), []

    def go_blank(body):
        if (problem_of(body), purpose_of(body)) != ("p3", "add") or (recovers and len(seeds) == 3):
            return teacher(body)
        seeds.append(body["seed"])
        return completion(None)

    server.chat = go_blank
    project.config["endpoints"]["lab"]["retries"] = 2
    project.experiment.update(generations=1, children=1, recombination=0, mutations={"delete": 0, "innovate": 0})
    project.run(status=1)
    assert (len(set(seeds)), project.standing()["suspended"]) == (3, {"empty": 1})
    project.run()
    assert project.column("SELECT problem_id FROM candidates WHERE status = 'failed'") == ([] if recovers else ["p3"])
    assert project.value("SELECT count(*) FROM candidates WHERE generation = 1") == 8


def test_bounds_are_not_set_from_the_little_that_survived_an_outage(project, server):
    teacher = Teacher()
    server.chat = lambda body: teacher(body) if len(server.chats) <= 4 else error(500, "Down")
    assert "Calibration got 4 of 32 chains" in project.run(status=1).output
    server.chat = teacher
    project.run("--until", "calibration")
    assert project.value("SELECT chains FROM calibration") == 32


def test_a_model_that_never_replies_in_json_is_reported_and_asked_again_under_another_provider(project, server):
    teacher = Teacher(right=1)
    server.chat = lambda body: "Looks fine." if purpose_of(body) in ("judge", "knowledge") else teacher(body)
    project.experiment["generations"] = 0
    output = project.run().output
    assert "not the JSON asked for" in output
    assert "failed its check the_judge_gave_scores" in output
    server.chat = teacher
    project.config["endpoints"]["lab"]["provider"] = "vllm"
    project.run("--yes")
    assert project.value("SELECT count(*) FROM candidates WHERE knowledge_score IS NULL AND NOT superseded") == 0


def test_chains_that_the_embedder_refuses_still_breed_and_replay_the_same_way(project, server):
    embed = server.routes["/v1/embeddings"]
    server.chat = Teacher(right=0)
    server.routes["/v1/embeddings"] = lambda body: embed(body) if len(body["input"]) > 3 else error(400, "No")
    project.run()
    assert project.value("SELECT count(*) FROM candidates") == 8 * 12
    assert project.standing()["failed_calls"]["bad_request"]
    server.routes["/v1/embeddings"] = embed
    server.seen.clear()
    project.config["experiments"]["again"] = project.experiment
    project.cotevo("run", "again")
    assert server.seen == []
