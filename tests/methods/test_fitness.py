import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.methods.cot_evo.fitness import LengthBounds, Weights, calibrate_bounds, score_length

PAPER = Weights(length=0.3, knowledge=0.1)
TERMS = st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from([None, 1, 2, 3, 4, 5]))


@pytest.mark.parametrize(
    ("terms", "fitness"),
    [((1, 1, 5), 1.8), ((1, 0, 1), 1.1), ((0, 1, 5), 0.8), ((1, 0.5, 3), 1.45), ((1, 1, None), 1.3), ((0, 0, None), 0)],
)
def test_fitness_worked_by_hand(terms, fitness):
    assert PAPER.fitness(*terms) == fitness


def test_equal_sums_tie_exactly():
    assert PAPER.fitness(0, 1, 1) == PAPER.fitness(0, 0, 4)


@pytest.mark.parametrize(("tokens", "score"), [(99, 0), (100, 1), (300, 1), (301, 0.5)])
def test_the_bounds_themselves_are_of_a_good_length(tokens, score):
    assert score_length(tokens, LengthBounds(100, 300)) == score


def test_bounds_are_the_15th_and_85th_percentiles():
    assert calibrate_bounds(range(101)) == (15, 85)
    assert calibrate_bounds([10, 20]) == (11.5, 18.5)
    assert calibrate_bounds([7]) == (7, 7)


@given(TERMS, TERMS)
def test_any_right_chain_beats_any_wrong_one_and_none_passes_the_ceiling(right, wrong):
    assert PAPER.fitness(0, *wrong) < PAPER.fitness(1, *right) <= PAPER.ceiling == 1.8


@given(st.lists(st.integers(1, 5000), min_size=20, max_size=200))
def test_about_seven_in_ten_calibration_chains_are_of_a_good_length(lengths):
    bounds = calibrate_bounds(lengths)
    assert sum(score_length(length, bounds) == 1 for length in lengths) >= 0.7 * len(lengths) - 2
