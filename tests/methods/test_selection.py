import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.methods.cot_evo.selection import Standing, draw_parent, fittest, measure_standings, pareto_front

FITNESS = st.sampled_from([0.0, 0.3, 0.8, 1.1, 1.45, 1.8])
CHAINS = st.lists(st.tuples(FITNESS, st.integers(0, 5)), min_size=1, max_size=9)


def on_a_line(places):
    return [[abs(a - b) for b in places] for a in places]


def standings_of(chains, k=2):
    fitness, places = zip(*chains, strict=True)
    return measure_standings(fitness, on_a_line(places), k)


def test_standings_of_four_chains_worked_by_hand():
    # At 0, 1, 3 and 7, the two nearest are (1, 3), (0, 3), (1, 0) and (3, 1).
    standings = standings_of([(1.8, 0), (0.3, 1), (1.1, 3), (0.5, 7)])
    assert standings == [(2.0, 1.1), (1.5, 0.0), (2.5, 0.4), (5.0, 0.1)]
    assert pareto_front(standings) == [0, 2, 3]


def test_with_fewer_than_k_neighbours_the_mean_is_over_those_there_are():
    assert standings_of([(1.5, 0), (0.5, 4)], k=5) == [(4.0, 1.0), (4.0, 0.0)]


def test_a_lone_chain_stands_at_zero_and_is_the_parent():
    assert standings_of([(1.5, 3)]) == [(0.0, 0.0)]
    assert draw_parent([Standing(0, 0)], 0.1, random.Random(0)) == 0


def test_of_two_equally_near_neighbours_the_older_counts():
    assert standings_of([(0.3, 0), (1.8, 1), (1.1, 2)], k=1)[1] == (1.0, 1.5)


def test_chains_tied_on_both_axes_share_the_front():
    assert pareto_front([Standing(1, 1), Standing(1, 1), Standing(1, 0.5), Standing(0.5, 1)]) == [0, 1]


def test_parents_are_drawn_from_the_front_in_proportion_to_lead_plus_epsilon():
    standings, rng = [Standing(1, 0.7), Standing(2, 0.1), Standing(0.5, 0.6)], random.Random(0)
    drawn = Counter(draw_parent(standings, 0.1, rng) for _ in range(5000))
    assert set(drawn) == {0, 1}
    assert drawn[0] / 5000 == pytest.approx(0.8, abs=0.02)


def test_a_newcomer_that_only_ties_pushes_nobody_out():
    assert fittest([1.1, 0.3, 1.8, 0.3, 1.1], 4) == [0, 1, 2, 4]


@given(CHAINS, st.integers(1, 10))
def test_the_front_is_exactly_the_undominated_and_holds_each_extreme(chains, k):
    standings = standings_of(chains, k)
    front = [standings[chain] for chain in pareto_front(standings)]
    for own in standings:
        beaten = any(other != own and other[0] >= own[0] and other[1] >= own[1] for other in front)
        assert beaten != (own in front)
    assert max(standings) in front
    assert max(standings, key=lambda standing: standing[::-1]) in front


@given(CHAINS)
def test_standings_are_never_negative_and_the_weakest_chain_leads_nobody(chains):
    standings = standings_of(chains)
    assert all(math.isfinite(value) and value >= 0 for standing in standings for value in standing)
    assert standings[chains.index(min(chains))].local_competition == 0


@given(st.lists(FITNESS, max_size=12), st.integers(1, 8))
def test_no_culled_chain_is_fitter_than_a_survivor(fitness, count):
    survivors = fittest(fitness, count)
    assert sorted((fitness[chain] for chain in survivors), reverse=True) == sorted(fitness, reverse=True)[:count]
    assert survivors == sorted(set(survivors))
