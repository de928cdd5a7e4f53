import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.methods.cot_evo.shapes import Facts, Rating, cut_among
from cotevo_dagster.models.structured import read_shape


@pytest.mark.parametrize(
    "reply",
    [
        '{"score": 4}',
        'Step 2 has 1 slip.\n```json\n{\n  "score": 4,\n  "why": "a {small} slip"\n}\n```\nDone.',
        'The form is {"score": <1 to 5>}, so: {"score": "4"}',
        '{"score": 2} No, on reflection: {"score": 4}',
    ],
)
def test_a_score_is_read_whatever_surrounds_it(reply):
    assert read_shape(reply, Rating).score == 4


@pytest.mark.parametrize(
    "reply", ["", "4", "I give it 4 of 5", '{"score": 0}', '{"score": 4.5}', '{"score": 4', '{"a":' * 5000]
)
def test_anything_else_is_no_score_rather_than_a_guess(reply):
    assert read_shape(reply, Rating) is None


def test_a_cut_must_name_a_step_that_exists():
    assert [bool(read_shape(f'{{"first_wrong_step": {step}}}', cut_among(3))) for step in (0, 1, 3, 4)] == [
        False,
        True,
        True,
        False,
    ]


def test_unescaped_latex_in_a_fact_is_kept():
    assert read_shape(r'{"facts": ["Use \(\sqrt{x}\) and \\pi."]}', Facts).facts == [r"Use \(\sqrt{x}\) and \pi."]


@given(st.lists(st.text()), st.text(st.characters(exclude_characters='{"\\')), st.booleans())
def test_any_list_of_facts_survives(facts, prose, escaped):
    assert read_shape(prose + json.dumps({"facts": facts}, ensure_ascii=escaped) + prose, Facts).facts == facts
