"""No reply is paid for twice, and a change redoes only what depends on it."""

import json
import shutil

import pytest

from tests.support.loopback import completion
from tests.support.teacher import Teacher, problem_of, purpose_of, rng_for, sums


@pytest.fixture
def done(project, server):
    project.config["shard_size"] = 5
    project.run()
    project.paid = {json.dumps(body) for body in server.posts}
    server.seen.clear()
    return project


def test_running_again_sends_nothing_at_all(done, server):
    assert "Nothing to do" in done.run().output
    assert server.seen == []


def test_order_concurrency_prices_and_addresses_repeat_no_call(done, server):
    before = done.samples()
    done.write_rows(sums(8)[::-1])
    done.config["endpoints"] = {"moved": {"base_url": server.url.replace("127.0.0.1", "localhost"), "concurrency": 2}}
    for model in done.config["models"].values():
        model.update(endpoint="moved", price={"input": 5, "output": 5})
    done.run()
    assert (server.seen, done.samples()) == ([], before)
    assert done.json("audit", before[0]["sample_id"])["problem"]["row"] == 8


def test_a_new_experiment_replays_another_even_under_new_names_and_without_the_index(done, server):
    for file in (done.root / ".cotevo").glob("*.sqlite*"):
        file.unlink()
    done.config["models"]["renamed"] = done.config["models"]["other"]
    thinkers = ["big", {"model": "renamed", "strategy": "backward"}]
    done.config["experiments"]["copy-2.0"] = done.experiment | {"thinkers": thinkers}
    done.cotevo("run", "copy-2.0")
    assert server.seen == []
    chains = "SELECT problem_id, reasoning, fitness FROM samples WHERE experiment = '{}' ORDER BY 1"
    assert done.sql(chains.format("copy-2.0")) == done.sql(chains.format("maths")) != []


def test_added_edited_and_deleted_rows_touch_only_themselves(done, server):
    before = {row["problem_id"]: row for row in done.samples()}
    shards = done.sql("SELECT problem_id, shard FROM problems WHERE problem_id != 'p1' ORDER BY 1")
    edited = sums(1, start=50)[0] | {"id": "p0"}
    done.write_rows([edited, *sums(6, start=2), *sums(3, start=20)])
    done.run()
    assert {problem_of(body) for body in server.chats} == {"p50", "p20", "p21", "p22"}
    after = {row["problem_id"]: row for row in done.samples()}
    assert "p1" not in after
    assert after["p0"]["answer"] == edited["answer"]
    assert all(after[f"p{n}"] == before[f"p{n}"] for n in range(2, 8))
    assert done.sql("SELECT problem_id, shard FROM problems WHERE len(problem_id) = 2 ORDER BY 1") == shards

    old = done.json("audit", before["p0"]["sample_id"])
    assert (old["current"], old["problem"]["answer"]) == (False, "3000")


def test_more_generations_pay_only_for_those(done, server):
    done.experiment["generations"] = 3
    done.run()
    assert server.chats
    assert not done.paid & {json.dumps(body) for body in server.chats}
    done.experiment["generations"] = 1
    done.run()
    assert done.column("SELECT generation FROM solved_by_generation") == [0, 1]


def test_raising_the_token_cap_redoes_only_what_was_cut_off_and_what_followed(project, server):
    teacher = Teacher()

    def cut_some(body):
        cap = body.get("max_tokens") or body["max_completion_tokens"]
        if (
            cap == 200
            and problem_of(body) in ("p1", "p2")
            and purpose_of(body) == "solve"
            and rng_for(body).random() < 0.5
        ):
            return completion("First we add the", "length")
        return teacher(body)

    server.chat = cut_some
    project.run()
    answered = set(project.column("SELECT call_id FROM calls WHERE outcome = 'ok'"))
    cut = project.value("SELECT count(*) FROM calls WHERE outcome = 'cut_off'")
    assert project.standing()["lost_chains"]["cut_off"] == cut > 0
    first = [(body["messages"], body["seed"]) for body in server.chats]
    server.seen.clear()
    for model in project.config["models"].values():
        model["max_tokens"] = 400
    project.run()
    assert {problem_of(body) for body in server.chats} == {"p1", "p2"}
    assert 0 < sum((body["messages"], body["seed"]) in first for body in server.chats) <= cut
    assert "cut_off" not in project.standing()["lost_chains"]
    assert project.column(
        f"SELECT DISTINCT max_tokens FROM calls WHERE call_id IN {tuple(answered)} AND purpose = 'solve'"
    ) == [200]


@pytest.mark.parametrize("change", [{"temperature": 0.9}, {"revision": "2"}])
def test_a_change_that_repeats_much_paid_work_shows_the_cost_and_needs_yes(project, server, change):
    project.experiment["schedule"] = "paper"
    project.run()
    before = project.samples()
    server.seen.clear()
    project.config["models"]["other"].update(change)
    refusal = project.run(status=1).output
    assert all(words in refusal for words in ("would redo", "which cost", "Still to pay", "--yes"))
    assert (server.posts, project.samples()) == ([], before)
    assert project.json("plan", "maths")["redo"]["calls"] >= 100

    project.run("--yes")
    assert project.column(
        "SELECT count(*) FROM calls WHERE generation = 0 AND purpose = 'solve' GROUP BY model ORDER BY model"
    ) == [8 * 3, 2 * 8 * 3]
    assert project.value("SELECT count(*) FROM candidates WHERE NOT superseded") == 8 * 12


