import pytest

from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.choice import ChoiceTask

TASK = ChoiceTask()
CITIES = ("Lyon", "Paris", "Nice", "It is not listed")
PROBLEM = Problem("p", "Which is the capital?", "B", CITIES)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Answer: B", "B"),
        ("Answer: b", "B"),
        ("**Answer: (B)**", "B"),
        ("Answer: B) Paris", "B"),
        ("Answer: **B. Paris**", "B"),
        ("Answer: paris", "B"),
        ("Answer: A", "A"),
        ("Answer: D. It is not listed", "D"),
        ("\\boxed{\\text{B}}", "B"),
        ("The correct option is B.", "B"),
        ("The answer is A because B is wrong.", "A"),
        ("Answer: B\nA is wrong, and so is C.", "B"),
        ("The answer is A. Wait, no. The answer is C.", "C"),
        ("B", "B"),
        ("B. Paris\n\nIt has been the seat of government for centuries.", "B"),
        ("A city on the Seine fits. So I choose option B.", "B"),
        ("Lyon is smaller. Therefore, B is correct.", "B"),
        ("The capital is Paris.", "B"),
        ("The answer is A city on the Seine.", None),
        ("Answer: a large city", None),
        ("A capital is a seat of government.", None),
        ("Answer: A or B", None),
        ("Answer: A, B", None),
        ("Answer: B. Lyon", None),
        ("Answer: A) Paris", None),
        ("Answer: E", None),
        ("The answer is not B.", None),
        ("So option B is wrong.", None),
        ("So maybe it is B.", None),
        ("Consider option B.", None),
        ("A. Lyon\nB. Paris\nC. Nice", None),
        ("A. Lyon\nThis is too small, unlike B.\nThe capital lies further north.", None),
        ("", None),
    ],
)
def test_a_reply_counts_only_if_it_settles_on_one_option(reply, letter):
    extraction = TASK.extract(reply, PROBLEM)
    assert (extraction and extraction.answer) == letter


@pytest.mark.parametrize("field", ["B", "b", "(B)", "B.", "Option B", "Paris", "paris.", "B) Paris"])
def test_gold_is_a_letter_or_an_options_text(field):
    assert TASK.read_gold(field, "Which?", CITIES) == "B"


@pytest.mark.parametrize(
    ("field", "choices", "letter"),
    [
        ("1", ("3", "2", "1"), "C"),
        ("C", ("Go", "C"), "B"),
        ("(A)", ("T", "A"), "A"),
        ("mM", ("mm", "mM"), "B"),
    ],
)
def test_gold_that_looks_like_an_index_or_a_letter_may_be_text(field, choices, letter):
    assert TASK.read_gold(field, "Which?", choices) == letter


@pytest.mark.parametrize(
    ("field", "choices", "cause"),
    [
        ("1", CITIES, "count from 0 or 1"),
        ("E", CITIES, "is no option"),
        ("A) Paris", CITIES, "is no option"),
        ("A", ("T", "A"), "could mean option A or B"),
        ("same", ("same", "same"), "could mean option A or B"),
        ("A", (), "needs 2 to 26"),
        ("A", ("x", ""), "none of them empty"),
    ],
)
def test_unclear_gold_is_refused_with_its_cause(field, choices, cause):
    with pytest.raises(ValueError, match=cause):
        TASK.read_gold(field, "Which?", choices)


@pytest.mark.parametrize(
    "question",
    [
        "Q: Which?\n(A) Lyon\n(B) Paris\nA:",
        "Which?\nA.Lyon\nB.Paris",
        "Which?\nB. Paris\nA. Lyon",
        "Which? a) Lyon, b) Paris",
    ],
)
def test_options_in_the_question_are_read_and_not_posed_twice(question):
    assert TASK.read_gold("Paris", question, ()) == "B"
    assert TASK.pose(Problem("p", question, "B")) == question
    assert TASK.pose(Problem("p", question, "B", ("Lyon", "Paris"))) == question


@pytest.mark.parametrize("choices", [("Lyon", "Paris"), ("(A) Lyon", "(B) Paris")])
def test_choices_are_posed_with_one_letter_each(choices):
    assert TASK.pose(Problem("p", "Which?", "B", choices)) == "Which?\n\nA. Lyon\nB. Paris"


@pytest.mark.parametrize(
    ("gold", "text", "revealed"),
    [
        ("B", "Look again at option b.", True),
        ("B", "It must be (B).", True),
        ("B", "The government sits in PARIS.", True),
        ("A", "A is the best fit.", True),
        ("A", "A capital is a seat of government.", False),
        ("B", "Make a comparison with option C.", False),
    ],
)
def test_advice_that_names_the_right_option_reveals_it(gold, text, revealed):
    assert TASK.reveals(text, Problem("p", "Which?", gold, CITIES)) == revealed
