"""Reads one message from a user: its signals, language, type of task and topic, and how hard it looks."""

import math
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from netlift import attributes
from netlift._shared.signals import rules
from netlift._shared.signals.classifier import Classifier
from netlift._shared.signals.configuration import SIGNALS
from netlift._shared.signals.language import language_of
from netlift._shared.signals.prose import read_prose
from netlift._shared.signals.task_types import opening_stems
from netlift._shared.signals.topics import topic_of

__all__ = ["SIGNALS", "Labels", "explain", "labels_of", "rounded"]

# The part of OpenTelemetry's type that is written here; spelled out to need only the standard library.
AttributeValue = str | int | float | tuple[str, ...]

_LINES_COUNTED_IN = 100_000
# Exact probabilities would be a fingerprint of the text.
_PROBABILITY_STEPS = 20
# Spans then share the text of a key, which is hashed once and takes no room in the queue.
_key = lru_cache(maxsize=256)(str.__add__)


class Labels(NamedTuple):
    """What a classifier makes of a message. Nothing here reveals its words."""

    language: str
    language_known: bool
    task_type: str
    features: dict[str, int | float]
    classifier: str | None = None
    """Its version. None where it failed."""
    signals: frozenset[str] | None = None
    """None for a message that could not be read: an empty set would pass for silence."""
    probabilities: dict[str, float] | None = None

    def attributes(self) -> dict[str, AttributeValue]:
        """For the span of the turn that the message starts."""
        found: dict[str, AttributeValue] = {
            attributes.LANGUAGE: self.language,
            attributes.TASK_TYPE: self.task_type,
        }
        for name, value in self.features.items():
            found[_key(attributes.MESSAGE_FEATURE, name)] = value
        if not self.language_known:
            found[attributes.LANGUAGE_KNOWN] = False
        if self.classifier is not None:
            found[attributes.CLASSIFIER] = self.classifier
        if self.signals is not None:
            found[attributes.SIGNALS] = tuple(sorted(self.signals))
        for name, probability in (self.probabilities or {}).items():
            found[_key(attributes.SIGNAL_PROBABILITY, name)] = probability
        return found


def explain(message: str, previous: str | None, classifier: Classifier) -> dict[str, str]:
    """Each signal with why it fired. Reasons quote the message, so they never go on a span."""
    verdict = classifier.verdict(message, read_prose(message), previous)
    return verdict.reasons if verdict else {}


def labels_of(message: str, previous: str | None, classifier: Classifier) -> Labels:
    """`previous` is the agent's last answer, or None if that is unknown."""
    prose = read_prose(message)
    stems = opening_stems(prose)
    features = {
        "log_length": _log_of(len(message)),
        "log_lines": _log_of(message.count("\n", 0, _LINES_COUNTED_IN)),
        "code": int(prose.has_code),
        "error_text": int(prose.has_error),
        "question": int(any(map(rules.asks, prose.clauses, repeat(classifier.dictionary)))),
        "topic": topic_of(stems),
    }
    language = language_of(prose)
    known = classifier.knows(language)
    described = language, known, classifier.task_types.of(prose, stems), features
    if (verdict := classifier.verdict(message, prose, previous)) is None:
        return Labels(*described)
    if not (verdict.reasons or known):
        return Labels(*described, classifier.version)
    return Labels(*described, classifier.version, frozenset(verdict.reasons), rounded(verdict) or None)


@lru_cache(maxsize=4096)
def _log_of(count: int) -> float:
    return round(math.log1p(count), 2)


def rounded(verdict: rules.Verdict) -> dict[str, float]:
    """Its probabilities, as spans have them."""
    return {
        name: steps / _PROBABILITY_STEPS
        for name, probability in verdict.probabilities.items()
        # `negative` is always kept: it shows that the missing ones are zeros.
        if (steps := round(probability * _PROBABILITY_STEPS)) or name == "negative"
    }
