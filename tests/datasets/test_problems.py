import csv
import json

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.config.datasets import Columns
from cotevo_dagster.datasets.problems import read_problems
from cotevo_dagster.errors import InputError
from cotevo_dagster.hashing import digest
from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.number import NumberTask


def as_typed(answer, question, choices):
    return answer


@pytest.fixture
def read(tmp_path):
    def read(name, content, read_gold=as_typed, repeats=False, **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_problems(tmp_path / name, Columns(**columns), read_gold, repeats=repeats)

    return read


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'id,question,answer\n007,"a\nb",NA\n,,\n8,c,0\n', (2, 5)),
        ("a.CSV", '\ufeff\r\n ID , Question ,ANSWER,\r\n007, "a\r\nb",NA,\r\n8,c,0,\r\n', (3, 5)),
        ("a.csv", 'id;question;answer\n007;"a\nb";NA\nid;question;answer\n8;c;0', (2, 5)),
        ("a.tsv", 'Unique ID\tprompt\ttarget\n007\t"a\nb"\tNA\n8\tc\t0\n', (2, 4)),
        (
            "a.jsonl",
            '{"id":"007","question":"a\\nb","answer":"NA"}\n\n{}\n{"ID":8.0,"question":"c","answer":0}',
            (1, 4),
        ),
        (
            "a.json",
            '[\n{"id":"007",\n"question":"a\\nb","answer":"NA"},\n\n{"id":8,"question":"c","answer":0}]',
            (2, 5),
        ),
    ],
)
def test_every_format_gives_the_same_problems_and_the_editors_line_numbers(read, name, content, lines):
    assert read(name, content) == [
        Problem("007", "a\nb", "NA", (), lines[0]),
        Problem("8", "c", "0", (), lines[1]),
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [("18.0", "18"), ("2.50", "2.50"), ("true", "true"), ("1" * 30, "1" * 30), ('"1/2"', "1/2")],
)
def test_json_values_stay_as_typed(read, value, text):
    assert read("a.jsonl", f'{{"question": "q", "answer": {value}}}')[0].answer == text


def test_parquet_values_gain_no_digits_and_its_name_is_no_pattern(tmp_path):
    rows = "SELECT 7 AS id, 'q' AS question, 0.1::FLOAT AS answer, [0.1, 2]::FLOAT[] AS options, now() AS seen"
    duckdb.sql(rows).write_parquet(str(tmp_path / "a[1].parquet"))
    duckdb.sql("SELECT 'other' AS question").write_parquet(str(tmp_path / "a1.parquet"))
    problems = read_problems(tmp_path / "a[1].parquet", Columns(), as_typed)
    assert problems == [Problem("7", "q", "0.1", ("0.1", "2"), 1)]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")).map("Q{}?".format))
def test_any_question_survives_csv_and_json_lines(tmp_path_factory, question):
    folder = tmp_path_factory.mktemp("data")
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["question", "answer"], [question, "1"]])
    (folder / "a.jsonl").write_bytes(json.dumps({"question": question, "answer": 1}, ensure_ascii=False).encode())
    for path in folder.iterdir():
        [problem] = read_problems(path, Columns(), as_typed)
        assert (problem.problem_id, problem.question) == (digest(question), question)


@pytest.mark.parametrize(
    "choices",
    [["x", 2], '["x", 2]', "['x', '2']", {"B": "2", "A": "x"}, {"text": ["x", "2"], "label": ["A", "B"]}],
)
def test_choices_come_as_a_list_in_any_common_shape(read, choices):
    assert read("a.jsonl", json.dumps({"question": "q", "answer": "A", "options": choices}))[0].choices == (
        "x",
        "2",
    )


def test_a_mapping_beats_the_standard_name_which_beats_an_alias(read):
    content = "problem,solution,answer\nq,worked,plain"
    assert read("a.csv", content)[0].answer == "plain"
    assert read("a.csv", content, answer="Solution")[0].answer == "worked"


