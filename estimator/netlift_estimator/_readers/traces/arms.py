"""The arm that a span names for a component, and the chances that it was drawn with."""

import math
from functools import lru_cache
from typing import Any

from netlift import attributes
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.span import Span, as_array, as_number


def assignment_of(span: Span, component: str, arm: str, notes: Notes) -> Assignment:
    """Spans that say the same may share one."""
    key = attributes.PROBABILITIES + component
    arms, chances = span.attributes.get(attributes.ARMS + component), span.attributes.get(key)
    unit, experiment = span.text(attributes.UNIT + component), span.text(attributes.EXPERIMENT + component)
    if key not in span.attributes:
        return _spelt_assignment(arm, None, None, unit, experiment)
    read = _spelt_assignment if type(arms) is type(chances) is str else _assignment
    assignment = read(arm, arms, chances, unit, experiment)
    if assignment.probabilities is None:
        notes.add(
            "{n} span(s) log probabilities that do not match their arms or do not sum to 1, "
            "and count as not randomised.",
            f"span {span.span_id}",
            trace=span.trace_id,
        )
    return assignment


def _assignment(arm: str, arms: Any, chances: Any, unit: str | None, experiment: str | None) -> Assignment:
    probabilities = _probabilities(arm, as_array(arms) or [], as_array(chances) or [])
    return Assignment(arm, probabilities, "user" if unit == "user" else "session", experiment=experiment)


_spelt_assignment = lru_cache(maxsize=256)(_assignment)
"""For arrays that are JSON text, as those from ClickHouse are."""


def _probabilities(arm: str, arms: list[Any], chances: list[Any]) -> dict[str, float] | None:
    names = [str(name) for name in arms]
    valid = [number for number in map(as_number, chances) if number is not None and 0 <= number <= 1]
    if not len(set(names)) == len(names) == len(valid) == len(chances):
        return None
    probabilities = dict(zip(names, valid, strict=True))
    return probabilities if math.isclose(sum(valid), 1, abs_tol=0.02) and probabilities.get(arm) else None
