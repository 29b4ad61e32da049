"""Repeated looks against known truth. Seeds count up from 0; `-m validation -s` prints the full runs."""

from collections import Counter

import numpy as np
import pytest

from netlift_estimator._stats.drift import DAY, HOUR, alarm_level, shift_at
from netlift_estimator._stats.mismatch import mismatched
from netlift_estimator._stats.sequential import always_valid

USERS = 4_000


def runs(quick, full):
    return pytest.mark.parametrize("runs", [quick, pytest.param(full, marks=pytest.mark.validation)])


@runs(60, 1_000)
def test_equal_arms_seldom_show_a_winner_in_200_looks(runs):
    valid = fixed = 0
    looks, size = np.arange(99, 20_000, 100), 20_000
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        user, contrast = rng.integers(USERS, size=size), rng.choice([-2.0, 2.0], size)
        score = rng.binomial(2, rng.uniform(0.35, 0.75, USERS)[user]) / 2
        path = always_valid(contrast, score, user, 0.05)
        valid += (np.abs(path.value) > path.margin)[looks].any()
        fixed += (np.abs(path.value[looks]) > 1.96 * 2 * score.std() / np.sqrt(looks + 1)).any()
    print(f"\nEqual arms ({runs} runs): false winner {valid / runs:.1%}, fixed {fixed / runs:.1%}")
    assert valid / runs <= 0.05
    assert fixed / runs > 0.25


@runs(200, 4_000)
def test_mismatch_is_quiet_on_a_fair_draw_and_finds_a_loss(runs):
    """Eight even arms, 175 looks of 100 draws."""
    alarms = Counter()
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        fair = rng.multinomial(100, [1 / 8] * 8, size=175)
        lossy = np.column_stack([rng.binomial(fair[:, 0], 0.8), fair[:, 1:]])
        for name, counts in (("fair", fair), ("lossy", lossy)):
            got = counts.cumsum(axis=0)
            draws = got.sum(axis=1, keepdims=True)
            alarms[name] += mismatched(got - draws / 8, draws * 7 / 64, 8).any() / runs
    print(f"\nMismatch ({runs} runs): none {alarms['fair']:.2%}, one arm loses 20% {alarms['lossy']:.2%}")
    assert alarms["fair"] <= 0.001
    assert alarms["lossy"] >= 0.99


RATES = (0.55, 0.75, 0.9, 0.7, 0.97, 0.6)
TRIGGERED = (1, 1, 0.8, 0.2, 0.9, 0.2)
TYPES = (0.4, 0.25, 0.15, 0.1, 0.08, 0.02)
LEVEL = alarm_level(8 * len(RATES) + len(TYPES))


def traffic(seed, days, drop=0.0):
    """2,500 sessions a day: six metrics for each of 8 arms, and six task types. The first series drops."""
    rng, size = np.random.default_rng(seed), 2_500 * days
    time, user = np.sort(rng.uniform(0, days * DAY, size)), rng.integers(3_500, size=size)
    arm, temper = rng.integers(8, size=size), rng.uniform(-0.4, 0.4, 3_500)[user]
    for each in range(8):
        own = np.flatnonzero(arm == each)
        for rate, triggered in zip(RATES, TRIGGERED, strict=True):
            rows = own[rng.random(len(own)) < triggered]
            chance = rate + temper[rows] * (1 - rate) - drop * (time[rows] >= 8 * DAY)
            if rate == RATES[0]:  # A session score, with a standard deviation of about 0.33.
                yield (
                    time[rows],
                    user[rows],
                    rng.binomial(5, chance) / 5 * 0.4 + rng.binomial(1, chance) * 0.6,
                )
            else:
                yield time[rows], user[rows], (rng.random(len(rows)) < chance) * 1.0
    kind = rng.choice(len(TYPES), size, p=TYPES)
    for each in range(len(TYPES)):
        yield time, user, (kind == each) * 1.0


def alarms(looks, series):
    return [look for look in looks if (shift := shift_at(look, *series)) and shift.p_value < LEVEL]


def suspects(looks, time, values):
    """The looks with a pooled |z| over 3.5. An alarm needs 4.7, and testing millions in full is too slow."""
    sums = np.concatenate([[0], values.cumsum()])
    end = np.searchsorted(time, looks)
    split = np.maximum(1, np.minimum(np.searchsorted(time, looks - DAY), end - 200))
    start = np.searchsorted(time, np.minimum(looks - DAY, time[split]) - 7 * DAY)
    gap = (sums[end] - sums[split]) / (end - split) - (sums[split] - sums[start]) / (split - start)
    return looks[np.abs(gap) > 3.5 * values.std() * np.sqrt(1 / (end - split) + 1 / (split - start))]


@runs(2, 100)
def test_steady_traffic_seldom_drifts(runs):
    looks = np.arange(12 * DAY, 42 * DAY, HOUR)
    found = [
        len(alarms(suspects(looks, series[0], series[2]), series))
        for seed in range(runs)
        for series in traffic(seed, 42)
    ]
    episodes = np.count_nonzero(found) / runs
    print(f"\nDrift, none ({runs} months): {episodes:.2f} series and {sum(found) / runs:.2f} looks a month")
    assert episodes <= 0.1


@runs(30, 300)
def test_a_drop_of_10_points_is_found_within_48_hours(runs):
    looks, found = np.arange(8 * DAY, 10 * DAY, HOUR) + HOUR, 0
    for seed in range(runs):
        series = next(traffic(seed, 10, drop=0.1))
        assert series[2].std() == pytest.approx(0.33, abs=0.03)
        raised = alarms(looks, series)
        assert set(raised) <= set(suspects(looks, series[0], series[2]))
        found += bool(raised)
    print(f"\nDrift, 10-point drop ({runs} runs): {found / runs:.1%} within 48 hours")
    assert found / runs >= 0.85
