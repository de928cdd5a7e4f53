import json
import os
import subprocess
import sys

import duckdb
import pytest
from click.testing import CliRunner

from cotevo_dagster.cli.main import main
from cotevo_dagster.config.loading import load_project
from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher, sums

HOSTILE = " \x1b[2J [bold]x[/bold] <script>{{ 7 * 7 }}'; DROP TABLE samples; --"
PROMISED = {
    "problems": "dataset problem_id question answer",
    "candidates": "experiment candidate_id problem_id round generation operator model status fitness",
    "lineage": "child_id parent_id role",
    "samples": "experiment sample_id candidate_id problem_id round generation operator fitness"
    " question reasoning answer",
    "calls": "call_id model purpose prompt_tokens completion_tokens cost",
    "scores": "experiment student adapter_id benchmark metric value n ci_low ci_high",
}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    with Loopback(Teacher(right=0.1)) as server:
        rows = [row | {"question": row["question"] + HOSTILE} for row in sums(10)]
        project = ProjectFolder(tmp_path_factory.mktemp("done"), server.url, rows, generations=4)
        project.result = project.json("run", "maths")
        project.chats = server.chats
        yield project


def deepest(project):
    return project.value("SELECT sample_id FROM samples ORDER BY generation DESC, sample_id LIMIT 1")


def test_help_imports_no_heavy_library():
    code = "import sys, cotevo_dagster.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"dagster", "duckdb", "numpy", "openai", "pydantic", "rich", "torch"}


def test_the_hubs_telemetry_is_off():
    code = "import cotevo_dagster; from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=environment) == "True\n"


def test_the_promised_views_exist_before_any_run(project):
    for view, columns in PROMISED.items():
        assert project.sql(f"SELECT {', '.join(columns.split())} FROM {view}") == []
    assert "not started" in project.cotevo("status").output


def test_the_catalog_opens_in_a_plain_client_with_the_same_rows(done):
    with duckdb.connect(done.root / "warehouse.duckdb", read_only=True) as client:
        counts = {view: len(client.table(view).fetchall()) for view in PROMISED}
    assert counts == {view: done.value(f"SELECT count(*) FROM {view}") for view in PROMISED}
    assert counts["calls"] == done.result["spend"]["calls"] > counts["candidates"] > counts["samples"] > 0


def test_an_audit_gives_the_whole_ancestry_with_the_prompts_that_were_sent(done):
    trail = done.json("audit", deepest(done))
    ancestors = done.column(
        f"""WITH RECURSIVE up(id) AS (SELECT '{trail["candidate_id"]}'
                                     UNION SELECT parent_id FROM lineage JOIN up ON child_id = id)
            SELECT id FROM up"""
    )
    assert {trail["candidate_id"], *(node["candidate_id"] for node in trail["ancestors"])} == set(ancestors)
    assert (trail["round"], trail["current"], trail["exact_match"]) == (1, True, 1)
    assert trail["generation"] > trail["ancestors"][-1]["generation"] == 0
    assert trail["fitness"] == pytest.approx(1 + 0.3 * trail["length_score"] + 0.1 * trail["knowledge_score"])
    calls = [call for node in (trail, *trail["ancestors"]) for call in node["calls"]]
    sent = [(body["model"], body["messages"]) for body in done.chats]
    assert all((call["model_name"], call["messages"]) in sent for call in calls)
    assert trail["calls"][-1]["purpose"] == "judge"

    text = done.cotevo("audit", trail["sample_id"], "--calls").output
    assert all(key in text for key in (*ancestors, trail["run_id"], trail["operator"], "Rate how accurately"))


def test_users_text_stays_text_in_prompts_and_in_the_terminal(done):
    assert all(HOSTILE in body["messages"][0]["content"] for body in done.chats)
    for command in (["audit", deepest(done), "--calls"], ["sql", "SELECT question FROM problems"]):
        output = done.cotevo(*command).output
        assert "\\x1b[2J [bold]x[/bold] <script>" in output


def test_an_export_is_one_chat_a_line(done):
    done.cotevo("export", "maths", "set.jsonl")
    lines = [json.loads(line) for line in (done.root / "set.jsonl").read_text().splitlines()]
    samples = {row["sample_id"]: row for row in done.samples()}
    assert sorted(line["sample_id"] for line in lines) == sorted(samples)
    for line in lines:
        sample, (user, assistant) = samples[line["sample_id"]], line["messages"]
        assert (user["role"], sample["question"] in user["content"]) == ("user", True)
        assert assistant == {
            "role": "assistant",
            "content": f"<think>\n{sample['reasoning']}\n</think>\n\nAnswer: {sample['answer']}",
        }


def test_an_export_writes_through_a_link_a_pipe_or_a_dash_and_replaces_none(done, tmp_path):
    lines = done.cotevo("export", "maths", "-").stdout
    assert len(lines.splitlines()) == len(done.samples())
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(tmp_path / "real")
    done.cotevo("export", "maths", str(link))
    assert (link.is_symlink(), link.read_text()) == (True, lines)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        done.cotevo("export", "maths", str(pipe))
        assert (pipe.is_fifo(), reader.read()) == (True, lines)


def test_an_export_after_until_samples_has_those_samples(project):
    project.run("--until", "samples")
    assert project.json("export", "maths", "set.jsonl")["samples"] == len(project.samples()) > 0


def test_sql_says_that_it_keeps_no_change(done):
    assert "Nothing was changed" in done.cotevo("sql", "DROP VIEW lineage").output
    assert done.sql("SELECT * FROM lineage")


def test_sql_prints_valid_json_for_any_value(done):
    rows = done.sql("SELECT 1.50 AS a, 'nan'::DOUBLE AS a, DATE '2020-01-02' AS d, [{'k': 2.5}] AS l")
    assert rows == [{"a": 1.5, "a_1": None, "d": "2020-01-02", "l": [{"k": 2.5}]}]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["run", "math"], "Did you mean 'maths'?"),
        (["run", "maths", "--until", "sample"], "Did you mean 'samples'?"),
        (["audit", "maths.0000.0123"], "SELECT sample_id FROM samples"),
        (["audit", "../../etc.0.a"], "has no sample"),
        (["sql", "SELECT * FROM sample"], "samples"),
        (["sql", " ;"], "empty"),
        (["export", "maths", "train.jsonl"], "own files"),
        (["export", "maths", "set.csv"], "set.jsonl"),
        (["init"], "already exists"),
        (["demo", "."], "another project"),
    ],
)
def test_a_bad_argument_gets_its_remedy_and_status_2(done, command, words):
    assert words in done.cotevo(*command, status=2).output


def test_outside_a_project_commands_say_how_to_start_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (["status"], ["run", "x"], ["sql", "SELECT 1"], ["audit", "x"], ["ui"]):
        result = CliRunner().invoke(main, command)
        assert (result.exit_code, "cotevo init" in result.output) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_init_writes_a_project_that_runs_and_keeps_a_file_already_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["init", "new"]).exit_code == 0
    monkeypatch.chdir(tmp_path / "new")
    assert "from 3 problems" in CliRunner().invoke(main, ["run", "main", "--until", "problems"]).output

    (tmp_path / "problems.jsonl").write_text("mine")
    assert CliRunner().invoke(main, ["init", str(tmp_path)]).exit_code == 0
    assert (tmp_path / "problems.jsonl").read_text() == "mine"
    assert load_project(tmp_path).experiment("main").schedule == "adaptive"
