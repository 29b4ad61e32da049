"""How far the bounds on the nuisance models' samples move an estimate from 300,000 sessions."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis.covariates import Covariates
from netlift_estimator._stats import propensity, shares, trees
from netlift_estimator._stats.comparison import compare
from netlift_estimator._stats.scores import cross_fit
from simulation.outcomes import World, draw
from tests.validation.accuracy import expect

pytestmark = pytest.mark.validation

SESSIONS, RUNS = 300_000, 4
ROUTED = World(SESSIONS, SESSIONS // 5, (0.02, 0.01, -0.01, -0.02), randomised=0, routing=1.5)
WORLDS = {
    "routed by difficulty": ROUTED,
    "two arms": replace(ROUTED, effects=(0.01, -0.01)),
    "shares that shift": replace(ROUTED, shift=1.0, trend=0.2),
    "routed by a product": replace(ROUTED, crossed=True),
    "barely routed by a product": replace(ROUTED, crossed=True, routing=0.03),
    "randomised, with a product": replace(ROUTED, crossed=True, randomised=1),
}
BOUNDS = [
    (propensity, "MOST_PER_ARM"),
    (trees, "MOST_SCREENED"),
    (trees, "MOST_SCREENED_FOR_SHARE"),
    (shares, "MOST_SINGLE"),
]


def effects(world, seed):
    """With idle covariates, some of them rare, and the stretches of time that a report would add."""
    study, random = draw(world, seed).study(), np.random.default_rng([seed, 1])
    order = np.argsort(study.time)
    study = type(study)(*(getattr(study, name)[order] for name in study.__slots__))
    stretches = Covariates()
    stretches.add_stretches(study.time, np.where(study.randomised, -1, study.arm), study.user)
    idle = random.random((SESSIONS, 10)) < np.geomspace(0.5, 0.001, 10)
    study = replace(study, covariates=np.column_stack([study.covariates, idle, *stretches.columns]))
    comparison, refusals = compare(cross_fit(study))
    assert not refusals
    return comparison.effect(0).value, comparison.standard_error(comparison.effect(0))


@pytest.mark.parametrize("case", WORLDS)
def test_bounded_fits_stay_within_a_tenth_of_a_standard_error(case, monkeypatch):
    with threadpool_limits(1):
        bounded = np.array([effects(WORLDS[case], seed) for seed in range(RUNS)])
        for module, name in BOUNDS:
            monkeypatch.setattr(module, name, SESSIONS)
        whole = np.array([effects(WORLDS[case], seed) for seed in range(RUNS)])
    moved = np.abs(bounded[:, 0] - whole[:, 0]) / whole[:, 1]
    expect(
        f"Bounded fits: {case} ({RUNS} runs)",
        ("root mean square move, in standard errors", np.sqrt((moved**2).mean())),
        ("largest move", moved.max(), "<=", 0.1),
        ("largest change of a standard error", np.abs(bounded[:, 1] / whole[:, 1] - 1).max(), "<=", 0.02),
    )
