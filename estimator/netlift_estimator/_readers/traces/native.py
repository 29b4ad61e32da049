"""Spans from netlift's decorators and `netlift import`, or with the same attributes written by hand."""

from dataclasses import replace
from functools import lru_cache

from netlift import attributes
from netlift._shared.shell.acts import ACTS
from netlift._shared.signals.cues import CUES
from netlift._shared.signals.message import SIGNALS
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import (
    Features,
    Feedback,
    Status,
    ToolCall,
    Turn,
    shows_ending,
)
from netlift_estimator._model.span import IMPORT_SCOPE, Span, as_array, as_number
from netlift_estimator._readers.excerpts import REPLY_BYTES, excerpt
from netlift_estimator._readers.traces.arms import assignment_of
from netlift_estimator._readers.traces.dialect import Gap
from netlift_estimator._readers.traces.layout import Layout, Named, layout_of
from netlift_estimator._readers.traces.messages import last_answer, last_user_text
from netlift_estimator._readers.traces.records import ModelCall, Record
from netlift_estimator._readers.traces.requests import class_raised_in, error_type_of, request_of
from netlift_estimator._readers.traces.usage import tokens_and_usage, tokens_of

NAME = "netlift"
CURES: dict[Gap, str] = {
    "session_id": "Wrap the turn in netlift.session(ID), or set session.id.",
    "text": "Name the text's parameter: @netlift.turn(message=...).",
    "exit_codes": "Return the exit code from the shell tool, or call netlift.set_exit_code().",
    "model": 'Call netlift.assign() or netlift.observe() for "model".',
}
IMPORTED = "agent log"
IMPORTED_CURES: dict[Gap, str] = {
    "session_id": "Record a session id in the instrumentation, and import again.",
    "text": "The log has work that no message precedes, as when a sub-agent's parent log is missing.",
    "exit_codes": "The log gives none for these, as for a command left running in the background.",
    "model": 'The log names none. In a chat transcript, put "model" beside "messages".',
}
CONTENT = (
    attributes.INPUT_MESSAGES,
    attributes.OUTPUT_MESSAGES,
    attributes.TOOL_ARGUMENTS,
    attributes.TOOL_RESULT,
)
"""The attributes that hold users' text."""
TRY = "netlift.try"
"""The operation of a span in which `netlift import` tells one of the tries that a turn holds."""
SUMMARY = "netlift.summary"
"""True on a chat span of `netlift import` that stands for a whole turn, and not for a call."""
SECONDS = "netlift.seconds"
"""How long a tool call took, on a span of `netlift import` that lasts to the end of its turn."""

OWN_KEYS = frozenset(
    {attributes.STATUS, attributes.SIGNALS, attributes.CLASSIFIER, attributes.FEEDBACK_SIGNAL}
)
_RARE_ON_CALLS = frozenset(
    {
        attributes.PROGRAMS,
        attributes.ACTS,
        attributes.SUBAGENT,
        attributes.ENDING_KNOWN,
        SECONDS,
        *CONTENT,
    }
)
_STATUSES: dict[str | None, Status] = {"ok": "ok", "error": "error", "cancelled": "cancelled"}
_MODEL_ARM = f"{attributes.ARM}model"
_FAULTS = ("model", "environment", "expected", "cancelled")


def is_own(span: Span) -> bool:
    pairs = span.attributes
    return attributes.STATUS in pairs or not OWN_KEYS.isdisjoint(pairs) or span.name == attributes.ASSIGN_SPAN


def read(span: Span, record: Record, notes: Notes, *, own: bool) -> None:
    pairs = span.attributes
    record.session_id = span.text(attributes.SESSION_ID) or span.text(attributes.CONVERSATION_ID)
    record.turn_id = span.text(attributes.TURN_ID)
    if own:
        record.native = True
        record.dialect = IMPORTED if span.scope == IMPORT_SCOPE else NAME
        if attributes.RETOLD_FROM in pairs:
            record.retold_from = span.text(attributes.RETOLD_FROM)
    if attributes.SAMPLE_RATE in pairs and span.number(attributes.SAMPLE_RATE) == 0:
        # Another instrumentation's span, in a session that netlift's sampling left out.
        return
    operation = span.text(attributes.OPERATION)
    if operation == attributes.EXECUTE_TOOL:
        record.work = tool_call(span)
        record.user = span.text(attributes.USER_ID) if attributes.USER_ID in pairs else None
    elif operation == attributes.CHAT:
        record.work = _model_call(span)
    elif operation == TRY:
        _, release, replica = record.deployment
        [record.work] = replace(turn(span), trace_id=span.trace_id, release=release, replica=replica).tries
    elif attributes.FEEDBACK_SIGNAL in pairs:
        _read_feedback(span, record, notes)
    elif operation == attributes.INVOKE_AGENT:
        _read_invocation(span, record, notes)
    elif span.name == attributes.ASSIGN_SPAN:
        read_session(span, record, notes)


