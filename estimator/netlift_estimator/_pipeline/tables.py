"""Scored sessions to each agent's session table."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from netlift_estimator._analysis.crowds import Crowds
from netlift_estimator._analysis.long_sessions import conversations
from netlift_estimator._model.column import Coded, Lists, OnDemand
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.table import Feature, Mask, SessionTable
from netlift_estimator._pipeline.scores import Features, Scores

_NO_LABEL: list[str | None] = [None]


def session_tables(
    sessions: Scores, crowds: Crowds, notes: Notes, horizon: int, now: int
) -> Iterator[SessionTable]:
    """In order of the agents' names."""
    for agent, rows in sorted(sessions.agent.groups(), key=lambda each: each[0]):
        own = sessions.take(rows)
        kept = rows[conversations(agent, own.id, own.sizes, notes)]
        young = (sessions.start[kept] > now - horizon) & bool(horizon)
        if len(kept):
            order = np.argsort(young, kind="stable")
            yield _table(agent, sessions.take(kept[order]), young[order], crowds)


def _table(agent: str, sessions: Scores, young: Mask, crowds: Crowds) -> SessionTable:
    drawn: Counter[str] = Counter()
    for names, times in sessions.assignments.map(lambda own: tuple(dict(own))).counts().items():
        drawn.update(dict.fromkeys(names, times))
    listed = sessions.features
    known = listed.items.key.map(lambda key: key[0]).counts()
    components, features = crowds.narrowed(agent, drawn, known)
    measured = (name for name in sorted(sessions.outcomes) if not np.isnan(sessions.outcome(name)).all())
    return SessionTable(
        agent,
        id=sessions.id,
        start=sessions.began,
        end=sessions.ended,
        user=sessions.user.wide(),
        project=sessions.project.wide(),
        task_type=sessions.task_type.wide(),
        classifier=sessions.classifier.wide(),
        release=sessions.release.wide(),
        arms={name: sessions.arms(name).wide() for name in sorted(components)},
        features=dict(sorted(_features(listed, features))),
        outcomes=OnDemand(measured, sessions.outcome),
        turn_seconds=sessions.turn_seconds,
        active_at_horizon=sessions.active_at_horizon,
        young=young,
        id_hash=sessions.id_hash,
    )


def _features(listed: Lists[Features], wanted: Collection[str]) -> Iterator[tuple[str, Feature]]:
    keys, size = listed.items.key, len(listed)
    no_numbers, no_labels = (
        np.broadcast_to(math.nan, size),
        Coded(np.broadcast_to(0, size), _NO_LABEL),
    )
    for name, items in keys.merged(lambda key: key[0]).groups():
        if name in wanted:
            rows, own = listed.owners(items), keys.take(items)
            numbers, labels = no_numbers, no_labels
            if any(label is None for _, label in own.values):
                numbers = np.full(size, math.nan)
                numbers[rows] = listed.items.number[items]
            if any(label is not None for _, label in own.values):
                codes = np.full(size, len(own.values))
                codes[rows] = own.codes
                labels = Coded(codes, [*own.values, (name, None)]).merged(lambda key: key[1]).in_use().wide()
            yield name, Feature(numbers, labels)
