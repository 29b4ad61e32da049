"""A failure that is not the model's costs it nothing. Expected values follow docs/scores.md."""

from dataclasses import replace

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Feedback, ToolCall
from netlift_estimator._outcomes.gaps import note_gaps_of
from netlift_estimator._outcomes.outcomes import outcome_of
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._outcomes.tasks import cut_tasks
from tests.outcomes import test_scores
from tests.outcomes.test_scores import run, said

BLAMELESS = [("expected", "refused"), ("environment", "timeout"), (None, "custom_exception")]
# Stored sessions may have neither a fault nor a kind.
BLAMED = [("model", "bad_request"), (None, None)]


def session(*turns, agent="shop", **more):
    return replace(test_scores.session(*turns, **more), agent=agent)


def outcomes(*turns, **more):
    return score_session(session(*turns, **more)).outcomes


def failure(fault, kind):
    return ToolCall("refund", 0, status="error", fault=fault, kind=kind, call_hash="a")


@pytest.mark.parametrize("cause", BLAMELESS)
def test_a_blameless_failure_changes_no_figure(cause):
    worked = [ToolCall("refund", 0) for _ in range(3)]
    assert outcomes(said("", *(failure(*cause) for _ in range(3)))) == outcomes(said("", *worked))


@pytest.mark.parametrize("cause", BLAMED)
def test_the_models_failure_lowers_reliability_but_not_the_score(cause):
    found = outcomes(said("", failure(*cause), ToolCall("track", 0)))
    assert (found["tool_success"], found["score"]) == (0.5, outcomes(said())["score"])


@pytest.mark.parametrize("cause", BLAMELESS)
def test_a_turn_that_it_ends_is_lost_and_reported_but_scored_as_if_answered(cause):
    crashed = said("", failure(*cause), status="error", answered=False)
    found, answered = outcomes(crashed), outcomes(said())
    assert (found["score"], found["tasks_failed"]) == (answered["score"], answered["tasks_failed"])
    assert (found["completion"], found["blocked"], answered["blocked"]) == (0, 1, 0)
    after_complaint = outcomes(said(), said("complaint", failure(*cause), status="error", answered=False))
    assert after_complaint["score"] == outcomes(said(), said("complaint"))["score"]
    (task,) = cut_tasks(session(crashed))
    assert outcome_of(task).lost
    note_gaps_of([session(crashed)], notes := Notes())
    assert any(message.startswith("1 task") and "as if answered" in message for message in notes.messages())


@pytest.mark.parametrize(
    "calls",
    [
        *([failure(*cause)] for cause in BLAMED),
        [failure(*BLAMELESS[1]), ToolCall("refund", 0)],
        [run("grep", 1, "expected")],
        [],
    ],
)
def test_any_other_crash_fails_the_task(calls):
    assert outcomes(said("", *calls, status="error"))["score"] == 0


def test_no_tool_ends_a_turn_of_claude_code():
    assert outcomes(said("", failure(*BLAMELESS[1]), status="error"), agent="claude-code")["score"] == 0


def test_a_vote_on_a_blocked_task_counts():
    crashed = said("", failure(*BLAMELESS[1]), status="error")
    assert outcomes(crashed, feedback=[Feedback("complaint", 9)])["score"] == 0


def test_an_earlier_turn_that_it_ended_is_no_rework():
    def score(*calls, **first):
        return outcomes(said("", *calls, **first), said("confirm"))["score"]

    assert score(failure(*BLAMELESS[1]), status="error") == score() > score(status="error")
