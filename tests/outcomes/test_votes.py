"""Which session a vote joins, and which of its votes stand."""

import pytest

import netlift
import netlift.testing
from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._outcomes.votes import standing_votes
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.documents import session_document
from netlift_estimator._views.transcript import transcript
from tests.support.recorded import received


def chat_of(agent, *messages):
    """The spans of the agent's session `chat-7`, and its turns' ids."""
    ids = []
    with netlift.testing.record(agent=agent) as recording, netlift.session("chat-7") as chat:
        for message in messages or ["List the files"]:
            with netlift.turn(message) as turn:
                turn.set_answer("Done.")
            ids.append(chat.last_turn_id)
    return received(recording), ids


def votes_from(service, *signals, **address):
    with netlift.testing.record(agent=service) as recording:
        for signal in signals:
            netlift.feedback(signal, session="chat-7", **address)
    return received(recording)


def standing(spans, notes=None):
    sessions = read_sessions(spans, notes or Notes())
    return {session.agent: [vote.signal for vote in standing_votes(session)] for session in sessions}


@pytest.mark.parametrize(
    ("given", "as_if"),
    [
        (["complaint", "praise"], ["praise"]),
        (["praise", "complaint"], ["complaint"]),
        (["complaint", None], []),
        (["complaint", None, "confirm"], ["confirm"]),
        ([None], []),
    ],
)
def test_a_changed_vote_counts_as_the_last_alone(given, as_if):
    spans, _ = chat_of("shop")
    changed, plain = (read_sessions(spans + votes_from("web", *each), Notes())[0] for each in (given, as_if))
    assert [vote.signal for vote in standing_votes(changed)] == as_if
    assert score_session(changed).outcomes == score_session(plain).outcomes


def test_each_turn_has_a_vote_of_its_own_and_a_boundary_is_no_vote():
    spans, (first, second) = chat_of("shop", "List the files", "And the folders")
    spans += votes_from("web", "praise", "new_task", turn=first)
    spans += votes_from("web", "complaint", None, turn=second)
    assert standing(spans) == {"shop": ["praise", "new_task"]}


@pytest.mark.parametrize(("sender", "gets"), [("web", None), ("shop", "shop")])
def test_an_id_that_two_agents_have_is_the_senders_or_nobodys(sender, gets):
    notes = Notes()
    found = standing(chat_of("shop")[0] + chat_of("desk")[0] + votes_from(sender, "complaint"), notes)
    assert found == {agent: ["complaint"] * (agent == gets) for agent in ("shop", "desk")}
    assert any("several agents" in note for note in notes.messages()) == (gets is None)


def test_the_agent_or_the_turn_settles_a_shared_id():
    (shop, (turn,)), (desk, _) = chat_of("shop"), chat_of("desk")
    votes = votes_from("web", "praise", turn=turn) + votes_from("web", "complaint", agent="desk")
    assert standing(shop + desk + votes) == {"shop": ["praise"], "desk": ["complaint"]}


def test_a_transcript_shows_that_a_vote_was_withdrawn():
    (session,) = read_sessions(chat_of("shop")[0] + votes_from("web", "complaint", None), Notes())
    assert transcript(session_document(session)).plain.endswith(
        "feedback: complaint\n  feedback: withdrawn\n"
    )
