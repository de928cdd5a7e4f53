import asyncio
import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.grading import grade
from cotevo_dagster.tasks.number import NumberTask

TASK = NumberTask()
QUESTION = "Tom has 18 apples and eats 2 a day. How many are left after 3 days?"


def extract(reply, question=QUESTION):
    return TASK.extract(reply, Problem("p", question, ""))


def is_correct(reply, gold, question=QUESTION):
    return asyncio.run(grade(TASK, reply, Problem("p", question, TASK.read_gold(gold, question, ())))).correct


@pytest.mark.parametrize(
    "ending",
    [
        "Answer: 12",
        "#### 12",
        "A: 12",
        "**Answer:** 12",
        "**Answer**: **12**",
        "**Final Answer: 12 apples.**",
        "### Final Answer\n\n12",
        "<answer>12</answer>",
        "<answer>\n12\n</answer>",
        "Answer: $12.00",
        "Answer: twelve",
        "Answer: <12>",
        "Answer: x = 12",
        "Answer: 12 cm^2",
        "Answer: Tom has 12 apples.",
        "So the answer is 12.",
        "The answer is:\n12",
        "The answer is: $\\boxed{12}$",
        "\\boxed{\\text{12}}",
        "\\boxed{12 \\text{ apples}}",
        "Therefore, the final answer is:\n\\[\n\\boxed{12}\n\\]",
        "**Final Answer**\n$$\n\\boxed{12}\n$$",
    ],
)
def test_a_line_that_only_states_the_answer_is_not_working(ending):
    assert extract(f"He eats 2 * 3 = 6.\n{ending}\n") == ("12", "He eats 2 * 3 = 6.")
    assert extract(ending) == ("12", "")


@pytest.mark.parametrize(
    "reply",
    [
        "He eats 6.\nSo, Tom has 12 apples left after 3 days.",
        "He eats 6. After three days, Tom is left with twelve apples.",
        "He eats 6.\n18 - 6 = 12",
        "\\[ 18 - 2 \\times 3 = 12 \\]",
        "He eats 6.\n\\[\n18 - 6 = 12\n\\]",
        "So 18 - 6 = <<18-6=12>>12 of the 18 apples remain.",
        "He has 12 apples (he ate 6).",
        "He has 12 apples, since 2 * 3 = 6.",
        "Since he ate 6, he has 12 apples.",
        "He ate 6 and has **12** left.",
        "He has 5 red and 7 green, for a total of 12.",
        "He has 12, not 13.",
        "He eats 6.\nOn the 4th day he has 12 apples.",
        "He eats 6.\nStep 4: Tom has 12 apples.",
        "He eats 6.\n- Tom has 12 apples",
        "He has 12 apples left. I hope this helps!",
        "18 - 6 = 12, so the answer is 12.",
        "Answer: 18 - 6 = 12",
        "Answer: 12, because 18 - 6 is that.",
        "Answer: 12\nCheck: 12 + 6 = 18",
        "The answer is 12. This answer is consistent with all 18 apples.",
        "Answer: First find what he eats.\n2 * 3 = 6\nHe has 12 left.",
        "The answer is 13. Wait, 18 - 6 = 12.",
        "#### 1\nHe eats 6.\nHe has 12 left.",
    ],
)
def test_an_ending_that_does_more_than_state_the_answer_stays_in_the_working(reply):
    assert extract(reply) == ("12", reply)


@pytest.mark.parametrize("reply", ["12", "**12**", "He has 12 after 3 days.", "The answer is 12.\nAnswer: 12"])
def test_a_reply_that_is_only_an_answer_has_no_working(reply):
    assert extract(reply) == ("12", "")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot say.",
        "Answer:",
        "Answer: 12 or 13",
        "Answer: 12 or 18",
        "Answer: 12 (or 13)",
        "Answer: 12, 13",
        "Answer: 12, 18",
        "Answer: 12 and 18",
        "Answer: 3 hours 12 minutes",
        "The answer is 12 if he eats daily, otherwise 18.",
        "Answer: 12-13",
        "Answer: 12 to 18",
        "Answer: 12 or more",
        "Answer: 12?",
        "Answer: 12\nOr maybe 13.",
        "Answer: 12\nWait, that is wrong.",
        "Answer: not 12",
        "Answer: 12 + 6",
        "Answer: 12^2",
        "\\boxed{12!}",
        "Answer: 12x",
        "Answer: 12k",
        "Answer: 12:30",
        "Answer: 1,5",
        "Answer: 12/0",
        "Answer: two thirds",
        "Answer: 1e999999999",
        "Answer: " + "9" * 5000,
        "\\boxed{12\\pi}",
        "\\boxed{\\sqrt{12}}",
        "\\boxed{\\frac{x}{12}}",
        "\\boxed{\\frac{\\sqrt{2}}{12}}",
        "\\boxed{12} or \\boxed{13}",
        "\\boxed{12",
        "He has 12 apples or 13 apples.",
        "He has between 12 and 18 apples.",
        "He has more than 12 apples.",
        "Maybe he has 12 apples.",
        "The answer is not 12.",
        "Tom has 12 apples and Ann has 7.",
        "Tom has a few apples left after 3 days.",
        "18 - 6 = 12. Now we need to find the rest.",
        "Next, we multiply by 12",
        "He has 18 - 6 =",
        "So 12 = 18 - 6.",
        "That is the one he wanted.",
    ],
    ids=lambda reply: reply[:40],
)
def test_a_hedged_ambiguous_or_unfinished_ending_gives_no_answer(reply):
    assert extract(reply) is None


