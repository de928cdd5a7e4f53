import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cotevo_dagster.cli.score import score
from cotevo_dagster.errors import InputError

DATA = "id,question,answer\n1,One and one?,2\n2,Two and two?,4\n3,Two less two?,0\n4,Ten and one?,11\n"


@pytest.fixture
def run(tmp_path):
    def run(replies, *options, data=DATA, task="number"):
        if isinstance(data, str):
            (tmp_path / "data.csv").write_text(data)
            data = tmp_path / "data.csv"
        (tmp_path / "replies.jsonl").write_text("".join(json.dumps(reply) + "\n" for reply in replies))
        arguments = [
            "--task",
            task,
            "--data",
            str(data),
            "--replies",
            str(tmp_path / "replies.jsonl"),
            *options,
        ]
        return CliRunner().invoke(score, arguments, catch_exceptions=False).stdout

    return run


def test_replies_are_matched_by_id_and_gaps_count_as_wrong(run):
    replies = [
        {"id": 3, "reply": "<think>It is 1.</think>0"},
        {"id": "1", "reply": "Hmm."},
        {"id": 2, "reply": None},
    ]
    result = json.loads(run(replies, "--json"))
    assert (result["n"], result["metrics"]["accuracy"]) == (4, 0.25)
    assert result["counts"] == {"correct": 1, "missing": 2, "no_answer": 1, "timed_out": 0}
    assert [item["id"] for item in result["items"]] == ["1", "2", "3", "4"]
    assert [item["correct"] for item in result["items"]] == [False, False, True, False]


def test_without_ids_replies_are_matched_by_position_and_repeats_are_kept(run):
    replies = [{"reply": 2}, {"reply": None}, {}, {"reply": "Answer: 2"}]
    result = json.loads(run(replies, "--json", data="question,answer\n" + "q,2\n" * 4))
    assert [item["correct"] for item in result["items"]] == [True, False, False, True]


def test_the_plain_output_gives_the_interval_and_what_counted_as_wrong(run):
    assert run([{"id": 1, "reply": "2"}]).splitlines() == [
        "Accuracy 25.0% (1 of 4; 95% interval 4.6% to 69.9%)",
        "Counted as wrong: 3 missing, 0 with no clear answer, 0 timed out",
    ]


def test_columns_can_be_mapped(run):
    options = ["--column", "question=text", "--column", "answer=key", "--json"]
    result = run([{"reply": r"\boxed{0.5}"}], *options, data="text,key\nHalve one.,\\frac12", task="math")
    assert json.loads(result)["metrics"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("replies", "options", "message"),
    [
        ([{"id": 9, "reply": "2"}], [], "row 1: No problem has the id '9'"),
        ([{"id": 1, "reply": "2"}, {"id": 1, "reply": "2"}], [], "row 2: The id '1' is also on row 1"),
        ([{"reply": "2"}, {"id": 2, "reply": "4"}], [], "row 1: It has no id, but row 2 has"),
        ([{"reply": "2"}], [], "has 1 and the data has 4"),
        ([{"id": 1, "output": "2"}], [], 'no line with a "reply"'),
        ([], [], 'no line with a "reply"'),
        ([{"id": 1, "reply": ["2"]}], [], "row 1: The reply is not text"),
        ([{"id": 1, "reply": "2"}], ["--column", "gold=answer"], "id, question, answer, choices"),
        ([{"id": 1, "reply": "2"}], ["--column", "answer"], "FIELD=NAME"),
    ],
)
def test_replies_that_cannot_be_matched_are_refused(run, replies, options, message):
    with pytest.raises(InputError, match=message):
        run(replies, *options)


def test_importing_the_command_loads_nothing_heavy():
    script = "import sys, cotevo_dagster.cli.score; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "duckdb", "pebble", "sympy", "tqdm"} & set(loaded)


@pytest.mark.parametrize("model", ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"])
def test_number_agrees_with_every_label_of_gsm8ks_model_solutions(run, public_data, model):
    data = public_data / "gsm8k/example_model_solutions.jsonl"
    solutions = [json.loads(line)[model] for line in data.read_bytes().splitlines()]
    result = json.loads(run([{"reply": solution["solution"]} for solution in solutions], "--json", data=data))
    assert [item["correct"] for item in result["items"]] == [solution["is_correct"] for solution in solutions]
