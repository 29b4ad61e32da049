"""A bound on the number of arms, since a sender can name a new model in every session."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import SessionTable

MOST_ARMS = 100
OTHERS = "(others)"


def with_rare_arms_pooled(tables: Sequence[SessionTable]) -> tuple[list[SessionTable], list[str]]:
    """The tables, and warnings. Leaving sessions out instead would bias a randomised estimate."""
    pooled, warnings = [], []
    for table in tables:
        for component, column in table.arms.items():
            counts = column.map(lambda each: each.arm if each else None).counts()
            arms = commonest_first({arm: count for arm, count in counts.items() if arm is not None})
            if len(arms) > MOST_ARMS:
                table = table.reassigned(component, partial(_pooled, kept=set(arms[:MOST_ARMS])))
                warnings.append(
                    f"{table.agent}: {component} has {len(arms):,} arms. "
                    f"All but the {MOST_ARMS} commonest count as one, {OTHERS}."
                )
        pooled.append(table)
    return pooled, warnings


def _pooled(assignment: Assignment, kept: set[str]) -> Assignment:
    arm, logged = assignment.arm if assignment.arm in kept else OTHERS, assignment.probabilities or {}
    if arm == OTHERS and len(logged) == 1:
        # The chance of one rare arm does not give that of the pool.
        return replace(assignment, arm=arm, probabilities=None)
    chances: defaultdict[str, float] = defaultdict(float)
    for name, chance in logged.items():
        chances[name if name in kept else OTHERS] += chance
    return replace(assignment, arm=arm, probabilities=dict(chances) or None)
