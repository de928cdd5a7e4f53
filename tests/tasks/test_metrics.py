import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.tasks.metrics import wilson_interval


@pytest.mark.parametrize(
    ("correct", "n", "interval"),
    [(15, 30, (0.3315, 0.6685)), (0, 10, (0, 0.2775)), (81, 263, (0.2553, 0.3662)), (0, 0, (0, 1))],
)
def test_the_interval_has_its_known_values(correct, n, interval):
    assert wilson_interval(correct, n) == pytest.approx(interval, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(1, 10**6))
def test_the_interval_holds_the_accuracy_and_stays_within_zero_and_one(correct, n):
    correct = min(correct, n)
    low, high = wilson_interval(correct, n)
    assert 0 <= low <= correct / n <= high <= 1
