"""The shortcuts that keep many sessions cheap, against the long way round."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from netlift_estimator._analysis import analyse
from netlift_estimator._analysis.history import history_of
from netlift_estimator._model.table import tables_of
from netlift_estimator._stats import propensity, ridge, shares
from netlift_estimator._stats.columns import Standardised
from netlift_estimator._stats.groups import in_order_of
from netlift_estimator._stats.multinomial import Multinomial
from netlift_estimator._stats.scores import Fit, cross_fit
from netlift_estimator._stats.subsample import subsample
from simulation.outcomes import World, draw


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_multinomial_regression_is_scikit_learns(random, classes):
    covariates, weight = random.normal(size=(500, 3)), random.uniform(0.5, 2, 500)
    label = (random.gumbel(size=(500, classes)) + covariates[:, :1] * np.arange(classes)).argmax(axis=1)
    newer = "alpha" in LogisticRegression().get_params()
    peer = LogisticRegression(**{"alpha": 10} if newer else {"C": 0.1}).fit(covariates, label, weight)
    found = Multinomial.fitted(covariates, label, weight, 10).probabilities(covariates)
    assert found == pytest.approx(peer.predict_proba(covariates), abs=1e-6)


def test_a_ridge_with_leaves_is_scikit_learns_on_their_columns(random):
    study = draw(World(3_000, 30, (0, 0), crossed=True), 0).study()
    _, side, slant, _ = study.covariates.T
    arm = (random.random(3_000) < 0.15 + 0.7 * (side * slant > 0)) * 1
    user = np.arange(3_000)
    study = replace(study, arm=arm, logged=study.logged * np.nan, user=user, importance=1 + user % 2 / 2)
    covariates = Standardised(study.covariates, study.importance)
    trees = cross_fit(study).chances.trees
    design = ridge.Design(study, covariates)
    outcome = study.outcomes[:, 0]
    found = design.unsorted(ridge.Ridge(design, [0, 1], [trees]).predictions(outcome[design.order], [1]))

    leaves = np.empty((3_000, trees.width(2)))
    trees.fill(leaves, 2, user)
    columns, held_out = np.hstack([covariates.at(user), leaves]), study.fold == 2
    training = ~held_out & (arm == 1)
    peer = Ridge(50).fit(columns[training], outcome[training], study.importance[training])
    assert trees.leaves[2]
    assert found[held_out, 0] == pytest.approx(peer.predict(columns[held_out]))


@pytest.mark.parametrize("step", [1, 86_400], ids=["times", "dates"])
def test_a_subsample_keeps_its_sessions_as_the_window_moves(random, step):
    time = 1.7e9 + np.sort(random.random(20_200)) * 100 * 86_400 // step * step
    before, after = (subsample(np.arange(start, start + 20_000), time, 2_000) for start in (0, 200))
    assert len(before) == len(after) == 2_000
    assert len(np.intersect1d(before, after)) > 1_940
    assert np.bincount(before // 5_000) == pytest.approx([500] * 4, rel=0.15)


def test_a_bounded_regression_keeps_each_arms_share_and_the_routing(random, monkeypatch):
    monkeypatch.setattr(propensity, "MOST_PER_ARM", 1_500)
    study = draw(World(20_000, 20_000, (0, 0), randomised=0), 0).study()
    chance = expit(study.covariates[:, 1] - 2)
    study = replace(study, arm=(random.random(20_000) < chance) * 1)
    assert np.abs(cross_fit(study).chances.probability[:, 1] - chance).mean() < 0.01


def test_a_change_of_shares_among_many_sessions_is_dated_closely(random):
    place = np.arange(shares.MOST_SINGLE + 10_000)
    arm = (random.random(len(place)) < np.where(place < 12_345, 0.2, 0.8)) * 1
    [stretches] = shares.steady_stretches(arm, place * 1.0, place)
    assert 12_350 in [each[0] for each in stretches]
    assert len(stretches) <= 3


def test_large_codes_are_ordered_as_by_a_stable_sort(random):
    codes = random.integers(100, size=1_000) * 10_000
    assert in_order_of(codes).tolist() == sorted(range(1_000), key=codes.__getitem__)


def test_history_holds_only_a_users_own_strictly_earlier_sessions():
    user, time = np.array([0, 1, 0, 0, 1, 0, 0]), np.array([1.0, 1, 2, 2, 3, 4, np.nan])
    score = np.array([1.0, 1e90, np.nan, 0, 0, 1, 1])
    sessions, mean = history_of(user, time, score, ~np.isnan(time))
    assert np.expm1(sessions) == pytest.approx([0, 0, 1, 1, 1, 3, 0])
    assert mean == pytest.approx([np.nan, np.nan, 1, 1, 1e90, 0.5, np.nan], nan_ok=True)


def test_a_report_needs_little_memory_and_leaves_no_fit_behind():
    [table] = tables_of(draw(World(20_000, 4_000, (0.02, 0, 0, -0.02), typed=True), 0).rows())
    analyse([table.take(np.arange(1_000))])
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        analyse([table])
        peak = tracemalloc.get_traced_memory()[1]
        assert not any(type(each) is Fit for each in gc.get_objects())
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak / len(table) < 1_000
