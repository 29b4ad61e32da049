"""Spans and logs' events in, sessions out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from netlift import attributes
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller, LabelQueue, set_labels
from netlift_estimator._labels.stand_ins.restoring import Restorer
from netlift_estimator._model.collection import seldom_collecting
from netlift_estimator._model.event import Entry
from netlift_estimator._model.notes import BAD_VALUE, Notes
from netlift_estimator._model.session import Session, Turn
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces import hand_made, native
from netlift_estimator._readers.traces.chat.turns import with_turns
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._readers.traces.parts import Run, Step
from netlift_estimator._readers.traces.records import Record, Records
from netlift_estimator._readers.traces.registry import BY_NAME, dialect_of, session_id_of
from netlift_estimator._sessions.absurd import YEAR, drop_absurd_counts, without_absurd_times
from netlift_estimator._sessions.accounts import counted_once, dated_or_undated, has_several_accounts
from netlift_estimator._sessions.assembly import assemble
from netlift_estimator._sessions.events import with_logged_work
from netlift_estimator._sessions.grouping import SessionKey, by_session
from netlift_estimator._sessions.logged import Logged
from netlift_estimator._sessions.outcomes import Gathered
from netlift_estimator._sessions.overlap import without_overlap
from netlift_estimator._sessions.voting import Elsewhere, nowhere

_NEEDS_NO_SETTLING = {native.NAME}
"""Such records are whole turns and calls with their labels, from one account."""


class Reading(NamedTuple):
    key: SessionKey
    records: list[Record]
    session: Session | None
    """None where the records hold no turn and no call."""


def read_sessions(
    recorded: Iterable[Span | Entry],
    notes: Notes,
    labeller: Labeller = DEFAULT_LABELLER,
    gathered: Gathered | None = None,
) -> list[Session]:
    """Sessions in order of their start. The order and repetition of spans make no difference.

    The team's outcomes are joined to them, unless the caller takes those in `gathered`.
    """
    outcomes = gathered or Gathered()
    found = (reading.session for reading in readings(recorded, notes, labeller, gathered=outcomes))
    with seldom_collecting():
        sessions = sorted(filter(None, found), key=lambda session: (session.start, session.agent, session.id))
    if gathered is None:
        outcomes.join(sessions, notes)
    return sessions


def readings(
    recorded: Iterable[Span | Entry],
    notes: Notes,
    labeller: Labeller = DEFAULT_LABELLER,
    elsewhere: Elsewhere = nowhere,
    gathered: Gathered | None = None,
) -> Iterator[Reading]:
    """`elsewhere` is asked only once all of `recorded` has been read."""
    queue, waiting = LabelQueue(labeller), []
    reader, gathered = _SpanReader(notes), gathered or Gathered()
    read = reader.records(with_logged_work(recorded, notes, labeller), gathered)
    sessions = by_session(read, notes, elsewhere)
    gathered.follow_traces(sessions)
    for key, records in sessions.items():
        try:
            settled = without_absurd_times(dated_or_undated(records), notes)
            dialects = {record.dialect for record in settled}
            if dialects != _NEEDS_NO_SETTLING:
                settled = _settled(settled, dialects)
            reader.finish(records, settled)
            if dialects != _NEEDS_NO_SETTLING:
                _queue_messages(settled, queue)
            if session := assemble(key, settled, notes):
                drop_absurd_counts(session, notes)
        except BAD_VALUE as error:
            notes.add_unreadable("session", key[0], error, trace=records[0].trace_id)
            session = None
        waiting.append(Reading(key, records, session))
        if not queue:
            yield from waiting
            waiting.clear()
    queue.flush()
    yield from waiting


class _SpanReader:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._restorer = Restorer(notes)
        self._by_hand: set[Record] = set()
        self._records = Records()

    def records(self, found: Iterable[Span | Logged], gathered: Gathered) -> Iterator[Record]:
        """The team's outcomes go to `gathered`."""
        notes, record_of = self._notes, self._records.of
        for one in found:
            if not isinstance(one, Span):
                yield one.record
                continue
            if (span := gathered.take(one, notes)) is None:
                continue
            if span.end - span.start > YEAR:
                span = self._without_length(span)
            try:
                record = record_of(span)
                if native.is_own(span):
                    native.read(span, record, notes, own=True)
                    if hand_made.MISTAKES in span.attributes:
                        self._by_hand.add(record)
                else:
                    self._read_foreign(span, record)
            except BAD_VALUE as error:
                notes.add_unreadable("span", span.service, error, trace=span.trace_id)
                record = Record.of(span)
            yield record

    def finish(self, records: list[Record], settled: list[Record]) -> None:
        """Given one session's records as they were read, and with the turns and calls found in them."""
        self._restorer.finish(records, settled)
        if self._by_hand and not self._by_hand.isdisjoint(records):
            # Their cures are attributes to set. Beside them, plain GenAI spans are the team's own too.
            for record in settled:
                if record in self._by_hand or record.dialect == genai.DIALECT.name:
                    record.dialect = hand_made.NAME

    def _without_length(self, span: Span) -> Span:
        self._notes.add(
            "{n} span(s) last for over a year, and count as having no length. Check the sender's clock.",
            f"agent {span.service}",
            trace=span.trace_id,
        )
        return replace(span, end=span.start)

    def _read_foreign(self, span: Span, record: Record) -> None:
        dialect = self._restorer.dialect(span) if hand_made.PARTS in span.attributes else dialect_of(span)
        if dialect is None:
            native.read(span, record, self._notes, own=False)
            return
        record.dialect = dialect.name
        record.session_id = session_id_of(span)
        record.user = next(filter(None, map(span.text, (attributes.USER_ID, *dialect.user_keys))), None)
        record.turn_id = span.text(attributes.TURN_ID)
        record.subagent = bool(span.flag(attributes.SUBAGENT))
        dialect.read(span, record)
        step = record.part
        if span.dropped_attributes and isinstance(step, Step) and not (step.reply or step.failed):
            self._notes.add(
                "{n} model call(s) lost their reply at the limit on attributes, so tokens and tool calls may "
                "be undercounted. Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096.",
                f"agent {span.service}",
                trace=span.trace_id,
            )
        if isinstance(record.part, Run) and not record.subagent:
            record.name = native.agent_name(span)
            native.read_session(span, record, self._notes)


def _settled(records: list[Record], dialects: set[str]) -> list[Record]:
    for name in sorted(dialects & BY_NAME.keys()):
        if reconcile := BY_NAME[name].reconcile:
            reconcile([record for record in records if record.dialect == name])
    records = with_turns(records)
    return counted_once(records) if has_several_accounts(records) else without_overlap(records)


def _queue_messages(records: list[Record], queue: LabelQueue) -> None:
    for record in records:
        if record.message and isinstance(record.work, Turn):
            queue.add(record.message, partial(set_labels, record.work))
        record.message = None
