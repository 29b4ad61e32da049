from math import log, sqrt

import numpy as np
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._stats.promotion import Batch, Experiment, Plan, sessions_needed


def columns(count, rates=(0.3, 0.3), users=400, share=0.5, logged=0.5):
    rng = np.random.default_rng(0)
    arm = (rng.random(count) < share).astype(int)
    failed = (rng.random(count) < np.take(rates, arm)) * 1.0
    user = [f"u{each}" for each in rng.integers(users, size=count)]
    return [arm, np.tile([1 - logged, logged], (count, 1)), failed, failed, user]


def test_the_interval_is_the_formula_worked_session_by_session():
    arm, _, failed, _, user = made = columns(300, users=12, share=0.3, logged=0.3)
    failed[:] = [(int(name[1:]) + got) % 2 for name, got in zip(user, arm, strict=True)]
    weight = np.where(arm, 1 / 0.3, -1 / 0.7)
    x = np.array([weight[at] * (failed[at] - (0.5 + failed[:at].sum()) / (at + 1)) for at in range(300)])
    clustered = sum((x - x.mean())[np.array(user) == name].sum() ** 2 for name in set(user))
    assert clustered > x.var() * 300
    margin = sqrt((clustered + 250) * log((clustered + 250) / (250 * 0.025**2))) / 300
    found = Experiment(Plan(challengers=2)).feed(Batch(*made)).target
    assert (found.lower, found.upper) == pytest.approx((x.mean() - margin, x.mean() + margin), abs=1e-6)


@pytest.mark.parametrize(("rates", "verdict"), [((0.3, 0.3), "continue"), ((0.3, 0.15), "promote")])
@pytest.mark.parametrize("step", [7, 333])
def test_neither_batches_nor_restarts_change_a_bit(rates, verdict, step):
    made = columns(1_500, rates, users=35, share=0.45, logged=0.45)
    whole, saved = Experiment(), Experiment().to_json()
    assert whole.feed(Batch(*made)).verdict == verdict
    for at in range(0, 1_500, step):
        resumed = Experiment.from_json(saved)
        resumed.feed(Batch(*(each[at : at + step] for each in made)))
        saved = resumed.to_json()
    assert resumed.decision == whole.decision
    assert verdict != "continue" or resumed == whole


def test_a_verdict_is_final():
    experiment = Experiment()
    decision = experiment.feed(Batch(*columns(2_000, (0.2, 0.5))))
    assert decision.verdict == "roll back"
    assert "fails more first tasks" in decision.reason
    assert experiment.feed(Batch(*columns(5_000, (0.9, 0)))) == decision


def test_a_mismatch_blocks_promotion():
    decision = Experiment().feed(Batch(*columns(3_000, (0.3, 0.1), share=0.25)))
    assert (decision.verdict, decision.mismatch) == ("continue", True)
    assert decision.target.upper < 0


def test_futility_comes_at_the_limit_or_when_no_gain_is_left():
    decision = Experiment(Plan(most_sessions=250)).feed(Batch(*columns(999)))
    assert (decision.verdict, decision.sessions) == ("futile", 250)
    decision = Experiment().feed(Batch(*columns(6_000, (0, 0))))
    assert decision.verdict == "futile"
    assert "ruled out" in decision.reason


def test_unknown_ineligible_and_surplus_sessions_do_not_count():
    made = columns(200)
    made[4] = [f"u{at % 100}" for at in range(200)]
    made[1][[0, 100]], made[2][[1, 101]] = (0.995, 0.005), np.nan
    experiment = Experiment(Plan(sessions_per_user=1))
    experiment.feed(Batch(*made))
    experiment.feed(Batch(*columns(0)))
    assert experiment.target.sessions == 98


def test_smaller_gains_and_uneven_splits_need_more_sessions():
    def needed(gain, **more):
        return sessions_needed(Plan(), rate=0.24, gain=gain, failure_rate=0.24, **more)

    assert needed(0.1) < needed(0.04) < needed(0.04, share=0.1)
    assert needed(1e-5) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: Experiment.from_json("{}"),
        lambda: Experiment.from_json("[1"),
        lambda: Plan(challengers=0),
        lambda: Batch(*columns(5, logged=1.5)),
        lambda: Batch(*columns(5)[:4], []),
        lambda: sessions_needed(Plan(), rate=0.1, gain=0.2, failure_rate=0.1),
        lambda: sessions_needed(Plan(challengers=2), rate=0.3, gain=0.2, failure_rate=0.1),
    ],
)
def test_bad_input_is_an_input_error(call):
    with pytest.raises(InputError):
        call()
