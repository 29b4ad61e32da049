"""What copying and damage do to logs, whichever agent wrote them."""

import gzip
import json

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.test_codex import RUNNING, Rollout, exit_text
from tests.support.claude_log import Log
from tests.support.imported import imported_spans

CALL = {"id": "a", "function": {"name": "search", "arguments": {"for": "HERE"}}}
CHAT = {
    "session_id": "s",
    "timestamp": "2026-01-01T00:00:00Z",
    "messages": [
        {"role": "user", "content": "fix the menu"},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "a", "content": "Error: no index"},
    ],
}


def claude(number, role, content):
    place = {"sessionId": "s", "uuid": f"u{number}", "parentUuid": None, "cwd": "/srv/shop"}
    message = {"role": role, "content": content}
    return place | {"type": role, "timestamp": f"2026-01-01T00:00:0{number}Z", "message": message}


RECORDS = {
    "chat": [CHAT],
    "claude code": [
        claude(1, "user", "fix the menu"),
        claude(2, "assistant", [{"type": "tool_use", "id": "a", "name": "Grep", "input": {"for": "HERE"}}]),
        claude(3, "user", [{"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}]),
    ],
    "codex": Rollout().turn(2, "fix the menu").call("a", exit_text(2), cmd="make", where="HERE").records,
}
LOGS = {
    agent: "".join(json.dumps(record) + "\n" for record in records).encode()
    for agent, records in RECORDS.items()
}
A_TURN_AND_A_FAILED_CALL = [("invoke_agent", False), ("execute_tool", True)]


def nested(depth):
    return b"[" * depth + b"]" * depth


def read(folder, *files):
    for number, data in enumerate(files):
        (folder / f"{number}.jsonl").write_bytes(data)
    return [(span.name.split()[0], span.error) for span in imported_spans([folder], Notes(), content=True)]


DAMAGE = {
    "copies": lambda log: [log, log, gzip.compress(log)],
    "half a copy": lambda log: [log[: len(log) // 2], log],
    "joined copies": lambda log: [log + log],
    "doubled lines": lambda log: [b"".join(line * 2 for line in log.splitlines(keepends=True))],
    "a byte that is not UTF-8": lambda log: [log.replace(b"menu", b"men\xfc")],
    "zero bytes from a crash": lambda log: [bytes(99) + log],
    "a deeply nested role": lambda log: [b'{"role":' + nested(1000) + b"}\n" + log],
}


@pytest.mark.parametrize("agent", LOGS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_the_turn_and_its_call_count_once(tmp_path, agent, damage):
    assert read(tmp_path, *DAMAGE[damage](LOGS[agent])) == A_TURN_AND_A_FAILED_CALL


@pytest.mark.parametrize(("agent", "value"), [("claude code", b'"HERE"'), ("codex", b'\\"HERE\\"')])
def test_deeply_nested_arguments_do_not_cost_the_call(tmp_path, agent, value):
    assert value in LOGS[agent]
    assert read(tmp_path, LOGS[agent].replace(value, nested(300))) == A_TURN_AND_A_FAILED_CALL


def test_counts_too_large_to_add_leave_the_tokens_unknown(tmp_path):
    log = Log().user("fix the menu").reply("Done.", usage={"input_tokens": 1e308, "output_tokens": 1e308})
    (session,) = read_sessions(read_files([log.write(tmp_path / "log")], Notes(), content=False), Notes())
    assert (session.turns[0].answered, session.turns[0].tokens) == (True, None)


@pytest.mark.parametrize(
    "payload",
    [
        {"type": "agent_message", "message": ["Done."]},
        {"type": "exec_command_end", "call_id": "b", "exit_code": 1, "aggregated_output": ["no"]},
    ],
)
def test_codex_text_of_another_type_costs_only_its_record(tmp_path, payload):
    records = Rollout().turn(2, "fix the menu").call("b", RUNNING, cmd="make").records
    (path := tmp_path / "log").write_text(
        "\n".join(map(json.dumps, [*records, {"type": "event_msg", "payload": payload}]))
    )
    notes = Notes()
    (session,) = read_sessions(read_files([path], notes, content=False), notes)
    assert len(session.turns[0].tools) == 1
    assert notes.messages()[0].startswith("Skipped 1 Codex record(s) of an unknown shape")


def test_a_deeply_nested_header_field_does_not_cost_the_rollout(tmp_path):
    log = LOGS["codex"].replace(b'"/home/ada/shop"', nested(1000))
    assert read(tmp_path, log) == A_TURN_AND_A_FAILED_CALL
