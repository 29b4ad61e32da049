"""The examples off the straight path: pools, pauses, retries, sub-agents and votes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from os import environ

import httpx
import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.votes import standing_votes
from netlift_estimator._sessions.reading import read_sessions
from tests.support.endpoint import serving

pytestmark = pytest.mark.guides


@pytest.fixture
def converse(examples, collector, settings):
    def converse(name, *messages):
        command, lines = [sys.executable, examples / f"{name}.py"], "".join(f"{line}\n" for line in messages)
        done = subprocess.run(
            command,
            input=lines,
            env=environ | settings,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert (done.returncode, "netlift:" in done.stderr) == (0, False), done.stderr
        notes = Notes()
        sessions = read_sessions(collector.spans, notes)
        assert not notes.messages()
        return sessions, done.stdout.splitlines()

    return converse


def endings(session):
    return [(turn.status, [(call.status, call.kind) for call in turn.tools]) for turn in session.turns]


def test_calls_in_a_pool_count_and_a_retried_turn_is_one(converse):
    (session,), _ = converse("openai_loop", "Count both files", "No, I meant the notes.txt I wrote at noon")
    assert endings(session) == [("ok", [("ok", None)] * 2), ("ok", [("ok", None)])]
    assert [call.exit_code for call in session.turns[0].tools] == [0, 0]


def test_two_workers_give_one_call_the_same_hash(converse):
    converse("openai_loop", "Count notes.txt")
    sessions, _ = converse("openai_loop", "Count notes.txt")
    first, second = (session.turns[0].tools[0].call_hash for session in sessions)
    assert first == second is not None


def test_langgraphs_pause_is_no_failure(converse):
    (session,), answers = converse("langgraph_agent", "Count diary.txt", "yes")
    assert answers[0] == "May I run `wc -l diary.txt`?"
    assert endings(session) == [("ok", [("cancelled", "paused")]), ("ok", [("ok", None)])]


def test_pydantic_ais_pause_is_no_failure_and_its_sub_agent_keeps_to_itself(converse):
    (session,), answers = converse("pydantic_ai_agent", "Count diary.txt", "yes", "Now ask the helper")
    assert answers[1].startswith("I counted 1 diary.txt")
    assert endings(session) == [
        ("ok", [("cancelled", "paused")]),
        ("ok", [("ok", None)]),
        ("ok", [("ok", None)]),
    ]
    assignment, last = session.assignments["model"], session.turns[2]
    assert (assignment.arm in ("gpt-4.1", "gpt-4.1-mini"), assignment.switched) == (True, False)
    assert [(call.subagent, call.model) for call in last.tools] == [(True, "gpt-4.1-nano")]
    assert last.signals.isdisjoint({"complaint", "correction"})


def test_a_failed_mcp_call_is_a_failure(converse):
    (session,), _ = converse("mcp_client", "Count todo.txt")
    assert [call.status for call in session.turns[0].tools] == ["error", "ok"]


def test_streams_at_once_keep_their_sessions_and_the_last_vote_counts(collector, settings):
    said = {"alice": "Hello there", "bob": "Tell me a long story", "carol": "Good morning"}
    with serving(settings, []) as client:

        def talk(name):
            with suppress(httpx.RemoteProtocolError):
                client.post(f"/chats/{name}/small-talk", json={"message": said[name]})

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(talk, said))
        for name, thumb in [("alice", "up"), ("alice", "down"), ("carol", "down"), ("carol", None)]:
            assert client.put(f"/chats/{name}/vote", json={"thumb": thumb}).is_success

    sessions = {session.id: session for session in read_sessions(collector.spans, Notes())}
    assert {name: endings(session) for name, session in sessions.items()} == {
        "alice": [("ok", [])],
        "bob": [("error", [])],
        "carol": [("ok", [])],
    }
    votes = {name: [vote.signal for vote in standing_votes(session)] for name, session in sessions.items()}
    assert votes == {"alice": ["complaint"], "bob": [], "carol": []}