def test_a_result_may_happen_to_equal_a_number_of_the_question():
    assert extract("18 - 16 = 2\nSo Tom has 2 left after 3 days.").answer == "2"
    assert extract("18 - 16 = 2\nSo Tom has 2 left, having eaten 16.") is None


@pytest.mark.parametrize(
    ("written", "gold"),
    [
        ("$1,234.50", "1234.5"),
        ("\\$1{,}234", "1,234"),
        ("1 234 567", "1234567"),
        ("1,00,000", "100000"),
        ("−5", "-5"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("3/4", "0.75"),
        ("$-\\frac{3}{4}$", "-0.75"),
        ("$2\\frac12$", "2.5"),
        ("2½", "5/2"),
        ("-½", "-0.5"),
        (".5", "1/2"),
        ("25%", "25"),
        ("25 percent", "0.25"),
        ("1.8 million", "1800000"),
        ("1.5 \\times 10^{3}", "1.5e3"),
        ("one hundred and five", "105"),
        ("60 km/h", "60"),
        ("0", "0"),
        ("12345678901234567890123456789012", "12345678901234567890123456789012.0"),
    ],
)
def test_spellings_of_one_value_match(written, gold):
    assert is_correct(f"Answer: {written}", gold)
    assert is_correct(f"That comes to {written}.", gold)


@pytest.mark.parametrize(
    ("written", "gold"),
    [("5", "-5"), ("0.333", "1/3"), ("1.8 million", "1.8"), ("9007199254740993", "9007199254740992")],
)
def test_near_values_do_not_match(written, gold):
    assert not is_correct(f"Answer: {written}", gold)


def test_the_question_says_whether_a_scale_or_a_percent_sign_is_the_unit():
    assert is_correct("Answer: 7 dozen", "7", "How many dozen eggs?")
    assert is_correct("Answer: 7 dozen", "84", "How many eggs?")
    assert not is_correct("Answer: 100%", "1", "What percent is left?")


@given(st.fractions(max_denominator=1000), st.fractions(max_denominator=1000))
def test_a_stated_value_matches_itself_and_no_other(stated, other):
    assert is_correct(TASK.state(str(stated)), str(stated))
    assert is_correct(TASK.state(str(stated)), str(other)) == (stated == other)


@given(st.decimals(-(10**12), 10**12, places=2))
def test_amounts_of_money_are_read_exactly(amount):
    assert Fraction(extract(f"Answer: ${amount:,}").answer) == amount


@pytest.mark.parametrize(
    ("field", "gold"),
    [
        ("0", "0"),
        (" 18.0 ", "18"),
        ("$5", "5"),
        ("2 * 617 = 1234\n#### 1,234", "1234"),
        ("9 * 2\nA: 18", "18"),
    ],
)
def test_gold_is_a_plain_value_or_the_marked_end_of_a_solution(field, gold):
    assert TASK.read_gold(field, QUESTION, ()) == gold


@pytest.mark.parametrize("field", ["", "NA", "Tom has 12 apples.", "1, 2", "3 + 4", "none of the 3", "#### "])
def test_gold_that_is_not_one_number_is_refused(field):
    with pytest.raises(ValueError, match="not one number"):
        TASK.read_gold(field, QUESTION, ())


@pytest.mark.parametrize("field", ["1,5", "0,125", "1.234,56", "#### 12,50"])
def test_a_decimal_comma_is_named_and_not_guessed(field):
    with pytest.raises(ValueError, match="ambiguous"):
        TASK.read_gold(field, QUESTION, ())


@pytest.mark.parametrize(
    ("text", "revealed"),
    [
        ("You should reach 12.", True),
        ("It leaves twelve.", True),
        ("About a dozen remain.", True),
        ("Expect $12.00", True),
        ("18-6=12", True),
        ("Subtract what he eats from 120, 1.12 or 212.", False),
        ("11. Multiply.\n12. Subtract.", False),
    ],
)
def test_advice_that_holds_the_value_reveals_it(text, revealed):
    assert TASK.reveals(text, Problem("p", QUESTION, "12")) == revealed


def test_the_last_sentence_of_a_gsm8k_solution_nearly_always_gives_its_answer(public_data):
    rows = [json.loads(line) for line in (public_data / "gsm8k/train.jsonl").read_bytes().splitlines()]
    same = other = 0
    for row in rows:
        working, _, gold = row["answer"].rpartition("\n#### ")
        if extraction := extract(working, row["question"]):
            agrees = extraction.answer.rstrip("%") == gold.replace(",", "")
            same, other = same + agrees, other + (not agrees)
    assert same >= 0.98 * len(rows)
    assert other <= 0.006 * len(rows)
