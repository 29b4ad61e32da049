"""The watch's false alarms, on traffic in which nothing changes."""

import random
from collections import defaultdict

import pytest

from netlift_estimator._analysis.watch import watches
from netlift_estimator._outcomes.tallies import MINUTE, Ending
from tests.support.tallies import as_columns, tallied

DAY = 24 * 60
RATES = {("turns", None): 0.02, ("model_calls", None): 0.1, ("tool", "lookup"): 0.3}


@pytest.mark.validation
def test_a_steady_month_raises_no_alarm():
    """Users differ in how busy and how unlucky they are, nights are quiet, and failures come in runs."""
    rng, found = random.Random(0), defaultdict(list)
    luck = [rng.uniform(0, 2) for _ in range(400)]
    for minute in range(30 * DAY):
        if rng.random() < (0.8 if minute % DAY > 480 else 0.1):
            user, model = int(len(luck) * rng.random() ** 2), rng.choice("aab")
            for (watch, tool), rate in RATES.items():
                failed = rng.random() < rate * luck[user]
                found[user].append((Ending(watch, model, tool, failed), minute, rng.randint(1, 5)))
    users = as_columns(("shop", user, tallied(own)) for user, own in found.items())
    looks = [each for minute in range(0, 30 * DAY, 10) for each in watches(users, minute * MINUTE)]
    assert len(looks) > 25_000
    assert [each for each in looks if each.alarm] == []
