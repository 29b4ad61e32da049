"""What the names of a span's attributes tell, found once for all the spans that have the same."""

from dataclasses import dataclass
from functools import lru_cache

from netlift import attributes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.usage import USAGE_KEYS

Named = tuple[tuple[str, str], ...]
"""The keys under one prefix, each with the name that its value is kept under."""


@dataclass(frozen=True, slots=True)
class Layout:
    features: Named
    message_features: Named
    signal_probabilities: Named
    arms: Named
    prompts: Named
    has_usage: bool


def layout_of(span: Span) -> Layout:
    return _layout(tuple(span.attributes))


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> Layout:
    """An agent's turns nearly all have the same keys."""
    own = [key for key in keys if key.startswith("netlift.")]

    def under(prefix: str, renamed: str = "") -> Named:
        return tuple((key, renamed + key.removeprefix(prefix)) for key in own if key.startswith(prefix))

    return Layout(
        features=under(attributes.FEATURE),
        message_features=under(attributes.MESSAGE_FEATURE, "message."),
        signal_probabilities=under(attributes.SIGNAL_PROBABILITY),
        arms=under(attributes.ARM),
        prompts=under(attributes.PROMPT),
        has_usage=not USAGE_KEYS.isdisjoint(keys),
    )