def test_identical_rows_count_once_unless_repeats_are_wanted(read):
    content = "question,answer\nq,1\nq,1\n"
    assert [problem.row for problem in read("a.csv", content)] == [2]
    assert [problem.answer for problem in read("a.csv", content + "q,2", repeats=True)] == ["1", "1", "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no problems"),
        ("a.csv", "question,answer\n", "holds no problems"),
        ("a.json", "[]", "holds no problems"),
        ("a.xlsx", "x", "ends in .jsonl"),
        ("a.parquet", "x", "as Parquet"),
        ("a.csv", b"question,answer\ncaf\xe9,1", "not UTF-8 text, at row 2"),
        ("a.csv", "text,answer\nq,1", "no question column. Its columns are 'text', 'answer'"),
        ("a.csv", "question,target,solution\nq,1,2", "could be in 'target' or 'solution'"),
        ("a.csv", "question,answer,Answer\nq,1,2", "row 2: It has 2 different values"),
        ("a.csv", "question,answer\nq,1,234", "row 2: It has 3 cells, but the header names 2"),
        ("a.csv", "question,answer,\nq,1,234", "row 2: It has 3 cells, but the header names 2"),
        ("a.csv", "id,question,answer,level\n1,Add 1,5\n2,q,1,easy", "row 2: It has 3 cells"),
        ("a.csv", 'question,answer\n"q,1\nr,2', "row 2: Its quotes are broken"),
        ("a.csv", "question,answer\nq,1\nq,2", "row 3: It has the question of row 2"),
        ("a.csv", "id,question,answer\n1,q,1\n1,r,1", "row 3: Its id '1' is also that of row 2"),
        ("a.csv", "question,answer,choices\nq,A,x or y", "row 2: The choices are not a list"),
        ("a.json", '[\n{"question": }]', "not valid JSON at row 2"),
        ("a.json", '{\n "data": [\n  {"question": "q", "answer": 1}\n ]\n}', "one object over several lines"),
        ("a.jsonl", '{"question": "q", "answer": NaN}', "row 1: 'answer' is missing"),
        ("a.jsonl", '{"question": [{"role": "user"}], "answer": 1}', "row 1: The question is not text"),
        ("a.jsonl", '{"question": "\\ud83d", "answer": 1}', "row 1: The question holds half"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, name, content, message):
    with pytest.raises(InputError) as refusal:
        read(name, content)
    assert name in refusal.value.cause
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["absent.csv", "absent.parquet"])
def test_a_missing_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="No such file"):
        read_problems(tmp_path / name, Columns(), as_typed)


def test_a_mapped_column_must_exist(read):
    with pytest.raises(InputError, match="no column 'key'"):
        read("a.csv", "question,answer\nq,1", id="key")


def test_all_bad_rows_are_counted_and_the_first_ten_are_shown(read):
    answers = [0, None, "", "It depends on the day.", "1,5", *["many"] * 7]
    lines = [json.dumps({"question": f"q{n}", "answer": answer}) for n, answer in enumerate(answers)]
    with pytest.raises(InputError) as refusal:
        read("a.jsonl", "\n".join([*lines, "{broken", "3"]), NumberTask().read_gold)
    heading, *shown, rest = refusal.value.cause.splitlines()
    assert heading.endswith("has 13 bad rows:")
    assert [line.split(":")[0].strip() for line in shown] == [f"row {n}" for n in range(2, 12)]
    assert "'1,5' is ambiguous" in shown[3]
    assert rest.strip() == "and 3 more"


@pytest.mark.parametrize(("name", "first"), [("train", "72"), ("example_model_solutions", "18")])
def test_gsm8k_reads_as_it_is(public_data, name, first):
    path = public_data / f"gsm8k/{name}.jsonl"
    problems = read_problems(path, Columns(), NumberTask().read_gold)
    assert len(problems) == len(path.read_bytes().splitlines())
    assert problems[0].answer == first
