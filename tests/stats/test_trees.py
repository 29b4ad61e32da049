"""Trees join the linear models only where they are needed."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from netlift_estimator import estimate
from netlift_estimator._analysis.fitting import _leading
from netlift_estimator._stats import propensity
from netlift_estimator._stats.scores import cross_fit
from netlift_estimator._stats.study import FOLDS, Study

SIZE = 2_000
RANDOM = np.random.default_rng(0)
COVARIATES = RANDOM.normal(size=(SIZE, 4))
TICKET, NOISE = RANDOM.random(SIZE), RANDOM.normal(size=(SIZE, 3))
_, A, B, C = COVARIATES.T
CROSSED = (A * B > 0) * 1.0


def study(chance, *outcomes, logged=np.nan):
    return Study(
        arm=(chance > TICKET) * 1,
        outcomes=np.column_stack(outcomes) + 0.3 * NOISE[:, : len(outcomes)],
        covariates=COVARIATES,
        logged=np.full((SIZE, 2), logged),
        user=np.arange(SIZE),
        fold=np.arange(SIZE) % FOLDS,
        time=np.full(SIZE, np.nan),
        importance=np.ones(SIZE),
    )


def missed(predicted, truth):
    return np.mean((predicted - truth) ** 2) / truth.var()


def test_linear_routing_and_outcomes_get_no_trees():
    fit = cross_fit(study(expit(A), A - B))
    assert (fit.chances.trees, fit.flexible, fit.refusals) == (None, (), {})


def test_a_randomised_linear_study_does_not_import_scikit_learn():
    program = (
        "import sys; from simulation.outcomes import World, draw;"
        "from netlift_estimator._stats.scores import cross_fit;"
        "print(len(cross_fit(draw(World(), 0).study()).regressions[0].arms), 'sklearn' in sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["8", "False"]


@pytest.mark.parametrize(
    "hard", [CROSSED, A + B - C > 0.5, abs(A - 0.2) < 0.2], ids=["product", "sum", "narrow band"]
)
def test_a_rule_is_learnt_by_both_models(hard):
    chance = 0.15 + 0.7 * hard
    fit = cross_fit(study(chance, hard))
    assert missed(fit.chances.probability[:, 1], chance) < 0.2
    assert missed(fit.predictions(0, [1])[:, 0], hard) < 0.2


def test_other_outcomes_share_the_first_leading_ones_trees_and_a_second_gets_its_own():
    fit = cross_fit(study(0.5, -CROSSED, CROSSED, C > 1, logged=0.5), leading=[1, 2])
    for outcome, truth in enumerate((-CROSSED, CROSSED, C > 1)):
        assert missed(fit.predictions(outcome, [0])[:, 0], truth) < 0.1


def test_the_score_leads_before_cost_and_a_teams_outcomes():
    assert _leading(["tasks", "cost", "score", "outcome:csat"]) == [2, 1, 3]
    assert _leading(["tasks", "bash_success"]) == [0]


def test_trees_leave_the_linear_covariates_alone():
    assert not cross_fit(study(0.15 + 0.7 * CROSSED, A), linear=[1]).chances.flexible


def test_no_prediction_uses_the_outcomes_of_its_own_fold():
    before = study(0.5, CROSSED, logged=0.5)
    held_out = before.fold == 0
    spiked = before.outcomes + (held_out & (np.arange(SIZE) % 2 == 0) & (A > 1))[:, None]
    one, other = (
        cross_fit(each).predictions(0, [0])[held_out] for each in (before, replace(before, outcomes=spiked))
    )
    assert np.abs(one - other).mean() < 0.02


def test_a_rule_that_fixes_the_arm_is_refused_and_named():
    refusals = cross_fit(study(CROSSED, CROSSED)).refusals
    assert {(each.code, each.covariate in (1, 2)) for each in refusals.values()} == {("no_overlap", True)}
    assert len(refusals) == 2


def test_the_balance_check_sees_a_rule_that_the_weights_ignore(monkeypatch):
    monkeypatch.setattr(propensity, "_log_loss", lambda *_: 0.0)
    refusals = cross_fit(study(0.15 + 0.7 * CROSSED, CROSSED)).refusals
    assert [(each.code, each.covariate in (1, 2)) for each in refusals.values()] == [("imbalance", True)] * 2


def test_the_order_of_rows_does_not_move_an_estimate_with_trees():
    routed = study(0.15 + 0.7 * CROSSED, CROSSED)
    frame = pd.DataFrame({"arm": routed.arm, "y": routed.outcomes[:, 0] > 0.5, "a": A, "b": B})
    one, other = (
        estimate(each, arm="arm", outcome="y", covariates=["a", "b"])
        for each in (frame, frame.sample(frac=1, random_state=0))
    )
    assert abs(one.value[0]) < 0.03 < abs(one.naive[0])
    pd.testing.assert_frame_equal(one, other, check_exact=True)
