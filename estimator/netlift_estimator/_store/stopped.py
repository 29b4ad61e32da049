"""Reads a data folder that no service owns."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from netlift_estimator._labels.choice import imports_code, labeller_named
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.durations import before
from netlift_estimator._model.errors import Damaged, InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import Span
from netlift_estimator._model.team import TeamOutcome
from netlift_estimator._store.folder import STORE, opened_ledger, opened_store, owning
from netlift_estimator._store.manifest import read_manifest
from netlift_estimator._workers import IN_PROCESS, Workers

if TYPE_CHECKING:
    from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
    from netlift_estimator._sessions.outcomes import Gathered
    from netlift_estimator._store.ledger.store import Ledger


def read_folder(path: Path, since: int | None = None) -> Iterator[Span]:
    """All spans, or the whole sessions active from `since` on."""
    read_manifest(path)
    with owning(path):
        if (path / STORE).is_dir():
            with opened_store(path) as store:
                yield from store.spans(since)


def stored_outcomes(path: Path) -> list[TeamOutcome]:
    """Those that were posted, or that a run has read."""
    from netlift_estimator._store.ledger.outcomes import OutcomeStore

    with owning(path):
        return list(OutcomeStore(path))


def stored_sessions(
    path: Path,
    notes: Notes,
    labeller: Labeller,
    gathered: "Gathered | None" = None,
    workers: Workers = IN_PROCESS,
) -> list[Session]:
    """The sessions as the folder's next run would have them, with its outcomes put in `gathered`.

    Nothing is changed.
    """
    read_manifest(path)
    with ExitStack() as stack:
        stack.enter_context(owning(path))
        ledger = stack.enter_context(opened_ledger(path))
        store = stack.enter_context(opened_store(path)) if (path / STORE).is_dir() else None
        try:
            return _next_sessions(path, ledger, store, notes, labeller, gathered, workers)
        except Damaged:
            if ledger.damaged:
                raise
            return _next_sessions(path, ledger, store, notes, labeller, gathered, workers)


def _next_sessions(
    path: Path,
    ledger: "Ledger",
    store: "EmbeddedStore | None",
    notes: Notes,
    labeller: Labeller,
    gathered: "Gathered | None",
    workers: Workers,
) -> list[Session]:
    # Reading files must not pay for these imports.
    from netlift_estimator._store.forgotten import Forgotten
    from netlift_estimator._store.ledger.outcomes import OutcomeStore
    from netlift_estimator._store.ledger.updating import catch_up, reader
    from netlift_estimator._store.losses import known_losses, note_losses

    manifest, now = read_manifest(path), time.time_ns()
    since = before(now, manifest.durations["window"])
    with ledger.transaction(keep=False), OutcomeStore(path).in_memory() as outcomes:
        last, chosen = ledger.position(), labeller.chosen is not None
        # A store from before a move to another backend holds only part of what the ledger knows.
        if store and (last is None or last.backend == store.name):
            served = labeller if chosen else served_labeller(manifest.classifier)
            changes = catch_up(
                ledger,
                store,
                last.since if last else 0,
                notes,
                served or labeller,
                len,
                forgotten=Forgotten(path),
                outcomes=outcomes,
                any_reader=not chosen,
                workers=workers,
            )
            if deque(changes, 1) and not served:
                notes.add(f"The latest spans were read without --classifier {manifest.classifier}. Add that.")
        if chosen and last and last.reader != reader(labeller):
            notes.add("Sessions whose spans are not in the folder keep the signals that the service found.")
        ledger.recall_remarks(since, notes)
        note_losses([loss for loss in known_losses(path, ledger, now) if loss.time >= since], notes)
        if gathered is not None:
            outcomes.settle(ledger.index())
            gathered.add(outcomes)
        return ledger.uncommitted_sessions()


def served_labeller(classifier: str | None) -> Labeller | None:
    """None if it is gone, or is a function: reading a folder must not run code that the folder names."""
    try:
        return None if classifier and imports_code(classifier) else labeller_named(classifier)
    except InputError:
        return None
