"""Exceptions that only steer, and failures that are returned."""

import argparse
import contextlib
import sys
from functools import partial
from types import SimpleNamespace

import pytest
import typer
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphInterrupt, GraphRecursionError, ParentCommand
from langgraph.types import Command
from pydantic_ai import exceptions
from pydantic_ai.messages import ToolReturnPart

import netlift


def raising(error):
    def body(_):
        raise error

    return body


def statuses(recording, shaped, body):
    with netlift.session("s"):
        for decorator in (netlift.tool, netlift.turn):
            with contextlib.suppress(BaseException):
                shaped(decorator, body)("Hello")
    (turn,) = recording.turns
    assert turn.attributes["netlift.answered"] is (turn.attributes["netlift.status"] == "ok")
    return recording.tools[0].attributes["netlift.status"], turn.attributes["netlift.status"]


class GraphBubbleUp(Exception):
    """The application's own, which only shares a name with LangGraph's."""


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (GraphInterrupt(), ("cancelled", "ok")),
        (exceptions.ApprovalRequired(), ("cancelled", "ok")),
        (exceptions.CallDeferred(), ("cancelled", "ok")),
        (ExceptionGroup("tasks", [GraphInterrupt(), ParentCommand(Command())]), ("cancelled", "ok")),
        (ParentCommand(Command()), ("ok", "ok")),
        (exceptions.SkipToolExecution("cached"), ("ok", "ok")),
        (SystemExit(), ("ok", "ok")),
        (SystemExit(0), ("ok", "ok")),
        (typer.Exit(), ("ok", "ok")),
        (typer.Exit(2), ("error", "error")),
        (SystemExit(2), ("error", "error")),
        (SystemExit("no such file"), ("error", "error")),
        (exceptions.ModelRetry("no such order"), ("error", "error")),
        (GraphRecursionError(), ("error", "error")),
        (GraphBubbleUp(), ("error", "error")),
        (ExceptionGroup("tasks", [GraphInterrupt(), KeyError()]), ("error", "error")),
        (BaseExceptionGroup("tasks", [KeyboardInterrupt(), KeyError()]), ("error", "error")),
    ],
    ids=repr,
)
def test_an_exception_that_only_steers_is_no_failure(recording, shaped, error, expected):
    assert statuses(recording, shaped, raising(error)) == expected


def test_a_paused_call_says_so(recording):
    with pytest.raises(GraphInterrupt):
        netlift.tool(kind="shell")(raising(GraphInterrupt()))("rm -r build")
    assert recording.tools[0].attributes["netlift.failure.kind"] == "paused"


def test_a_pause_is_no_expected_failure(recording, shaped):
    with pytest.raises(GraphInterrupt):
        shaped(partial(netlift.tool, expected=Exception), raising(GraphInterrupt()))("Z9")
    found = recording.tools[-1].attributes
    assert (found["netlift.status"], found["netlift.failure.fault"]) == ("cancelled", "cancelled")
    assert found["netlift.failure.kind"] == "paused"


def test_a_command_line_run_in_the_process_gives_its_exit_code(recording):
    @netlift.tool(kind="shell")
    def tidy(command):
        argparse.ArgumentParser("tidy").parse_args(command.split()[1:])
        sys.exit()

    for command in ("tidy", "tidy --everything"):
        with pytest.raises(SystemExit):
            tidy(command)
    assert [span.attributes["process.exit.code"] for span in recording.tools] == [0, 2]


def message(status):
    return ToolMessage("Unknown order", tool_call_id="1", status=status)


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (SimpleNamespace(is_error=True), "error"),
        (SimpleNamespace(isError=True), "error"),
        ({"isError": True}, "error"),
        (message("error"), "error"),
        (Command(update={"messages": [message("error")]}), "error"),
        (ToolReturnPart("find", "Unknown order", outcome="failed"), "error"),
        (ToolReturnPart("find", "Give an order's number", outcome="retried"), "error"),
        ({"status": "error", "content": [{"text": "Unknown order"}]}, "error"),
        ({"status": "error", "error_message": "Unknown order"}, "error"),
        (KeyError("Z9"), "error"),
        (ToolReturnPart("find", "No", outcome="denied"), "cancelled"),
        (ToolReturnPart("find", "Shipped"), "ok"),
        (message("success"), "ok"),
        (Command(goto="next"), "ok"),
        (SimpleNamespace(is_error=False), "ok"),
        (SimpleNamespace(is_error=lambda: False), "ok"),
        ({"job": 12, "status": "error"}, "ok"),
        (SimpleNamespace(job=12, status="error"), "ok"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_failure_that_is_returned_is_a_failure(recording, shaped, result, status):
    shaped(netlift.tool, lambda _: result)("Z9")
    assert recording.tools[0].attributes["netlift.status"] == status


@pytest.mark.parametrize("kind", ["function", "shell"])
def test_the_cause_is_read_from_a_failed_results_text(recording, kind):
    result = SimpleNamespace(is_error=True, content=[SimpleNamespace(type="text", text="Connection refused")])
    netlift.tool(kind=kind)(lambda command: result)("fetch")
    assert recording.tools[0].attributes["netlift.failure.fault"] == "environment"


@pytest.mark.parametrize(("after", "status"), [([], "error"), (["I found it another way."], "ok")])
def test_a_turns_stream_fails_only_if_it_ends_with_the_failure(recording, after, status):
    @netlift.turn
    def answer(message):
        yield SimpleNamespace(is_error=True)
        yield from after

    list(answer("Hello"))
    assert recording.turns[0].attributes["netlift.status"] == status
