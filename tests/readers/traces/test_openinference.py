"""Long conversations, whose model calls pass the SDK's limit on attributes."""

import json

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.reading import read_sessions

ASK = {"role": "user", "content": "Build it"}
ARGUMENTS = '{"command": "make"}'
CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c", "function": {"name": "shell", "arguments": ARGUMENTS}}],
}
DONE = {"role": "assistant", "content": "Done"}
USAGE = {"input_tokens": 4, "output_tokens": 1}


def span(number, kind, given, output=None, **fields):
    found = {"openinference.span.kind": kind, "input.value": json.dumps(given)}
    found |= {"output.value": json.dumps(output)} if output else {}
    return Span("a", f"t{number}", str(number), "", kind, number * 10, number * 10 + 5, found, **fields)


def completion(message):
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 4, "completion_tokens": 1}}


def turn_with(result, response, call=CALL):
    history = [ASK, call, {"role": "tool", "tool_call_id": "c", "content": result}]
    spans = [
        span(1, "LLM", {"messages": [ASK]}, response, dropped_attributes=9),
        span(2, "LLM", {"messages": history}, completion(DONE), dropped_attributes=9),
    ]
    (session,) = read_sessions(spans, Notes())
    (turn,) = session.turns
    return turn


@pytest.mark.parametrize(
    "response",
    [
        completion(CALL),
        {
            "output": [{"type": "function_call", "call_id": "c", "name": "shell", "arguments": ARGUMENTS}],
            "usage": USAGE,
        },
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "shell", "input": {"command": "make"}}],
            "usage": USAGE,
        },
    ],
)
def test_calls_tokens_and_the_session_are_read_from_the_providers_response(response):
    turn = turn_with('{"exit_code": 2}', response)
    assert [(call.name, call.program, call.exit_code) for call in turn.tools] == [("shell", "make", 2)]
    assert (turn.tokens, turn.answered) == (10, True)


@pytest.mark.parametrize(
    ("name", "result", "status"),
    [
        ("book", "Error: no seats left", "error"),
        ("book", "ValueError: no seats left", "error"),
        ("book", "Errors found: 0", "ok"),
        ("shell", "Error: the first line of a log", "ok"),
    ],
)
def test_a_tool_without_a_span_fails_by_its_result(name, result, status):
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}]}
    assert [call.status for call in turn_with(result, completion(call), call).tools] == [status]


@pytest.mark.parametrize(
    "messages", [[["user", "Build it"]], ["user", "Build it"], ["Build it"], "Build it", ASK, [ASK], [[ASK]]]
)
def test_every_form_of_a_graphs_input_gives_the_message(messages):
    (session,) = read_sessions([span(1, "CHAIN", {"messages": messages})], Notes())
    assert [turn.text for turn in session.turns] == ["Build it"]


@pytest.mark.parametrize(("response", "warnings"), [(None, 1), (completion(DONE), 0)])
def test_a_reply_that_is_lost_is_reported(response, warnings):
    notes = Notes()
    read_sessions([span(1, "LLM", {"messages": [ASK]}, response, dropped_attributes=9)], notes)
    assert sum("lost their reply" in message for message in notes.messages()) == warnings


def test_a_command_whose_result_is_hidden_is_not_called_cancelled():
    spans = [span(1, "LLM", {}, completion(CALL), dropped_attributes=1), span(2, "LLM", {})]
    for each in spans:
        each.attributes |= {"session.id": "s", "input.value": "__REDACTED__"}
    (session,) = read_sessions(spans, Notes())
    assert [(call.fault, call.ending_known) for call in session.turns[0].tools] == [(None, False)]
