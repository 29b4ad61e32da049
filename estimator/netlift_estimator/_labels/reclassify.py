"""Reads stored text: that of hand-made spans, and with `--classifier` what another classifier has read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

from netlift import attributes
from netlift._shared.privacy import CUT
from netlift._shared.signals.message import Labels
from netlift_estimator._labels.hand_made.completion import completed
from netlift_estimator._labels.labeller import Labeller, LabelQueue
from netlift_estimator._model.event import Unlabelled
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.messages import items_in, last_user_text

_Other = TypeVar("_Other")
_VERDICT = (
    attributes.SIGNALS,
    attributes.SIGNAL_PROBABILITY,
    attributes.CLASSIFIER,
    attributes.LANGUAGE,
    attributes.LANGUAGE_KNOWN,
    attributes.TASK_TYPE,
)


def classified_again(
    recorded: Iterable[Span | _Other], notes: Notes, labeller: Labeller
) -> Iterator[Span | _Other]:
    """Hand-made spans get their labels, and netlift's own turns those of the chosen classifier, if any."""
    whole = completed(recorded, notes, labeller)
    return whole if labeller.chosen is None else _relabelled(whole, notes, labeller)


def _relabelled(
    recorded: Iterable[Span | _Other], notes: Notes, labeller: Labeller
) -> Iterator[Span | _Other]:
    # A turn is read against the answer before it, so turns wait until all are in.
    sessions: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in recorded:
        if isinstance(span, Span) and _is_own_turn(span):
            session = span.text(attributes.SESSION_ID) or span.text(attributes.CONVERSATION_ID)
            sessions[span.service, session or span.trace_id].append(span.copy())
        else:
            yield span
    queue = LabelQueue(labeller)
    for turns in sessions.values():
        turns.sort(key=lambda span: (span.start, span.span_id, span.end))
        for span, message in _messages(turns, labeller.classifier.version, notes):
            queue.add(message, partial(_relabel, span))
    queue.flush()
    yield from chain.from_iterable(sessions.values())


def _is_own_turn(span: Span) -> bool:
    is_turn = span.text(attributes.OPERATION) == attributes.INVOKE_AGENT and native.is_own(span)
    return is_turn and not span.flag(attributes.SUBAGENT)


def _messages(turns: list[Span], version: str, notes: Notes) -> Iterator[tuple[Span, Unlabelled]]:
    """Those of one session's turns that `version` can read again."""
    previous = answer = span_id = None
    for span in turns:
        repeated = span.span_id == span_id
        if not repeated:
            previous, span_id = answer, span.span_id
        answer = _answer(span)
        earlier = span.text(attributes.CLASSIFIER)
        # The same version has read the whole message already, before it was redacted and cut.
        text = None if earlier == version else last_user_text(span.array(attributes.INPUT_MESSAGES))
        if text is not None:
            yield span, Unlabelled(text, previous)
        elif earlier not in (None, version) and not repeated:
            notes.add(
                f"{{n}} turn(s) have no captured text and keep their signals, so classifier versions are "
                f"mixed: {version} could not read them again.",
                f"version {earlier}",
                trace=span.trace_id,
            )


def _relabel(span: Span, labels: Labels) -> None:
    kept = {key: value for key, value in span.attributes.items() if not key.startswith(_VERDICT)}
    for key, value in labels.attributes().items():
        if key.startswith(_VERDICT):
            kept[key] = list(value) if isinstance(value, tuple) else value
    span.attributes = kept


def _answer(span: Span) -> str | None:
    items = items_in(span.array(attributes.OUTPUT_MESSAGES)) or []
    text = next((item.value for item in reversed(items) if item.kind == "answer"), None)
    # It is an answer's end that shows whether it asked something.
    return text if isinstance(text, str) and not text.endswith(CUT) else None
