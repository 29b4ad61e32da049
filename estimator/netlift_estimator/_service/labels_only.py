"""`--labels-only`: reads a request's text while it is in memory, and lets none of it through."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import orjson

from netlift._shared.signals.message import Labels
from netlift_estimator._labels.hand_made.completion import is_of_framework, is_turn, prepare
from netlift_estimator._labels.hand_made.turns import (
    Exchange,
    SessionKey,
    add_labels,
    exchange_of,
    in_context,
    session_key,
)
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._labels.recent import Recent
from netlift_estimator._labels.stand_ins.kept import Kept, encode
from netlift_estimator._labels.stand_ins.reducing import Reducer
from netlift_estimator._model.event import Unlabelled
from netlift_estimator._model.notes import BAD_VALUE
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._otlp import TooLarge
from netlift_estimator._readers.traces import hand_made
from netlift_estimator._readers.traces.registry import dialect_of, session_id_of
from netlift_estimator._service.redaction import redact_spans
from netlift_estimator._service.text_free import drop_text
from netlift_estimator._store.forgotten import Forgotten

logger = logging.getLogger(__name__)

CLASSIFYING_SECONDS = 5.0
"""For one request. The SDKs stop waiting for an answer after ten."""

MOST_SPANS = 20_000
"""That need reading, in one request. Each takes about a millisecond, while other requests wait."""

_ROOM = 64 << 20
_TURNS_KEPT = 8
_TURNS_AFFECTED = 3
"""A turn's words count for so many after it."""


@dataclass(slots=True)
class _Session:
    exchanges: list[Exchange] = field(default_factory=list)
    """The latest, in time order."""
    earlier: int = 0


@dataclass(slots=True)
class _Findings:
    """What is to be stored on one span."""

    span: Span
    kept: Kept | None = None
    labels: Attributes | None = None
    more: Attributes = field(default_factory=dict)
    asked: list[tuple[Unlabelled, Callable[[Labels], None]]] = field(default_factory=list)

    def ask(self, message: Unlabelled, receive: Callable[[Labels], None]) -> None:
        self.asked.append((message, receive))


