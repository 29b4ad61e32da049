"""Expected values follow from the definitions in docs/scores.md. The turns carry labels alone."""

import pytest

from netlift_estimator._model.session import Feedback, Session, ToolCall, Turn
from netlift_estimator._outcomes.outcomes import outcome_of
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._outcomes.tasks import cut_tasks


def run(program, code=0, fault=None, **more):
    status = "cancelled" if fault == "cancelled" else "error" if code else "ok"
    return ToolCall(
        "bash", 0, shell=True, status=status, exit_code=code, fault=fault, program=program, **more
    )


def said(signals="", *tools, **more):
    return Turn("", 0, 0, None if signals is None else frozenset(signals.split()), tools=list(tools), **more)


def session(*turns, feedback=()):
    for number, turn in enumerate(turns):
        turn.id, turn.start, turn.end = f"t{number}", number * 10, number * 10 + 5
        for call in turn.tools:
            call.start = turn.start + 1
    return Session("codex", "s", list(turns), feedback=list(feedback))


def outcomes(*turns, horizon=0, **more):
    return score_session(session(*turns, **more), horizon).outcomes


@pytest.mark.parametrize(
    ("turns", "names"),
    [
        pytest.param([said()], "clean", id="silent"),
        pytest.param([said("complaint")], "clean", id="the first message judges nothing"),
        pytest.param([said(), said("correction"), said("confirm")], "reworked", id="mended"),
        pytest.param([said(), said("complaint")], "unknown", id="left at an objection"),
        pytest.param([said(), said("praise complaint")], "unknown", id="negative wins in one message"),
        pytest.param([said(), said("complaint new_task")], "reworked clean", id="it judges the earlier task"),
        pytest.param([said("", run("ls", 2, "model"))], "clean", id="an error that the agent answers"),
        pytest.param([said(answered=False)], "unknown", id="no answer"),
        pytest.param([said(status="error")], "failed", id="a crash"),
        pytest.param([said(status="error"), said()], "clean", id="a crash that a retry made good"),
        pytest.param([said(interrupted=True)], "failed", id="stopped for good"),
        pytest.param([said(status="cancelled")], "failed", id="cancelled for good"),
        pytest.param([said(interrupted=True, answered=False), said("correction")], "clean", id="typed again"),
    ],
)
def test_how_tasks_end(turns, names):
    assert [outcome_of(task).name for task in cut_tasks(session(*turns))] == names.split()


def test_scores_are_in_the_order_of_the_evidence():
    stories = (
        [said(), said("praise")],
        [said()],
        [said("", run("rm", None, "cancelled", kind="rejected"))],
        [said(), said("complaint"), said("confirm")],
        [said(), said("complaint")],
        [said(), said("complaint"), said("complaint")],
        [said(status="error")],
    )
    scores = [outcomes(*turns)["score"] for turns in stories]
    assert scores == sorted(set(scores), reverse=True)


@pytest.mark.parametrize(
    ("turns", "recovered"),
    [
        pytest.param([said("", run("ls", 2, "model"))], 0, id="unrecovered"),
        pytest.param([said("", run("ls", 2))], 0, id="unknown fault counts"),
        pytest.param([said("", run("ls", 2, "model"), run("ls"))], 1, id="recovered"),
        pytest.param([said("", run("ls"), run("ls", 2))], 0, id="an earlier success recovers nothing"),
        pytest.param([said("", run("ls", 2, "model"), run("pwd"))], 0, id="nor does another program"),
        pytest.param([said("", run("python", 127, "model"), run("python3"))], 1, id="another version does"),
        pytest.param([said("", run("ls", 2), run("make", programs=("make", "ls")))], 1, id="so does a chain"),
        pytest.param([said("", run("ls", 2)), said("new_task", run("ls"))], 0, id="but not the next task"),
        pytest.param(
            [said("", run("grep", 1, "expected"), run("curl", 6, "environment"))], None, id="no fault"
        ),
        pytest.param([said("", run("ls", 2, "model", subagent=True))], 0, id="a sub-agent on the same model"),
        pytest.param([said("", run("ls", 2, "model", subagent=True, model="small"))], None, id="on another"),
        pytest.param(
            [said("", run("ls", 2, "model"), run("ls", None, ending_known=False))], None, id="no known ending"
        ),
    ],
)
def test_what_recovers_an_error(turns, recovered):
    found = outcomes(*turns)
    assert (found["recovery_success"] if found["recovery_trigger"] else None) == recovered