def _read_invocation(span: Span, record: Record, notes: Notes) -> None:
    layout = layout_of(span)
    record.name, record.subagent = agent_name(span), bool(span.flag(attributes.SUBAGENT))
    if not record.subagent:
        record.work = _turn(span, layout)
        record.turn_id = record.work.id
    _read_session(span, layout, record, notes)


def _model_call(span: Span) -> ModelCall:
    tokens, usage = tokens_and_usage(span)
    call = ModelCall(span.text(attributes.MODEL), tokens, bool(span.flag(attributes.SUBAGENT)))
    call.summary, call.stated = bool(span.flag(SUMMARY)), span.name == attributes.USAGE_SPAN
    model = call.model or (span.text(_MODEL_ARM) if call.stated else None)
    if not call.summary and (request := request_of(span, model, usage)):
        call.requests = (request,)
    return call


def agent_name(span: Span) -> str:
    return span.text(attributes.AGENT_NAME) or span.name


def _read_feedback(span: Span, record: Record, notes: Notes) -> None:
    signal = span.text(attributes.FEEDBACK_SIGNAL)
    if signal not in SIGNALS and signal != attributes.WITHDRAWN:
        notes.add(
            f"Skipped {{n}} feedback span(s) whose signal is not one of {', '.join(sorted(SIGNALS))}.",
            trace=span.trace_id,
        )
        return
    agent = span.text(attributes.FEEDBACK_AGENT)
    record.agent, record.vote = agent or span.service, "addressed" if agent else "open"
    record.turn_id = span.text(attributes.FEEDBACK_TURN)
    record.work = Feedback(None if signal == attributes.WITHDRAWN else signal, span.start, record.turn_id)


def read_session(span: Span, record: Record, notes: Notes) -> None:
    _read_session(span, layout_of(span), record, notes)


def _read_session(span: Span, layout: Layout, record: Record, notes: Notes) -> None:
    record.user = span.text(attributes.USER_ID) or record.user
    record.project = span.text(attributes.PROJECT)
    record.features = _features(span, layout.features)
    for key, component in layout.arms:
        if arm := span.text(key):
            record.assignments[component] = assignment_of(span, component, arm, notes)
    for key, name in layout.prompts:
        if version := span.text(key):
            record.prompts = (record.prompts or {}) | {name: version}


def _features(span: Span, keys: Named) -> Features:
    # ClickHouse returns every value as text, so text that spells a number is a number on every path.
    features: Features = {}
    for key, name in keys:
        value = span.attributes[key]
        known = _spelt_feature(value) if type(value) is str else as_number(value)
        if known is not None or (known := span.text(key)) is not None:
            features[name] = known
    return features


@lru_cache(maxsize=4096)
def _spelt_feature(text: str) -> float | str | None:
    number = as_number(text)
    return text or None if number is None else number


def _status(span: Span) -> Status:
    stated = span.text(attributes.STATUS)
    if stated in _STATUSES:
        return _STATUSES[stated]
    return "error" if span.error or span.integer(attributes.EXIT_CODE) else "ok"


def _signals(span: Span, language_known: bool) -> frozenset[str] | None:
    listed = _names(span, attributes.SIGNALS)
    if not (listed or language_known):
        return None
    if listed is None:
        # Some backends drop an empty array; the classifier's version shows that the message was read.
        return frozenset() if attributes.CLASSIFIER in span.attributes else None
    return SIGNALS.intersection(listed)


def _names(span: Span, key: str) -> tuple[str, ...] | None:
    """An array's items as text."""
    value = span.attributes.get(key)
    if value is None:
        return None
    return _spelt_names(value) if type(value) is str else _as_names(value)


def _as_names(value: object) -> tuple[str, ...] | None:
    return None if (listed := as_array(value)) is None else tuple(map(str, listed))


_spelt_names = lru_cache(maxsize=1024)(_as_names)


def _share(value: float | None) -> float | None:
    return value if value is not None and 0 <= value <= 1 else None


def _signal_probabilities(span: Span, keys: Named) -> dict[str, float] | None:
    found = _features(span, keys)
    valid = {name: value for name, value in found.items() if not isinstance(value, str) and 0 <= value <= 1}
    return valid if "negative" in valid and len(valid) == len(found) else None


