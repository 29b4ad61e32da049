"""Brings the ledger up to date with a backend."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, reduce
from importlib.metadata import version
from itertools import islice
from typing import TypeVar

from netlift_estimator._backends.backend import Backend
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.deployment import id_apart, stage_of
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.merging import merged, with_feedback
from netlift_estimator._sessions.voting import Holders
from netlift_estimator._store.forgotten import Forgotten
from netlift_estimator._store.ledger.batch import Batch, BatchReader, Found, closed_after
from netlift_estimator._store.ledger.bodies import decoded
from netlift_estimator._store.ledger.outcomes import OutcomeStore
from netlift_estimator._store.ledger.store import Ledger, Mark, Packed, Position, Remark
from netlift_estimator._workers import IN_PROCESS, Workers

T = TypeVar("T")
_OUTCOMES_AT_ONCE = 10_000


def reader(labeller: Labeller) -> str:
    """What spans are read with. Under another one, the same spans may make other sessions."""
    chosen = labeller.chosen.version if labeller.chosen else "none"
    return f"netlift {version('netlift')}, classifier {chosen}"


def catch_up(
    ledger: Ledger,
    backend: Backend,
    since: int,
    notes: Notes,
    labeller: Labeller,
    score: Callable[[list[Session]], T],
    *,
    forgotten: Forgotten,
    outcomes: OutcomeStore,
    now: int | None = None,
    any_reader: bool = False,
    labels_only: bool = False,
    workers: Workers = IN_PROCESS,
    check: Callable[[], None] = lambda: None,
) -> Iterator[tuple[set[SessionKey], T]]:
    """Gives sessions whose earlier scores are void, with new scores to follow. `check` may raise to give up.

    Call it inside a transaction and read it to the end.
    """
    last, now_reading = ledger.position(), reader(labeller)
    now = time.time_ns() if now is None else now
    resumes = (
        last is not None
        and last.backend == backend.name
        and last.since <= since
        and (any_reader or last.reader == now_reading)
    )
    changes = backend.changes(since, last.cursor if last and resumes else None, notes)
    read = BatchReader(labeller, score, forgotten, labels_only)
    stored = partial(_stored_turns, ledger)
    here = partial(read, stored=stored, check=check)
    mapped = (workers if labeller.is_portable else IN_PROCESS).map(read, changes.batches, check, here)
    with closed_after(changes.batches), closed_after(mapped):
        for spans, batch in mapped:
            # A worker cannot know of the sessions that its spans do not replace.
            if any(stored(batch.seen, id) for id in batch.unasked):
                batch = here(spans)
            forgotten.strays |= batch.strays[0]
            forgotten.stray_ids |= batch.strays[1]
            # Kept even if the transaction is not, which is safe, as to add them again changes nothing.
            outcomes.add(batch.gathered, now, forgotten.refuses, batch.gathered.responses)
            entry = _Entry(ledger, batch, read.packed, now)
            yield entry.removed, batch.scores
            if entry.altered:
                yield entry.altered, score(list(map(decoded, ledger.bodies(entry.altered))))
            del spans, batch, entry
    given = iter(changes.outcomes)
    while some := list(islice(given, _OUTCOMES_AT_ONCE)):
        check()
        outcomes.add(some, now, forgotten.refuses)
    ledger.move_to(Position(backend.name, now_reading, since, changes.cursor))


def _stored_turns(ledger: Ledger, seen: set[Mark], id: str) -> Holders:
    """Of the sessions with this id that the spans `seen` do not replace."""
    return {
        key[0]: {name for turn in ledger.get(key).turns for name in turn.ids}
        for key, marks in ledger.marks((), [id]).items()
        if not marks <= seen
    }


class _Entry:
    """Enters a batch. It replaces a stored session whose marks it has all seen, and adds to any other."""

    def __init__(self, ledger: Ledger, batch: Batch[T], pack: Callable[[Session], Packed], now: int) -> None:
        self._ledger, self._pack, self._now = ledger, pack, now
        self.removed: set[SessionKey] = set()
        self.altered: set[SessionKey] = set()
        """Those that are now other than the batch has them."""
        self._arrivals: dict[SessionKey, int] = {}
        self._owners: dict[Mark, SessionKey] = {}
        self._adopted: set[str] = set()
        traces = {trace: start for trace, _, start in batch.seen}
        self._stored = ledger.marks(traces, {each.key[1] for each in batch.found})
        for key, marks in list(self._stored.items()):
            if marks <= batch.seen:
                self._remove(key)
            else:
                self._owners.update(dict.fromkeys(marks, key))
        self._take_back_votes(batch.found)
        for each in batch.found:
            self._enter(self._in_own_environment(each))
        remarks = [
            Remark(trace, min(traces.get(trace, 0), now), problem, place, count)
            for trace, problem, place, count in batch.notes
            if trace not in self._adopted
        ]
        ledger.replace_remarks(traces, remarks)

    def _take_back_votes(self, found: list[Found]) -> None:
        """A vote that joined the only session of its id may turn out not to be that one's."""
        claimed: dict[SessionKey, set[Mark]] = defaultdict(set)
        for each in found:
            for mark in each.votes:
                if (owner := self._owners.get(mark, each.key)) != each.key:
                    claimed[owner].add(mark)
                    del self._owners[mark]
        for key, marks in claimed.items():
            session, times = self._ledger.get(key), {start for _, _, start in marks}
            session.feedback = [given for given in session.feedback if given.time not in times]
            self._stored[key] -= marks
            self._ledger.add(Packed.of(session), self._stored[key], self._ledger.remove(key), self._now)
            self.altered.add(key)

    def _in_own_environment(self, found: Found) -> Found:
        """Another environment may have the id, in a session whose spans have expired."""
        packed = found.session
        if not (packed and packed.environment and found.key in self._stored):
            return found
        if stage_of(self._ledger.get(found.key).environment) in (None, stage_of(packed.environment)):
            return found
        session = decoded(packed.body)
        session.id = id_apart(session.id, packed.environment)
        self._stored.update(self._ledger.marks((), [session.id]))
        self.altered |= {packed.key, (session.agent, session.id)}
        return found._replace(key=(session.agent, session.id), session=Packed.of(session))

    def _enter(self, found: Found) -> None:
        marks, packed = {*found.firsts, *found.votes}, found.session
        if keys := self._continued(found):
            packed = self._pack(self._joined(found, keys))
            self.altered.update(keys, [found.key, packed.key])
            for key in keys:
                marks |= self._stored[key]
                self._remove(key)
        if packed is not None:
            arrived = min(self._arrivals.get(each, self._now) for each in (packed.key, *keys))
            self._ledger.add(packed, marks, arrived, self._now)
            self._stored[packed.key] = marks
            if keys:
                self._owners.update(dict.fromkeys(marks, packed.key))

    def _joined(self, found: Found, keys: list[SessionKey]) -> Session:
        whole = reduce(merged, sorted(map(self._ledger.get, keys), key=lambda part: part.start))
        if found.session is None:
            self._adopted.update(trace for trace, _, _ in found.firsts)
            return with_feedback(whole, found.feedback)
        latest = decoded(found.session.body)
        session = merged(whole, latest)
        # An unnamed session that has lost its first trace would be named after the next.
        if found.key in keys or latest.named:
            session.agent, session.id = found.key
        return session

    def _continued(self, found: Found) -> list[SessionKey]:
        """The stored sessions of which this is a part."""
        keys = {found.key} & self._stored.keys()
        if self._owners:
            keys.update(self._owners[mark] for mark in found.spans if mark in self._owners)
        return sorted(keys)

    def _remove(self, key: SessionKey) -> None:
        self._arrivals[key] = self._ledger.remove(key)
        self.removed.add(key)
        del self._stored[key]