def test_a_signal_counts_once_per_task():
    found = outcomes(said(), said("complaint"), said("complaint"), said("complaint new_task"), said("praise"))
    assert (found["tasks"], found["complaint_tasks"], found["praise_tasks"]) == (2, 1, 1)
    assert found["silent"] == 0


def test_a_correction_keeps_its_task_open_and_explicit_ids_override():
    assert len(cut_tasks(session(said(), said("correction new_task")))) == 1
    tasks = cut_tasks(session(said(task_id="a"), said("new_task", task_id="a"), said(task_id="b")))
    assert [len(task.turns) for task in tasks] == [2, 1]


def test_explicit_feedback_overrides_mined_signals_on_its_task_only():
    turns = said("", run("ls", 2, "model")), said("complaint new_task"), said("complaint")
    found = outcomes(*turns, feedback=[Feedback("confirm", 999, "t0")])
    assert (found["first_task_score"], found["complaint_tasks"]) == (1, 1)
    assert found["score"] == (1 + outcomes(said(), said("complaint"))["score"]) / 2


@pytest.mark.parametrize(
    ("given", "score"),
    [
        ([("accept", "t1")], 1),
        ([("praise", "t0"), ("complaint", "t1")], 0),
        ([("complaint", "t0"), ("confirm", "t1")], 0.5),
        pytest.param([("complaint", "t1"), ("confirm", "t1")], 1, id="a vote that was changed"),
    ],
)
def test_explicit_feedback_gives_an_exact_score(given, score):
    feedback = [Feedback(signal, 99 + at, turn) for at, (signal, turn) in enumerate(given)]
    assert outcomes(said(), said("complaint", status="error"), feedback=feedback)["score"] == score


def test_feedback_without_a_turn_judges_the_latest_one_before_it():
    found = outcomes(said(), said("new_task"), feedback=[Feedback("complaint", 7)])
    assert (found["first_task_score"], found["score"]) == (0, outcomes(said())["score"] / 2)


def test_what_comes_after_the_horizon_counts_too():
    row = score_session(session(said(), said("complaint")), horizon=8)
    assert (row.outcomes, row.active_at_horizon) == (outcomes(said(), said("complaint")), True)
    late = [Feedback("complaint", 10**6, "t1")]
    assert outcomes(said(), said("praise"), horizon=8, feedback=late)["score"] == 0


def test_unread_messages_are_not_silence():
    found = outcomes(said(None, run("ls")), said(None))
    assert "score" not in found
    assert found["bash_success"] == 1


def test_reliability_and_recovery():
    first = said(
        "", run("ls", 2, "model"), run("ls"), run("grep", 1, "expected"), run("x", None, "cancelled")
    )
    found = outcomes(first, said("new_task", run("cat", 1, "model"), ToolCall("read", 0)))
    assert (found["bash_success"], found["tool_success"], found["recovery_success"]) == (2 / 4, 3 / 5, 1 / 2)
    assert outcomes(said())["bash_trigger"] == outcomes(said("", run("ls")))["recovery_trigger"] == 0


@pytest.mark.parametrize(
    ("turns", "trigger", "success"),
    [
        ([said(), said("complaint")], 0, 0),
        ([said(), said("correction")], 1, 1),
        ([said(), said("correction", answered=False)], 1, 0),
        ([said(), said("correction"), said("complaint")], 1, 0),
        ([said(), said("correction"), said("new_task"), said("complaint")], 1, 1),
        ([said(interrupted=True, answered=False, tokens=9), said("correction")], 1, 1),
    ],
)
def test_steerability(turns, trigger, success):
    found = outcomes(*turns)
    assert (found["steer_trigger"], found["steer_success"]) == (trigger, success)


