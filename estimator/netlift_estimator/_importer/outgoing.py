"""What `import` lets out: netlift's own spans, and spans of the work in logs and others' traces."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO

from netlift import attributes
from netlift._shared.privacy import redact
from netlift_estimator._importer.to_spans import DEPLOYMENT, OwnWork, logged_span, session_spans
from netlift_estimator._importer.withdrawals import Withdrawals
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller
from netlift_estimator._model.event import Entry
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import IMPORT_SCOPE, Span
from netlift_estimator._outcomes.gaps import note_gaps_of
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.outcomes import has_outcomes, is_outcome, span_of
from netlift_estimator._readers.traces.records import Record
from netlift_estimator._readers.traces.requests import RESPONSE_MODEL, error_type_of
from netlift_estimator._readers.traces.usage import USAGE_KEYS
from netlift_estimator._sessions.events import with_logged_work
from netlift_estimator._sessions.outcomes import Gathered
from netlift_estimator._sessions.reading import read_sessions

_CONTENT = frozenset(native.CONTENT)
_NAMES = {value for name, value in vars(attributes).items() if name.isupper() and "." in value} - _CONTENT
_NAMES |= {*DEPLOYMENT, *USAGE_KEYS, RESPONSE_MODEL, native.SUMMARY}
_PREFIXES = tuple(name for name in _NAMES if name.endswith("."))
# Text that was captured already only loses its secrets: cutting it again would break its JSON.
_UNCUT = 2**26


class Outgoing:
    """`quiet_since` holds back another instrumentation's last turn if it was active after that time.

    Such a turn is pieced together from spans that are still arriving, so its id and start may yet change.
    """

    def __init__(
        self,
        notes: Notes,
        labeller: Labeller = DEFAULT_LABELLER,
        *,
        content: bool,
        quiet_since: int | None = None,
        withdrawals: Withdrawals | None = None,
    ) -> None:
        self.held_back: set[str] = set()
        """A trace of each such turn."""
        self._notes = notes
        self._labeller = labeller
        self._content = content
        self._quiet_since = quiet_since
        self._withdrawals = withdrawals

    def spans(self, recorded: Iterable[Span | Entry]) -> Iterator[Span]:
        own, outcomes, any_outcome = OwnWork(), Gathered(), False
        previous: Record | None = None
        # Sessions are known only once every span is in. Until then the spans wait on disk.
        with tempfile.TemporaryFile() as waiting:
            for span in with_logged_work(recorded, self._notes, self._labeller):
                if not isinstance(span, Span):
                    if self._withdrawals:
                        self._withdrawals.of_logged(span.record, previous)
                    previous = span.record
                    yield self._cleaned(logged_span(span))
                    continue
                if has_outcomes(span):
                    # They go last, with the sessions that their traces and responses lead to.
                    any_outcome = True
                elif span.scope == IMPORT_SCOPE and not span.resource:
                    # An earlier import made it, so no other instrumentation has anything to add.
                    yield self._cleaned(span)
                    continue
                pickle.dump(span, waiting)
                if is_outcome(span):
                    continue
                own.take(span)
                if native.is_own(span):
                    yield self._cleaned(span)
            if own.has_company:
                sessions = read_sessions(_reloaded(waiting), self._notes, self._labeller, outcomes)
            else:
                sessions = []
                for span in _reloaded(waiting) if any_outcome else ():
                    outcomes.take(span, self._notes)
        # The receiver will not know the instrumentation, so only here can a gap's cure be named.
        note_gaps_of(sessions, self._notes)
        for session in sessions:
            due = session.turns[:-1] if self._holds_back_last_turn(session, own) else session.turns
            withdrawn = self._withdrawals.of_traced(session, due) if self._withdrawals else []
            session.turns = due
            yield from session_spans(session, own, withdrawn, content=self._content)
        yield from map(span_of, outcomes)

    def _holds_back_last_turn(self, session: Session, own: OwnWork) -> bool:
        last = session.turns[-1]
        if self._quiet_since is not None and last.end > self._quiet_since and not own.turn(last):
            self.held_back.add(last.trace_id or next((call.trace_id for call in last.tools), ""))
            return True
        return False

    def _cleaned(self, span: Span) -> Span:
        """Any library may add attributes and events to the current span, so only known names pass."""
        kept = {
            key: value for key, value in span.attributes.items() if key in _NAMES or key.startswith(_PREFIXES)
        }
        if span.error and (error_type := error_type_of(span)):
            kept.setdefault(attributes.ERROR_TYPE, error_type)
        if self._content:
            kept |= {key: redact(text, _UNCUT) for key in sorted(_CONTENT) if (text := span.text(key))}
        message = redact(span.status_message, _UNCUT) if self._content else ""
        return replace(span, attributes=kept, events=[], status_message=message)


def _reloaded(file: IO[bytes]) -> Iterator[Span]:
    size = file.tell()
    file.seek(0)
    while file.tell() < size:
        yield pickle.load(file)