def turn(span: Span) -> Turn:
    return _turn(span, layout_of(span))


def _turn(span: Span, layout: Layout) -> Turn:
    # Fields are set one by one, as a class takes twice as long to call with keywords.
    pairs, status = span.attributes, _status(span)
    language_known = span.flag(attributes.LANGUAGE_KNOWN) is not False
    id = span.text(attributes.TURN_ID) or span.span_id
    found = Turn(id, span.start, span.end, _signals(span, language_known))
    if attributes.INPUT_MESSAGES in pairs:
        found.text = last_user_text(span.array(attributes.INPUT_MESSAGES))
    found.task_type, found.task_id = span.text(attributes.TASK_TYPE), span.text(attributes.TASK_ID)
    found.features = _features(span, layout.message_features)
    found.classifier = span.text(attributes.CLASSIFIER)
    found.language, found.language_known = span.text(attributes.LANGUAGE), language_known
    answered = span.flag(attributes.ANSWERED)
    found.status, found.answered = status, status == "ok" if answered is None else answered
    found.interrupted = span.text(attributes.FAILURE_KIND) == "interrupted"
    found.model = span.text(attributes.MODEL)
    if layout.has_usage:
        found.tokens = tokens_of(span)
    if layout.signal_probabilities:
        found.probabilities = _signal_probabilities(span, layout.signal_probabilities)
    if attributes.CUES in pairs:
        found.cues = CUES.intersection(_names(span, attributes.CUES) or ())
    if attributes.CONTINUITY in pairs:
        found.continuity = _share(span.number(attributes.CONTINUITY))
    found.message_hash = span.text(attributes.TURN_HASH)
    if attributes.TURN_REPLACES in pairs:
        found.retries = _names(span, attributes.TURN_REPLACES) or ()
    if status == "error":
        found.error_type = error_type_of(span)
    if attributes.OUTPUT_MESSAGES in pairs:
        found.reply = excerpt(last_answer(span.array(attributes.OUTPUT_MESSAGES)), REPLY_BYTES)
    return found


def tool_call(span: Span) -> ToolCall:
    pairs = span.attributes
    name = span.text(attributes.TOOL_NAME) or span.name.removeprefix(f"{attributes.EXECUTE_TOOL} ")
    exit_code = span.integer(attributes.EXIT_CODE) if attributes.EXIT_CODE in pairs else None
    shell = exit_code is not None or (
        attributes.TOOL_KIND in pairs and span.text(attributes.TOOL_KIND) == "shell"
    )
    status = "ok" if pairs.get(attributes.STATUS) == "ok" else _status(span)
    call = ToolCall(name, span.start, shell, status, exit_code)
    if attributes.PROGRAM in pairs:
        call.program = span.text(attributes.PROGRAM)
    call.call_hash, call.trace_id = span.text(attributes.CALL_HASH), span.trace_id
    if shell and exit_code is None:
        call.ending_known = shows_ending(status, exit_code, shell=shell)
    if not _RARE_ON_CALLS.isdisjoint(pairs):
        _read_rare(span, call)
    if status != "ok":
        _read_failure(span, call)
    call.model = (attributes.MODEL in pairs and span.text(attributes.MODEL)) or span.text(_MODEL_ARM)
    return call


def _read_rare(span: Span, call: ToolCall) -> None:
    pairs = span.attributes
    call.programs = _names(span, attributes.PROGRAMS) or ()
    if acts := _names(span, attributes.ACTS):
        call.acts = tuple(sorted(ACTS.intersection(acts)))
    call.subagent = bool(span.flag(attributes.SUBAGENT))
    if (stated := span.flag(attributes.ENDING_KNOWN)) is not None:
        call.ending_known = stated
    call.seconds = span.number(SECONDS)
    call.input = excerpt(pairs.get(attributes.TOOL_ARGUMENTS))
    call.output = excerpt(pairs.get(attributes.TOOL_RESULT))


def _read_failure(span: Span, call: ToolCall) -> None:
    fault = "cancelled" if call.status == "cancelled" else span.text(attributes.FAULT)
    call.fault = fault if fault in _FAULTS else None
    call.kind = span.text(attributes.FAILURE_KIND)
    call.template = span.text(attributes.FAILURE_TEMPLATE)
    call.error_type = class_raised_in(span) if call.status == "error" else None
    if not call.output and (span.events or call.input):
        raised = (event.attributes.get("exception.message") for event in span.events)
        call.output = excerpt(next(filter(None, raised), span.status_message if call.input else None))
