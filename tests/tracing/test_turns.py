import json
from types import SimpleNamespace

import pytest

import netlift
import netlift.testing
from tests.support.recorded import sessions_of

CORRECTION = ("correction",)
HISTORY = [
    {"role": "user", "content": "Old"},
    {"role": "assistant", "content": "Done."},
    {"role": "user", "content": [{"type": "text", "text": "No"}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "Not the user's words"}]},
]


def read(function, *args, **options):
    with netlift.testing.record(capture_content=True) as recording:
        netlift.turn(**options)(function)(*args)
    found = recording.turns[0].attributes
    messages = json.loads(found.get("gen_ai.input.messages", "[]"))
    return messages[0]["parts"][0]["content"] if messages else None, found.get("netlift.signals")


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda model, message: None, ("large", "Hi")),
        (lambda prompt, user_message: None, ("You are helpful", "Hi")),
        (lambda words, model, session_id: None, ("Hi", "large", "s")),
        (lambda request: None, (SimpleNamespace(message="Hi", model="large"),)),
        (lambda state: None, ({"messages": [SimpleNamespace(type="human", content="Hi")]},)),
        (lambda messages: None, ([("user", "Hi")],)),
    ],
)
def test_the_message_is_found(function, args):
    assert read(function, *args)[0] == "Hi"


def test_a_history_gives_the_last_message_and_the_answer_before_it():
    assert read(lambda messages: None, HISTORY) == ("No", CORRECTION)
    assert read(lambda message, history: None, "No", HISTORY[:2]) == ("No", CORRECTION)
    assert read(lambda message: None, "No") == ("No", ())


def test_message_and_previous_take_a_name_or_a_callable():
    assert read(lambda a, b: None, "No", "Done.", message="a", previous="b") == ("No", CORRECTION)
    assert read(lambda a, b: None, "Done.", "No", message=lambda a, b: b, previous=lambda a, b: a) == (
        "No",
        CORRECTION,
    )


@pytest.mark.parametrize(
    "function", [lambda a, b: None, lambda prompt, question: None, lambda model, user: None]
)
def test_it_warns_rather_than_guesses(function, caplog):
    assert read(function, "one", "two") == (None, None)
    assert "message=" in caplog.text


def test_a_failing_callable_costs_only_the_signals():
    assert read(lambda message: None, "Hi", message=lambda message: 1 / 0) == (None, None)


def test_a_turn_within_a_turn_is_a_sub_agent(recording):
    with netlift.session("s"), netlift.turn("Hello"), netlift.turn("That's wrong"), netlift.tool("look"):
        pass
    (turn,) = sessions_of(recording)[0].turns
    assert (turn.signals, [call.subagent for call in turn.tools]) == (frozenset(), [True])


def test_a_session_and_arm_chosen_inside_the_turn_reach_it(recording):
    with netlift.turn("Hello"), netlift.session("s", user="u"):
        netlift.assign("model", ["large"])
    (span,) = recording.spans
    assert [span.attributes[key] for key in ("session.id", "user.id", "netlift.arm.model")] == [
        "s",
        "u",
        "large",
    ]


def test_task_ids_cut_tasks(recording):
    reply = netlift.turn(task="ticket")(lambda message, ticket: None)
    with netlift.session("s"):
        reply("Hello", 1), reply("Hello", 2)
    assert [turn.task_id for turn in sessions_of(recording)[0].turns] == ["1", "2"]


@pytest.mark.parametrize("signal", ["praise", "accept"])
def test_feedback_defaults_to_the_latest_turn_and_checks_its_signal(recording, signal):
    with netlift.session("s"):
        with netlift.turn("Hello") as turn:
            pass
        netlift.feedback(signal)
    (given,) = sessions_of(recording)[0].feedback
    assert (given.signal, given.turn_id) == (signal, turn.id)
    with pytest.raises(ValueError, match="one of"):
        netlift.feedback("thumbs_up")
