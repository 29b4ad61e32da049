from math import log, sqrt

import numpy as np
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._stats.promotion import Hurdle, Plan, Sample, decide, sessions_needed


def columns(count, rates=(0.3, 0.3), users=400, share=0.5, logged=0.5):
    rng = np.random.default_rng(0)
    arm = (rng.random(count) < share).astype(int)
    failed = (rng.random(count) < np.take(rates, arm)) * 1.0
    user = [f"u{each}" for each in rng.integers(users, size=count)]
    return [arm, np.tile([1 - logged, logged], (count, 1)), user, failed]


def decided(made, plan=Plan(), **outcomes):  # noqa: B008
    """Sessions of one task each, unless `outcomes` say otherwise."""
    return decide(plan, Sample(*made[:3], **dict.fromkeys(("failed", "first", "worst"), made[3]) | outcomes))


def test_the_interval_is_the_formula_worked_session_by_session():
    arm, _, user, failed = made = columns(300, users=12, share=0.3, logged=0.3)
    failed[:] = [(int(name[1:]) + got) % 2 for name, got in zip(user, arm, strict=True)]
    weight = np.where(arm, 1 / 0.3, -1 / 0.7)
    x = np.array([weight[at] * (failed[at] - (0.5 + failed[:at].sum()) / (at + 1)) for at in range(300)])
    clustered = sum((x - x.mean())[np.array(user) == name].sum() ** 2 for name in set(user))
    assert clustered > x.var() * 300
    margin = sqrt((clustered + 250) * log((clustered + 250) / (250 * 0.025**2))) / 300
    found = decided(made, Plan(challengers=2)).differences.target
    assert (found.lower, found.upper) == pytest.approx((x.mean() - margin, x.mean() + margin), abs=1e-6)


def test_a_small_arm_without_failures_is_not_taken_for_sure():
    made = columns(2_500, (0.01, 0), users=4_000, share=0.05, logged=0.05)
    # At a true rate of 4%, a run of 100 sessions without a failure comes too often to promote on.
    assert decided(made, cluster=1.0 - made[0]).verdict == "continue"


def test_a_verdict_is_final():
    made = columns(2_000, (0.2, 0.5))
    decision = decided(made)
    assert (decision.verdict, "fails more tasks" in decision.reason) == ("roll back", True)
    assert (
        decided([np.concatenate(pair) for pair in zip(made, columns(5_000, (0.9, 0)), strict=True)])
        == decision
    )


@pytest.mark.parametrize("promoted", [False, True])
@pytest.mark.parametrize(("harmed", "reason"), [("failed", "more tasks"), ("first", "more first tasks")])
def test_harm_to_whole_sessions_or_to_first_tasks_rolls_back(promoted, harmed, reason):
    worse = columns(3_000, (0.2, 0.4))[3]
    decision = decided(columns(3_000), Plan(promoted=promoted), **{harmed: worse})
    assert (decision.verdict, reason in decision.reason) == ("roll back", True)


def test_a_fallen_target_waits_until_a_loss_of_3_points_is_ruled_out():
    def after(count):
        return decided(columns(count, users=4_000), cluster=columns(count, (0.5, 0))[3])

    early, late = after(2_000), after(20_000)
    assert early.differences.target.upper < 0 < 0.03 < early.differences.failed.upper
    assert (early.verdict, "may have risen" in early.reason) == ("continue", True)
    assert (late.verdict, late.differences.failed.upper < 0.03) == ("promote", True)


def test_a_share_that_falls_only_through_added_tasks_wins_nothing():
    arm, *_, failed = made = columns(20_000, users=4_000)
    decision = decided(made, failed=failed / (1 + arm))
    assert (decision.verdict, "added tasks" in decision.reason) == ("futile", True)


def test_a_mismatch_blocks_promotion():
    decision = decided(columns(3_000, (0.3, 0.1), share=0.25))
    assert (decision.verdict, decision.mismatch) == ("continue", True)
    assert decision.differences.target.upper < 0


def test_futility_comes_at_the_limit_or_when_no_gain_is_left():
    decision = decided(columns(999), Plan(most_sessions=250))
    assert (decision.verdict, decision.sessions) == ("futile", 250)
    decision = decided(columns(9_000, (0, 0)))
    assert decision.verdict == "futile"
    assert "ruled out" in decision.reason


def test_unknown_and_ineligible_sessions_do_not_count():
    for count, sessions in ((101, 0), (102, 100)):
        made = columns(count)
        made[1][0], made[3][1] = (0.995, 0.005), np.nan
        assert decided(made).sessions == sessions
    assert decided(columns(0)).sessions == 0


def test_a_busy_user_weighs_little():
    arm, _, user, failed = made = columns(8_000, users=4_000)
    user[::2], failed[::2] = ["busy"] * 4_000, arm[::2]
    decision = decided(made)
    # 4,000 sessions of the others, and 50 plus 1% of the busy user, who alone would show +100 points.
    assert (decision.verdict, decision.sessions) == ("continue", 4_000)
    assert decision.differences.failed.value < 0.05


def test_regular_users_count_beyond_their_first_sessions():
    arm, _, _, failed = made = columns(12_000, (0, 0), users=120)
    failed[:] = np.where(np.arange(12_000) < 7_000, columns(12_000)[3], arm)
    assert decided(made).verdict == "roll back"


def test_smaller_gains_and_uneven_splits_need_more_sessions():
    def needed(gain, limit=0.0, **more):
        return sessions_needed(Plan(), [Hurdle(0.24 * 0.76, gain, limit)], **more)

    assert needed(0.1) < needed(0.04) == needed(0.01, 0.03) < needed(0.04, share=0.1)
    assert needed(1e-5) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: Plan(challengers=0),
        lambda: decided(columns(5, logged=1.5)),
        lambda: decided(columns(5), first=np.zeros(4)),
        lambda: sessions_needed(Plan(), [Hurdle(-1, 0.1)]),
        lambda: sessions_needed(Plan(challengers=2), [Hurdle(0.2, 0.1)]),
    ],
)
def test_bad_input_is_an_input_error(call):
    with pytest.raises(InputError):
        call()
