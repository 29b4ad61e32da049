import random
from collections import Counter
from dataclasses import replace
from statistics import pvariance

import pytest

from netlift_estimator._analysis.head_to_head import compared_metrics, head_to_head
from netlift_estimator._analysis.question import Question
from netlift_estimator._analysis.switching import answered
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT
from tests.support.arms import DAY, RESOLVED, START, reactions, sessions, succeeding

SCORE = Question([NET_IMPROVEMENT])


def answer(rows, margin, question=SCORE, pair=("small", "large")):
    table = rows if not isinstance(rows, list) else tables_of(rows)[0]
    return answered(head_to_head(table, "model", *pair, question), compared_metrics(question)[0], margin)


@pytest.mark.parametrize(
    ("small", "decision", "opening"),
    [
        (0.8, "no_worse", "small is no worse than large by 5 points ("),
        (0.75, "wait", "Wait: it is not yet known whether small is no worse than large by 5 points ("),
        (0.65, "worse", "small is worse than large by more than 5 points ("),
    ],
)
def test_the_margin_is_in_points(small, decision, opening):
    found = answer(sessions(6000, succeeding(large=0.8, small=small)), 5)
    assert found.decision == decision
    assert found.text.startswith(opening)
    assert "with cost and latency unknown" in found.text


def test_one_sentence_holds_quality_cost_and_latency():
    def outcomes(draw, arm, _):
        return {"score": draw.random() < 0.8, "cost": draw.uniform(0.04, 0.06) / (5 if arm == "small" else 1)}

    rows = sessions(6000, outcomes)
    for at, row in enumerate(rows):
        row.turn_seconds = ((3 if row.assignments["model"].arm == "small" else 2) + at % 3 / 10,)
    text = answer(rows, 5, Question()).text
    assert "at a fifth of the cost ($0.0" in text
    assert text.endswith("and with higher latency (median turn 3.10 s against 2.10 s).")
    assert "at 5.0 times the cost" in answer(rows, 5, Question(), ("large", "small")).text


def test_the_margin_of_an_amount_is_in_its_unit_and_follows_its_direction():
    rows = sessions(3000, lambda draw, arm, _: draw.uniform(1, 3) + (arm == "small"))
    minutes = replace(NET_IMPROVEMENT, unit="minutes", capped=True, better="lower")
    assert [answer(rows, margin, Question([minutes])).decision for margin in (0.5, 2)] == [
        "worse",
        "no_worse",
    ]
    assert answer(rows, 0, Question([replace(minutes, better="higher")])).decision == "no_worse"
    with pytest.raises(InputError, match="which way is better"):
        answer(rows, 1, Question([replace(minutes, better=None)]))


def test_a_wait_says_for_how_long_or_for_how_many_sessions():
    rows = sessions(2000, succeeding(large=0.8, small=0.8))
    found = answer(rows, 3)
    assert found.days_left == pytest.approx(found.sessions_left / 500, rel=0.01)
    assert "away at 500 sessions a day" in found.text
    undated = answer([replace(row, start=None) for row in rows], 3)
    assert (undated.days_left, "sessions away" in undated.text) == (None, True)
    variance = pvariance(row.outcomes["score"] for row in rows[:120])
    early = answer(rows[:120], 3)
    assert (early.decision, early.sessions_left) == (
        "wait",
        pytest.approx(4 * variance * ((3.2 + 0.84) / 0.03) ** 2, rel=0.05),
    )


def test_no_wait_is_promised_where_the_outcome_goes_missing_unequally():
    def outcomes(draw, arm, _):
        return {"outcome:resolved": None if draw.random() < 0.2 * (arm == "small") else draw.random() < 0.8}

    found = answer(sessions(6000, outcomes), 50, Question([RESOLVED], "resolved"))
    assert (found.decision, found.days_left) == ("wait", None)
    assert "Waiting alone will not settle it. It is missing for" in found.text


def test_an_arm_whose_users_leave_in_silence_is_not_passed_as_no_worse():
    def outcomes(draw, arm, _):
        approved, silent = (
            draw.random() < (0.1 if arm == "small" else 0.2),
            draw.random() < (0.7 if arm == "small" else 0.4),
        )
        return {
            "score": draw.random() < (0.795 if arm == "small" else 0.8),
            "approved": approved,
            "silent": silent,
            "misreading": 0,
        }

    found = answer(sessions(8000, outcomes, seed=1), 5)
    assert found.differences[0].lower > -0.05 or found.differences[0].value > 0
    assert found.decision == "wait"
    assert "say less and approve less" in found.text


