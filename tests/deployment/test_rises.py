"""A tool that grows slow and sessions that grow dear, through the service."""

import pytest

from netlift_estimator._importer.to_spans import OwnWork, session_spans
from netlift_estimator._model.notes import Notes
from netlift_estimator._service import Service
from netlift_estimator._sessions.reading import read_sessions
from tests.service.traffic import encoded, post, settings_for
from tests.support.pages import Page
from tests.support.troubled import ago, gauge
from tests.support.watched import traffic

CHANGES = {
    "steady": {},
    "slow": {"slower": 8},
    "dear": {"dearer": 8},
    "quick": {"slower": 0.1, "dearer": 0.1},
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(settings_for(tmp_path_factory.mktemp("data"))) as service:
        for agent, change in CHANGES.items():
            spans = [
                *traffic(ago(3000), 2980, 0.2, agent=agent, seed=1),
                *traffic(ago(12), 11, 8, agent=agent, **change, seed=2),
            ]
            assert post(service, encoded(*spans)).is_success
        service.refresh()
        yield service


def test_only_the_tool_and_model_that_rose_raise_an_alarm(service):
    alarms = gauge(service, "netlift_watch_alarm", "agent", "watch", "model", "tool")
    assert {series for series, raised in alarms.items() if raised} == {
        ("slow", "tool_time", "large", "lookup"),
        ("dear", "cost", "large", ""),
    }
    assert alarms["steady", "tool_time", "large", "lookup"] == alarms["quick", "cost", "large", ""] == 0


def test_the_alarm_leads_to_the_sessions_above_its_limit_and_to_the_slow_call(service):
    overview = Page(service.url)
    assert "of the calls that large made of lookup took over" in overview.text
    assert "of the new sessions of large cost over $" in overview.text
    listed = Page(next(url for _, url in overview.links if "trouble=tool_time" in url))
    [limit] = gauge(
        service, "netlift_watch_limit", "tool", agent="slow", model="large", tool="lookup"
    ).values()
    sessions = service._runs.window.named([("slow", id) for id in listed.ids])
    assert len(sessions) == 50
    assert all(one.turns[0].model == "large" for one in sessions)
    assert all(
        call.seconds > limit for one in sessions for call in one.turns[0].tools if call.name == "lookup"
    )
    assert 'class="call" id="found"' in listed.follow(listed.ids[0]).response.text


def test_a_calls_time_survives_an_import_of_another_instrumentations_spans():
    [one] = read_sessions(list(traffic(ago(9), 1, 1, seed=3)), Notes())
    [again] = read_sessions(list(session_spans(one, OwnWork(), content=False)), Notes())
    times = [{call.name: call.seconds for call in each.turns[0].tools} for each in (one, again)]
    assert times[0] == times[1]
    assert all(0 < seconds < 9 for seconds in times[0].values())
