import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotevo_dagster.models.chat import Outcome
from cotevo_dagster.models.endpoint.embedding import EndpointEmbedder, split_windows
from tests.models.endpoint.calling import error, use
from tests.support.loopback import Loopback, bag_of_words


def embed(texts, serve=bag_of_words, **model):
    with Loopback(None, {"/v1/embeddings": serve}) as server:
        reply, rows = use(server.url, lambda embedder: embedder.embed(texts), EndpointEmbedder, model)
    return reply, rows, server.posts


@given(st.text(st.sampled_from("ab1 \né数😀"), max_size=200), st.integers(4, 40))
def test_windows_fit_the_limit_and_cover_the_whole_text(text, limit):
    windows = split_windows(text, limit)
    assert all(window.strip() and len(window.encode()) <= limit for window in windows)
    assert "".join("".join(windows).split()) == "".join(text.split())


def test_a_texts_row_is_the_length_weighted_mean_of_its_unit_windows():
    def by_letter(body):
        return {"data": [{"embedding": [9, 0] if text[0] == "a" else [0, 2]} for text in body["input"]]}

    reply, rows, _ = embed(["a" * 40 + "b" * 30, "b"], by_letter, context_tokens=48)
    np.testing.assert_allclose(rows, [[0.8, 0.6], [0, 1]], rtol=1e-6)
    assert reply.prompt_tokens is None


def test_long_texts_go_in_small_requests_joined_by_index_with_usage_summed():
    def backwards(body):
        answer = bag_of_words(body)
        return answer | {"data": answer["data"][::-1]}

    texts = ["same start " * 200 + f"end{number} " * 50 for number in range(20)]
    reply, rows, posts = embed(texts, backwards, extra_body={"dimensions": 32})
    assert max(len(body["input"]) for body in posts) == 32
    assert max(len(text) for body in posts for text in body["input"]) < 512
    assert {(body["model"], body["dimensions"]) for body in posts} == {("teacher", 32)}
    assert reply.prompt_tokens == 20 * 450
    np.testing.assert_array_equal(rows, embed(texts)[1])
    assert not np.allclose(rows[0], rows[1])


def test_blank_texts_get_unit_rows_and_no_texts_need_no_request():
    _, rows, [body] = embed(["", " \n", "word"])
    assert all(text.strip() for text in body["input"])
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-6)
    reply, rows, posts = embed([])
    assert (reply.outcome, len(rows), posts) == (Outcome.OK, 0, [])


def test_a_failed_request_gives_no_rows_but_keeps_what_was_billed():
    def fail_second(body):
        return bag_of_words(body) if len(body["input"]) == 32 else error(429, headers={"Retry-After": "2"})

    reply, rows, _ = embed(["word"] * 40, fail_second)
    assert (reply.outcome, reply.retry_after, reply.prompt_tokens, rows) == (
        Outcome.RATE_LIMITED,
        2,
        32,
        None,
    )


@pytest.mark.parametrize(
    "vectors",
    [
        [],
        [[1, 0]],
        [[1, 0], [1]],
        [[1, 0], [0, 0]],
        [[1, 0], [None, 1]],
        [[1, 0], [{}, "a"]],
        [[1, 0], [1e308, 1e308]],
        [[[1, 0]], [[0, 1]]],
    ],
)
def test_missing_or_unusable_vectors_are_malformed(vectors):
    answer = {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]}
    reply, rows, _ = embed(["one", "two"], lambda _: answer)
    assert (reply.outcome, rows) == (Outcome.MALFORMED, None)
