import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.methods.cot_evo.thoughts import MOST_THOUGHTS, as_prefix, join_continuation, split_thoughts

PREFIX = "First find the cost of the pens.\nThat is 4 * 6 = 24.\n"


@pytest.mark.parametrize(
    "thoughts",
    [
        ["One.\nStill one.\n\n", "Two.\n\n", "Three."],
        ["One. Still one.\n", "Two.\n", "Three."],
        ["It costs 3.50 each. ", "Two cost 7. ", "So 7."],
        ["1. Add them.\n", "2. Halve it."],
        ["先相加。", "再相除。", "得到七。"],
        ["One thought"],
    ],
)
def test_thoughts_are_paragraphs_else_lines_else_sentences(thoughts):
    assert split_thoughts("".join(thoughts)) == thoughts


@given(st.lists(st.sampled_from(["Word", "x", ". ", " ", "\n", "\n\n", "3.5", "。"]), max_size=400).map("".join))
def test_thoughts_join_back_into_the_chain(text):
    thoughts = split_thoughts(text)
    assert "".join(thoughts) == text
    assert 1 <= len(thoughts) <= MOST_THOUGHTS


def test_a_prefix_ends_in_a_line_break():
    assert [as_prefix(kept) for kept in ([], ["One. "], ["One.\n\n"])] == ["", "One.\n", "One.\n\n"]


@pytest.mark.parametrize("before", ["", " ", PREFIX, "\n" + PREFIX.replace("\n", " ")])
def test_a_continuation_follows_the_prefix_once_even_if_it_echoes_it(before):
    assert join_continuation(PREFIX, before + "Then 24 - 5 = 19.") == PREFIX + "Then 24 - 5 = 19."


@pytest.mark.parametrize("restart", ["First find the cost of the pens.\nIt is 25.", "Sure!\n" + PREFIX, PREFIX * 2])
def test_a_model_that_starts_over_gives_no_continuation(restart):
    assert join_continuation(PREFIX, restart) is None
