"""A session to the ledger's compressed JSON, and back.

The stored classes are apart from the live ones, so that renaming a live field cannot drop stored data.
Turns and calls are copied by position, which takes a third of the time that keywords do.
"""

import json
import zlib
from operator import attrgetter
from typing import Any

import msgspec

from netlift_estimator._model.session import (
    Assignment,
    Feedback,
    ModelRequest,
    Session,
    ToolCall,
    Try,
    Turn,
    shows_ending,
)
from netlift_estimator._model.usage import Usage
from netlift_estimator._readers.traces.registry import cures_for
from netlift_estimator._store.ledger import format2 as stored

_DECODER = msgspec.json.Decoder(stored.Session)
_OF_USAGE = attrgetter(*stored.Usage.__struct_fields__)
_OF_TRY = attrgetter(*stored.Try.__struct_fields__)


def encoded(session: Session) -> bytes:
    body = _stored_session(session)
    try:
        text = msgspec.json.encode(body)
    except UnicodeEncodeError:
        # Half a surrogate pair, as where a message was cut inside an emoji.
        plain: Any = msgspec.to_builtins(body)
        text = json.dumps(plain, ensure_ascii=False).encode(errors="replace")
    return zlib.compress(text, 1)


def decoded(body: bytes) -> Session:
    return _live_session(_DECODER.decode(zlib.decompress(body)))


def _stored_session(session: Session) -> stored.Session:
    return stored.Session(
        agent=session.agent,
        id=session.id,
        turns=tuple(map(_stored_turn, session.turns)),
        assignments={
            name: stored.Assignment(each.arm, each.probabilities, each.unit, each.switched, each.experiment)
            for name, each in session.assignments.items()
        },
        feedback=tuple(stored.Feedback(each.signal, each.time, each.turn_id) for each in session.feedback),
        features=session.features,
        user=session.user,
        project=session.project,
        dialects=session.dialects,
        cures={},
        named=session.named,
        prompts=session.prompts,
        environment=session.environment,
    )


def _stored_turn(turn: Turn) -> stored.Turn:
    return stored.Turn(
        turn.id,
        turn.start,
        turn.end,
        turn.signals,
        turn.text,
        turn.task_type,
        turn.task_id,
        turn.features,
        turn.classifier,
        turn.language,
        turn.language_known,
        turn.status,
        turn.answered,
        turn.interrupted,
        turn.human,
        turn.model,
        turn.tokens,
        tuple(map(_stored_call, turn.tools)),
        turn.trace_id,
        turn.probabilities,
        turn.cues,
        turn.continuity,
        turn.message_hash,
        turn.retries,
        turn.delegated,
        turn.release,
        turn.replica,
        turn.error_type,
        tuple(map(_stored_request, turn.requests)) if turn.requests else (),
        tuple([stored.Try(*_OF_TRY(each)) for each in turn.merged_tries]) if turn.merged_tries else (),
        turn.reply,
    )


def _stored_call(call: ToolCall) -> stored.ToolCall:
    return stored.ToolCall(
        call.name,
        call.start,
        call.shell,
        call.status,
        call.exit_code,
        call.fault,
        call.kind,
        call.template,
        call.program,
        call.programs,
        call.call_hash,
        call.model,
        call.subagent,
        call.trace_id,
        call.ending_known,
        call.acts,
        call.thread,
        call.ending_known and not shows_ending(call.status, call.exit_code, shell=call.shell),
        call.error_type,
        call.seconds,
        call.input,
        call.output,
    )


def _live_session(session: stored.Session) -> Session:
    return Session(
        agent=session.agent,
        id=session.id,
        turns=list(map(_live_turn, session.turns)),
        assignments={
            name: Assignment(each.arm, each.probabilities, each.unit, each.switched, each.experiment)
            for name, each in session.assignments.items()
        },
        feedback=[Feedback(each.signal, each.time, each.turn_id) for each in session.feedback],
        features=session.features,
        user=session.user,
        project=session.project,
        dialects=session.dialects,
        cures=cures_for(session.dialects),
        named=session.named,
        prompts=session.prompts,
        environment=session.environment,
    )


def _live_turn(turn: stored.Turn) -> Turn:
    return Turn(
        turn.id,
        turn.start,
        turn.end,
        turn.signals,
        turn.text,
        turn.task_type,
        turn.task_id,
        turn.features,
        turn.classifier,
        turn.language,
        turn.language_known,
        turn.status,
        turn.answered,
        turn.interrupted,
        turn.human,
        turn.model,
        turn.tokens,
        list(map(_live_call, turn.tools)),
        turn.trace_id,
        turn.probabilities,
        turn.cues,
        turn.continuity,
        turn.message_hash,
        turn.retries,
        turn.delegated,
        turn.release,
        turn.replica,
        turn.error_type,
        tuple(map(_request, turn.requests)) if turn.requests else (),
        tuple([Try(*_OF_TRY(each)) for each in turn.merged_tries]) if turn.merged_tries else (),
        turn.reply,
    )


def _live_call(call: stored.ToolCall) -> ToolCall:
    return ToolCall(
        call.name,
        call.start,
        call.shell,
        call.status,
        call.exit_code,
        call.fault,
        call.kind,
        call.template,
        call.program,
        call.programs,
        call.call_hash,
        call.model,
        call.subagent,
        call.trace_id,
        call.ending_known and (call.worked or shows_ending(call.status, call.exit_code, shell=call.shell)),
        call.acts,
        call.thread,
        call.error_type,
        call.seconds,
        call.input,
        call.output,
    )


def _stored_request(one: ModelRequest) -> stored.ModelRequest:
    usage = stored.Usage(*_OF_USAGE(one.usage)) if one.usage else None
    ending = one.responder, one.failed, one.error_type
    return stored.ModelRequest(one.start, one.end, one.model, *ending, one.subagent, usage, one.cost)


def _request(one: stored.ModelRequest) -> ModelRequest:
    usage = Usage(*_OF_USAGE(one.usage)) if one.usage else None
    ending = one.responder, one.failed, one.error_type
    return ModelRequest(one.start, one.end, one.model, *ending, one.subagent, usage, one.cost)
