"""Intervals and verdicts with busy users, lost sessions and repeated looks, through the whole analysis."""

import numpy as np
import pytest

from netlift_estimator._analysis import analyse
from netlift_estimator._model.results import REVERSED
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from simulation.outcomes import World, simulate
from tests.support.analysis import report_on
from tests.validation.accuracy import Errors, expect, headlines

pytestmark = pytest.mark.validation

ROBOT = {"sessions": 6_000, "users": 600, "heavy_user": 0.5, "taste": 0.1}


def report(rows):
    return report_on(rows, metrics=[NET_IMPROVEMENT])


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("60 users with 140 sessions each", {"sessions": 8_400, "users": 60, "taste": 0.1}),
        ("One user sends half", ROBOT),
        ("One user sends half, and hard tasks go to good models", ROBOT | {"randomised": 0, "routing": 1}),
    ],
)
def test_busy_users_are_covered(case, options):
    world, errors = World(effects=(0.04, 0.0, -0.04), **options), Errors()
    for seed in range(200):
        errors.add_estimates(headlines(report(simulate(world, seed))), world.net_improvement)
    expect(
        f"{case} (200 runs)",
        ("bias", errors.bias, "<", 0.4),
        ("coverage, %", errors.coverage, ">=", 92),
        ("runs with any refusal, %", errors.refused, "<", 1),
    )


def test_daily_looks_at_busy_users_raise_no_alarm():
    world = World(sessions=8_400, users=60, effects=(0.0, 0.0), taste=0.05, heavy_user=0.2)
    alarms, errors = [], Errors()
    for seed in range(100):
        [table] = tables_of(simulate(world, seed))
        day = (table.start - table.start.min()) / 86_400
        looks = [analyse([table.take(day < end)], metrics=[NET_IMPROVEMENT]) for end in range(3, 29)]
        alarms.append(any(each.alarm for one in looks for each in (*one.laggards, *one.splits, *one.drifts)))
        for one in looks:
            errors.add_estimates(headlines(one), world.net_improvement)
    expect(
        "Equal arms, 60 busy users, 26 daily looks (100 runs)",
        ("months with any alarm, %", 100 * np.mean(alarms), "<=", 5),
        ("coverage at a look, %", errors.coverage, ">=", 92),
    )


def test_a_steady_lead_is_hardly_ever_called_reversed():
    world = World(sessions=6_000, users=1_200, effects=(0.02, 0.01, 0.0, 0.0))
    called = [REVERSED in headlines(report(simulate(world, seed)))[0].caveats for seed in range(300)]
    expect("Steady effects, 4 models (300 runs)", ("called reversed, %", 100 * np.mean(called), "<=", 1))


def test_lost_sessions_make_no_wrong_winner_and_leave_a_wide_lead_standing():
    def runs(effects, lost):
        world = World(sessions=4_000, users=800, effects=effects)
        errors, wins, alarms = Errors(), [], []
        for seed in range(200):
            random = np.random.default_rng([seed, 1])
            rows = [
                row
                for row in simulate(world, seed)
                if row.assignments["model"].arm == "model-1" or random.random() >= lost(row.outcomes["score"])
            ]
            found = report(rows)
            errors.add_estimates(headlines(found), world.net_improvement)
            wins.append(headlines(found)[0].rank_upper == 1)
            alarms.append(any(each.alarm for each in found.splits))
        return 100 * np.mean(alarms), 100 * np.mean(wins), errors.coverage

    worse = runs((-0.02, 0.02), lambda score: 0.8 * (score < 0.5))
    equal = runs((0.0, 0.0), lambda score: 0.8 * (score < 0.5))
    better = runs((0.1, -0.1), lambda _: 0.2)
    expect(
        "One of two models loses sessions, of 4,000 (200 runs each)",
        ("4 points worse, most failures lost: alarm, %", worse[0], ">=", 95),
        ("  it wins, %", worse[1], "<=", 2.5),
        ("  coverage, %", worse[2], ">=", 95),
        ("equal, most failures lost: it wins, %", equal[1], "<=", 2.5),
        ("20 points better, 20% lost: alarm, %", better[0]),
        ("  it wins, %", better[1], ">=", 90),
    )
