"""Decisions against known truth. Seeds count up from 0; `-m validation -s` prints the full runs."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from netlift_estimator._model.session import Session, Turn
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._stats.promotion import Hurdle, Plan, Sample, decide, sessions_needed

pytestmark = pytest.mark.accuracy

F = 0.24
USERS = 4_000
NAMES = np.array([f"u{at}" for at in range(USERS)], dtype=object)
FALLS = (0.2, 0.05)
"""The share of sessions with the targeted failure, under the incumbent and the challenger."""


def runs(quick, full):
    return pytest.mark.parametrize("runs", [quick, pytest.param(full, marks=pytest.mark.validation)])


def experiments(title, runs, outcomes, *, promoted=False, share=0.5):
    """`outcomes(rng, got the challenger, the user's temper from -1 to 1)` gives those of a `Sample`."""
    plan, decisions = Plan(promoted=promoted), []
    for seed in range(runs):
        rng, size = np.random.default_rng(seed), plan.most_sessions
        temper, user = rng.uniform(-1, 1, USERS), rng.integers(USERS, size=size)
        arm, chances = (rng.random(size) < share).astype(int), np.tile([1 - share, share], (size, 1))
        decisions.append(
            decide(plan, Sample(arm, chances, NAMES[user].tolist(), *outcomes(rng, arm, temper[user])))
        )
    shares = Counter({v: n / runs for v, n in Counter(each.verdict for each in decisions).items()})
    said = ", ".join(f"{verdict} {part:.1%}" for verdict, part in sorted(shares.items()))
    median, most = np.quantile([each.sessions for each in decisions], [0.5, 0.8])
    print(f"\n{title} ({runs} runs): {said}; median {median:,.0f} sessions, 80% within {most:,.0f}")
    return shares, decisions


def failures(*changes, cluster=None, rate=F):
    """A task for each change in its chance of failure."""

    def outcomes(rng, arm, temper):
        chance = rate * (1 + 0.625 * temper[:, None]) + np.outer(arm, changes)
        failed = (rng.random(chance.shape) < chance) * 1.0
        met = (rng.random(len(arm)) < np.take(cluster, arm)) * 1.0 if cluster else None
        return failed.mean(axis=1), failed[:, 0], failed.max(axis=1), met

    return outcomes


@runs(20, 1_000)
@pytest.mark.parametrize(
    ("changes", "rate", "share"),
    [
        ((0.03,), F, 0.5),
        ((0.03,), F, 0.05),
        ((0.03,), F, 0.95),
        ((0.03,), 0.05, 0.5),
        ((0.03,), 0.05, 0.05),
        ((0.03,), 0.01, 0.05),
        ((0.03,), 0.5, 0.5),
        ((0.03, -0.03, -0.03), F, 0.5),
        ((-0.05, 0.07, 0.07), F, 0.5),
    ],
)
def test_a_loss_of_3_points_is_promoted_in_at_most_5_percent_of_runs(runs, changes, rate, share):
    title = f"Target falls, tasks {changes} from {rate:.0%}, share {share}"
    shares, _ = experiments(title, runs, failures(*changes, cluster=FALLS, rate=rate), share=share)
    assert shares["promote"] <= 0.05


@runs(20, 1_000)
@pytest.mark.parametrize(
    ("changes", "rate", "cluster", "median"),
    [
        ((-0.1,), F, None, 1_000),
        ((-0.048,), F, None, 3_500),
        ((-0.048,) * 3, F, None, 2_500),
        ((-0.03,), F, FALLS, 2_500),
        ((0,), F, FALLS, 9_000),
        ((0,), 0.05, FALLS, 3_000),
    ],
)
def test_a_good_line_is_promoted(runs, changes, rate, cluster, median):
    title = f"Target {cluster}, tasks {changes} from {rate:.0%}"
    shares, decisions = experiments(title, runs, failures(*changes, cluster=cluster, rate=rate))
    assert shares["promote"] >= 0.85
    assert np.median([each.sessions for each in decisions]) <= median


@runs(40, 1_000)
def test_the_forecast_holds_in_about_four_runs_of_five(runs):
    needed = sessions_needed(Plan(), [Hurdle(F * (1 - F), 0, 0.03)])
    _, decisions = experiments("Target falls, tasks unchanged", runs, failures(0, cluster=FALLS))
    in_time = np.mean([each.verdict == "promote" and each.sessions <= needed for each in decisions])
    print(f"Promoted within the {needed:,} sessions forecast for 80%: {in_time:.1%}")
    assert 0.7 <= in_time <= 0.95


@runs(20, 1_000)
def test_an_idle_line_is_seldom_promoted_and_a_harmful_one_is_rolled_back(runs):
    assert experiments("Tasks unchanged", runs, failures(0, 0, 0))[0]["promote"] <= 0.05
    assert experiments("Tasks +4.8", runs, failures(0.048))[0]["roll back"] >= 0.95


@runs(20, 500)
def test_a_holdback_of_5_percent_rolls_back_harm_and_little_else(runs):
    def watched(*changes):
        return experiments(f"Holdback, {changes}", runs, failures(*changes), promoted=True, share=0.95)[0]

    assert watched(0)["roll back"] <= 0.05
    assert watched(0, 0.15, 0.15)["roll back"] >= 0.95
    watched(0.03)
    watched(0, 0, 0)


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
    names = ("tasks_failed", "first_task_failed", "worst_task_failed")
    measured = np.array([[[each[name] for each in kinds] for kinds in table] for name in names])

    def outcomes(rng, arm, temper):
        luck = rng.random(len(arm))
        return measured[:, arm, (luck >= F + 0.15 * temper).astype(int) + (luck >= 0.97)]

    assert experiments(f"Variant {trick}", runs, outcomes)[0]["promote"] <= 0.05
