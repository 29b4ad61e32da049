"""Reads one message from a user: its signals, its language, its type of task and how hard it looks."""

import math

from netlift import attributes
from netlift._shared.signals import rules
from netlift._shared.signals.classifier import in_use
from netlift._shared.signals.configuration import SIGNALS
from netlift._shared.signals.language import language_of
from netlift._shared.signals.prose import read_prose

__all__ = ["SIGNALS", "classify", "explain", "message_attributes"]

# The part of OpenTelemetry's type that is written here; spelled out to need only the standard library.
AttributeValue = str | int | float | tuple[str, ...]

_LINES_COUNTED_IN = 100_000
# Exact probabilities would be a fingerprint of the text.
_PROBABILITY_STEPS = 20


def classify(message: str, previous: str | None = None) -> frozenset[str]:
    """What `message` says of the work: any of confirm, praise, accept, complaint, correction, new_task.

    `previous` is the agent's last answer, or None if that is unknown. This follows `init(classifier=...)`.
    """
    return frozenset(explain(message, previous))


def explain(message: str, previous: str | None) -> dict[str, str]:
    """Each signal with why it fired. Reasons quote the message, so they never go on a span."""
    verdict = in_use().verdict(message, read_prose(message), previous)
    return verdict.reasons if verdict else {}


def message_attributes(message: str, previous: str | None) -> dict[str, AttributeValue]:
    """The attributes of the turn that `message` starts. None of them reveals its words.

    A message that could not be read has no signals attribute: an empty one would pass for silence.
    """
    classifier = in_use()
    prose = read_prose(message)
    features = {
        "log_length": round(math.log1p(len(message)), 2),
        "log_lines": round(math.log1p(message.count("\n", 0, _LINES_COUNTED_IN)), 2),
        "code": int(prose.has_code),
        "error_text": int(prose.has_error),
        "question": int(any(rules.asks(clause, classifier.dictionary) for clause in prose.clauses)),
    }
    language = language_of(prose)
    found: dict[str, AttributeValue] = {
        attributes.LANGUAGE: language,
        attributes.TASK_TYPE: classifier.task_types.of(prose),
        **{attributes.MESSAGE_FEATURE + name: value for name, value in features.items()},
    }
    if not (known := classifier.knows(language)):
        found[attributes.LANGUAGE_KNOWN] = False
    if (verdict := classifier.verdict(message, prose, previous)) is not None:
        found[attributes.CLASSIFIER] = classifier.version
        if verdict.reasons or known:
            found[attributes.SIGNALS] = tuple(sorted(verdict.reasons))
            for name, probability in verdict.probabilities.items():
                # `negative` is always written: it shows that the missing ones are zeros.
                if (steps := round(probability * _PROBABILITY_STEPS)) or name == "negative":
                    found[attributes.SIGNAL_PROBABILITY + name] = steps / _PROBABILITY_STEPS
    return found
