"""Ramps and races against known truth. Seeds count up from 0; `-m validation -s` prints the full runs."""

import numpy as np
import pytest

from netlift_estimator._stats.promotion import Plan, Sample, decide
from netlift_estimator._stats.race import losers, share_of_all, winner
from netlift_estimator._stats.ramp import STEPS, Traffic, judge_ramp

pytestmark = pytest.mark.accuracy

FAILED, USERS, BETWEEN_RUNS = 0.24, 4000, 500


def runs(quick):
    return pytest.mark.parametrize("runs", [quick, pytest.param(200, marks=pytest.mark.validation)])


def mostly(runs):
    return 0.9 if runs >= 200 else 0.7


def sessions(rng, temper, change):
    """Each one's user, and whether it failed."""
    user = rng.integers(USERS, size=len(change))
    return user, (rng.random(len(change)) < FAILED * (1 + 0.625 * temper[user]) + change) * 1.0


def ramp(seed, loss, dearer=1.0, tool=0.0, most=100_000):
    """The verdict, the largest share that the challenger had, and the sessions."""
    rng, step, parts = np.random.default_rng(seed), 0, []
    temper = rng.uniform(-1, 1, USERS)
    while len(parts) * BETWEEN_RUNS < most:
        chance = np.full(BETWEEN_RUNS, STEPS[step])
        got = rng.random(BETWEEN_RUNS) < chance
        cost = rng.lognormal(0, 1, BETWEEN_RUNS) * np.where(got, dearer, 1)
        parts.append(
            (got, chance, *sessions(rng, temper, loss * got), cost, rng.binomial(3, 0.04 + tool * got) / 3)
        )
        got, chance, user, failed, cost, calls = map(np.concatenate, zip(*parts, strict=True))
        traffic = Traffic(got, chance, user, np.ones(len(got), bool), 1 - failed, cost, {"search": calls})
        verdict = judge_ramp(traffic, STEPS[step], STEPS[step + 1], 0.03, 0.1).verdict
        step += verdict == "grow"
        if verdict == "roll back" or STEPS[step] == 1:
            break
    return verdict, STEPS[step], len(got)


def ramps(title, runs, **world):
    verdict, share, count = map(np.array, zip(*(ramp(seed, **world) for seed in range(runs)), strict=True))
    early, done = np.mean((verdict == "roll back") & (share < 0.25)), np.mean(share == 1)
    print(
        f"\n{title}: rolled back {np.mean(verdict == 'roll back'):.1%}, under a quarter {early:.1%}, ", end=""
    )
    print(
        f"completed {done:.1%}; median {np.median(count):,.0f} sessions, 90%: {np.quantile(count, 0.9):,.0f}"
    )
    return early, done


@runs(10)
def test_a_worse_challenger_is_rolled_back_before_it_has_a_quarter(runs):
    assert ramps("10 points worse", runs, loss=0.1)[0] >= 0.95


@runs(10)
def test_an_equal_challenger_completes_its_ramp(runs):
    assert ramps("Equal", runs, loss=0)[1] >= mostly(runs)


@runs(5)
def test_a_challenger_at_the_margin_seldom_completes(runs):
    assert ramps("3 points worse", runs, loss=0.03, most=30_000)[1] <= 0.05


@runs(5)
@pytest.mark.parametrize("harm", [{"dearer": 1.5}, {"tool": 0.1}], ids=["cost", "tool"])
def test_other_harm_is_rolled_back(runs, harm):
    assert ramps(harm, runs, loss=0, **harm)[1] == 0


def test_any_cost_is_past_the_margin_of_a_free_incumbent():
    got, ones = np.arange(600) % 2 == 0, np.ones(600)
    traffic = Traffic(got, ones / 2, np.arange(600), ones > 0, ones, 5.0 * got)
    assert judge_ramp(traffic, 0.5, 1, 0.03, 0.1).verdict == "roll back"


def test_a_step_with_few_users_who_keep_their_arm_is_passed_by_their_sessions():
    user = np.arange(8000) % 400
    outcome = (np.random.default_rng(0).random(8000) < 0.76) * 1.0
    traffic = Traffic(user < 20, np.full(8000, 0.05), user, np.arange(8000) < 400, outcome)
    assert judge_ramp(traffic, 0.05, 0.1, 0.03, 0.1).verdict == "grow"


def race(seed, changes):
    """The winner's place or None, and the sessions."""
    rng, plan = np.random.default_rng(seed), Plan(len(changes))
    temper, left, parts = rng.uniform(-1, 1, USERS), list(range(1, len(changes) + 1)), []
    while left:
        total = share_of_all(len(left))
        arm = rng.choice([0, *left], BETWEEN_RUNS, p=[1 - total, *[total / len(left)] * len(left)])
        own = np.full(BETWEEN_RUNS, total / len(left) / (1 - total + total / len(left)))
        parts.append((arm, own, *sessions(rng, temper, np.take([0, *changes], arm))))
        arm, own, user, failed = map(np.concatenate, zip(*parts, strict=True))
        looks = {}
        for each in left:
            rows = (arm == 0) | (arm == each)
            chances, y = np.column_stack([1 - own[rows], own[rows]]), failed[rows]
            found = decide(plan, Sample((arm[rows] > 0) * 1, chances, user[rows].tolist(), y, y, y))
            looks |= {each: found} if found.verdict in ("continue", "promote") else {}
        if best := winner(looks):
            return best, len(arm)
        left = [each for each in looks if each not in losers(plan, looks)]
    return None, len(arm)


def races(title, runs, changes):
    best, count = zip(*(race(seed, changes) for seed in range(runs)), strict=True)
    first, none = best.count(1) / runs, best.count(None) / runs
    print(f"\n{title}: the first wins {first:.1%}, none {none:.1%}; mean {np.mean(count):,.0f} sessions")
    return first, none, np.mean(count)


@runs(4)
def test_the_one_that_helps_wins_sooner_than_by_tests_in_turn(runs):
    wins, _, together = races("One of five helps", runs, [-0.05, 0, 0, 0, 0])
    helpful, idle = (races(f"One test, of {change}", runs, [change])[2] for change in (-0.05, 0))
    print(f"In turn, with the helpful one third: {2 * idle + helpful:,.0f}; four idle tests: {4 * idle:,.0f}")
    assert wins >= mostly(runs)
    assert together < 2 * idle + helpful


@runs(2)
def test_none_that_does_not_help_is_promoted(runs):
    assert races("None of five helps", runs, [0] * 5)[1] >= 0.95
