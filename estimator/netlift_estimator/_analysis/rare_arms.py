"""A bound on the number of arms, since a sender can name a new model in every session."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment

MOST_ARMS = 100
OTHERS = "(others)"


def with_rare_arms_pooled(rows: Sequence[SessionRow]) -> tuple[Sequence[SessionRow], list[str]]:
    """The same rows in order, and warnings. Leaving sessions out instead would bias a randomised estimate."""
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in rows:
        for component, assignment in row.assignments.items():
            counts[row.agent, component][assignment.arm] += 1
    kept = {
        key: set(sorted(arms, key=lambda arm: (-arms[arm], arm))[:MOST_ARMS])
        for key, arms in sorted(counts.items())
        if len(arms) > MOST_ARMS
    }
    if not kept:
        return rows, []

    def pooled(row: SessionRow) -> SessionRow:
        changed = {
            component: _pooled(assignment, kept[row.agent, component])
            for component, assignment in row.assignments.items()
            if (row.agent, component) in kept
        }
        return replace(row, assignments=row.assignments | changed)

    return list(map(pooled, rows)), [
        f"{agent}: {component} has {len(counts[agent, component]):,} arms. "
        f"All but the {MOST_ARMS} commonest count as one, {OTHERS}."
        for agent, component in kept
    ]


def _pooled(assignment: Assignment, kept: set[str]) -> Assignment:
    arm, logged = assignment.arm if assignment.arm in kept else OTHERS, assignment.probabilities or {}
    if arm == OTHERS and len(logged) == 1:
        # The chance of one rare arm does not give that of the pool.
        return replace(assignment, arm=arm, probabilities=None)
    chances: defaultdict[str, float] = defaultdict(float)
    for name, chance in logged.items():
        chances[name if name in kept else OTHERS] += chance
    return replace(assignment, arm=arm, probabilities=dict(chances) or None)
