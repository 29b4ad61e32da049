"""One batch of spans to sessions that are ready to be stored. It needs no ledger, so any worker can do it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from netlift._shared.privacy import UNCUT, redact
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._labels.reclassify import classified_again
from netlift_estimator._model.collection import seldom_collecting
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Feedback, Session
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.outcomes import Gathered
from netlift_estimator._sessions.reading import Reading, readings
from netlift_estimator._sessions.voting import Holders
from netlift_estimator._store.forgotten import Forgotten
from netlift_estimator._store.ledger.store import Mark, Packed

T = TypeVar("T")
Stored = Callable[[set[Mark], str], Holders]
"""Given the spans at hand and a session id, what the ledger knows beyond them."""


class Found(NamedTuple):
    """The spans of one session."""

    key: SessionKey
    spans: list[Mark]
    firsts: list[Mark]
    """One in each trace."""
    votes: list[Mark]
    feedback: list[Feedback]
    session: Packed | None
    """None where they hold no turn and no call."""


@dataclass(slots=True)
class Batch(Generic[T]):
    found: list[Found]
    scores: T
    seen: set[Mark]
    notes: list[tuple[str, str, str | None, int]]
    """Trace, problem, place and count."""
    gathered: Gathered
    unasked: list[str]
    """Session ids about which there was no ledger to ask."""
    strays: tuple[set[str], set[str]]
    """As `Forgotten` has noted them, which a worker does on a copy."""


@dataclass(frozen=True, slots=True)
class BatchReader(Generic[T]):
    labeller: Labeller
    score: Callable[[list[Session]], T]
    forgotten: Forgotten | None = None
    labels_only: bool = False

    def __call__(
        self, spans: Iterable[Span], stored: Stored | None = None, check: Callable[[], None] = lambda: None
    ) -> Batch[T]:
        """Without `stored`, as if the ledger were empty. `check` may raise to abandon a long read."""
        seen: set[Mark] = set()
        unasked: list[str] = []

        def watched(spans: Iterable[Span]) -> Iterator[Span]:
            for number, span in enumerate(spans):
                if not number % 1024:
                    check()
                seen.add((span.trace_id, span.span_id, span.start))
                yield span

        def elsewhere(id: str) -> Holders:
            if stored:
                return stored(seen, id)
            unasked.append(id)
            return {}

        notes, gathered, forgotten = _NotesByTrace(), Gathered(), self.forgotten
        with seldom_collecting(), closed_after(iter(spans)) as given:
            wanted = watched(forgotten.without(list(given)) if forgotten else given)
            relabelled = classified_again(wanted, notes, self.labeller)
            read = list(readings(relabelled, notes, self.labeller, elsewhere, gathered))
            found = list(map(self._found, read))
            sessions = [each.session for each in read if each.session]
            del read
            strays = (forgotten.strays.copy(), forgotten.stray_ids.copy()) if forgotten else (set(), set())
            return Batch(found, self.score(sessions), seen, notes.found, gathered, unasked, strays)

    def packed(self, session: Session) -> Packed:
        # Text from an outside backend, or from a store of format 1, was not redacted on arrival.
        for turn in session.turns:
            if self.labels_only:
                turn.drop_text()
            turn.text = turn.text and redact(turn.text, UNCUT)
        return Packed.of(session)

    def _found(self, reading: Reading) -> Found:
        records = reading.records
        spans = [(record.trace_id, record.span_id, record.start) for record in records]
        return Found(
            reading.key,
            spans,
            list({mark[0]: mark for mark in reversed(spans)}.values()),
            [mark for mark, record in zip(spans, records, strict=True) if record.vote],
            [] if reading.session else [each.work for each in records if isinstance(each.work, Feedback)],
            self.packed(reading.session) if reading.session else None,
        )


@contextmanager
def closed_after(iterator: Iterator[T]) -> Iterator[Iterator[T]]:
    """A failed run's traceback would otherwise keep a generator's query open."""
    try:
        yield iterator
    finally:
        if close := getattr(iterator, "close", None):
            close()


class _NotesByTrace(Notes):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str, str | None, int]] = []

    def add(self, problem: str, place: str | None = None, count: int = 1, *, trace: str = "") -> None:
        self.found.append((trace, problem, place, count))
