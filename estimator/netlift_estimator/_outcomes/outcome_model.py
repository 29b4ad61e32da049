"""The logistic regressions behind task boundaries and outcomes. `make outcomes` trains them."""

import hashlib
import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import orjson

from netlift._shared.signals.model import chance_of
from netlift_estimator._model.outcome_model import OutcomeModel, Weights

WEIGHTS = Path(__file__).with_name("outcome_weights.json")
INTERCEPT = "intercept"

ASSUMED = "assumed"
"""An input that only a team's model has: the work is outside coding, and nobody approved it."""

Inputs = Mapping[str, float]


def chance(weights: Weights, inputs: Inputs) -> float:
    """Most inputs are 0, and add nothing."""
    terms = [weights.get(name, 0.0) * value for name, value in inputs.items() if value]
    return chance_of(weights[INTERCEPT] + sum(terms))


@lru_cache(maxsize=256)
def log_odds(probability: float) -> float:
    """Spans round probabilities to steps of 0.05, so 0 stands for anything up to half a step."""
    bounded = min(max(probability, 0.02), 0.98)
    return math.log(bounded / (1 - bounded))


def version_of(model: OutcomeModel) -> str:
    # Raise the number with any change to how tasks are cut or scored: experiments under way then start again.
    return f"4.{hashlib.sha256(repr(model).encode()).hexdigest()[:6]}"


TRAINED = OutcomeModel(**orjson.loads(WEIGHTS.read_bytes()))
SCORE_VERSION = version_of(TRAINED)
