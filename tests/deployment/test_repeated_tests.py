"""Named tests, their history, forecasts and decisions, through the real service."""

import json
import logging
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import numpy as np
import pytest

import netlift
import netlift.testing
from netlift._shared.experiments import name_of_salt
from netlift_estimator._analysis import analyse
from netlift_estimator._analysis.experiments import find_tests
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._pipeline.remote import fetch, fetch_backup
from netlift_estimator._service import Service
from netlift_estimator._service.forgetting import Erasure
from netlift_estimator._tuning.history import History
from netlift_estimator._tuning.tests import enter
from tests.service.traffic import get, settings_for
from tests.support.command import netlift as run
from tests.support.deployment import effect, estimates, send, traffic


def november():
    return traffic("nov", 1200, 0.8, 0.4, (14, 24), test=name_of_salt("nov"))


def december():
    return traffic("dec", 700, 0.5, 0.9, test="december")


def history(service):
    found = get(service, "/api/v1/experiments?fresh=true").json()["experiments"]
    return {each["id"]: each for each in found}


def test_the_current_test_is_the_headline_and_the_earlier_stays_readable(tmp_path, tmp_path_factory):
    with Service(settings_for(tmp_path)) as service:
        send(service, november(), december())
        report = estimates(service)
        assert effect(report)["upper"] < 0
        assert sum(effect(report, arm)["sessions"] for arm in ("large", "small")) == 700
        assert [
            (each["id"], each["current"], each["arms"][0], each["decision"]) for each in report["experiments"]
        ] == [
            ("december", True, "small", "won"),
            (name_of_salt("nov"), False, "large", "won"),
        ]
        assert "large scores lower" in run("compare", "large", "small", service.url).stdout
        before = history(service)
    with Service(settings_for(tmp_path, window=timedelta(days=7))) as service:
        assert effect(estimates(service, "where=experiment=nov"))["lower"] > 0
        assert history(service) == before
        old = before[name_of_salt("nov")]
        assert old["ended"] - old["began"] == pytest.approx(10 * 86400, rel=0.01)
        assert fetch(service.url, "/api/v1/forget", Erasure, {"user": "user of nov1", "erase": True}).sessions
        copy = tmp_path_factory.mktemp("copy")
        (copy / "backup.zip").write_bytes(b"".join(fetch_backup(service.url)))
    assert run("restore", copy / "backup.zip", copy / "data").returncode == 0
    listed = " ".join(run("experiments", copy / "data").stdout.split())
    assert "large won" in listed
    assert "small won" in listed


def test_an_undecided_test_says_how_long_is_left(tmp_path):
    with Service(settings_for(tmp_path)) as service:
        send(service, traffic("a", 600, 0.72, 0.68))
        [test] = estimates(service)["experiments"]
        assert test["decision"] == "running"
        assert 5 < test["days_left"] < 365
        assert "A decision is about" in " ".join(run("report", service.url).stdout.split())
        assert "netlift_experiment_remaining_seconds{" in get(service, "/metrics").text


