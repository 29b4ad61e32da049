"""The dashboard's queries in a real Prometheus, on snapshots made up to be awkward."""

import re
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import get_args

import pytest

from netlift_estimator._gauges.prometheus import CONTENT_TYPE, exposition
from netlift_estimator._gauges.status import Status
from netlift_estimator._model.metric import Difference
from netlift_estimator._model.results import Activity, Estimate, Harm, Report, Standing, Verdict, Watch
from tests.support.prometheus import answers, choices, filled, panels, rows, scraping

pytestmark = pytest.mark.monitoring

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


def verdict(agent, component, standing, metric="net_improvement", **more):
    found = Verdict(agent, component, metric, None, "", standing, **more)
    if standing in ("withheld", "none"):
        return found
    return replace(found, leader="b", runner_up="a", gap=Difference(0.5, 0.25, 0.75))


STALE = Report(
    [given("bot", "a", 0.75, "adjusted", 999), given("bot", "rare", 0.5), given("bot", "retired", 0.5)],
    [],
    [Activity("bot", "a", 50, 50, 50, 50, {})],
    verdicts=[verdict("bot", "model", "best")],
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
        replace(given("bot", "a", 0.25), metric="praise_share", caveats=("denominator depends on the arm",)),
    ],
    [],
    [Activity("bot", "a", 5, 12, 10, 7, {"model": 3})],
    watches=[
        Watch("bot", "tool", "a", "refund", 0.0, 0.5, 40, 10, True),
        Watch("bot", "turns", "a", None, 0.0, 0.0, 40, 360, False),
        Watch("bot", "turns", "b", None, None, 1.0, 40, 10, True),
    ],
    verdicts=[
        verdict("bot", "model", "undecided"),
        verdict("bot", "lossy", "withheld"),
        verdict("bot", "gateway", "withheld"),
    ],
)
HARMS = (
    Harm("plan", None, "b", "a", Difference(-0.25, -0.5, -0.125), False, 200),
    Harm("plan", "(none)", "b", "a", Difference(-0.125, -0.25, -0.0625), False, 200),
)
# Each component is named for its standing.
ELSEWHERE = Report(
    [
        *(
            replace(given("other", arm, 0.5), component=standing, metric=metric)
            for standing in get_args(Standing)
            for metric in ("net_improvement", "resolved")
            for arm in "ab"
        ),
        replace(given("other", "a", 0.5), component="late", metric="csat", caveats=("unequally missing",)),
        replace(given("other", "a", 0.5), component="late", metric="size", unit="count", better=None),
        given("other", "a", 0.5),
    ],
    [],
    verdicts=[
        *(
            verdict("other", each, each, "resolved", harmed=HARMS * (each == "ahead"))
            for each in get_args(Standing)
        ),
        verdict("other", "late", "withheld", "csat"),
        verdict("other", "model", "none", "unsent"),
    ],
)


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
        ("b", {"estimate": 25, "lower": 12.5, "upper": 37.5, "side": 1} | common),
        ("a", {"estimate": -25, "lower": -37.5, "upper": -12.5, "side": -1} | common),
        ("rare", {"plain": -50, "sessions": 20, "reason": "few"}),
    ]


def asked(prometheus, title, agent, component="model", **variables):
    """One panel's answers, by query id."""
    [panel] = (each for each in panels() if each["title"].startswith(title))
    variables |= {"agent": agent, "component": component}
    return {each["refId"]: prometheus.query(filled(each["expr"], variables)) for each in panel["targets"]}


def said(prometheus, *chosen, **variables):
    """The lines of the verdict, each with the value that colours it: 1 is green."""
    [panel] = (each for each in panels() if each["title"] == "Which is better")
    found = asked(prometheus, panel["title"], *chosen, **variables)
    return [
        (
            re.sub(r"{{(\w+)}}", lambda name, labels=labels: labels.get(name[1], ""), each["legendFormat"]),
            value,
        )
        for each in panel["targets"]
        for labels, value in found[each["refId"]]
    ]


def test_only_the_standing_best_is_called_best_or_is_green(prometheus):
    assert {each: said(prometheus, "other", each)[0] for each in get_args(Standing)} == {
        "best": ("b is clearly best on resolved", 1),
        "ahead": ("b is ahead on resolved, at one look", 0),
        "fewer_objections": ("b draws fewer objections on resolved, with nothing else to show for it", 0),
        "undecided": ("b leads on resolved, but not clearly", 0),
        "withheld": ("No verdict on resolved: a fault in the data could overturn it", 0),
        "undirected": ("No verdict on resolved: nobody has said which way is better", 0),
        "none": ("No verdict on resolved yet", 0),
    }


def test_neither_a_stale_replica_nor_one_look_makes_an_arm_best(prometheus):
    assert said(prometheus, "bot") == [("b leads, but not clearly", 0)]


def test_a_withheld_verdict_gives_its_cause(prometheus):
    assert said(prometheus, "bot", "lossy") == [("No verdict: sessions are missing", 0)]
    assert said(prometheus, "bot", "gateway") == [("No verdict: another model answered", 0)]
    assert said(prometheus, "other", "late") == [
        ("No verdict on csat: it is missing more often under one arm", 0)
    ]


@pytest.mark.parametrize(
    ("chosen", "note"),
    [
        ({"task_type": "debug"}, "This is on all tasks, not only the chosen type"),
        ({"among": "open_weight"}, "This is among all arms, not only the open ones"),
    ],
)
def test_the_verdict_says_that_it_ignores_a_narrower_choice(prometheus, chosen, note):
    assert said(prometheus, "bot", **chosen) == [("b leads, but not clearly", 0), (note, 0)]


def test_harm_is_shown_for_segments_that_nobody_asked_for(prometheus):
    assert said(prometheus, "other", "ahead")[1:] == [("b looks worse than a for sessions without plan", 2)]
    found = rows(asked(prometheus, "Harmed segments", "other", "ahead"), "segment")
    assert [(name, row["harm"], row["unit"], row["interval"]) for name, row in found.items()] == [
        ("sessions without plan", 25, "points", "one-look"),
        ("plan=(none)", 12.5, "points", "one-look"),
    ]


def test_a_gap_in_a_share_is_in_points_and_says_that_it_is_for_one_look(prometheus):
    [row] = rows(asked(prometheus, "Gap to", "other", "ahead"), "runner_up").values()
    assert (row["estimate"], row["lower"], row["upper"]) == (50, 25, 75)
    assert (row["unit"], row["interval"]) == ("points", "one-look")


def test_a_share_shows_that_its_denominator_depends_on_the_arm(prometheus):
    [row] = rows(asked(prometheus, "$metric", "bot", metric="praise_share")).values()
    assert (row["estimate"], row["unit"], row["caveats"]) == (
        25,
        "per cent",
        "denominator depends on the arm",
    )


def test_an_outcome_without_a_direction_says_so(prometheus):
    row = rows(asked(prometheus, "Your outcomes", "other", "late"), "metric")["size"]
    assert (row["estimate"], row["unit"]) == (0.5, "count, no direction set")


def test_no_other_metric_stands_in_for_a_headline_that_has_yet_to_arrive(prometheus):
    assert rows(asked(prometheus, "Quality against cost", "other"))["a"].keys() == {"arms"}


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
