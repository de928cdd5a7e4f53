import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.errors import InputError
from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.catalog import TASKS, load_task
from cotevo_dagster.tasks.grading import Grade, grade

PROBLEMS = {
    "number": Problem("p", "What is left after 3 days?", "-1.5"),
    "math": Problem("p", "Find $x$.", r"\frac{\pi}{2}"),
    "choice": Problem("p", "Which?", "B", ("Lyon", "Paris")),
    "text": Problem("p", "Which?", "New York"),
}
PIECES = [
    *"AB(){}$*.,-=/%\\ \n01٣²½ıİſ",
    *("Answer: ", "the answer is ", "\\boxed{", "\\frac{1}{2}", "#### ", " or ", "\\[", "\\]", "<<", "12 "),
    *("sıx", "one ", " million", " mıllion", "e9", "Paris", "\\text{", "A. x\n", "because "),
]
every_task = pytest.mark.parametrize("name", TASKS)


@every_task
def test_a_stated_answer_is_read_back_and_leaves_the_working(name):
    task, problem = load_task(name), PROBLEMS[name]
    closing = task.state(problem.answer)
    assert task.extract(f"Some steps.\n\n{closing}", problem) == (problem.answer, "Some steps.")
    assert task.extract(closing, problem) == (problem.answer, "")
    assert task.reveals(closing, problem)


@every_task
def test_only_what_follows_the_thinking_is_graded(name):
    task, problem = load_task(name), PROBLEMS[name]
    closing = task.state(problem.answer)
    assert asyncio.run(grade(task, f"Hmm.</think>{closing}", problem)) == Grade(problem.answer, True, False)
    assert asyncio.run(grade(task, f"<think>{closing}", problem)) == Grade(None, False, False)


@every_task
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_without_the_gold_and_without_a_crash(name, text):
    task, problem = load_task(name), PROBLEMS[name]
    assert task.extract(text, problem) == task.extract(text, replace(problem, answer="A"))
    assert task.reveals(f"{text}\nSo it is {task.state(problem.answer)}", problem)


@every_task
def test_a_model_that_loops_does_not_stall_the_next_line(name):
    """Each loop would take minutes if any pattern were quadratic."""
    task, problem = load_task(name), PROBLEMS[name]
    for piece in ["9", "1,", " ", "\n", "*", "(", "\\boxed{", "\\(", "$", "answer: ", "1 ", "A) ", "<<", "a"]:
        loop = piece * (40_000 // len(piece))
        task.extract(f"Answer: {loop}x", problem)
        task.extract(f"{loop}x", problem)
        reply = f"{loop}\n{task.state(problem.answer)}"
        assert task.extract(reply, problem).answer == problem.answer
        assert task.reveals(reply, problem)


def test_an_unknown_task_lists_the_known_ones():
    with pytest.raises(InputError, match="number, math, choice, text"):
        load_task("numbers")