def test_a_changed_prompt_redoes_what_depends_on_it(done, server, monkeypatch):
    from cotevo_dagster.methods.cot_evo import templates

    read = templates._LOADER.get_source

    def edited(environment, name):
        source, *rest = read(environment, name)
        return (source.replace("Ignore its length", "Disregard its length"), *rest)

    def forget():
        templates._TEMPLATES.cache.clear()
        templates.prompts_version.cache_clear()

    with monkeypatch.context() as patch:
        patch.setattr(templates._LOADER, "get_source", edited)
        forget()
        try:
            done.run("--yes", "--until", "initial_pool")
        finally:
            forget()
    assert "judge" in {purpose_of(body) for body in server.chats}
    assert not done.paid & {json.dumps(body) for body in server.chats}


def test_a_trial_pays_for_its_sample_alone_and_the_full_run_reuses_every_call(project, server):
    project.write_rows(sums(30))
    project.config["shard_size"] = 20
    project.run("--limit", "4")
    trial = {problem_of(body) for body in server.chats}
    assert len(trial) == 4
    assert trial != {"p0", "p1", "p2", "p3"}
    samples = project.samples()
    assert project.standing()["shards_finished"] == 0
    server.seen.clear()
    project.run()
    assert {problem_of(body) for body in server.chats} == {row["id"] for row in sums(30)} - trial
    assert [row for row in project.samples() if row["problem_id"] in trial] == samples != []


def test_a_copy_of_the_folder_is_a_working_project(done, server, tmp_path):
    before, old = done.samples(), done.root
    done.root = shutil.copytree(old, tmp_path / "it's [moved] a=b")
    shutil.rmtree(old)
    done.run()
    assert (server.seen, done.samples()) == ([], before)
    assert done.json("audit", before[0]["sample_id"])["calls"]


def test_a_trial_of_changed_settings_needs_yes_and_takes_no_sample_away(project):
    project.experiment["schedule"] = "paper"
    project.run()
    solved = {row["problem_id"] for row in project.samples()}
    project.config["models"]["big"]["temperature"] = 0.9
    assert "--yes" in project.run("--limit", "1", status=1).output
    project.run("--limit", "1", "--yes")
    assert len(solved - {row["problem_id"] for row in project.samples()}) <= 1 < len(solved)


def test_corrected_gold_answers_show_in_status_and_keep_old_samples_out_of_an_export(done, server):
    assert done.standing()["up_to_date"]
    kept = [row for row in done.samples() if row["problem_id"] > "p3"]
    done.write_rows([*(row | {"answer": "1"} for row in sums(4)), *sums(4, start=4)])
    assert "have changed" in done.cotevo("status").output
    assert done.json("export", "maths", "set.jsonl")["samples"] == len(kept)
    assert server.seen == []


def test_renaming_or_switching_the_dataset_repeats_no_call_and_doubles_no_row(done, server):
    done.write_rows(sums(14))
    done.run()
    counts = "SELECT (SELECT count(*) FROM candidates) c, (SELECT count(*) FROM lineage) l, count(*) s FROM samples"
    before = done.sql(counts)
    server.seen.clear()
    done.config["datasets"]["renamed"] = done.config["datasets"]["train"]
    done.experiment["dataset"] = "renamed"
    done.run()
    assert (server.seen, done.sql(counts)) == ([], before)

    done.write_rows(sums(2, start=70), "few.jsonl")
    done.config["datasets"]["few"] = {"path": "few.jsonl", "task": "number"}
    done.experiment["dataset"] = "few"
    done.run()
    assert set(done.column("SELECT problem_id FROM populations")) == {"p70", "p71"}


def test_bounds_are_frozen_against_new_rows_but_not_carried_over_to_other_data(project, server):
    project.experiment.update(calibration_problems=4, generations=0)
    project.run()
    (bounds,) = project.sql("SELECT * FROM calibration")
    server.chat = lambda body: "Think at length. " * 100 + Teacher().text(body)
    project.write_rows(sums(30))
    project.run("--until", "calibration")
    assert project.sql("SELECT * FROM calibration") == [bounds]
    project.write_rows(sums(8, start=100))
    project.run("--until", "calibration")
    assert project.value("SELECT shortest FROM calibration") > 400 > bounds["longest"]


def test_deleting_every_row_that_calibration_sampled_repeats_no_call(project, server):
    project.experiment["calibration_problems"] = 3
    project.run("--until", "calibration")
    sampled = {problem_of(body) for body in server.chats}
    project.run()
    server.seen.clear()
    project.write_rows([row for row in sums(8) if row["id"] not in sampled])
    project.run()
    assert (server.seen, project.value("SELECT count(*) FROM problems")) == ([], 5)
