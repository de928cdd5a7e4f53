import asyncio
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

from cotevo_dagster.config.models import ModelConfig
from cotevo_dagster.errors import InputError
from cotevo_dagster.models.local.embedding import LocalEmbedder
from tests.support.tiny_models import EMBEDDER_WINDOW, tiny_embedder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_embedder(tmp_path_factory.mktemp("embedder")))


@pytest.fixture(scope="module")
def embed(folder):
    with closing(LocalEmbedder(ModelConfig(name="tiny"), folder)) as embedder:
        yield lambda texts: asyncio.run(embedder.embed(texts))[1]


def test_long_texts_that_differ_only_at_the_end_differ(embed):
    start = "First add the two numbers. " * 60
    first, second = embed([start + "So the answer is 42.", start + "Nobody knows why!"])
    assert np.abs(first - second).max() > 1e-3


def test_a_long_text_is_the_mean_of_its_windows_by_length(embed, folder):
    full, rest = "~" * EMBEDDER_WINDOW, "^" * 16
    windows = SentenceTransformer(folder).encode([full, rest], normalize_embeddings=True)
    mean = EMBEDDER_WINDOW * windows[0] + 16 * windows[1]
    assert embed([full + rest, rest]) == pytest.approx(np.array([mean / np.linalg.norm(mean), windows[1]]), abs=1e-5)


@given(st.lists(st.tuples(st.text(), st.integers(1, 20)), max_size=3))
def test_every_text_gets_a_unit_row(embed, repeated):
    vectors = embed([text * times for text, times in repeated])
    assert vectors.shape == (len(repeated), 32)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)


def test_a_folder_without_a_model_is_an_input_error(tmp_path):
    with (
        closing(LocalEmbedder(ModelConfig(name="tiny"), str(tmp_path))) as embedder,
        pytest.raises(InputError),
    ):
        asyncio.run(embedder.check())
