"""The alarms that rules look at constantly."""

import random

import numpy as np
import pytest

from netlift_estimator._analysis.bash_watch import Watched, bash_watches
from netlift_estimator._analysis.monitoring import with_alarms
from netlift_estimator._model.results import Estimate, Report
from netlift_estimator._outcomes.commands import MINUTE, Commands
from netlift_estimator._stats.drop_test import evidence


def traffic(minutes, rate, per_minute=2, seed=0):
    """Sessions of four commands. `rate(minute)` is the chance that one fails."""
    rng = random.Random(seed)
    return [
        Watched(
            "a",
            f"u{rng.randrange(2000)}",
            (Commands("m", at, 4, sum(rng.random() < rate(at) for _ in range(4))),),
        )
        for at in range(minutes)
        for _ in range(per_minute)
    ]


def first_alarm(sessions, minutes):
    return next((at for at in minutes if any(w.alarm for w in bash_watches(sessions, at * MINUTE))), None)


def test_a_collapse_raises_the_alarm_within_minutes():
    sessions = traffic(1500, lambda at: 0.05 if at < 1440 else 0.8)
    assert 1440 < first_alarm(sessions, range(1430, 1500)) <= 1450
    [watch] = bash_watches(sessions, 1450 * MINUTE)
    assert (watch.before, watch.recent) == pytest.approx((0.95, 0.2), abs=0.1)


def test_steady_traffic_a_rise_and_one_user_in_a_loop_raise_none():
    assert first_alarm(traffic(1500, lambda _: 0.1), range(1300, 1500, 2)) is None
    assert first_alarm(traffic(1500, lambda at: 0.5 if at < 1440 else 0), [1460, 1500]) is None
    loop = [Watched("a", "one", (Commands("m", 1495, 500, 500),))] * 50
    assert first_alarm(traffic(1500, lambda _: 0.05) + loop, [1500]) is None


def test_an_idle_model_has_no_figure():
    assert bash_watches(traffic(100, lambda _: 0.1), 1000 * MINUTE) == []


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
