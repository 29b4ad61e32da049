"""Logs and other instrumentations' spans give a tool's failure the fault that the decorator would."""

import json

import pytest

from netlift_estimator._model.event import CallOutcome
from netlift_estimator._model.session import ToolCall
from netlift_estimator._readers.tool_calls import judge_call
from tests.readers import test_chat as logs
from tests.readers.traces import test_traps as traces


def from_span(name, result):
    run = traces.span("invoke_agent", input_messages=[traces.says("user", "Hello")])
    return traces.read([run, traces.tool(name, run, tool_call_result=result)])


def from_history(name, result):
    asked = [traces.says("user", "Hello")]
    first = traces.chat(asked, [traces.asks(name)])
    history = [*asked, traces.asks(name), traces.gets(result)]
    return traces.read([first, traces.chat(history, [traces.says("assistant", "Sorry")])])


def ending(sessions):
    (call,) = (call for session in sessions for turn in session.turns for call in turn.tools)
    return call.status, call.fault, call.kind


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"ok": False, "error": {"code": 429}}, ("error", "environment", "quota")),
        ({"status_code": 503, "body": ""}, ("error", "environment", "outage")),
        ({"success": False, "message": "Card declined"}, ("error", "expected", "refused")),
        ({"error": "Invalid arguments", "order": 7}, ("error", "model", "bad_request")),
        (
            {"isError": True, "content": [{"type": "text", "text": "ReadTimeout"}]},
            ("error", "environment", "timeout"),
        ),
        ({"errors": [{"message": "No"}]}, ("error", None, None)),
        ({"error": None, "errors": []}, ("ok", None, None)),
    ],
)
def test_a_result_is_judged_alike_in_every_source(tmp_path, result, expected):
    messages = [{"role": "user", "content": "Hello"}, *logs.call("refund", json.dumps(result))]
    logged = logs.sessions(logs.write(tmp_path / "chat.jsonl", logs.lines({"messages": messages})))
    found = [logged, from_span("refund", result), from_history("refund", result)]
    assert [ending(sessions) for sessions in found] == [expected] * 3
    # Claude Code and Codex pass on what an MCP server returns without a flag.
    judge_call(call := ToolCall("refund", 0), None, CallOutcome(json.dumps(result)), shell=False)
    assert (call.status, call.fault, call.kind) == expected


@pytest.mark.parametrize("source", [from_span, from_history])
def test_a_command_may_print_such_a_result(source):
    assert ending(source("bash", {"ok": False}))[0] == "ok"


@pytest.mark.parametrize(
    ("name", "fault"), [("httpx.ReadTimeout", "environment"), ("RefundDenied", "expected")]
)
def test_the_class_on_a_span_tells_the_fault(name, fault):
    run = traces.span("invoke_agent", input_messages=[traces.says("user", "Hello")])
    call = traces.tool("refund", run, error=True)
    call.attributes["error.type"] = name
    assert ending(traces.read([run, call]))[1] == fault
