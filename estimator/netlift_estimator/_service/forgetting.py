"""Finds all that a folder holds of a user or a session, and erases it."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec import Struct

from netlift._shared.privacy import identifier
from netlift_estimator._backends.clickhouse.embedded import NAME
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.registry import session_id_of, users_of
from netlift_estimator._readers.users import pseudonym
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.reading import readings
from netlift_estimator._store.folder import DAMAGED
from netlift_estimator._store.forgotten import session_name, span_name, trace_name
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.losses import delete_damaged, known_losses
from netlift_estimator._tuning.counts import Counts
from netlift_estimator._tuning.store import HistoryStore


class Subject(Struct, frozen=True, forbid_unknown_fields=True):
    """With both ids, only that session of that user."""

    user: str | None = None
    session: str | None = None
    erase: bool = False
    """If false, what would go is only counted."""


@dataclass(frozen=True, slots=True)
class Erasure:
    sessions: dict[str, int]
    """By agent."""
    spans: int
    damaged_files: bool
    backend: str | None
    """The outside backend that the sessions were read from."""
    traces: list[str]
    """To delete there."""


@dataclass(slots=True)
class _Found:
    sessions: set[SessionKey] = field(default_factory=set)
    traces: set[str] = field(default_factory=set)
    shared_traces: set[str] = field(default_factory=set)
    """They also hold sessions that stay."""
    spans: set[tuple[str, str]] = field(default_factory=set)
    names: set[tuple[str, ...]] = field(default_factory=set)


def forget(keeper: Keeper, history: HistoryStore, subject: Subject) -> Erasure:
    """If it is cut short, a second call finds what is left."""
    if "" in (subject.user, subject.session) or not (subject.user or subject.session):
        raise InputError("Say whom to forget: give --user U, --session ID or both.")
    search = _Search(keeper, subject)
    found, last = search.found(), keeper.ledger.position()
    backend = last.backend if last and last.backend != NAME else None
    agents: dict[str, int] = defaultdict(int)
    for agent, _ in sorted(found.sessions):
        agents[agent] += 1
    damaged = (keeper.path / DAMAGED).exists()
    if subject.erase:
        _erase(keeper, history, found, set() if subject.session else search.users)
    return Erasure(dict(agents), len(found.spans), damaged, backend, sorted(found.traces) if backend else [])


def _erase(keeper: Keeper, history: HistoryStore, found: _Found, users: set[str]) -> None:
    """The ledger goes last, as it leads to the rest."""
    names = found.names.union(map(trace_name, found.traces - found.shared_traces))
    keeper.forgotten.add(users, keeper.clock.stamp(), names)
    if keeper.store:
        keeper.store.erase(sorted(found.spans))
    if history.read().prompts:
        with history.changing() as kept:
            for prompt in kept.prompts:
                if (trial := prompt.running) and trial.counts:
                    counts = Counts(trial, trial.counts)
                    counts.remove((id for agent, id in found.sessions if agent == prompt.agent), users)
                    trial.counts = bytes(counts)
    with keeper.ledger.transaction():
        keeper.ledger.erase(found.sessions, found.traces)
        known_losses(keeper.path, keeper.ledger, keeper.clock.now())
    delete_damaged(keeper.path)
    keeper.ledger.scrub()


class _Search:
    def __init__(self, keeper: Keeper, subject: Subject) -> None:
        self._keeper, self._found = keeper, _Found()
        user, session = subject.user, subject.session
        # The wrapper shortens a long id, and an import sends a pseudonym.
        self.users = {user, identifier(user), pseudonym(identifier(user))} if user else set()
        self._ids = {session, identifier(session)} if session else set()

    def found(self) -> _Found:
        found, ledger = self._found, self._keeper.ledger
        stored = [each for each in ledger.sessions() if self._is_meant(each.id, {each.user or ""})]
        for session in stored:
            self._take(session)
        ids = {id for _, id in found.sessions}
        for key, marks in ledger.marks((), ids).items():
            if key in found.sessions:
                found.traces.update(trace for trace, _, _ in marks if trace)
        if store := self._keeper.store:
            for spans in store.mentioning(self._ids or self.users | ids, found.traces):
                self._search(list(spans))
        for key, marks in ledger.marks(found.traces, ()).items():
            if key not in found.sessions:
                found.shared_traces.update(trace for trace, _, _ in marks)
        return found

    def _is_meant(self, id: str | None, users: set[str]) -> bool:
        users = users - {""}
        theirs = not self.users.isdisjoint(users)
        return id in self._ids and (theirs or not users or not self.users) if self._ids else theirs

    def _take(self, session: Session) -> None:
        self._found.sessions.add((session.agent, session.id))
        self._found.names.update(
            session_name(session.agent, session.id, each) for each in (session.user, None)
        )

    def _search(self, spans: list[Span]) -> None:
        """`spans` are of whole sessions, among them some that no run has read."""
        found = self._found
        users = {(span.trace_id, span.span_id): users_of(span) for span in spans}
        taken: set[tuple[str, str]] = set()
        spared: set[str] = set()
        for key, records, session in readings(spans, Notes()):
            own = {(record.trace_id, record.span_id) for record in records}
            named = {user for each in own for user in users.get(each, ())}
            # A vote whose session has lost its spans, or has none yet.
            orphan = session is None and any(key[1] == id for _, id in found.sessions)
            if key in found.sessions or orphan or self._is_meant(key[1], named):
                taken |= own
                if session:
                    self._take(session)
            else:
                spared.update(trace for trace, _ in own)
        ids = {id for _, id in found.sessions} | self._ids
        for span in spans:
            place, id = (span.trace_id, span.span_id), session_id_of(span)
            stray = id in ids and span.trace_id not in spared
            if stray or (not self._ids and self._is_meant(None, set(users[place]))):
                taken.add(place)
        found.traces.update(trace for trace, _ in taken)
        found.shared_traces |= spared
        for span in spans:
            place = span.trace_id, span.span_id
            if place in taken or (span.trace_id in found.traces and span.trace_id not in spared):
                found.spans.add(place)
                if span.trace_id in spared:
                    found.names.add(span_name(span))
                if (id := session_id_of(span)) in ids and id:
                    found.names.update(session_name(span.service, id, user) for user in users[place] or [""])
