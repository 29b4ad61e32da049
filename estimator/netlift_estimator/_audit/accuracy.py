"""Precision and recall of the signals against a team's labels."""

from collections.abc import Callable
from dataclasses import dataclass

from netlift_estimator._audit.labels import AuditedSession
from netlift_estimator._audit.shares import Share, clustered_share
from netlift_estimator._audit.sheet import Sheet
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.messages import NEGATIVE, POSITIVE

Signals = frozenset[str]
Pairs = list[tuple[Signals, Signals]]
"""A session's messages, as predicted and as labelled."""


@dataclass(frozen=True, slots=True)
class Accuracy:
    precision: Share
    recall: Share


@dataclass(frozen=True, slots=True)
class Audit:
    drawn: int
    population: int
    sessions: int
    messages: int
    tasks_labelled: int
    margin: float
    signals: dict[str, Accuracy]
    polarity: dict[str, Accuracy]


def score_sheet(sheet: Sheet, audited: list[AuditedSession], margin: float, notes: Notes) -> Audit:
    _check_gaps(sheet, audited, notes)
    # A session of one message has nothing to compare, but a further draw holds as many of those.
    pairs = [
        [
            (m.predicted, m.labelled)
            for m in one.messages
            if m.predicted is not None and m.labelled is not None
        ]
        for one in audited
        if not one.messages or any(m.labelled is not None for m in one.messages)
    ]
    return Audit(
        drawn=sheet.drawn,
        population=sheet.population,
        sessions=len(pairs),
        messages=sum(map(len, pairs)),
        tasks_labelled=sum(len(one.tasks) for one in audited),
        margin=margin,
        signals={name: _accuracy(pairs, name, lambda signals: signals, margin) for name in sheet.signals},
        polarity={
            name: _accuracy(pairs, name, _polarity, margin) for name in ("positive", "negative", "none")
        },
    )


def _polarity(signals: Signals) -> Signals:
    if signals & NEGATIVE:
        return frozenset({"negative"})
    return frozenset({"positive" if signals & POSITIVE else "none"})


def _accuracy(
    sessions: list[Pairs], name: str, view: Callable[[Signals], Signals], margin: float
) -> Accuracy:
    found = [[(name in view(said), name in view(true)) for said, true in pairs] for pairs in sessions]
    return Accuracy(
        precision=clustered_share([[true for said, true in pairs if said] for pairs in found], margin),
        recall=clustered_share([[said for said, true in pairs if true] for pairs in found], margin),
    )


def _check_gaps(sheet: Sheet, audited: list[AuditedSession], notes: Notes) -> None:
    labels = [[message.labelled for message in session.messages] for session in audited]
    gaps = [given.count(None) for given in labels if 0 < given.count(None) < len(given)]
    # Marking only the messages with a signal would hide most false alarms, and precision would look perfect.
    if len(gaps) > 1 and not any(frozenset() in given for given in labels):
        raise InputError(
            f"{sheet.path}: {len(gaps)} sessions have unlabelled messages among labelled ones, and no row is "
            "marked in column 'none'. Put x there for each message that has no signal."
        )
    if gaps:
        notes.add(
            "{n} messages of labelled sessions have no label and were left out. "
            "Skipping messages for what they say biases the figures.",
            count=sum(gaps),
        )
    if unread := sum(m.predicted is None and m.labelled is not None for s in audited for m in s.messages):
        notes.add("{n} labelled messages were never classified and were left out.", count=unread)
