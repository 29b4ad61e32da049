"""A message that is handed to the agent again is one turn."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

import netlift
import netlift.testing
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._sessions.reading import read_sessions
from tests.support.recorded import received, sessions_of

TALK = ["Fix the bug in the parser function", "No, I meant the other parser", "Perfect, thanks! That worked."]


@netlift.turn
def answer(message, busy):
    if busy:
        raise ConnectionError
    return "I changed the function."


def tried(message, *, busy=False):
    with suppress(ConnectionError):
        answer(message, busy)


@pytest.mark.parametrize("failures", [1, 3])
@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize("anew", [False, True], ids=["one block", "a block for each try"])
def test_retries_that_no_user_sees_change_no_figure(recording, at, failures, anew):
    for name, count in (("steady", 0), ("retried", failures)):
        chat = netlift.session(name)
        for number, message in enumerate(TALK):
            for busy in [True] * count * (number == at) + [False]:
                with netlift.session(name) if anew else chat:
                    tried(message, busy=busy)
    steady, retried = sessions_of(recording)
    assert [len(turn.retries) for turn in retried.turns] == [failures * (each == at) for each in range(3)]
    assert score_session(retried).outcomes == score_session(steady).outcomes


def test_a_turn_whose_every_try_fails_has_failed(recording):
    with netlift.session("s"):
        for _ in range(3):
            tried(TALK[0], busy=True)
    (session,) = sessions_of(recording)
    assert [turn.status for turn in session.turns] == ["error"]
    assert score_session(session).outcomes["score"] == 0


@pytest.mark.parametrize(
    ("busy", "second", "wait", "turns"),
    [
        pytest.param(True, TALK[0], 600, 1, id="a queue that backs off"),
        pytest.param(True, TALK[0], 7200, 2, id="a person who comes back"),
        pytest.param(True, "That crashed! What went wrong there?", 5, 2, id="another message"),
        pytest.param(False, TALK[0], 5, 2, id="the same words after an answer"),
    ],
)
def test_what_is_a_retry(recording, busy, second, wait, turns):
    with netlift.session("s"):
        tried(TALK[0], busy=busy)
        tried(second)
    first, later = received(recording)
    later = replace(later, start=later.start + wait * SECOND, end=later.end + wait * SECOND)
    assert len(read_sessions([first, later], Notes())[0].turns) == turns


def test_a_vote_on_the_try_that_answered_judges_the_turn(recording):
    with netlift.session("s"):
        tried(TALK[0], busy=True)
        tried(TALK[0])
        netlift.feedback("praise")
    assert score_session(sessions_of(recording)[0]).outcomes["score"] == 1


@pytest.mark.parametrize(
    ("keys", "second", "turns"),
    [
        pytest.param("aa", "Show my invoice", 2, id="another message of the same length"),
        pytest.param("ab", "Cancel my order", 1, id="a retry on a host with another key"),
    ],
)
def test_a_hash_tells_messages_apart_where_workers_share_a_key(monkeypatch, keys, second, turns):
    spans = []
    for key, message, busy in zip(keys, ["Cancel my order", second], [True, False], strict=True):
        monkeypatch.setenv("NETLIFT_HASH_KEY", key)
        with netlift.testing.record() as recording, netlift.session("s"):
            tried(message, busy=busy)
        spans += received(recording)
    assert len(read_sessions(spans, Notes())[0].turns) == turns


def test_a_messages_hash_links_no_two_sessions(recording):
    for name in "ab":
        with netlift.session(name):
            tried("Yes")
    first, second = (set(turn.attributes["netlift.turn.hash"].split(":")) for turn in recording.turns)
    assert len(first | second) == 4


@pytest.mark.parametrize(("wait", "statuses"), [(0, ["ok"]), (5, ["cancelled", "ok"])])
def test_a_stream_that_times_out_halfway_is_retried_sooner_than_a_person_asks(recording, wait, statuses):
    @netlift.turn
    async def stream(message, stall):
        yield "I "
        await asyncio.sleep(stall)
        yield "changed it."

    async def talk():
        for stall, patience in ((60, 0.01), (0, None)):
            with suppress(TimeoutError), netlift.session("s"):
                async with asyncio.timeout(patience):
                    _ = [piece async for piece in stream(TALK[1], stall)]

    asyncio.run(talk())
    first, later = received(recording)
    later = replace(later, start=first.end + wait * SECOND, end=first.end + (wait + 1) * SECOND)
    assert [turn.status for turn in read_sessions([first, later], Notes())[0].turns] == statuses