class LabelsOnly:
    """For one request at a time."""

    def __init__(self, labeller: Labeller, forgotten: Forgotten) -> None:
        self._labeller, self._forgotten = labeller, forgotten
        self._reducer = Reducer()
        self._sessions: Recent[_Session] = Recent(_ROOM)
        self._classifying: threading.Thread | None = None

    def without_text(self, spans: list[Span]) -> list[Span]:
        """With them come earlier turns again, if the turn before one has only now arrived."""
        self._sessions.trim()
        self._reducer.trim()
        others = sorted(
            (span for span in spans if not hand_made.is_netlifts(span)), key=lambda span: span.end
        )
        if len(others) > MOST_SPANS:
            raise TooLarge(f"with --labels-only, a request may have {MOST_SPANS:,} spans to classify")
        for span in spans:
            span.attributes = {k: v for k, v in span.attributes.items() if not k.startswith(hand_made.FOUND)}
        for span in others:
            prepare(span)
        redact_spans(spans)
        findings, sessions = self._read(others)
        again = [one for key, new in sessions.items() for one in self._follow(key, new, findings)]
        labels = self._classified([*findings.values(), *again])
        resources: dict[int, tuple[Attributes, Attributes]] = {}
        for span in spans:
            drop_text(span, resources)
        for one in (*findings.values(), *again):
            _store(one, labels)
        relabelled = [one.span for one in again if hand_made.UNLABELLED not in one.span.attributes]
        return spans + self._forgotten.without(relabelled)

    def _read(self, spans: list[Span]) -> tuple[dict[int, _Findings], dict[SessionKey, list[Exchange]]]:
        findings: dict[int, _Findings] = {}
        sessions: dict[SessionKey, list[Exchange]] = defaultdict(list)
        ids = {span.trace_id: name for span in spans if (name := session_id_of(span))}
        for span in spans:
            one = findings[id(span)] = _Findings(span)
            try:
                if dialect := dialect_of(span):
                    one.more[hand_made.OF_FRAMEWORK] = is_of_framework(span)
                    one.kept = self._reducer.reduced(span, dialect, one.ask)
                if is_turn(span):
                    key = session_key(span, session_id_of(span) or ids.get(span.trace_id))
                    sessions[key].append(exchange_of(span))
            except BAD_VALUE:
                # No run can read this, and each says so, as it would of the span itself.
                one.more[hand_made.PARTS] = "unreadable"
        return findings, sessions

    def _follow(
        self, key: SessionKey, new: list[Exchange], findings: dict[int, _Findings]
    ) -> Iterator[_Findings]:
        """Reads new turns against those remembered. Gives the remembered ones that they change."""
        session = self._sessions.get(key) or _Session()
        known = {one.place: one for one in session.exchanges}
        first = session.exchanges[0].place if session.earlier else (0, "", "")
        whole = [one for _, one in sorted((known | {one.place: one for one in new}).items())]
        # Turns from before all that are remembered say nothing about those.
        stale, whole = (
            [one for one in whole if one.place < first],
            [one for one in whole if one.place >= first],
        )
        made: dict[tuple[int, str, str], tuple[Attributes, Unlabelled | None, int]] = {}
        for part, earlier in ((stale, 0), (whole, session.earlier)):
            for count, (one, read) in enumerate(zip(part, in_context(key[2], part), strict=True), earlier):
                made[one.place] = *read, count
        for one in new:
            _take(findings[id(one.span)], *made[one.place])
        for at, one in enumerate(whole):
            before = whole[max(0, at - _TURNS_AFFECTED) : at]
            if known.get(one.place) is one and any(other.place not in known for other in before):
                copy = _Findings(replace(one.span, attributes=dict(one.span.attributes)))
                yield _take(copy, *made[one.place])
        kept = whole[-_TURNS_KEPT:]
        self._sessions.put(
            key, _Session(kept, session.earlier + len(whole) - len(kept)), sum(map(_weight, kept))
        )

    def _classified(self, findings: list[_Findings]) -> dict[Unlabelled, Labels]:
        """As many as there is time for. A team's function may never return, so it runs in a thread."""
        waiting = list(dict.fromkeys(message for one in findings for message, _ in one.asked))[::-1]
        done: dict[Unlabelled, Labels] = {}
        if waiting and not (self._classifying and self._classifying.is_alive()):
            self._classifying = threading.Thread(
                target=self._classify, args=(waiting, done), name="netlift-labels", daemon=True
            )
            self._classifying.start()
            self._classifying.join(CLASSIFYING_SECONDS)
        waiting.clear()
        return done.copy()

    def _classify(self, waiting: list[Unlabelled], done: dict[Unlabelled, Labels]) -> None:
        size = self._labeller.classifier.batch_size
        while batch := waiting[-size:]:
            del waiting[-size:]
            try:
                done.update(zip(batch, self._labeller.label(batch), strict=True))
            except Exception as error:
                # Only the type: the error's text may quote the user.
                logger.error("The classifier raised %s, so messages stay unread.", type(error).__name__)


def _take(one: _Findings, found: Attributes, message: Unlabelled | None, earlier: int) -> _Findings:
    one.labels, one.more[hand_made.EARLIER_TURNS] = found, earlier
    if message:
        one.ask(message, partial(add_labels, found))
    return one


def _store(one: _Findings, labels: dict[Unlabelled, Labels]) -> None:
    pairs = one.span.attributes
    pairs.pop(hand_made.UNLABELLED, None)
    for message, receive in one.asked:
        if message in labels:
            receive(labels[message])
        else:
            pairs[hand_made.UNLABELLED] = True
    if one.kept is not None:
        try:
            pairs[hand_made.PARTS] = encode(one.kept).decode()
        except BAD_VALUE:
            pairs[hand_made.PARTS] = "unreadable"
    if one.labels is not None:
        pairs[hand_made.LABELS] = orjson.dumps(one.labels).decode()
    pairs.update(one.more)


def _weight(one: Exchange) -> int:
    """In characters, about."""
    texts = (
        one.message,
        one.previous,
        one.answer,
        *one.span.attributes.values(),
        *one.span.resource.values(),
    )
    return 2000 + sum(100 + len(str(text)) for text in texts)