def test_the_shares_make_the_score_and_completion():
    found = outcomes(said(), said("complaint"), said("confirm new_task"), said(status="error"))
    assert found["clean"] + found["reworked"] + found["failed"] == pytest.approx(1)
    assert found["score"] == pytest.approx(found["clean"] + found["reworked"] / 2)
    assert found["completion"] == pytest.approx(1 - found["failed"])
    assert 0.45 < found["completion"] < 0.5


@pytest.mark.parametrize(
    ("turns", "shortfall"),
    [
        ([said()], 0),
        ([said(), said("praise")], 0),
        ([said(), said("correction"), said("accept")], 0.5),
        ([said(), said("correction")], 1),
        ([said(answered=False)], 1),
        ([said(status="error")], 1),
    ],
)
def test_the_tuners_guard_follows_the_first_task(turns, shortfall):
    assert outcomes(*turns)["first_task_failed"] == shortfall


def test_a_task_with_an_unread_reply_is_not_scored_as_silent():
    assert "score" not in outcomes(said(), said(None))
    partly = outcomes(said(), said(None), said("new_task"), said("complaint"))
    assert (partly["complaint_tasks"], partly["tasks"], "first_task_score" in partly) == (1, 1, False)
    assert outcomes(said(None), said("praise"))["score"] == outcomes(said(), said("praise"))["score"]


@pytest.mark.parametrize(
    ("turns", "abandoned"),
    [
        pytest.param([said()], 0, id="answered"),
        pytest.param([said(answered=False)], 1, id="no answer"),
        pytest.param([said(answered=False), said("praise new_task")], 0, id="praised without an answer"),
        pytest.param([said(), said("complaint")], 0, id="tried again"),
        pytest.param([said(), said("complaint new_task")], 1, id="objected and moved on"),
        pytest.param([said(interrupted=True, tokens=9, task_id="a"), said(task_id="b")], 1, id="interrupted"),
    ],
)
def test_abandonment(turns, abandoned):
    assert outcomes(*turns)["abandoned_tasks"] == abandoned


@pytest.mark.parametrize(
    ("calls", "loops"),
    [
        ([("a", 1, "model")] * 3, 1),
        ([("a", 1, None)] * 4, 1),
        ([("a", 1, "environment")] * 4, 0),
        ([("a", 1, "expected")] * 3, 0),
        ([("a", 1, "model"), ("b", 1, "model"), ("a", 1, "model")], 0),
        ([("a", 1, "model")] * 2 + [("a", 0, None), ("a", 1, "model")], 0),
        ([(None, 1, "model")] * 3, 0),
    ],
)
def test_a_loop_is_one_call_failing_three_times(calls, loops):
    tools = [run("make", code, fault, call_hash=key) for key, code, fault in calls]
    assert outcomes(said("", *tools))["loop_tasks"] == loops


def test_raw_net_signal_counts_each_kind_once_a_task_and_recovered_errors_too():
    first = [said("", run("ls", 2), run("ls", 2), run("ls")), said("correction"), said("correction")]
    assert outcomes(*first)["net_signal"] == -2
    assert outcomes(*first, said("praise confirm new_task"), said("praise"))["net_signal"] == 1


def test_commands_until_recovery_count_from_the_first_failure():
    found = outcomes(
        said("", run("ls", 2), run("grep", 1, "expected"), run("ls", 2), run("ls"), run("git", 1))
    )
    assert (found["recovery_commands"], found["recoveries"]) == (3, 1)
    assert (found["exit_zero_commands"], found["commands"]) == (1, 5)


def test_turns_until_a_correction_held():
    found = outcomes(said(), said("correction"), said("complaint"), said("confirm"))
    assert (found["steer_turns"], found["steered_tasks"]) == (2, 1)
    assert outcomes(said(), said("correction", answered=False))["steered_tasks"] == 0


def test_tokens_come_from_tasks_whose_every_answer_was_counted():
    found = outcomes(said(tokens=10), said(tokens=20), said("new_task", tokens=5), said())
    assert (found["tokens"], found["token_tasks"]) == (30, 1)
    assert not {"tokens", "token_tasks"} & outcomes(said()).keys()
