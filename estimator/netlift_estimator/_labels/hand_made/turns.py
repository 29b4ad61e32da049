"""Reads each hand-made turn against the turns before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from netlift import attributes
from netlift._shared.messages import as_messages
from netlift._shared.privacy import UNCUT, message_hash, redact
from netlift._shared.signals.cues import Thread, abridged
from netlift._shared.signals.message import Labels
from netlift_estimator._labels.hand_made.mending import status_of
from netlift_estimator._labels.hand_made.mistakes import Mistake, mistakes_of
from netlift_estimator._labels.hash_key import hash_key
from netlift_estimator._model.deployment import deployment_of, stage_of
from netlift_estimator._model.event import Unlabelled
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._readers.traces.messages import Item, decoded, items_in

_END_OF_ANSWER = 500
_ROLES = {attributes.INPUT_MESSAGES: "user", attributes.OUTPUT_MESSAGES: "assistant"}

SessionKey = tuple[str, str | None, str]
"""Service, environment and session id."""


@dataclass(slots=True)
class Exchange:
    """A turn's span, with as much of its text as is read."""

    span: Span
    message: str | None
    previous: str | None
    """The answer before the message, if the span has the history."""
    answer: str | None

    @property
    def place(self) -> tuple[int, str, str]:
        return self.span.start, self.span.trace_id, self.span.span_id


def session_key(span: Span, id: str | None) -> SessionKey:
    environment = deployment_of(span.resource, span.attributes).environment
    return span.service, stage_of(environment), id or span.trace_id


def mend_messages(span: Span) -> Iterator[Mistake]:
    """In place. Bare text and a single message are taken for a list of one."""
    for key, role in _ROLES.items():
        if not (text := span.text(key)):
            continue
        given = decoded(text)
        if isinstance(given, dict) and "role" in given:
            span.attributes[key] = f"[{text}]"
        elif isinstance(given, str) and not given.lstrip().startswith(("[", "{")):
            span.attributes[key] = as_messages(role, given.encode(errors="replace").decode(), UNCUT)
        kinds = {item.kind for item in _items(span, key)}
        if given != [] and kinds.isdisjoint({"user", "result"} if role == "user" else {"answer", "call"}):
            yield "messages", role, key


def exchange_of(span: Span) -> Exchange:
    """Its text is redacted, as the service's is by now, so that every source gives the same labels."""
    message = previous = answer = None
    for item in _items(span, attributes.INPUT_MESSAGES):
        if item.kind == "user":
            message, previous = item.value, answer
        elif item.kind == "answer":
            answer = item.value or answer
    replies = [item.value for item in _items(span, attributes.OUTPUT_MESSAGES) if item.kind == "answer"]
    answer = next(filter(None, reversed(replies)), None)
    return Exchange(
        span,
        message and redact(message, UNCUT),
        previous and redact(previous, UNCUT),
        answer and abridged(redact(answer, UNCUT)),
    )


def in_context(session: str, exchanges: Iterable[Exchange]) -> Iterator[tuple[Attributes, Unlabelled | None]]:
    """For each of a session's turns in time order: its cues and hash, and its message if it needs labels."""
    thread, answer = Thread(), None
    host: Span | None = None
    for one in exchanges:
        span, found = one.span, Attributes()
        previous = one.previous
        # A turn within a turn is a sub-agent's, whose answer the user did not see.
        if not (host and span.trace_id == host.trace_id and span.start < host.end and span.end <= host.end):
            previous, host = previous or answer, span
            context = thread.follow(one.message, [one.answer or ""], failed=status_of(span) != "ok")
            found |= _listed(context.attributes())
            answer = one.answer and one.answer[-_END_OF_ANSWER:]
        if one.message is None:
            yield found, None
        else:
            found[attributes.TURN_HASH] = message_hash(hash_key(), session, one.message)
            yield found, None if _states_signals(span) else Unlabelled(one.message, previous)


def add_labels(found: Attributes, labels: Labels) -> None:
    found.update(_listed(labels.attributes()))


def _listed(pairs: Attributes) -> Attributes:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in pairs.items()}


def _states_signals(span: Span) -> bool:
    """One that cannot be read is the sender's word too: the text alone might pass for silence."""
    stated = attributes.SIGNALS in span.attributes or attributes.CLASSIFIER in span.attributes
    return stated or any(name == "signals" for name, _, _ in mistakes_of(span))


def _items(span: Span, key: str) -> list[Item]:
    return items_in(span.attributes.get(key)) or []
