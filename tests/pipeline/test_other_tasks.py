import pytest

from tests.support.teacher import prompt_of, purpose_of

HELPERS = {"knowledge": '{"facts": []}', "judge": '{"score": 5}'}
CASES = {
    "math": [
        (
            {"question": "Simplify 126/800.", "answer": r"\frac{63}{400}"},
            r"Halve both. \boxed{\frac{63}{400}}",
            "correct",
        ),
        ({"question": "How large is it?", "answer": "7"}, r"Very large. \boxed{9^{9^{9^{9}}}}", "wrong"),
    ],
    "choice": [
        (
            {"question": "Which is inert?", "choices": ["Na", "Ar"], "answer": "Ar"},
            "Its shell is full.\nAnswer: B",
            "correct",
        ),
        ({"question": "Which is a metal?", "choices": ["Na", "Ar"], "answer": "A"}, "It shines.\nAnswer: B", "wrong"),
    ],
    "text": [
        ({"question": "Capital of Peru?", "answer": "Lima"}, "It lies on the coast.\nAnswer: **lima**.", "correct"),
        ({"question": "Capital of Chile?", "answer": "Santiago"}, "It lies inland.\nAnswer: Cusco", "wrong"),
    ],
}


@pytest.mark.parametrize("task", CASES)
def test_each_kind_of_answer_is_graded_inside_a_run(project, server, task):
    def reply(body):
        return HELPERS.get(purpose_of(body)) or next(
            text for row, text, _ in CASES[task] if row["question"] in prompt_of(body)
        )

    server.chat = reply
    project.config["datasets"]["train"]["task"] = task
    project.experiment.update(generations=0, population=1)
    project.write_rows([row for row, _, _ in CASES[task]])
    project.run()
    verdicts = project.sql("SELECT status, reason FROM candidates JOIN problems USING (problem_id) ORDER BY row")
    assert [verdict["status"] for verdict in verdicts] == [status for _, _, status in CASES[task]]
    assert verdicts[1]["reason"] == ("grading_timeout" if task == "math" else None)
    assert len(project.samples()) == 1
