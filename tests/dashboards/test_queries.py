"""The dashboard's queries in a real Prometheus, on snapshots made up to be awkward."""

import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from netlift_estimator._gauges.prometheus import CONTENT_TYPE, exposition
from netlift_estimator._gauges.status import Status
from netlift_estimator._model.results import Activity, Estimate, Report, Watch
from tests.support.prometheus import answers, choices, panels, rows, scraping

pytestmark = pytest.mark.xdist_group("queries")

LEADERBOARD = "Net improvement against the average"
AWKWARD = 'it\'s "a\\b" .*{x} $agent'


def given(agent, arm, value, basis="randomised", sessions=400):
    limits = value - 0.125, value + 0.125
    return Estimate(
        agent,
        "model",
        arm,
        "net_improvement",
        "all",
        basis,
        basis != "preview",
        value,
        *limits,
        -0.5,
        sessions,
    )


def refused(agent, arm, basis="randomised", sessions=20):
    nothing = {"value": None, "lower": None, "upper": None, "naive": -0.5 if sessions else None}
    return replace(given(agent, arm, 0, basis, sessions), **nothing, refused="Too few.", refusal="few")


STALE = Report(
    [given("bot", "a", 0.75, "adjusted", 999), given("bot", "rare", 0.5), given("bot", "retired", 0.5)],
    [],
    [Activity("bot", "a", 50, 50, 50, 50, {})],
)
FRESH = Report(
    [
        refused("bot", "rare"),
        given("bot", "a", -0.25),
        given("bot", "b", 0.25),
        given("bot", "rare", 0.5, "preview"),
        replace(given("bot", "a", 0.875), task_type="debug"),
        replace(given("bot", "terse", 0.875), component="system"),
        refused("young", "a", sessions=0),
        refused("young", "b", sessions=0),
        given("young", "a", 0.25, "preview"),
        refused("young", "b", "preview"),
        refused("small", "only"),
        given(AWKWARD, AWKWARD, 0.25),
        replace(given("bot", "crashy", 0.0625), component="lossy", caveats=("chained", "lost sessions")),
        replace(given("bot", "dead", 0.0625), component="gateway", caveats=("fallbacks",)),
    ],
    [],
    [Activity("bot", "a", 5, 12, 10, 7, {"model": 3})],
    watches=[
        Watch("bot", "tool", "a", "refund", 0.0, 0.5, 40, 10, True),
        Watch("bot", "turns", "a", None, 0.0, 0.0, 40, 360, False),
        Watch("bot", "turns", "b", None, None, 1.0, 40, 10, True),
    ],
)
ELSEWHERE = Report([given("other", "a", 0.5)], [])


@contextmanager
def exposing(status):
    class Metrics(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", CONTENT_TYPE)
            self.end_headers()
            self.wfile.write(exposition(status))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Metrics) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def prometheus(program, tmp_path_factory):
    """Two replicas that disagree, one that has not run yet, and a later service with another agent."""
    runs = [(STALE, 1000.0), (FRESH, 2000.0), (None, None), (ELSEWHERE, 3000.0)]
    with ExitStack() as stack:
        urls = [stack.enter_context(exposing(Status(*run, 1.0, 0, 10, 0, 60.0))) for run in runs]
        yield stack.enter_context(
            scraping(program("prometheus"), tmp_path_factory.mktemp("prometheus"), urls)
        )


def test_the_leaderboard_is_the_newest_replicas_alone_best_first_and_refused_last(prometheus):
    common = {"plain": -50, "sessions": 400, "basis": "randomised"}
    assert list(rows(answers(prometheus, "bot")[LEADERBOARD]).items()) == [
        ("b", {"estimate": 25, "lower": 12.5, "upper": 37.5, "verdict": 1} | common),
        ("a", {"estimate": -25, "lower": -37.5, "upper": -12.5, "verdict": -1} | common),
        ("rare", {"plain": -50, "sessions": 20, "reason": "few"}),
    ]


def test_no_leader_is_named_while_sessions_are_missing(prometheus):
    def said(component):
        [(labels, _)] = answers(prometheus, "bot", component)["Which is better"]["leader"]
        return labels.get("arm", "") + labels["said"]

    assert said("lossy") == "No verdict: sessions are missing"
    assert said("gateway") == "No verdict: another model answered"
    assert said("model") == "b leads, but not clearly"


def test_failing_turns_are_the_gravest_alarm(prometheus):
    found = answers(prometheus, "bot")
    [(labels, _)] = found["What broke"]["alarm"]
    assert labels["name"] + labels["said"] == "b: turns are failing"
    alarms = [(each["model"], each["tool"], value) for each, value in found["What is failing now"]["alarm"]]
    assert (sorted(alarms[:2]), alarms[2]) == ([("a", "refund", 1), ("b", "–", 1)], ("a", "–", 0))


def test_replicas_counts_are_not_added_up(prometheus):
    [row] = rows(answers(prometheus, "bot")["Commands by fault"], "model").values()
    assert (row["commands"], row["exit_zero"], row["model_fault"], row["unknown_fault"]) == (10, 7, 3, 0)


def test_before_the_horizon_the_preview_stands_in_and_says_so(prometheus):
    found = answers(prometheus, "young")
    assert rows(found[LEADERBOARD]) == {
        "a": {"estimate": 25, "lower": 12.5, "upper": 37.5, "sessions": 400, "basis": "preview"},
        "b": {"sessions": 20, "basis": "preview", "reason": "few"},
    }
    assert rows(found["All arms"]) == {"a": {"preview": 25}}


def test_after_the_horizon_the_preview_keeps_to_its_own_panel(prometheus):
    found = answers(prometheus, "bot")
    assert rows(found["All arms"]) == {"a": {"estimate": -25}, "b": {"estimate": 25}}
    assert rows(found["Preview, with unfinished sessions"])["rare"]["estimate"] == 50


@pytest.mark.parametrize("agent", ["bot", "young", "small"])
def test_no_table_is_left_with_one_query_which_would_undo_its_column_names(prometheus, agent):
    found = answers(prometheus, agent)
    tables = [panel["title"] for panel in panels() if panel["type"] == "table"]
    answered = {title: sum(map(bool, found[title].values())) for title in tables}
    assert answered[LEADERBOARD] >= 2
    assert 1 not in answered.values()


def test_the_variables_offer_every_agent_and_its_own_components(prometheus):
    assert choices(prometheus, "agent") == {"bot", "young", "small", "other", AWKWARD}
    assert choices(prometheus, "component", agent="bot") == {"model", "system", "lossy", "gateway"}
    assert choices(prometheus, "component", agent=AWKWARD) == {"model"}
    assert list(rows(answers(prometheus, "bot", "system")[LEADERBOARD])) == ["terse"]


def test_a_name_with_quotes_and_patterns_selects_only_itself(prometheus):
    assert list(rows(answers(prometheus, AWKWARD)[LEADERBOARD])) == [AWKWARD]
