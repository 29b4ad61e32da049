"""What broke at 14:00, and where."""

import random

import pytest

from netlift_estimator._cli.failures import clusters_in
from netlift_estimator._failures.export import failing_tasks
from netlift_estimator._failures.period import failures_between
from netlift_estimator._failures.sightings import Period
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.remote import fetch_failures
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._service import Service
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.failures import failure_table
from tests.service.traffic import encoded, get, post, settings_for
from tests.support.shop import START, command, session
from tests.support.troubled import MINUTE, ago, printed, tool, turn

ONSET = ago(60)


def one_bad_replica():
    """Sessions begin two hours before it fails, and a tool fails then. Each turn goes to the next replica."""
    for n in range(80):
        yield (early := turn(f"s{n}", ONSET - 120 * MINUTE + n * SECOND, on=(f"pod-{n % 4}", "1.4")))
        yield tool(early, 1, "lookup", "environment" if n < 9 else None)
        pod = f"pod-{(n + 1) % 4}"
        yield turn(
            f"s{n}",
            ONSET + n * SECOND,
            error="OSError" if pod == "pod-1" else None,
            on=(pod, "1.4"),
            says=["new_task"],
        )


def test_the_service_says_when_and_on_which_replica(tmp_path):
    with Service(settings_for(tmp_path)) as service:
        assert post(service, encoded(*one_bad_replica())).is_success
        service.refresh()
        broken, scattered = fetch_failures(service.url).failures
        page = get(service, "/").text
    assert (broken.title, broken.sessions, scattered.sits_on) == ("Turns fail with OSError", 20, ())
    assert (broken.first_seen - ONSET / SECOND, broken.last_seen - ONSET / SECOND) == pytest.approx((10, 86))
    [place] = broken.sits_on
    assert (place.of, place.name, place.share, place.traffic_share) == (
        "replica",
        "pod-1",
        1,
        pytest.approx(0.25, abs=0.01),
    )
    line = "On replica pod-1: 100% of cases, 25% of traffic"
    assert line in page
    assert line in printed(failure_table([broken]))


def test_failures_are_chosen_by_their_own_time():
    sessions = read_sessions(one_bad_replica(), Notes())

    def between(since, until):
        return [
            (each.title, each.occurrences) for each in failures_between(iter(sessions), Period(since, until))
        ]

    assert between(ONSET, None) == [("Turns fail with OSError", 20)]
    assert between(None, ONSET) == [("lookup times out", 9)]
    assert between(ONSET + 10 * SECOND, ONSET + 18 * SECOND) == [("Turns fail with OSError", 2)]
    assert between(ago(1), None) == []

    def tasks(cluster=None, *limits):
        return [
            [each["title"] for each in task["failures"]]
            for task in failing_tasks(iter(sessions), cluster, Period(*limits))
        ]

    [early] = failures_between(sessions, Period(None, ONSET))
    assert tasks(None, ONSET, None) == [["Turns fail with OSError"]] * 20
    assert (
        len(tasks(early.id, None, ONSET)),
        tasks(early.id, ONSET, None),
        tasks(None, None, ONSET),
    ) == (
        9,
        [],
        [],
    )


def test_undated_failures_have_no_time_and_are_in_no_period():
    undated = [session("a", 1e-8, [command("git", "git_state")])]
    assert [each.first_seen for each in failures_between(undated, Period())] == [None]
    assert failures_between(undated, Period(None, ONSET)) == []


def places(plan, sessions=400, renames=None):
    """`plan(rng, n)` gives the nth minute's replica, release, model and user, and whether its turn raises."""
    rng, made = random.Random(0), []
    for n in range(sessions):
        replica, release, model, user, fails = plan(rng, n)
        made.append(one := session(f"s{n}", START + 60 * n, model=model, user=user))
        one.turns[0].replica, one.turns[0].release = replica, release
        one.turns[0].status = "error" if fails else "ok"
    [cluster] = failures_between(made, Period(), renames)
    return [(each.of, each.name) for each in cluster.sits_on]


def test_a_canary_or_a_model_that_fails_is_named():
    def canary(rng, n):
        new = n % 10 == 0
        return "only", "2.0" if new else "1.9", rng.choice("ab"), None, rng.random() < (0.7 if new else 0.02)

    def model(_, n):
        return None, None, ("a", "b", "a", "B")[n % 4], None, n % 2

    assert places(canary) == [("release", "2.0")]
    assert places(model, renames={"shop": {"B": "b"}}) == [("model", "b")]


def test_nothing_is_named_that_traffic_or_chance_explains():
    def busiest(rng, _):
        return "big" if rng.random() < 0.9 else "small", "1.9", "a", None, rng.random() < 0.2

    def burst(_, n):
        return None, f"1.{n // 100}", "a", None, n == 3 or 230 <= n < 270

    def few(_, n):
        return f"pod-{n % 2}", None, "a", None, n in (10, 20, 30, 40)

    def one_user(_, n):
        return None, None, "ab"[n % 2], "ada" if n % 10 == 0 else f"u{n}", n % 10 == 0

    assert [places(plan) for plan in (busiest, burst, few, one_user)] == [[]] * 4


@pytest.mark.parametrize("fault", ["environment", "model"])
def test_loops_and_retries_carry_their_calls_fault_under_the_same_ids(fault):
    calls = [command("curl", "network", fault=fault, call_hash="a")] * 3
    found = failures_between([session(f"s{n}", START + n, calls) for n in range(3)], Period())
    expected = {"6b8863be": fault} | ({"f0efd2d4": fault} if fault == "model" else {})
    assert {each.id: each.fault for each in found if each.source != "shell"} == expected


def test_a_folders_filter_on_a_replica_applies_to_each_failure(tmp_path):
    settings = settings_for(tmp_path, where=["replica!=pod-1"])
    with Service(settings) as service:
        assert post(service, encoded(*one_bad_replica())).is_success
        service.refresh()
    found = clusters_in(Sources.named([str(settings.data)]), Notes())
    assert [(each.title, each.occurrences) for each in found] == [("lookup times out", 7)]
