"""The alarms that rules look at constantly."""

import random

import numpy as np
import pytest

from netlift_estimator._analysis.monitoring import with_alarms
from netlift_estimator._analysis.watch import watches
from netlift_estimator._model.results import Estimate, Report
from netlift_estimator._outcomes.tallies import MINUTE, Ending
from netlift_estimator._stats.drop_test import evidence
from tests.support import tallies
from tests.support.tallies import as_columns


def tallied(user, minute, ran, failed, watch="bash", model="m"):
    tool = "refund" if watch == "tool" else None
    endings = Ending(watch, model, tool), Ending(watch, model, tool, True, "Timeout")
    return "a", user, tallies.tallied(zip(endings, (minute, minute), (ran - failed, failed), strict=True))


def traffic(minutes, rate, per_minute=2, seed=0, since=0, **subject):
    """Sessions of four commands, or other pieces of work. `rate(minute)` is the chance that one fails."""
    rng = random.Random(seed)
    return [
        tallied(f"u{rng.randrange(2000)}", at, 4, sum(rng.random() < rate(at) for _ in range(4)), **subject)
        for at in range(since, minutes)
        for _ in range(per_minute)
    ]


def alarmed(sessions, minute):
    return [each.model for each in watches(as_columns(sessions), minute * MINUTE) if each.alarm]


def first_alarm(sessions, minutes):
    return next((at for at in minutes if alarmed(sessions, at)), None)


def test_a_collapse_raises_the_alarm_within_minutes():
    sessions = traffic(1500, lambda at: 0.05 if at < 1440 else 0.8)
    assert 1440 < first_alarm(sessions, range(1430, 1500)) <= 1450
    [watch] = watches(as_columns(sessions), 1450 * MINUTE)
    assert (watch.before, watch.recent) == pytest.approx((0.05, 0.8), abs=0.1)


def test_steady_traffic_a_rise_and_one_user_in_a_loop_raise_none():
    assert first_alarm(traffic(1500, lambda _: 0.1), range(1300, 1500, 2)) is None
    assert first_alarm(traffic(1500, lambda at: 0.5 if at < 1440 else 0), [1460, 1500]) is None
    loop = [tallied("one", 1495, 500, 500)] * 50
    assert first_alarm(traffic(1500, lambda _: 0.05) + loop, [1500]) is None


def test_an_idle_model_has_no_figure():
    assert watches(as_columns(traffic(100, lambda _: 0.1)), 1000 * MINUTE) == []


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_chance_exceeds_an_evidence_no_more_often_than_its_bound(rate):
    rng = np.random.default_rng(1)
    found = [evidence(1.0 * (rng.random(300) < rate), 1.0 * (rng.random(10) < rate)) for _ in range(4000)]
    assert 0 < np.mean(np.array(found) > 3) <= np.exp(-3)


def test_worse_needs_more_than_a_95_percent_interval():
    def arm(name, value):
        return Estimate(
            "a",
            "model",
            name,
            "net_improvement",
            "all",
            "randomised",
            True,
            value,
            value - 0.02,
            value + 0.02,
            0,
            500,
        )

    report = with_alarms(Report([arm("best", 0.08), arm("near", -0.03), arm("far", -0.05)], []))
    assert {each.arm: each.alarm for each in report.laggards} == {"best": False, "near": False, "far": True}


def test_the_alarm_lasts_through_an_outage_and_clears_after_it():
    sessions = traffic(1800, lambda at: 0.9 if 1440 <= at < 1480 else 0.05)
    raised = [at for at in range(1430, 1800, 5) if first_alarm(sessions, [at])]
    assert raised == list(range(raised[0], raised[-1] + 1, 5))
    assert (raised[0] <= 1450, 1480 <= raised[-1] <= 1490) == (True, True)


@pytest.mark.parametrize(("watch", "rate", "within"), [("turns", 1, 3), ("tool", 0.4, 10)])
def test_any_rate_is_watched(watch, rate, within):
    sessions = traffic(1500, lambda at: 0.02 if at < 1440 else rate, per_minute=3, watch=watch)
    assert 1440 < first_alarm(sessions, range(1438, 1460)) <= 1440 + within
    assert [each.cause for each in watches(as_columns(sessions), 1450 * MINUTE)] == ["Timeout"]


def test_a_new_model_is_held_to_the_others():
    old = traffic(1500, lambda _: 0.01, watch="turns")
    for rate, expected in ((0.3, ["new"]), (0.01, [])):
        new = traffic(1500, lambda _, rate=rate: rate, since=1440, seed=1, watch="turns", model="new")
        assert alarmed(old + new, 1470) == expected


def test_a_model_that_was_dead_from_its_first_call_alarms_until_it_is_mended():
    sessions = traffic(1500, lambda at: at < 1440, watch="turns")
    assert first_alarm(sessions, range(10)) <= 6
    assert [alarmed(sessions, at) for at in (60, 1440, 1451, 1500)] == [["m"], ["m"], [], []]


def test_the_alarm_clears_when_traffic_moves_to_another_model_but_not_when_users_give_up():
    dead = traffic(1460, lambda at: at >= 1440, watch="turns")
    other = traffic(1600, lambda _: 0, since=1460, watch="turns", model="other")
    assert [alarmed(dead + other, at) for at in (1465, 1472, 1510, 1600)] == [["m"], [], [], []]
    assert alarmed(dead, 1490) == ["m"]


def test_turns_that_fail_before_a_model_is_named_are_a_share_of_all():
    named = traffic(1440, lambda _: 0, per_minute=4, watch="turns")
    steady = [tallied(f"x{at}", at, 1, 1, "turns", None) for at in range(1440)]
    outage = [tallied(f"y{n}", 1440 + n // 4, 1, 1, "turns", None) for n in range(40)]
    assert alarmed(named + steady, 1440) == []
    assert alarmed(named + steady + outage, 1450) == ["unknown"]
