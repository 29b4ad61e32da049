"""Outcomes of conversations as the decorators record them, with no text on the spans."""

import asyncio
import random
from contextlib import aclosing, suppress
from subprocess import CompletedProcess

import pytest

import netlift
import netlift.testing
from netlift_estimator._outcomes.outcomes import outcome_of
from netlift_estimator._outcomes.tasks import cut_tasks
from tests.support.recorded import sessions_of

REQUEST = "Add a function that weighs apple crates to crates.py"
QUESTIONS = (
    "Which file is that in?",
    "How do I run it?",
    "What does the second argument mean?",
    "yes",
    "Use Postgres",
    "The second one, please",
    "Is that covered by a test?",
    "go ahead",
    "What was wrong with it?",
    "Why did you use a regex?",
    "Why did you put it in crates.py?",
)


@netlift.tool(kind="shell")
def bash(command, code=0, output=""):
    return CompletedProcess(command, code, output, "")


@netlift.tool
def refund():
    raise PermissionError("past the return window")


@netlift.turn
def reply(message, answer="Done.", *commands):
    for command in commands:
        bash(*command) if isinstance(command, tuple) else bash(command)
    return answer


def endings(*turns, play=reply):
    """A turn is a message, or a message, its answer and its commands."""
    with netlift.testing.record() as recording, netlift.session("s"):
        for turn in turns:
            play(*turn) if isinstance(turn, tuple) else play(turn)
    (session,) = sessions_of(recording)
    assert not any(turn.text for turn in session.turns)
    return [outcome_of(task) for task in cut_tasks(session)]


def score(*turns, **more):
    (ending,) = endings(*turns, **more)
    return ending.score


def test_corrected_fixed_and_shipped_is_reworked():
    (ending,) = endings(
        REQUEST, ("No, use kilograms instead.", "Done.", "pytest"), ("commit and push", "Done.", "git push")
    )
    assert (ending.name, ending.lost) == ("reworked", False)
    assert ending.failed < 0.05
    assert ending.why.startswith("the user objected; the last check passed")


def test_acceptance_beats_silence():
    assert score(REQUEST, "commit and push", "merged") > score(REQUEST) > 0.85


def test_a_user_who_leaves_at_a_second_complaint_has_a_failed_task():
    (ending,) = endings(REQUEST, "It doesn't work.", "still broken")
    assert (ending.name, ending.lost) == ("failed", True)
    assert ending.score < 0.35


def test_what_follows_an_objection_counts():
    def after(*commands):
        return score(REQUEST, ("It doesn't work.", "Done.", *commands))

    failing = ("pytest", 1, "1 failed, 3 passed")
    assert after("git commit -m Weigh") > after("pytest") > after() > after(failing)
    assert after("git revert HEAD") < after() == after(("git push", 1, "! [rejected]"))


def test_pushing_a_revert_ships_nothing():
    (ending,) = endings(REQUEST, ("That's wrong, revert all of it", "Done.", "git revert HEAD", "git push"))
    assert (ending.name, "reverted" in ending.why) == ("failed", True)


@pytest.mark.parametrize(
    ("turns", "name"),
    [
        ([REQUEST, ("commit and push", None)], "failed"),
        ([(REQUEST, None, "git commit -m wip")], "failed"),
        (["Refund order 12", ("yes please, thanks", None)], "failed"),
        ([(REQUEST, "Done.", "git push"), ("thanks", None)], "clean"),
        ([(REQUEST, None), "go on"], "clean"),
    ],
)
def test_an_error_at_the_end_fails_all_but_work_that_was_shipped_before(turns, name):
    @netlift.turn
    def crashing(message, answer="Done.", *commands):
        for command in commands:
            bash(command)
        if answer is None:
            raise ConnectionError
        return answer

    def play(*turn):
        with suppress(ConnectionError):
            crashing(*turn)

    (ending,) = endings(*turns, play=play)
    assert (ending.name, "ended in an error" in ending.why) == (name, True)


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_single_neutral_message_moves_a_score(question):
    assert score(REQUEST, question) == pytest.approx(score(REQUEST), abs=0.03)


def test_a_reply_that_concedes_a_mistake_labels_the_message():
    message = "Shouldn't the crates be weighed in kilograms?"
    conceded = score(REQUEST, (message, "You're right, I missed that."))
    assert conceded < score(REQUEST, (message, "They are.")) - 0.1


@pytest.mark.parametrize(
    "message", ["Perfect, thanks! Now write a summary.", "New task: refactor the export module"]
)
def test_a_plain_announcement_starts_a_task(message):
    assert [ending.name for ending in endings(REQUEST, message)][:1] == ["clean"]
    assert len(endings(REQUEST, message)) == 2


@pytest.mark.parametrize("end", [(), ("commit it",), ("It doesn't work.",), ("That's wrong.", "Works now!")])
@pytest.mark.parametrize("seed", range(3))
def test_neutral_questions_and_answers_hardly_move_a_score(end, seed):
    rng = random.Random(seed)
    talk = [(question, "Which one should I use?") for question in rng.sample(QUESTIONS, 5)]
    plain = score(REQUEST, *end)
    assert score(REQUEST, *talk, *end) == pytest.approx(plain, abs=0.03)
    assert score(REQUEST, *end, *talk[:3]) == pytest.approx(plain, abs=0.03)


@pytest.mark.parametrize("end", [(), ("commit it",), ("It doesn't work.",)])
def test_harmless_failed_commands_do_not_move_a_score(end):
    probes = [
        ("cat .env", 1, "cat: .env: No such file or directory"),
        ("grep TODO crates.py", 1),
        ("python -V", 127, "python: command not found"),
        ("pytest", 127, "pytest: command not found"),
    ]
    assert score((REQUEST, "Done.", *probes * 3), *end) == score(REQUEST, *end)


def test_a_refusal_that_the_agent_explains_fails_no_task():
    @netlift.turn
    def support(message):
        try:
            refund()
        except PermissionError:
            return "That order is past its return window."

    turns = "I'd like a refund for order 12", "ok, thanks"
    assert score(*turns, play=support) == score(*turns) > 0.85


def test_silence_outside_coding_is_no_success():
    (ending,) = endings("Where is my parcel?")
    assert (ending.name, ending.assumed) == ("unknown", True)
    assert ending.score == pytest.approx(score(REQUEST) / 2)


@pytest.mark.parametrize(
    ("last", "name"),
    [
        ("changed ", "failed"),
        ("data: [DONE]\n\n", "clean"),
        ({"type": "message_stop"}, "clean"),
        ('data: {"choices":[{"delta":{},"finish_reason":"stop"}]}', "clean"),
        ('data: {"choices":[{"delta":{},"finish_reason":null}]}', "failed"),
        (b'{"text": "' + b"a" * 2000 + b'", "done": true}', "clean"),
        ({"choices": [{"finish_reason": "tool_calls"}]}, "failed"),
    ],
)
def test_a_stream_that_is_closed_before_its_end_fails(last, name):
    @netlift.turn
    async def stream(message):
        for piece in ("I ", last, "it."):
            yield piece

    async def read(message):
        async with aclosing(stream(message)) as pieces:
            async for piece in pieces:
                if piece == last:
                    break

    (ending,) = endings(REQUEST, play=lambda message: asyncio.run(read(message)))
    assert ending.name == name
