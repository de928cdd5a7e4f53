"""A sentence-transformers model in this process."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from ...config.models import ModelConfig
from ..chat import Outcome, Reply
from .loading import best_device, best_dtype, loading
from .worker import Worker


class LocalEmbedder:
    def __init__(self, config: ModelConfig, source: str) -> None:
        self._config = config
        self._worker = Worker(config.name, partial(_load, source, config.revision))

    async def check(self) -> None:
        await self._worker.run(lambda _: None)

    async def embed(self, texts: list[str]) -> tuple[Reply, NDArray[np.float32]]:
        """A unit row for each text. A long text is the mean of its windows, weighted by their lengths."""
        return await self._worker.run(partial(self._embed, texts))

    def close(self) -> None:
        self._worker.close()

    def _embed(self, texts: list[str], model: SentenceTransformer) -> tuple[Reply, NDArray[np.float32]]:
        if not texts:
            return Reply(Outcome.OK), np.zeros((0, model.get_embedding_dimension() or 0), dtype=np.float32)
        limit = min(filter(None, (model.max_seq_length, self._config.context_tokens)))
        windows = [(row, *window) for row, text in enumerate(texts) for window in _windows(text, model, limit)]
        rows, pieces, lengths = zip(*windows, strict=True)
        vectors = model.encode(
            list(pieces),
            prompt="",
            batch_size=self._config.batch_size,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        sums = np.zeros((len(texts), vectors.shape[1]), dtype=np.float32)
        np.add.at(sums, list(rows), vectors * np.array(lengths)[:, None])
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return Reply(Outcome.OK, prompt_tokens=sum(lengths), completion_tokens=0), sums


def _load(source: str, revision: str | None) -> SentenceTransformer:
    with loading(source):
        return SentenceTransformer(
            source,
            revision=revision,
            device=str(best_device()),
            model_kwargs={"dtype": best_dtype()},
            trust_remote_code=False,
        )


def _windows(text: str, model: SentenceTransformer, limit: int) -> list[tuple[str, int]]:
    """Pieces that make up the text, with their lengths in tokens. The model cuts none of them."""
    tokenizer = model.tokenizer
    room = max(1, limit - tokenizer.num_special_tokens_to_add())
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    cuts = sorted({start for start, _ in spans[room::room]} - {0})
    if not cuts:
        # Some tokenizers make no token of an empty text, and the model needs one.
        return [(text or " ", max(1, len(spans)))]
    # A piece that starts inside a word may come to more tokens on its own, so each is measured again.
    bounds = zip([0, *cuts], [*cuts, len(text)], strict=True)
    return [window for start, end in bounds for window in _windows(text[start:end], model, limit)]