def test_two_generations_are_chained_through_the_arm_that_both_met():
    rates = succeeding(anchor=0.6, old=0.5, new=0.7)
    early = sessions(1500, rates, arms=("anchor", "old"), randomised=False)
    late = sessions(1500, rates, arms=("anchor", "new"), randomised=False, seed=1)
    found = answer(
        early + [replace(row, start=row.start + 3 * DAY) for row in late], None, pair=("new", "old")
    )
    [gap] = found.differences
    assert 0.1 < gap.lower < 0.2 < gap.upper < 0.3
    assert "chained" in gap.caveats
    assert "They did not run side by side" in found.text

    apart = [
        replace(row, assignments={"model": Assignment("old" if at < 700 else "new")})
        for at, row in enumerate(early)
    ]
    assert answer(apart, None, pair=("new", "old")).differences[0].refusal == "no_shared_period"


@pytest.mark.parametrize(
    "runs", [pytest.param(2, marks=pytest.mark.accuracy), pytest.param(100, marks=pytest.mark.validation)]
)
def test_daily_looks_seldom_pass_an_arm_at_the_margin_and_wait_about_as_long_as_they_say(runs):
    def looks(seed, small):
        [table] = tables_of(sessions(8400, succeeding(large=0.8, small=small), seed=seed, per_day=300))
        for day in range(1, 29):
            yield (found := answer(table.take(table.start < START + day * DAY), 4))
            if found.decision != "wait":
                return

    at_margin = [list(looks(seed, 0.76))[-1].decision for seed in range(runs)]
    equal = [list(looks(seed, 0.8)) for seed in range(runs)]
    passed = sum(each[-1].decision == "no_worse" for each in equal)
    ratios = sorted((len(each) - 5) / each[4].days_left for each in equal if len(each) > 5)
    print(
        f"\nA margin of 4 points ({runs} runs): at the margin, {Counter(at_margin)}; equal, no worse in "
        f"{passed}, after {ratios[len(ratios) // 2]:.2f} times the fifth day's forecast"
    )
    assert at_margin.count("wait") >= 0.95 * runs
    assert passed >= 0.85 * runs
    assert runs < 10 or 2 / 3 < ratios[len(ratios) // 2] < 3 / 2


def test_cost_per_success_goes_by_the_teams_own_measure_of_success():
    def outcomes(draw, arm, _):
        return {
            "cost": 1,
            "successful_tasks": 0.5,
            "outcome:resolved": draw.random() < (0.8 if arm == "small" else 0.25),
        }

    def per_success(headline):
        question = Question([*METRICS.values(), RESOLVED], headline)
        found = answer(sessions(4000, outcomes), None, question).differences
        return next(each.levels for each in found if each.metric == "cost_per_successful_task")

    assert per_success("resolved") == pytest.approx({"small": 1 / 0.8, "large": 1 / 0.25}, rel=0.1)
    assert per_success("net_improvement") == pytest.approx({"small": 2, "large": 2})


@pytest.mark.parametrize("randomised", [True, False])
def test_an_arm_that_sticks_to_its_users_undeclared_is_not_adjusted_away(randomised):
    draw, rows = random.Random(0), []
    for user in sessions(600, lambda *_: 0, randomised=randomised, per_day=100):
        level = draw.uniform(0.4, 0.8) - 0.05 * (user.assignments["model"].arm == "small")
        for at in range(6):
            outcomes = {"score": level + draw.uniform(-0.05, 0.05)}
            rows.append(
                replace(
                    user, id=f"{user.id}/{at}", user=user.id, start=user.start + at * DAY, outcomes=outcomes
                )
            )
    [gap] = answer(rows, 2).differences
    # Users' levels have a standard deviation of 0.115, and there are 300 in each arm.
    assert gap.upper - gap.value == pytest.approx(1.96 * 0.115 * (2 / 300) ** 0.5, rel=0.15)
    assert gap.lower < -0.05 < gap.upper


@pytest.mark.parametrize(
    ("cost", "said"),
    [
        (lambda draw: 90 if draw.random() < 0.002 else 0.02, "at a cost that runaway sessions decide ($0."),
        (
            lambda draw: None if draw.random() < 0.4 else 0.02,
            "at a cost that is unknown for too many sessions",
        ),
    ],
)
def test_no_saving_is_claimed_that_the_rest_of_the_bill_could_undo(cost, said):
    def outcomes(draw, arm, _):
        return {
            "score": draw.random() < 0.8,
            "cost": cost(draw) if arm == "small" else draw.uniform(0.09, 0.11),
        }

    assert said in answer(sessions(4000, outcomes), 10, Question()).text


def test_no_worse_says_when_it_rests_on_fewer_objections():
    rows = sessions(2000, reactions({"large": 0.3, "small": 0.1}, {"large": 0.1, "small": 0.1}))
    assert "The lead of small is only fewer objections" in answer(rows, 2).text
