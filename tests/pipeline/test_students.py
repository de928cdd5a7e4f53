import copy
import json
import shutil

import pytest

from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher, problem_of, sums
from tests.support.tiny_models import tiny_chat_model, tiny_embedder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Loopback(Teacher(right=0.6)) as server:
        settings = {"students": ["tiny"], "benchmarks": ["test"], "validation": 0.25, "generations": 1}
        project = ProjectFolder(tmp_path_factory.mktemp("trained"), server.url, 16, **settings)
        project.experiment["training"] = {"epochs": 4, "learning_rate": 0.01, "batch_size": 16}
        tiny_chat_model(project.root / "tiny")
        tiny_embedder(project.root / "embedder")
        project.config["models"] |= {"tiny": {"name": "tiny", "max_tokens": 8}, "embed": {"name": "embedder"}}
        project.config["datasets"]["test"] = {"path": "test.jsonl", "task": "number"}
        spaced = [row | {"question": row["question"].replace(" ", "  ")} for row in sums(3)]
        project.write_rows([*spaced, *sums(2, start=90)], "test.jsonl")
        project.run()
        project.server = server
        yield project


def test_held_out_problems_reach_no_teacher_and_benchmark_questions_no_student(trained):
    held_out = set(trained.column("SELECT problem_id FROM predictions WHERE benchmark = 'validation'"))
    taught = {problem_of(body) for body in trained.server.chats}
    assert held_out
    assert taught == {row["id"] for row in sums(16)} - held_out
    removed = trained.sql("SELECT problem_id, reason FROM training_set WHERE split = 'removed' ORDER BY 1")
    assert (
        removed
        == [{"problem_id": key, "reason": "in_benchmark"} for key in sorted({"p0", "p1", "p2"} - held_out)]
        != []
    )


def test_the_adapter_saw_exactly_the_exported_samples(trained):
    trained.cotevo("export", "maths", "out/train.jsonl")
    exported = [json.loads(line)["sample_id"] for line in (trained.root / "out/train.jsonl").read_text().splitlines()]
    (adapter,) = trained.sql("SELECT * FROM adapters")
    assert adapter["sample_ids"] == exported != []
    assert adapter["final_loss"] < adapter["first_loss"]
    assert (trained.root / adapter["folder"] / "adapter_model.safetensors").is_file()


def test_base_and_adapter_are_scored_apart_and_cut_off_replies_count_as_wrong(trained):
    adapter = trained.value("SELECT adapter_id FROM adapters")
    scores = trained.sql("SELECT * FROM scores WHERE benchmark = 'test' AND metric = 'accuracy'")
    assert [(row["adapter_id"], row["n"], row["value"], row["ci_low"]) for row in scores] == [
        (None, 5, 0, 0),
        (adapter, 5, 0, 0),
    ]
    assert scores[0]["ci_high"] == pytest.approx(0.4345, abs=1e-4)
    replies = trained.column(
        "SELECT list(content ORDER BY p.problem_id) FROM predictions p JOIN calls USING (call_id) GROUP BY adapter_id"
    )
    assert replies[0] != replies[1]
    assert "cut_off" in trained.column("SELECT outcome FROM predictions")
    assert "cut_off" not in trained.standing()["failed_calls"]


def test_running_again_trains_and_asks_nothing(trained):
    calls = trained.value("SELECT count(*) FROM calls")
    assert "Nothing to do" in trained.run().output
    assert trained.value("SELECT count(*) FROM calls") == calls


def test_with_no_samples_training_refuses_and_old_rows_do_not_pass_for_new(project, server):
    project.run()
    assert project.samples()
    tiny_chat_model(project.root / "tiny")
    project.config["models"]["tiny"] = {"name": "tiny"}
    project.experiment.update(students=["tiny"], validation=0)
    project.write_rows([row | {"answer": "1"} for row in sums(8)])
    assert "has no sample" in project.run(status=1).output
    assert project.sql("SELECT fitness + 1 FROM samples") == project.sql("SELECT * FROM training_set") == []
    assert "no samples" in project.cotevo("export", "maths", "none.jsonl", status=1).output
    assert not (project.root / "none.jsonl").exists()


def test_a_student_that_cannot_be_loaded_is_found_before_any_teacher_is_paid(project, server):
    (project.root / "empty").mkdir()
    project.config["models"]["tiny"] = {"name": "empty"}
    project.experiment["students"] = ["tiny"]
    assert "empty" in project.run(status=2).output
    assert server.posts == []


def test_a_student_that_leaves_the_config_leaves_the_views(trained, tmp_path):
    project = copy.copy(trained)
    project.root, project.config = shutil.copytree(trained.root, tmp_path / "copy"), copy.deepcopy(trained.config)
    project.experiment["students"] = []
    project.run()
    assert project.sql("SELECT * FROM scores") == project.sql("SELECT * FROM adapters") == []
