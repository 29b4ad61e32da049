"""`--classifier encoder`."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from netlift._shared.signals.classifier import Classifier
from netlift._shared.signals.configuration import Configuration
from netlift._shared.signals.language import language_of
from netlift._shared.signals.prose import Prose
from netlift._shared.signals.rules import Verdict
from netlift_estimator._labels.encoder import head
from netlift_estimator._labels.encoder.embedding import parts

# Those on the model's card that netlift tells apart. Bengali and Tamil are not on it.
LANGUAGES = (
    "ar", "de", "el", "en", "es", "fr", "he", "hi", "id", "it", "ja", "ko", "nl", "pl", "pt", "ru", "th",
    "tr", "vi", "zh",
)  # fmt: skip

_BATCH = 512
# A service reads its whole window again in every run. An entry takes about 300 bytes.
_REMEMBERED = 500_000


class EncoderClassifier(Classifier):
    batch_size = _BATCH

    def __init__(self, embed: head.Embed) -> None:
        super().__init__(Configuration())
        self._embed = embed
        self._weights = np.load(head.WEIGHTS)
        self._margins: OrderedDict[bytes, head.Matrix] = OrderedDict()
        self._lock = threading.RLock()
        self._languages = LANGUAGES
        self.version = f"encoder-{hashlib.sha256(self._weights.tobytes()).hexdigest()[:6]}-{self.version}"

    def prepare(self, messages: Iterable[str]) -> None:
        with self._lock:
            new = list({key: text for text in messages if (key := _key(text)) not in self._margins}.items())
            for start in range(0, len(new), _BATCH):
                keys, texts = zip(*new[start : start + _BATCH], strict=True)
                margins = head.features(texts, self._embed) @ self._weights.T
                self._margins.update(zip(keys, margins, strict=True))
                while len(self._margins) > _REMEMBERED:
                    self._margins.popitem(last=False)

    def verdict(self, message: str, prose: Prose, previous: str | None) -> Verdict | None:
        if not self.knows(language_of(prose)):
            # The head answers for any vector, and here its answer would be a guess.
            return super().verdict(message, prose, previous)
        with self._lock:
            self.prepare([message])
            margins = self._margins[_key(message)]
        return head.verdict(margins, prose, previous, self.model)


def _key(message: str) -> bytes:
    return hashlib.blake2b(parts(message)[0].encode(), digest_size=16).digest()
