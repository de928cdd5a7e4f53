import pytest

from tests.support.teacher import Teacher, problem_of, purpose_of, sums

TOKENS = "SELECT sum(prompt_tokens + completion_tokens) FROM calls"


def test_a_tight_cap_holds_gives_every_problem_a_try_and_can_be_raised(project, server, tmp_path):
    server.chat = Teacher(right=0.5)
    project.write_rows(sums(40))
    project.config["shard_size"] = 10
    project.experiment.update(max_tokens=5000, calibration_problems=5)
    assert not project.json("plan", "maths")["fits_caps"]
    output = project.run(status=1).output
    assert "Raise max_tokens under [experiments.maths]" in output
    assert 3500 < project.value(TOKENS) <= 5000
    assert len({problem_of(body) for body in server.chats[:40] if purpose_of(body) == "solve"}) == 40
    assert project.value("SELECT count(DISTINCT problem_id) FROM candidates") == 40
    assert project.value("SELECT max(generation) FROM candidates") == 0
    assert project.json("export", "maths", "so-far.jsonl")["samples"] == project.standing()["samples"] >= 15

    calls = len(server.posts)
    project.run(status=1)
    assert project.value(TOKENS) <= 5000
    assert len(server.posts) <= calls + 1

    project.experiment["max_tokens"] = 10**7
    project.run()
    assert len({(str(body["messages"]), body["seed"]) for body in server.chats}) == len(server.chats)
    assert project.standing()["shards_finished"] == 4


def test_under_a_cap_no_problem_gets_two_generations_ahead_of_another(project, server):
    server.chat = Teacher(right=0)
    project.write_rows(sums(12))
    project.config["shard_size"] = 4
    project.experiment.update(max_cost=0.025, generations=4)
    project.run(status=1)
    assert project.value("SELECT sum(cost) FROM calls") <= 0.025
    reached = project.column("SELECT max(generation) FROM candidates GROUP BY problem_id")
    assert len(reached) == 12
    assert 1 <= max(reached) <= min(reached) + 1 < 5


def test_the_projects_cap_counts_every_experiment(project):
    project.run()
    spent = project.value(TOKENS)
    project.config["budget"] = {"max_tokens": spent + 2000}
    project.config["experiments"]["second"] = project.experiment | {"schedule": "paper"}
    assert "[budget]" in project.cotevo("run", "second", status=1).output
    assert spent < project.value(TOKENS) <= spent + 2000


def test_a_cap_too_low_for_one_call_sends_none(project, server):
    project.experiment["max_cost"] = 0.00001
    assert "Raise max_cost" in project.run(status=1).output
    assert server.posts == []


def test_replies_without_usage_still_count_against_a_cap(project, server):
    teacher = Teacher()
    server.chat = lambda body: {key: value for key, value in teacher(body).items() if key != "usage"}
    project.experiment["max_tokens"] = 10_000
    project.run(status=1)
    assert project.column("SELECT DISTINCT prompt_tokens FROM calls") == [None]
    assert 8 <= len(server.chats) < 40


@pytest.mark.parametrize("schedule", ["adaptive", "paper"])
def test_the_plans_range_holds_the_bill_narrows_after_a_trial_and_ends_at_zero(project, server, schedule):
    project.write_rows(sums(24))
    project.experiment["schedule"] = schedule
    blind = project.json("plan", "maths")
    assert server.posts == []
    project.run("--limit", "4")
    informed, trial = project.json("plan", "maths"), project.value('SELECT max("at") FROM calls')
    project.run()
    totals = "SELECT count(*) calls, sum(prompt_tokens + completion_tokens) tokens, sum(cost) AS cost FROM calls"
    for plan, (bill,) in ((blind, project.sql(totals)), (informed, project.sql(f"{totals} WHERE \"at\" > '{trial}'"))):
        assert all(plan[key]["low"] <= amount <= plan[key]["high"] for key, amount in bill.items()), (plan, bill)
    assert informed["tokens"]["high"] < blind["tokens"]["high"] / 2
    assert project.json("plan", "maths")["calls"] == {"low": 0, "high": 0}


def test_a_redo_that_meets_the_cap_takes_no_sample_away(project):
    project.run()
    before = project.samples()
    project.experiment["max_tokens"] = project.value(TOKENS) + 1500
    project.config["models"]["big"]["temperature"] = 0.9
    project.run("--yes", status=1)
    assert project.json("export", "maths", "set.jsonl")["samples"] == len(before) > 0


def test_calls_from_before_a_model_had_a_price_count_against_a_later_cost_cap(project):
    prices = [model.pop("price") for model in project.config["models"].values()]
    project.run("--limit", "4")
    for model, price in zip(project.config["models"].values(), prices, strict=True):
        model["price"] = price
    bill = "SELECT sum(prompt_tokens + 2 * completion_tokens) / 1e6 FROM calls"
    project.experiment["max_cost"] = cap = project.value(bill) + 0.002
    project.run(status=1)
    assert project.standing()["spend"]["charged_cost"] == pytest.approx(project.value(bill))
    assert project.value(bill) <= cap
