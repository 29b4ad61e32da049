"""The logistic regressions behind task boundaries and outcomes. `make outcomes` trains them."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import orjson

WEIGHTS = Path(__file__).with_name("outcome_weights.json")
INTERCEPT = "intercept"

Inputs = Mapping[str, float]
Weights = Mapping[str, float]


class OutcomeModel(NamedTuple):
    boundary: Weights
    """A message starts a new task."""
    objection: Weights
    """A message objects to a shortfall of the agent's."""
    rework: Weights
    """A task that got done needed an objection."""
    failure: Weights
    """A task did not get done."""


def chance(weights: Weights, inputs: Inputs) -> float:
    odds = weights[INTERCEPT] + sum(weights[name] * value for name, value in inputs.items())
    # The logistic function, in a form that cannot overflow.
    return (1 + math.tanh(odds / 2)) / 2


def log_odds(probability: float) -> float:
    """Spans round probabilities to steps of 0.05, so 0 stands for anything up to half a step."""
    bounded = min(max(probability, 0.02), 0.98)
    return math.log(bounded / (1 - bounded))


TRAINED = OutcomeModel(**orjson.loads(WEIGHTS.read_bytes()))
# Raise the number with any change to how tasks are cut or scored: experiments under way then start again.
SCORE_VERSION = f"4.{hashlib.sha256(repr(TRAINED).encode()).hexdigest()[:6]}"
