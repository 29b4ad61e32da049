"""A period's sessions from a backend whose batches workers can read."""

from contextlib import closing
from datetime import timedelta

from netlift_estimator._backends.urls import open_backend
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._sessions.outcomes import Gathered
from netlift_estimator._store.ledger.batch import BatchReader, closed_after
from netlift_estimator._store.ledger.bodies import decoded
from netlift_estimator._workers import IN_PROCESS, Workers


def backend_sessions(
    url: str,
    since: int,
    until: int | None,
    notes: Notes,
    labeller: Labeller,
    gathered: Gathered,
    workers: Workers,
) -> list[Session]:
    """Those that started from `since` and before `until`, in order."""
    sessions, read = [], BatchReader(labeller, len)
    with closing(open_backend(url, timedelta(0))) as backend:
        parts = backend.changes(since, None, notes).batches
        with closed_after((workers if labeller.is_portable else IN_PROCESS).map(read, parts)) as batches:
            for _, batch in batches:
                traces: dict[bool, set[str]] = {True: set(), False: set()}
                for found in batch.found:
                    start = found.session.start if found.session else min(mark[2] for mark in found.spans)
                    inside = since <= start and (until is None or start < until)
                    traces[inside].update(mark[0] for mark in found.firsts)
                    if inside and found.session:
                        sessions.append(decoded(found.session.body))
                outside = traces[False] - traces[True]
                gathered.add(one for one in batch.gathered if one.trace not in outside)
                for trace, problem, place, count in batch.notes:
                    if trace not in outside:
                        notes.add(problem, place, count)
    return sorted(sessions, key=lambda one: (one.start, one.agent, one.id))