@contextmanager
def receiver():
    """It answers with the statuses in `answers`, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status = server.answers.pop(0) if server.answers else 200
            server.posts.put((status, self.headers["content-type"], body))
            self.send_response(status)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.posts = [], Queue()
        server.url = f"http://127.0.0.1:{server.server_port}/services/s3cret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_a_decision_is_announced_once_through_failures_and_restarts(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    with receiver() as hook:
        settings = settings_for(tmp_path, webhook=hook.url)
        hook.answers += [503] * 100
        with Service(settings) as service:
            send(service, traffic("dec", 700, 0.5, 0.9, test="<!channel> & co"))
            service.refresh()
            assert [hook.posts.get(timeout=30)[0] for _ in range(2)] == [503, 503]
            gauges = get(service, "/metrics").text
            assert "netlift_webhook_waiting 1" in gauges
            assert 'decision="won"' in gauges
        hook.answers.clear()
        with Service(settings):
            while (post := hook.posts.get(timeout=30))[0] != 200:
                pass
        with Service(settings) as service:
            send(service, traffic("more", 50, 0.5, 0.9, test="<!channel> & co"))
            service.refresh()
            assert "netlift_webhook_waiting 0" in get(service, "/metrics").text
        assert hook.posts.empty()
    _, kind, body = post
    assert kind == "application/json"
    assert body["text"].startswith(
        "shop: The test of model (&lt;!channel&gt; &amp; co) has a winner. small won."
    )
    assert body["netlift"]["decision"] == "won"
    assert caplog.text.count("has a winner") == 1
    assert "s3cret" not in caplog.text + (tmp_path / "netlift.json").read_text()


def drawn(**options):
    with netlift.testing.record() as recording:
        arms = []
        for at in range(40):
            with netlift.session(f"s{at}"), netlift.turn("Hello"):
                arms.append(netlift.assign("model", ["large", "small"], **options))
    return arms, recording.spans[-1].attributes.get("netlift.experiment.model")


def test_a_name_salts_the_draw_and_a_salt_stays_in_the_agent():
    named, salted, plain, both = (
        drawn(experiment="dec"),
        drawn(salt="dec"),
        drawn(),
        drawn(experiment="a", salt="dec"),
    )
    assert named[0] == salted[0] != plain[0]
    assert both[0] == drawn(salt="a/dec")[0]
    assert (named[1], salted[1], plain[1]) == ("dec", name_of_salt("dec"), None)
    assert both[1] == f"a/{name_of_salt('dec')}"


def table(names, scores=None, seed=0, every=60):
    """A session for each name. None is routed by the team."""
    rng, rows = np.random.default_rng(seed), []
    for at, name in enumerate(names):
        arm = "ab"[rng.integers(2)]
        assignment = Assignment(arm, {"a": 0.5, "b": 0.5}, experiment=name) if name else Assignment(arm)
        score = float(rng.random() < (scores or {}).get(arm, 0.5))
        rows.append(
            SessionRow("shop", f"s{at}", {"model": assignment}, {"score": score}, start=1.7e9 + every * at)
        )
    return SessionTable.of("shop", rows)


@pytest.mark.parametrize(
    ("names", "current", "kept"),
    [
        (["x"] * 200 + [None] * 100, "x", None),
        (["x"] * 200 + ["x", "y"] * 10, "y", 10),
        (["x"] * 200 + ["y"] * 100 + ["x"] * 60, "x", 260),
        (["x"] * 200 + ["try"] * 2, "x", 200),
        ([None] * 50 + ["x"] * 100 + ["y", None] * 100, "y", 200),
        (["x"] * 100 + ["y"] * 100 + [None] * 500, "y", 600),
        ([f"user{at % 40}" for at in range(400)], "unnamed", None),
    ],
    ids=["one", "rolling deploy", "rollback", "a try", "a share", "both ended", "ids as salt"],
)
def test_which_test_is_current(names, current, kept):
    found = find_tests(table(names), "model")
    assert found.found[0].name == current
    assert (None if found.kept is None else found.kept.sum()) == kept


def status(whole, sessions):
    [found] = analyse([whole.take(np.arange(sessions))], metrics=[NET_IMPROVEMENT]).experiments
    return found


def test_equal_arms_end_as_such():
    whole = table(["x"] * 30_000, {"a": 0.9, "b": 0.9})
    assert [status(whole, sessions).decision for sessions in (1000, 30_000)] == ["running", "futile"]


def test_a_gap_that_one_look_would_call_is_not_yet_a_decision():
    whole = table(["x"] * 600, {"a": 0.6, "b": 0.48})
    report = analyse([whole], metrics=[NET_IMPROVEMENT])
    assert any(each.rank_upper == 1 for each in report.estimates)
    assert report.experiments[0].decision == "running"


def test_a_test_that_is_replaced_ends_undecided():
    found = analyse([table(["x"] * 300 + ["y"] * 60)], metrics=[NET_IMPROVEMENT]).experiments
    assert [(each.id, each.decision) for each in found] == [("y", "running"), ("x", "stopped")]
    assert "5 points apart" in found[0].forecast


def test_a_test_in_working_hours_does_not_end_each_night():
    [found] = analyse([table(["x"] * 300 + [None] * 600)], metrics=[NET_IMPROVEMENT]).experiments
    assert (found.decision, found.ended) == ("running", None)


def test_a_decision_stands_until_the_test_is_another():
    won = status(table(["x"] * 1000, {"a": 0.9, "b": 0.5}), 1000)
    history, day = History(), 86_400

    def entered(days, **changes):
        enter(history, [replace(won, **changes)], won.began + days * day, 28 * day)
        return [(each.decision, each.arms[0]) for each in history.tests]

    assert entered(1) == entered(2, decision="running", arms=("b", "vendor/a")) == [("won", "a")]
    assert entered(180, began=won.began + 179 * day, arms=("b", "a")) == [("won", "a"), ("won", "b")]
    third = entered(181, began=won.began + 179 * day, decision="running", arms=("c", "b", "a"))
    assert third[1:] == [("won", "b"), ("running", "c")]
