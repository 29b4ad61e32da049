"""Cases that rest on the choices of `analyse`: small teams, sticky arms, task types and warnings."""

import pytest

from netlift_estimator._model.results import ALL_TASKS
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from simulation.outcomes import World, simulate
from tests.support.analysis import report_on
from tests.validation.accuracy import Errors, expect, headlines

pytestmark = pytest.mark.validation

SMALL = {"sessions": 3_000, "users": 600, "effects": (0.05, 0.02, 0.0, -0.04)}


def reports(world, runs):
    return (report_on(simulate(world, seed), metrics=[NET_IMPROVEMENT]) for seed in range(runs))


@pytest.mark.parametrize(("basis", "randomised"), [("randomised", 1), ("adjusted", 0)])
def test_a_team_of_five_is_covered(basis, randomised):
    world = World(sessions=1_500, users=5, effects=(0.04, -0.04), randomised=randomised, routing=1)
    errors = Errors()
    for report in reports(world, 600):
        assert all("these users only" in each.caveats for each in headlines(report))
        errors.add_estimates(headlines(report), world.net_improvement)
    expect(f"5 users, 1,500 sessions, {basis} (600 runs)", ("coverage, %", errors.coverage, ">=", 92))


def test_arms_that_stick_to_users_are_covered():
    world, errors = World(**SMALL, sticky=True, taste=0.1), Errors()
    for report in reports(world, 150):
        errors.add_estimates(headlines(report), world.net_improvement)
    expect(
        "Arms stick to users: 4 models, 3,000 sessions (150 runs)",
        ("coverage, %", errors.coverage, ">=", 92),
        ("runs with any refusal, %", errors.refused, "<", 1),
    )


def test_each_task_type_gets_its_own_effect():
    world = World(**SMALL, typed=True)
    scales = {"debugging": 2, "writing": 0, ALL_TASKS: 1}
    errors = {name: Errors() for name in scales}
    for report in reports(world, 150):
        for name, scale in scales.items():
            truth = {arm: scale * effect for arm, effect in world.net_improvement.items()}
            errors[name].add_estimates(headlines(report, task_type=name), truth)
    expect(
        "Effects doubled in debugging and absent in writing: 4 models, 3,000 sessions (150 runs)",
        *((f"coverage, {name}, %", each.coverage, ">=", 92) for name, each in errors.items()),
    )


def test_a_model_whose_failed_tasks_are_retried_does_not_win_by_them():
    def share(retries, effects, holds):
        world = World(sessions=8_000, users=1_600, effects=effects, retries=retries)
        return 100 * sum(holds(headlines(report)[0]) for report in reports(world, 100)) / 100

    def wins(estimate):
        return estimate.rank_upper == 1

    expect(
        "Retries: 2 models, 8,000 sessions (100 runs each)",
        ("equal, one's failures all retried: it wins, %", share((1.0, 0.0), (0.0, 0.0), wins), "<=", 5),
        ("and 6 points better: it wins, %", share((1.0, 0.0), (0.03, -0.03), wins), ">=", 90),
        (
            "equal retries: any caveat, %",
            share((0.5, 0.5), (0.0, 0.0), lambda each: bool(each.caveats)),
            "<=",
            2,
        ),
    )
