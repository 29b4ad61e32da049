"""The gap across a date, and when it counts as a change."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from netlift_estimator._analysis.before_after import before_and_after
from netlift_estimator._model.metric import Metric, given_as
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import METRICS
from tests.support.timelines import ROUGH, START, UNCHANGED, World, rates, sessions_of

AT = START + timedelta(days=30)
CSAT = Metric("csat", "CSAT", "level", "", given_as("csat"), group="team", unit="stars")


def row(day, score=0.5, **fields):
    outcomes = {"score": score} | fields.pop("outcomes", {})
    return SessionRow(
        "agent", f"{day}", {}, outcomes, start=START.timestamp() + (day + 0.5) * 86400, **fields
    )


def compared(rows, headline="net_improvement", young=()):
    return before_and_after(SessionTable.of("agent", rows, young), AT, [*METRICS.values(), CSAT], headline)


@pytest.mark.accuracy
@pytest.mark.parametrize("name", ["good and bad days", "a trend of 10 points", "all at once", "turn times"])
def test_time_alone_seldom_passes_for_a_change(name):
    answered, changed, _ = rates(UNCHANGED[name], 40)
    assert answered == 1
    assert changed <= 0.1


@pytest.mark.accuracy
def test_a_real_step_is_found_and_covered():
    _, found, covered = rates(World(step=0.3, **ROUGH), 40)
    assert found >= 0.7
    assert covered >= 0.9


@pytest.mark.parametrize("field", ["project", "task_type", "user"])
def test_a_move_to_easier_work_is_no_change(field):
    easy = [(day % 5 == 0) != (day >= 30) for day in range(60)]
    [score] = compared(
        [row(day, 0.9 if e else 0.4, **{field: "ab"[e]}) for day, e in enumerate(easy)]
    ).changes
    assert (score.finding, score.before, score.after) == ("within", pytest.approx(0.65), pytest.approx(0.65))


def test_a_steady_climb_is_no_change():
    [score] = compared([row(at / 4, at / 240) for at in range(240)]).changes
    assert (score.finding, score.gap) == ("within", pytest.approx(0.5, abs=0.01))


def test_other_dates_do_not_see_the_step():
    [score] = compared([row(day, 0.2 + 0.6 * (day >= 30)) for day in range(60)]).changes
    assert score.finding == "beyond"
    assert {each.date > "2026-01-31" for each in score.other_dates} == {False, True}
    assert [each.gap for each in score.other_dates] == pytest.approx([0] * len(score.other_dates))


def test_a_step_is_not_beyond_a_larger_one_at_another_date():
    [score] = compared(
        [row(at / 9, 0.1 + 0.5 * (at >= 130) + 0.1 * (at >= 266)) for at in range(540)]
    ).changes
    assert score.finding == "within"
    assert max(each.gap for each in score.other_dates) == pytest.approx(0.5, abs=0.03)


def test_old_projects_are_left_out_though_they_are_most():
    old = [row(day / 4, 0.1, project="old") for day in range(100)]
    result = compared([*old, *(row(day, project="shop") for day in range(60))])
    assert result.left_out.one_sided == {"project": {"old": 100}}
    assert (result.changes[0].sessions, result.changes[0].gap) == ((30, 30), pytest.approx(0))


def test_projects_that_never_recur_are_kept_and_not_adjusted_for():
    result = compared([row(day, project=f"p{day // 3}") for day in range(60)])
    assert (result.not_adjusted_for, result.changes[0].sessions) == (["project"], (30, 30))


def test_a_project_that_changed_with_the_date_withholds_the_answer():
    [score] = compared(
        [row(day, 0.2 + 0.6 * (day >= 30), project=str(day >= 30)) for day in range(60)]
    ).changes
    assert (score.finding, score.lower) == ("unknown", None)
    assert score.reason == "the project changed at the same time"


@pytest.mark.parametrize("late", [[30, 31, 32], [30 + at / 100 for at in range(40)]])
def test_few_sessions_or_days_give_no_interval(late):
    [score] = compared([*map(row, range(30)), *(row(day, 1) for day in late)]).changes
    assert (score.finding, score.gap, score.lower) == ("unknown", pytest.approx(0.5), None)
    assert "8 sessions on 3 days" in score.reason


def test_sessions_that_belong_to_neither_side_are_counted():
    others = [replace(row(1), start=None), row(29, 0, end=AT.timestamp() + 1)]
    result = compared([*map(row, range(60)), *others], young=[row(60)])
    left_out = result.left_out
    assert (result.sessions, left_out.undated, left_out.straddling, left_out.young) == ((30, 30), 1, 1, 1)


def test_a_teams_outcome_is_withheld_while_the_later_ones_are_missing():
    def rated(last):
        return [row(day, outcomes={"csat": 3 + (day >= 30)} if day < last else {}) for day in range(60)]

    [_, csat] = compared(rated(60)).changes
    assert (csat.metric, csat.finding, csat.gap) == ("csat", "beyond", pytest.approx(1))
    [csat] = compared(rated(45), "csat").changes
    assert csat.finding == "unknown"
    assert csat.reason == "it is known for 100% of the sessions before and 50% of those after"


def test_rates_and_times_are_of_tasks_and_turns():
    def one(day):
        tasks, slow = 1 + 2 * (day % 2), 1 + (day >= 30)
        outcomes = {"tasks": tasks, "correction_tasks": slow - 1, "cost": 0.5 * slow}
        return row(day, outcomes=outcomes, turn_seconds=(10.0 * slow, 20.0 * slow, 900.0))

    found = {each.metric: (each.before, each.after) for each in compared(list(map(one, range(60)))).changes}
    assert found["correction_share"] == pytest.approx((0, 0.5))
    assert found["cost_per_session"] == pytest.approx((0.5, 1))
    assert found["turn_time_median"] == (20, 40)


def test_a_runaway_session_is_capped():
    rows = [row(at / 5, outcomes={"cost": 9000 if at == 200 else 2}) for at in range(300)]
    [cost, *_] = compared(rows, "cost_per_session").changes
    assert (cost.gap, cost.cap, cost.above_cap, cost.finding) == (pytest.approx(0), 2, 1, "within")


def test_an_interval_never_implies_a_cost_below_nothing():
    rows = [row(day, outcomes={"cost": 50 if day % 9 == 0 and day < 30 else 1}) for day in range(60)]
    [cost, *_] = compared(rows, "cost_per_session").changes
    assert (cost.after, cost.upper) == pytest.approx((1, 1))


def test_the_order_of_the_sessions_makes_no_difference():
    rows = sessions_of(World(**ROUGH), 0)
    assert compared(rows).changes[0].lower == pytest.approx(
        compared(random.Random(0).sample(rows, len(rows))).changes[0].lower
    )
