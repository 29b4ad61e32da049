"""A provider's outage, through the service."""

from dataclasses import replace

import pytest

from netlift_estimator._gauges.labels import MAX_TOOLS, bounded
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import Activity, Report, Watch
from netlift_estimator._model.span import SECOND, Event
from netlift_estimator._pipeline.remote import fetch_report, fetch_sessions
from netlift_estimator._service import Service
from netlift_estimator._sessions.merging import merged
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._tuning.proposals import propose
from netlift_estimator._views.transcript import transcript
from tests.service.traffic import encoded, get, post, settings_for
from tests.support.troubled import MINUTE, ago, gauge, printed, tool, turn

SAME_MESSAGE = {"netlift.turn.hash": "key:message"}


def usual(agent):
    """Three days in which one turn in fifty fails, and as many calls of a tool."""
    for n in range(100):
        yield (one := turn(f"old{n}", ago(2 + 40 * n), error=None if n % 50 else "KeyError", agent=agent))
        yield tool(one, 1, "lookup", None if n % 50 else "environment")
        yield tool(one, 2, "refund")


def troubles():
    for n in range(20):
        at = ago(2 + n / 4)
        yield turn(f"s{n}", at, error="Overloaded", agent="down")
        yield turn(f"s{n}", at, "small", "Unauthorized", agent="new")
        yield turn(f"s{n}", at, None, "KeyError", agent="nameless")
        yield turn(f"s{n}", at, agent="hanging", **{"netlift.status": "cancelled"})
        yield turn(f"s{n}", at, error="Overloaded", agent="looping", **{"user.id": "robot"})
        # A queue has been trying these for half an hour.
        for waited in (30, 15, 0):
            yield turn(f"s{n}", at - waited * MINUTE, error="Overloaded", agent="queued", **SAME_MESSAGE)
        yield turn(f"s{n}", at - 11 * SECOND, error="Overloaded", agent="retried", **SAME_MESSAGE)
        yield turn(f"s{n}", at, agent="retried", **SAME_MESSAGE)
        yield (one := turn(f"s{n}", at, agent="tools"))
        yield tool(one, 1, "lookup", "environment")
        yield tool(one, 2, "refund", "expected")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    agents = ("steady", "down", "new", "nameless", "hanging", "looping", "queued", "retried", "tools")
    with Service(settings_for(tmp_path_factory.mktemp("data"))) as service:
        spans = [*(span for agent in agents for span in usual(agent)), *troubles()]
        assert post(service, encoded(*spans)).is_success
        service.refresh()
        yield service


def test_each_outage_raises_its_own_alarm_within_minutes_and_steady_traffic_none(service):
    alarms = gauge(service, "netlift_watch_alarm", "agent", "watch", "model", "tool")
    assert {series for series, raised in alarms.items() if raised} == {
        ("down", "turns", "large", ""),
        ("new", "turns", "small", ""),
        ("nameless", "turns", "unknown", ""),
        ("hanging", "turns", "large", ""),
        ("queued", "turns", "large", ""),
        ("retried", "turns", "large", ""),
        ("tools", "tool", "large", "lookup"),
    }
    assert alarms["steady", "turns", "large", ""] == 0
    shares = gauge(service, "netlift_watch_ratio", "period", agent="new", model="small")
    assert shares == {("recent",): 1, ("before",): pytest.approx(1 / 99)}


def test_the_report_and_the_page_name_the_error_and_no_prompt_line_is_proposed(service):
    report = fetch_report(service.url)
    line = (
        "In the last 10 minutes, 100% of the turns of small failed (mostly Unauthorized), against 1% before."
    )
    assert line in printed(report=report)
    assert line in get(service, "/").text
    raised = [each for each in report.failures if each.agent == "queued" and each.source == "turn"]
    assert [(each.title, each.sessions, each.occurrences, each.tasks_lost) for each in raised] == [
        ("Turns fail with Overloaded", 20, 60, 20),
        ("Turns fail with KeyError", 2, 2, 2),
    ]
    assert ({each.fault for each in raised}, propose(raised)) == ({"environment"}, [])


def test_sessions_show_a_turn_that_raised_as_failed(service):
    found = {each["agent"]: each for each in fetch_sessions(service.url) if each["id"] == "s0"}
    endings = {
        agent: [(one["failed"], one["error_type"], one["failed_tries"]) for one in found[agent]["turns"]]
        for agent in ("queued", "retried", "tools")
    }
    assert endings == {
        "queued": [(True, "Overloaded", 3)],
        "retried": [(False, None, 1)],
        "tools": [(False, None, 0)],
    }
    assert "the turn failed: Overloaded" in transcript(found["down"]).plain
    assert "tried again after 1 failure" in transcript(found["retried"]).plain
    assert "fail" not in transcript(found["tools"]).plain.rpartition(")")[2]


def test_an_error_type_is_a_name_and_never_a_message():
    spans = [turn("a", ago(3), error="No order for ada smith"), turn("b", ago(2), error="_OTHER")]
    spans[1].events.append(Event("exception", 0, {"exception.type": "openai.RateLimitError"}))
    assert [one.turns[0].error_type for one in read_sessions(spans, Notes())] == [
        None,
        "openai.RateLimitError",
    ]


@pytest.mark.parametrize(("stored", "arriving"), [((0,), (1, 2)), ((0, 1), (2,)), ((0, 1), (1, 2))])
def test_tries_that_are_read_apart_are_all_kept(stored, arriving):
    errors = "Overloaded", "Timeout", None
    spans = [turn("s", ago(9 - n), error=errors[n], on=(f"pod-{n}",), **SAME_MESSAGE) for n in range(3)]
    parts = [read_sessions([spans[n] for n in part], Notes())[0] for part in (stored, arriving)]
    [one] = merged(*parts).turns
    assert [(each.error_type, each.replica) for each in one.tries] == [
        ("Overloaded", "pod-0"),
        ("Timeout", "pod-1"),
        (None, "pod-2"),
    ]
    assert (one.status, one.error_type) == ("ok", None)


def test_endless_tools_give_few_series_and_keep_their_alarm():
    quiet = [Watch("a", "tool", "m", f"tool{n}", 0.0, 0.0, 100, 360, False) for n in range(500)]
    raised = replace(quiet[0], tool="rare", recent_users=9, alarm=True)
    kept = bounded(Report([], [], [Activity("a", "m", 1, 1, 0, 0, {})], watches=[*quiet, raised]))
    assert (len(kept.report.watches), kept.omitted["watch"]) == (MAX_TOOLS, 501 - MAX_TOOLS)
    assert raised in kept.report.watches
