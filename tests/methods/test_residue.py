import json

import pytest

from cotevo_dagster.methods.cot_evo.residue import find_residue


@pytest.mark.parametrize(
    "text",
    [
        "Using the hint, we divide by 4.",
        "As hinted, divide.",
        "<info>Carry the one.</info> So 12.",
        "The info block says to carry.",
        "The background facts tell us that an hour has 60 minutes.",
        "According to the provided knowledge, it is acidic.",
        "Following the advice, I check the units.",
        "This matches the given answer.",
        "The **reference answer** is 12.",
        "We are told that the correct answer is 12.",
        "Here is a revised version of the solution.",
        "Here's the corrected reasoning:",
        "The previous attempt forgot the tax.",
        "The draft adds where it should subtract.",
        "In the original solution, step 2 was wrong.",
        "Using the facts given above, an hour has 60 minutes.",
        "Fact 2 says that an hour has 60 minutes.",
        "The user wants me to not mention the list.",
        "Picking up where we left off, 24 - 5 = 19.",
    ],
)
def test_a_chain_that_leans_on_what_the_student_lacks_is_found(text):
    assert find_residue(text, "How many pens are left?")


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("So the correct answer is B.", "Which is a noble gas?"),
        ("Among the given answer choices, only B is inert.", "Which is a noble gas?"),
        ("From the information given, x = 3. Wait, let me check that again.", "Find x."),
        ("The even sum hints at parity.", "Find x."),
        ("The original solution holds 60 g of salt.", "A salt solution is diluted."),
        ("The first draft took 3 hours.", "Writing a draft takes 3 hours."),
        ("The hint costs 5 coins.", "In a game, hints cost 5 coins."),
        ("The original price was 40.", "A coat is reduced."),
    ],
)
def test_ordinary_reasoning_and_the_questions_own_words_are_left_alone(text, question):
    assert find_residue(text, question) is None


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Here is the revised solution: x = 2.", "How many real solutions are there?"),
        ("The previous solution erred in step 2.", "A salt solution is diluted."),
        ("Unlike the previous solution, I count pixels.", "What is the screen's resolution?"),
    ],
)
def test_a_question_about_solutions_does_not_excuse_an_earlier_draft(text, question):
    assert find_residue(text, question)


def test_solutions_written_by_people_are_left_alone(public_data):
    rows = [json.loads(line) for line in (public_data / "gsm8k/train.jsonl").read_text().splitlines()]
    flagged = [found for row in rows if (found := find_residue(row["answer"], row["question"]))]
    assert len(flagged) <= 3, flagged
