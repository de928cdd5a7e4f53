import asyncio

import pytest

from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.grading import grade
from cotevo_dagster.tasks.text import TextTask

TASK = TextTask()


def is_correct(reply, gold):
    return asyncio.run(grade(TASK, reply, Problem("p", "Which?", gold))).correct


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("Answer: new   YORK.", "New York"),
        ("**Answer: Paris**", "Paris"),
        ("Answer: **“Paris”**.", "Paris"),
        ("Answer: St. Louis", "st. louis"),
        ("Answer: Cafe\u0301", "Café"),
        ("Answer: H₂O", "H2O"),
        ("Answer: `C++`", "C++"),
        ("Answer: −5", "-5"),
        ("\\boxed{\\text{Paris}}", "Paris"),
        ("The answer is Paris. It lies on the Seine.", "Paris"),
        ("It lies on the Seine.\n\nParis", "Paris"),
        ("Paris!", "Paris"),
        ("答案是这个。\nAnswer：北京。", "北京"),
    ],
)
def test_case_spacing_and_decoration_do_not_matter(reply, gold):
    assert is_correct(reply, gold)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("C++", "C"),
        ("C#", "C"),
        ("A*", "A"),
        ("-5", "5"),
        (".5", "5"),
        ("5!", "5"),
        (".NET", "net"),
        ("10⁵", "105"),
        ("[0, 1]", "(0, 1)"),
        ("__init__", "init"),
        ("résumé", "resume"),
        ("not Paris", "Paris"),
        ("Paris or Lyon", "Paris"),
    ],
)
def test_signs_that_carry_meaning_are_kept(one, other):
    assert is_correct(TASK.state(one), one)
    assert not is_correct(TASK.state(one), other)
    assert not is_correct(TASK.state(other), one)


def test_empty_never_matches():
    assert not asyncio.run(TASK.matches("", Problem("p", "Which?", "")))
    with pytest.raises(ValueError, match="empty"):
        TASK.read_gold("...", "Which?", ())


def test_the_last_item_of_a_list_is_no_answer():
    assert not is_correct("Candidates:\nLyon\nParis", "Paris")


def test_only_whole_words_reveal_the_answer():
    assert TASK.reveals("Think of **paris**, on the Seine.", Problem("p", "", "Paris"))
    assert TASK.reveals("首都是北京市", Problem("p", "", "北京"))
    assert not TASK.reveals("Make a comparison.", Problem("p", "", "Paris"))
