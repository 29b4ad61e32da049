import gzip
import json

import pytest

from netlift import attributes as names
from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._pipeline import scoring
from netlift_estimator._pipeline.query import Query
from netlift_estimator._readers.files import read_files
from netlift_estimator._views.documents import session_document
from tests.readers.test_claude_code import split, values


def call(name, result):
    function = {"name": name, "arguments": '{"command": "ls zanzibar"}'}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]


MESSAGES = [
    {"role": "system", "content": "Help."},
    {"role": "user", "content": "Book zanzibar"},
    *call("book", "Error: no seats"),
    *call("bash", "Exit code: 2"),
    *call("book", '{"error": null}'),
    {"role": "assistant", "content": "Booked zanzibar."},
    {"role": "user", "content": [{"type": "text", "text": "Perfect, thanks!"}]},
]
CHAT = {"messages": MESSAGES}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, text):
    path.write_text(text)
    return path


def sessions(path):
    return scoring.read_sessions(read_files([path], Notes(), content=False), Notes())


SAVED = {
    "lines": lines(CHAT),
    "array": json.dumps([CHAT]),
    "indented array": json.dumps([CHAT], indent=2),
    "indented object": json.dumps(CHAT, indent=2),
    "bare list": json.dumps(MESSAGES),
    "indented bare list": json.dumps(MESSAGES, indent=1),
    "array of lists": json.dumps([MESSAGES]),
    "a message a line": lines(*MESSAGES),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_layout_gives_the_same_spans_once(tmp_path, form):
    turns, tools = split(write(tmp_path / "chat", SAVED[form]))
    assert ["praise" in signals for signals in values(turns, names.SIGNALS)] == [False, True]
    assert values(tools, names.STATUS) == ["error", "error", "ok"]
    assert values(tools, names.EXIT_CODE) == [None, 2, None]
    assert "zanzibar" not in repr(turns + tools)
    (tmp_path / "copy").write_bytes(gzip.compress(lines(CHAT).encode()))
    assert split(tmp_path) == [turns, tools]


def test_equal_conversations_in_one_file_are_distinct(tmp_path):
    assert len(sessions(write(tmp_path / "chat", lines(MESSAGES, MESSAGES)))) == 2


def test_a_growing_conversation_counts_once_and_a_reused_id_twice(tmp_path):
    growing = [{"conversation_id": "c", "messages": MESSAGES[:n]} for n in (2, 10, 4)]
    (session,) = sessions(write(tmp_path / "chat", lines(*growing)))
    assert (session.id, len(session.turns)) == ("c", 2)
    found = sessions(write(tmp_path / "chat", lines(*(CHAT | {"id": 1, "model": name} for name in "ab"))))
    assert sorted(session.assignments["model"].arm for session in found) == ["a", "b"]


def test_no_date_or_model_is_invented(tmp_path):
    (session,) = sessions(write(tmp_path / "chat", lines(CHAT)))
    assert session.assignments == {}
    assert session_document(session)["started_at"] is None
    assert score_session(session).start is None
    assert Query(until=2 * 10**18).choose(Query().facts([session])).places.tolist() == []


@pytest.mark.parametrize("time", ["2026-01-01T01:00:00+01:00", 1_767_225_600, 1_767_225_600_000])
def test_a_stated_date_is_used(tmp_path, time):
    (session,) = sessions(write(tmp_path / "chat", lines(CHAT | {"created": time})))
    assert session_document(session)["started_at"] == "2026-01-01T00:00:00+00:00"


def test_a_bad_message_or_record_costs_only_itself(tmp_path):
    path, notes = write(tmp_path / "chat", lines({"messages": [3, *MESSAGES]}, {"other": 1})), Notes()
    assert len(split(path, notes=notes)[0]) == 2
    assert all(f"{path}:{place}" in str(notes.messages()) for place in ("1, message 1", "2"))


def test_tau_bench_matches_a_plain_count(public_data):
    folder = public_data / "trajectories" / "tau_bench"
    episodes = json.loads((folder / "gpt-4o-airline.json").read_text())
    messages = [message for episode in episodes for message in episode["traj"]]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    turns, tools = split(folder)
    assert len(set(values(turns, names.SESSION_ID))) == len(episodes)
    assert len(turns) == sum(message["role"] == "user" for message in messages)
    assert [tool.error for tool in tools] == [result.startswith("Error") for result in results]
