"""Spans in, completed spans out: the one path of hand-made spans from files, backends and the receiver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import orjson

from netlift import attributes
from netlift_estimator._labels.hand_made.calls import describe_call
from netlift_estimator._labels.hand_made.mending import mend, status_of
from netlift_estimator._labels.hand_made.mistakes import Mistakes, mistakes_of
from netlift_estimator._labels.hand_made.turns import (
    Exchange,
    SessionKey,
    add_labels,
    exchange_of,
    in_context,
    mend_messages,
    session_key,
)
from netlift_estimator._labels.labeller import Labeller, LabelQueue
from netlift_estimator._model.notes import BAD_VALUE, Notes
from netlift_estimator._model.span import LOG, Attributes, Span
from netlift_estimator._readers.traces import hand_made, native
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._readers.traces.registry import dialect_of, session_id_of

_Other = TypeVar("_Other")
_WORK = (attributes.INVOKE_AGENT, attributes.EXECUTE_TOOL)


def prepare(span: Span) -> None:
    """In place: all that needs no other span. One that cannot be prepared stays as it is."""
    if hand_made.is_netlifts(span) or hand_made.MISTAKES in span.attributes:
        return
    if hand_made.PARTS in span.attributes or not (native.is_own(span) or _may_be_hand_made(span)):
        return
    new = replace(span, attributes=dict(span.attributes))
    try:
        found = mend(new)
        meant = native.is_own(new) or hand_made.is_marked(new) or attributes.EXIT_CODE in new.attributes
        if new.text(attributes.OPERATION) == attributes.EXECUTE_TOOL and _is_plain(new):
            found += describe_call(new)
        if is_turn(new):
            found += mend_messages(new)
        elif not meant:
            found = []
    except BAD_VALUE:
        return
    new.attributes[hand_made.MISTAKES] = orjson.dumps(found).decode()
    span.attributes, span.error = new.attributes, new.error


def _may_be_hand_made(span: Span) -> bool:
    work = span.text(attributes.OPERATION) in _WORK and _is_plain(span)
    return work or (hand_made.is_marked(span) and not hand_made.is_stamped(span))


def _is_plain(span: Span) -> bool:
    """No particular instrumentation claims it."""
    if native.is_own(span):
        return True
    return LOG not in span.attributes and not hand_made.is_stamped(span) and dialect_of(span) is genai.DIALECT


def is_turn(span: Span) -> bool:
    """Whether it may be a hand-made one. Without netlift's attributes, only its session can tell."""
    invokes = span.text(attributes.OPERATION) == attributes.INVOKE_AGENT
    return invokes and not span.flag(attributes.SUBAGENT) and _is_plain(span)


def is_of_framework(span: Span) -> bool:
    """Whether it shows that an instrumentation follows the conversation, and finds its turns and calls."""
    if hand_made.PARTS in span.attributes:
        return bool(span.flag(hand_made.OF_FRAMEWORK))
    dialect, operation = dialect_of(span), span.text(attributes.OPERATION)
    if dialect is not genai.DIALECT:
        return dialect is not None
    history = attributes.INPUT_MESSAGES in span.attributes or LOG in span.attributes
    history = history or any(event.name.startswith("gen_ai.") for event in span.events)
    return operation == "invoke_workflow" or (history and operation not in _WORK)


def completed(recorded: Iterable[Span | _Other], notes: Notes, labeller: Labeller) -> Iterator[Span | _Other]:
    """A turn is read against the answer before it, so hand-made turns come last. No given span is changed."""
    turns, mistakes = _Turns(notes), Mistakes()
    for one in recorded:
        if not isinstance(one, Span) or hand_made.is_netlifts(one):
            yield one
            continue
        span = one.copy()
        try:
            prepare(span)
            if turns.take(span):
                continue
            mistakes.take(span)
        except BAD_VALUE as error:
            notes.add_unreadable("span", span.service, error, trace=span.trace_id)
        else:
            yield span
    yield from turns.labelled(labeller, mistakes)
    mistakes.note(notes)


class _Turns:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._exchanges: dict[tuple[int, str, str], Exchange] = {}
        self._ids: dict[str, str] = {}
        self._frameworks: set[str] = set()

    def take(self, span: Span) -> bool:
        """Sees every span, and keeps the turns."""
        if span.trace_id not in self._ids and (id := session_id_of(span)):
            self._ids[span.trace_id] = id
        if span.flag(hand_made.UNLABELLED):
            self._notes.add(
                "{n} span(s) brought messages faster than the classifier read them, and --labels-only kept "
                "no text, so their turns count as unread. Send smaller batches, or use a faster classifier.",
                f"agent {span.service}",
                trace=span.trace_id,
            )
        stored = hand_made.LABELS in span.attributes
        if not (stored or (hand_made.PARTS not in span.attributes and is_turn(span))):
            if span.trace_id not in self._frameworks and is_of_framework(span):
                self._frameworks.add(span.trace_id)
            return False
        # Read now, so that a bad value costs only this span.
        _stored_labels(span)
        mistakes_of(span)
        new = exchange_of(span)
        old = self._exchanges.setdefault(new.place, new)
        self._exchanges[new.place] = max(old, new, key=lambda one: _completeness(one.span))
        return True

    def labelled(self, labeller: Labeller, mistakes: Mistakes) -> Iterator[Span]:
        sessions: dict[SessionKey, list[Exchange]] = defaultdict(list)
        for _, one in sorted(self._exchanges.items()):
            id = session_id_of(one.span) or self._ids.get(one.span.trace_id)
            sessions[session_key(one.span, id)].append(one)
        queue = LabelQueue(labeller)
        waiting: list[tuple[Span, Attributes]] = []
        for (_, _, id), exchanges in sessions.items():
            own, others = self._split(exchanges)
            for span in others:
                if hand_made.is_marked(span):
                    mistakes.take(span)
                yield span
            for one, (found, message) in zip(own, in_context(id, own), strict=True):
                mistakes.take(one.span)
                if message:
                    queue.add(message, partial(add_labels, found))
                waiting.append((one.span, found))
        queue.flush()
        for span, found in waiting:
            status = {attributes.STATUS: status_of(span)}
            span.attributes = found | _stored_labels(span) | span.attributes | status
            yield span

    def _split(self, exchanges: list[Exchange]) -> tuple[list[Exchange], list[Span]]:
        """Those of a session's turns that are hand-made, and those that are left to their dialect."""
        spans = [one.span for one in exchanges]
        scopes = {span.scope for span in spans if native.is_own(span)}
        followed = any(span.trace_id in self._frameworks for span in spans)
        if not (scopes or followed) and any(map(_shows_intent, exchanges)):
            return exchanges, []
        own = [one for one in exchanges if one.span.scope in scopes]
        return own, [span for span in spans if span.scope not in scopes]


def _shows_intent(one: Exchange) -> bool:
    """A framework's turn has neither text nor netlift's attributes when its model calls have no text."""
    span = one.span
    had_text = attributes.TURN_HASH in _stored_labels(span) or one.message is not None
    return had_text or hand_made.is_marked(span) or bool(span.array(hand_made.MISTAKES))


def _completeness(span: Span) -> tuple[int, bool, int]:
    return span.end, not span.flag(hand_made.UNLABELLED), span.integer(hand_made.EARLIER_TURNS) or 0


def _stored_labels(span: Span) -> Attributes:
    return dict(orjson.loads(span.text(hand_made.LABELS) or "{}"))
