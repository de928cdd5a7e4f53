import random
from collections import Counter

import pytest
import torch

from cotevo_dagster.models.local.sampling import sample

LOGITS = torch.tensor([0.0, 0.1, 0.5, 0.15, 0.25]).log()


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [
        (1, None, [0, 10, 50, 15, 25]),
        (1, 1, [0, 10, 50, 15, 25]),
        (1, 0.8, [0, 0, 50, 15, 25]),
        (1, 0.6, [0, 0, 50, 0, 25]),
        (1, 1e-9, [0, 0, 1, 0, 0]),
        (0.5, None, [0, 100, 2500, 225, 625]),
        (1e-300, None, [0, 0, 1, 0, 0]),
        (0, None, [0, 0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_proportion_from_the_nucleus(temperature, top_p, weights):
    generator = random.Random(0)
    counts = Counter(sample(LOGITS, temperature, top_p, generator) for _ in range(2000))
    assert set(counts) == {token for token, weight in enumerate(weights) if weight}
    expected = [weight / sum(weights) for weight in weights]
    assert [counts[token] / 2000 for token in range(5)] == pytest.approx(expected, abs=0.03)


def test_logits_that_are_not_numbers_are_never_sampled():
    with pytest.raises(FloatingPointError):
        sample(torch.tensor([0.0, torch.nan]), 0, None, random.Random(0))
