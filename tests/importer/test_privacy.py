import json
from dataclasses import replace

import pytest

from netlift import attributes
from netlift_estimator._importer.outgoing import Outgoing
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Event, Span
from netlift_estimator._otlp.protobuf import request_from_spans, spans_from_protobuf
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from tests.support import coding_agents as agents

MESSAGE = '[{"role": "user", "parts": [{"type": "text", "content": "No, mail it to ada@example.com"}]}]'


def span(number, operation, found, **fields):
    found = {attributes.OPERATION: operation, attributes.CONVERSATION_ID: "s"} | found
    parent = "" if number == 1 else f"{1:016x}"
    start, end = number * SECOND, (10 - number) * SECOND
    resource = {"host.name": "box"}
    return Span(
        "a", "1" * 32, f"{number:016x}", parent, operation, start, end, found, resource=resource, **fields
    )


def recorded():
    call = {attributes.TOOL_NAME: "bash", attributes.TOOL_ARGUMENTS: '{"command": "cat payroll"}'}
    return [
        span(1, "invoke_agent", {attributes.INPUT_MESSAGES: MESSAGE}),
        span(2, "chat", {attributes.MODEL: "large", attributes.INPUT_TOKENS: 7, "prompt": "payroll"}),
        span(3, "execute_tool", call | {attributes.EXIT_CODE: 1}, events=[Event("payroll", SECOND, {})]),
    ]


def sent(spans, **options):
    outgoing = Outgoing(Notes(), **{"content": False} | options).spans(spans)
    return spans_from_protobuf(request_from_spans(list(outgoing)).SerializeToString())


def meaning(spans):
    """Without the text, the names of the dialects, and the spelling of the calls' hashes."""
    sessions = [replace(session, dialects=frozenset()) for session in read_sessions(spans, Notes())]
    for session in sessions:
        hashes = {None: None}
        for turn in session.turns:
            turn.text = None
            for call in turn.tools:
                call.call_hash = hashes.setdefault(call.call_hash, len(hashes))
    return sessions


def test_another_instrumentation_arrives_with_its_meaning_and_without_its_text():
    spans = sent(recorded())
    assert meaning(spans) == meaning(recorded())
    (turn,) = meaning(spans)[0].turns
    assert (turn.model, turn.tokens, turn.tools[0].exit_code) == ("large", 7, 1)
    assert "payroll" not in repr(spans)
    assert "mail" not in repr(spans)
    assert sent(recorded()[::-1] + recorded()) == spans


def test_text_on_request_is_redacted():
    (session,) = read_sessions(sent(recorded(), content=True), Notes())
    assert session.turns[0].text == "No, mail it to [REDACTED]"


@pytest.mark.parametrize("own", [0, 2])
def test_netlifts_own_spans_keep_their_ids_and_lose_what_others_added(own):
    spans = recorded()
    spans[own].attributes |= {attributes.STATUS: "error", "input.value": "payroll"}
    arrived = sent(spans)
    assert spans[own].span_id in [each.span_id for each in arrived]
    assert meaning(arrived) == meaning(spans)
    assert "payroll" not in repr(arrived)


def test_a_turn_that_may_still_be_arriving_is_held_back_while_following():
    assert sent(recorded(), quiet_since=8 * SECOND) == []
    assert sent(recorded(), quiet_since=9 * SECOND) == sent(recorded())


def test_every_captured_instrumentation_arrives_with_its_meaning_and_without_its_text(public_data):
    captures = sorted((public_data / "traces").glob("*.otlp.jsonl"))
    assert captures
    for capture in captures:
        files = sorted(capture.parent.glob(capture.name.replace(".jsonl", "*.jsonl")))
        spans = list(read_files(files, Notes(), content=False))
        arrived = sent(spans)
        assert meaning(arrived) == meaning(spans), capture.name
        for words in ("List the files", "only the CSV", "costs.csv", "ls data", "welcome"):
            assert words not in repr(arrived), capture.name


@pytest.mark.parametrize(
    "makers",
    [
        [agents.claude_logs],
        [agents.claude_logs, agents.claude_traces],
        [agents.codex_logs],
        [agents.gemini_logs],
        [agents.gemini_logs, agents.gemini_traces],
    ],
)
def test_a_coding_agents_telemetry_arrives_with_its_meaning_and_without_its_text(tmp_path, makers):
    path = tmp_path / "telemetry.jsonl"
    path.write_text("\n".join(json.dumps(make()) for make in makers))
    spans = list(read_files([path], Notes(), content=False))
    arrived = sent(spans)
    assert len(meaning(arrived)[0].turns) == 2
    assert meaning(arrived) == meaning(spans)
    assert agents.ASK not in repr(arrived)
    assert agents.CORRECT not in repr(arrived)
