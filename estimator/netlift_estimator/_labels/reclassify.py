"""`--classifier`: reads stored text again, with another classifier than the one that first read it."""

import importlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from netlift import attributes
from netlift._shared.privacy import CUT
from netlift._shared.signals import classifier
from netlift._shared.signals.message import message_attributes
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.chat.messages import items_in, last_user_text

_FUNCTION = re.compile(r"(\w[\w.]*):(\w+)")
_VERDICT = (
    attributes.SIGNALS,
    attributes.SIGNAL_PROBABILITY,
    attributes.CLASSIFIER,
    attributes.LANGUAGE,
    attributes.LANGUAGE_KNOWN,
    attributes.TASK_TYPE,
)


def choose_classifier(value: str | None) -> None:
    """For the whole process, so that every reader of logs and foreign traces follows it."""
    try:
        classifier.chosen = None if value is None else _named(value)
    except ValueError as error:
        raise InputError(f"--classifier: {error}") from None


def _named(value: str) -> classifier.Classifier:
    if value == "builtin":
        return classifier.built_in()
    if value == "encoder":
        # Imported here so that other choices do not wait for scipy.
        from netlift_estimator._labels.encoder.classifier import EncoderClassifier
        from netlift_estimator._labels.encoder.embedding import Embedder

        return EncoderClassifier(Embedder())
    if function := _FUNCTION.fullmatch(value):
        return classifier.build(_imported(function[1], function[2]))
    return classifier.build(os.path.expanduser(value))  # noqa: PTH111 (Path raises on an unknown ~user)


def _imported(module: str, name: str) -> classifier.Function:
    # A console script does not look in the working folder. Last, so that nothing there shadows a library.
    if "" not in sys.path:
        sys.path.append("")
    try:
        function: classifier.Function = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise ValueError(f"cannot load {module}:{name} ({type(error).__name__}: {error}).") from None
    if not callable(function):
        raise ValueError(f"{module}:{name} is not a function.")
    return function


def classified_again(spans: Iterable[Span], notes: Notes) -> Iterator[Span]:
    """netlift's own turns as the chosen classifier reads them. With none chosen, nothing changes."""
    if classifier.chosen is None:
        yield from spans
        return
    # A turn is read against the answer before it, so turns wait until all are in.
    sessions: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in spans:
        is_turn = span.text(attributes.OPERATION) == attributes.INVOKE_AGENT and native.is_own(span)
        if is_turn and not span.flag(attributes.SUBAGENT):
            session = span.text(attributes.SESSION_ID) or span.text(attributes.CONVERSATION_ID)
            sessions[span.service, session or span.trace_id].append(span)
        else:
            yield span
    texts = (last_user_text(turn.array(attributes.INPUT_MESSAGES)) for turn in chain(*sessions.values()))
    classifier.chosen.prepare(text for text in texts if text is not None)
    for turns in sessions.values():
        yield from _session_again(turns, classifier.chosen.version, notes)


def _session_again(turns: list[Span], version: str, notes: Notes) -> Iterator[Span]:
    previous = answer = span_id = None
    for span in sorted(turns, key=lambda span: (span.start, span.span_id, span.end)):
        repeated = span.span_id == span_id
        if not repeated:
            previous, span_id = answer, span.span_id
        answer = _answer(span)
        earlier = span.text(attributes.CLASSIFIER)
        # The same version has read the whole message already, before it was redacted and cut.
        text = None if earlier == version else last_user_text(span.array(attributes.INPUT_MESSAGES))
        if text is not None:
            yield _read_again(span, text, previous)
            continue
        if earlier not in (None, version) and not repeated:
            notes.add(
                f"{{n}} turn(s) have no captured text and keep their signals, so classifier versions are "
                f"mixed: {version} could not read them again.",
                f"version {earlier}",
                trace=span.trace_id,
            )
        yield span


def _read_again(span: Span, text: str, previous: str | None) -> Span:
    found = message_attributes(text, previous)
    kept = {key: value for key, value in span.attributes.items() if not key.startswith(_VERDICT)}
    for key, value in found.items():
        if key.startswith(_VERDICT):
            kept[key] = list(value) if isinstance(value, tuple) else value
    return replace(span, attributes=kept)


def _answer(span: Span) -> str | None:
    items = items_in(span.array(attributes.OUTPUT_MESSAGES)) or []
    text = next((item.value for item in reversed(items) if item.kind == "answer"), None)
    # It is an answer's end that shows whether it asked something.
    return text if isinstance(text, str) and not text.endswith(CUT) else None
