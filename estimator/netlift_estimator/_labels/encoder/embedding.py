"""Turns messages into vectors that lie close together for the same meaning in any language."""

import os
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.errors import InputError

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODEL_VARIABLE = "NETLIFT_ENCODER_MODEL"

# The model reads 128 tokens; cutting first keeps the tokenizer's time bounded too.
_READ = 600
_WIDTH = 384
_OPENING = re.compile(r".{2,}?(?:[.!?,;](?=\s)|[。！？，、；\n]|$)", re.DOTALL)


def parts(message: str) -> tuple[str, str]:
    """The message and its first clause, where a verdict is not drowned by the request that follows it."""
    # JSON can carry half of a surrogate pair, which the tokenizer refuses.
    whole = message.lstrip()[:_READ].encode(errors="replace").decode().rstrip()
    opening = _OPENING.match(whole)
    return whole, opening[0].strip() if opening else whole


class Embedder:
    def __init__(self) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError(
                f"The encoder classifier needs netlift[encoder]. See Install in the README. ({error})"
            ) from error
        source = os.environ.get(MODEL_VARIABLE) or MODEL
        try:
            self._model = SentenceTransformer(source)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the encoder from {source}: {error}\n"
                f"Without the Hugging Face hub, set {MODEL_VARIABLE} to a folder that holds {MODEL}."
            ) from error
        if self([""]).shape[1] != _WIDTH:
            raise InputError(f"{MODEL_VARIABLE}: {source} holds another model than {MODEL}.")

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One vector of length 1 for each text."""
        vectors = self._model.encode(
            list(texts), batch_size=32, normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors, dtype=np.float32)
