"""A message that is handed to the agent again is one turn."""

from contextlib import suppress
from dataclasses import replace

import pytest

import netlift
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
