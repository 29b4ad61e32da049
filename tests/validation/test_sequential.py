"""Repeated looks against known truth. Seeds count up from 0; `-m validation -s` prints the full runs."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from netlift_estimator._model.session import Session, Turn
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._stats.drift import DAY, HOUR, alarm_level, shift_at
from netlift_estimator._stats.mismatch import mismatched
from netlift_estimator._stats.promotion import Batch, Experiment, Plan, sessions_needed
from netlift_estimator._stats.sequential import Tally, earlier_in_group

F = 0.24
USERS = 4_000
NAMES = np.array([f"u{at}" for at in range(USERS)], dtype=object)


def runs(quick, full):
    return pytest.mark.parametrize("runs", [quick, pytest.param(full, marks=pytest.mark.validation)])


def experiments(runs, outcomes, *, plan=Plan(), share=0.5):  # noqa: B008
    """`outcomes(rng, got the challenger, the user's extra chance of failure)` gives the target and F."""
    decisions = []
    for seed in range(runs):
        rng, experiment, size = np.random.default_rng(seed), Experiment(plan), 2_500
        temper = rng.uniform(-0.15, 0.15, USERS)
        while experiment.decision.verdict == "continue":
            user, arm = rng.integers(USERS, size=size), (rng.random(size) < share).astype(int)
            chances = np.tile([1 - share, share], (size, 1))
            experiment.feed(Batch(arm, chances, *outcomes(rng, arm, temper[user]), NAMES[user].tolist()))
        decisions.append(experiment.decision)
    return decisions


def failures(change, cluster=None):
    def outcomes(rng, arm, temper):
        failed = (rng.random(len(arm)) < F + temper + change * arm).astype(float)
        return failed if cluster is None else (rng.random(len(arm)) < np.take(cluster, arm)) * 1.0, failed

    return outcomes


def summary(title, decisions):
    shares = Counter({v: n / len(decisions) for v, n in Counter(d.verdict for d in decisions).items()})
    median = np.median([each.sessions for each in decisions])
    said = ", ".join(f"{verdict} {share:.1%}" for verdict, share in sorted(shares.items()))
    print(f"\n{title} ({len(decisions)} runs): {said}; median {median:,.0f} sessions")
    return shares, median


@runs(60, 1_000)
def test_equal_arms_seldom_show_a_winner_in_200_looks(runs):
    always_valid = fixed = 0
    looks, size = np.arange(99, 20_000, 100), 20_000
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        user, contrast = rng.integers(USERS, size=size), rng.choice([-2.0, 2.0], size)
        score = rng.binomial(2, rng.uniform(0.35, 0.75, USERS)[user]) / 2
        path = Tally().add(contrast, score, user, earlier_in_group(user, np.ones(size)), 0.05)
        always_valid += (np.abs(path.value) > path.margin)[looks].any()
        fixed += (np.abs(path.value[looks]) > 1.96 * 2 * score.std() / np.sqrt(looks + 1)).any()
    print(f"\nEqual arms ({runs} runs): false winner {always_valid / runs:.1%}, fixed {fixed / runs:.1%}")
    assert always_valid / runs <= 0.05
    assert fixed / runs > 0.25


@runs(20, 1_000)
def test_promotion_follows_first_task_failures(runs):
    assert summary("F unchanged", experiments(runs, failures(0)))[0]["promote"] <= 0.05
    assert summary("F rises 4.2", experiments(runs, failures(0.042)))[0]["roll back"] >= 0.95
    better = experiments(runs, failures(-0.042))
    shares, median = summary("F falls 4.2", better)
    assert shares["promote"] >= 0.95
    assert median < 4_500
    needed = sessions_needed(Plan(), rate=F, gain=0.042, failure_rate=F)
    in_time = np.mean([each.verdict == "promote" and each.sessions <= needed for each in better])
    print(f"Promoted within the {needed:,} sessions forecast for 80%: {in_time:.1%}")
    assert 0.7 <= in_time <= 0.95


@runs(20, 1_000)
def test_a_falling_cluster_promotes_unless_first_tasks_suffer(runs):
    shares, median = summary("Cluster falls, F unchanged", experiments(runs, failures(0, (0.2, 0.05))))
    assert shares["promote"] >= 0.95
    assert median < 1_500
    assert (
        summary("Cluster falls, F rises 10", experiments(runs, failures(0.1, (0.2, 0.05))))[0]["promote"]
        <= 0.05
    )
    summary("Cluster falls, F rises 5", experiments(runs, failures(0.05, (0.2, 0.05))))


@runs(20, 500)
def test_a_holdback_of_5_percent_rolls_back_harm_and_little_else(runs):
    def watched(change):
        decisions = experiments(runs, failures(change), plan=Plan(promoted=True), share=0.95)
        return summary(f"After promotion, F changes by {change * 100:+.1f}", decisions)[0]

    assert watched(0)["roll back"] <= 0.05
    assert watched(0.1)["roll back"] >= 0.95
    watched(0.042)


def scored(*messages, **first):
    """A session of an opening request, whose turn has the fields `first`, and messages with these signals."""
    signals = [frozenset(each.split()) for each in ("", *messages)]
    turns = [Turn(f"t{at}", at + 1, at + 1, each) for at, each in enumerate(signals)]
    turns[0] = replace(turns[0], **first)
    return score_session(Session("codex", "s", turns)).outcomes


@runs(5, 200)
@pytest.mark.parametrize("trick", ["solicits praise", "causes retries", "makes users give up"])
def test_a_variant_that_only_games_the_score_is_not_promoted(runs, trick):
    failed, silent, praised = scored(status="error"), scored(), scored("praise")
    gamed = {
        "solicits praise": [failed, praised, praised],
        "causes retries": [scored("new_task", "confirm", status="error"), silent, praised],
        "makes users give up": [scored(answered=False), silent, praised],
    }[trick]
    table = [[failed, silent, praised], gamed]
    scores = np.array([[each["score"] for each in kinds] for kinds in table]) @ [F, 0.97 - F, 0.03]
    assert scores[1] > scores[0], "the trick must work on the session score"
    first_failed = np.array([[each["first_task_failed"] for each in kinds] for kinds in table])

    def outcomes(rng, arm, temper):
        luck = rng.random(len(arm))
        return (first_failed[arm, (luck >= F + temper).astype(int) + (luck >= 0.97)],) * 2

    assert summary(f"Variant {trick}", experiments(runs, outcomes))[0]["promote"] <= 0.05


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
