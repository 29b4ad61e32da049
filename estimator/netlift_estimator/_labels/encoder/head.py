"""The linear layer on a message's vectors, and how its verdict is combined with the built-in one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from netlift._shared.signals import classifier, rules
from netlift._shared.signals.language import UNDETERMINED, language_of
from netlift._shared.signals.model import HEADS, Model
from netlift._shared.signals.prose import Prose
from netlift._shared.signals.rules import Verdict
from netlift_estimator._labels.encoder.embedding import parts

Matrix = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Matrix]

# HEADS by features, with the bias last. They give log-odds.
WEIGHTS = Path(__file__).with_name("head.npy")
# Keeps log-odds finite.
_SUREST = 1e-6


def features(messages: Sequence[str], embed: Embed) -> Matrix:
    """A row for each message: the vectors of its parts, then a 1 for the bias."""
    pairs = [parts(message) for message in messages]
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    vector_of = dict(zip(texts, embed(texts), strict=True))
    return np.array([np.r_[vector_of[whole], vector_of[opening], 1] for whole, opening in pairs], np.float32)


def verdict(margins: Matrix, prose: Prose, previous: str | None, model: Model) -> Verdict:
    """From the encoder's log-odds by HEADS, averaged with `model`'s where that knows the language."""
    built_in, language = classifier.built_in(), language_of(prose)
    if not prose.clauses:
        # The head answers even for no words at all.
        return rules.verdict(prose, previous, built_in.dictionary, model)
    if not built_in.knows(language):
        # A Spanish "no" is not the English one, so only what was pasted is trusted.
        return decided(probabilities(margins), {"complaint": "a pasted error"} if prose.has_error else {})
    reading = rules.read(prose, previous, built_in.dictionary)
    if language == UNDETERMINED and not reading.certain:
        # A word or two of any language, of which the built-in model may know nothing.
        return decided(probabilities(margins), {})
    own = model.probabilities(reading.features)
    own_margins = logit(np.clip([own[head] for head in HEADS], _SUREST, 1 - _SUREST))
    found = reading.tempered(probabilities((margins + own_margins) / 2))
    return decided(found, {signal: reading.certain[signal] for signal in reading.standing(found)})


def probabilities(margins: Matrix) -> dict[str, float]:
    return dict(zip(HEADS, expit(margins).tolist(), strict=True))


def decided(found: dict[str, float], certain: dict[str, str]) -> Verdict:
    reasons = {
        signal: certain[signal] if head is None else f"encoder: {found[head]:.0%} {head}"
        for signal, head in rules.decide(certain, found).items()
    }
    return Verdict(reasons, rules.settle(found, reasons))
