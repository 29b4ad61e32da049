"""The shipped rules in a real Prometheus, on simulated traffic."""

from datetime import timedelta
from itertools import pairwise

import pytest
import yaml

from netlift_estimator._analysis.watch import watches
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import Activity, Report
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._service import Service
from netlift_estimator._sessions.reading import read_sessions
from tests.service.traffic import encoded, post, settings_for
from tests.support.backfill import END, backfilled
from tests.support.pages import Page
from tests.support.prometheus import GRAFANA, eventually, running
from tests.support.tallies import as_columns
from tests.support.troubled import MINUTE, ago
from tests.support.watched import traffic

pytestmark = pytest.mark.monitoring

RULES = GRAFANA / "alerts" / "netlift.yaml"
WATCHING = [
    rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"] if "watch_alarm" in rule["expr"]
]
DAY = 1440


def test_a_tool_that_goes_from_2_to_40_percent_fires_within_ten_minutes_and_links_to_its_sessions(
    program, tmp_path
):
    """The service has seven minutes of it. A run's interval, a scrape and the rule's wait take the rest."""
    began = ago(0) // MINUTE * MINUTE - 7 * MINUTE
    spans = [
        *traffic(began - 3 * DAY * MINUTE, 3 * DAY - 20, 0.3, seed=1),
        *traffic(began - 20 * MINUTE, 20, 20, seed=2),
    ]
    with Service(settings_for(tmp_path / "data")) as service:
        assert post(service, encoded(*spans, *traffic(began, 6.9, 20, failing=0.4, seed=3))).is_success
        service.refresh()
        job = {"job_name": "netlift", "static_configs": [{"targets": [service.url.removeprefix("http://")]}]}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
        }
        with running(program("prometheus"), tmp_path, config | {"scrape_configs": [job]}) as prometheus:
            [alert] = eventually(prometheus.firing, "the alert")
        assert alert["annotations"]["summary"] == "shop: the tool lookup is failing under large"
        listed = Page(alert["annotations"]["explorer"])
        assert sum(id.startswith(str(began)) for id in listed.ids) >= 20
        assert "failed, Timeout, timeout: the environment's fault" in listed.follow(listed.ids[0]).text
    assert next(rule["for"] for rule in WATCHING if rule["alert"] == alert["labels"]["alertname"]) == "1m"


@pytest.mark.parametrize("every", [60, pytest.param(5, marks=pytest.mark.validation)])
def test_a_steady_month_raises_at_most_one_alert(program, tmp_path, every):
    """With a run `every` so many minutes. Each alarm counts, however short."""
    start = END * SECOND - 31 * DAY * MINUTE
    spans = traffic(start, 31 * DAY, 0.5)
    scored = [Scored.of(one, timedelta(0)) for one in read_sessions(spans, Notes())]
    tallied = as_columns(("shop", one.row.user or one.row.id, one.tallies) for one in scored)
    activity = [Activity("shop", model, 1, 1, 0, 0, {}) for model in ("large", "small")]
    runs = [
        (
            now // SECOND,
            Report([], [], activity, watches=watches(tallied, now)),
        )
        for minute in range(DAY, 31 * DAY + 1, every)
        for now in [start + minute * MINUTE]
    ]
    with backfilled(program, tmp_path, runs, scrapes=1) as prometheus:
        prometheus.step, prometheus.length, found, watched = 60 * every, 3 * 86_400, [], set()
        for prometheus.at in range(END, END - 30 * 86_400, -3 * 86_400):
            found += [series for rule in WATCHING for series in prometheus.graph(rule["expr"])[1]]
            watched |= {series["metric"]["watch"] for series in prometheus.graph("netlift_watch_alarm")[1]}
    assert watched >= {"tool", "tool_time", "cost", "turns"}
    gaps = [later - earlier for series in found for (earlier, _), (later, _) in pairwise(series["values"])]
    alerts = len(found) + sum(gap > 60 * every for gap in gaps)
    print(f"{alerts} alert(s) in {len(runs):,} runs")
    assert alerts <= 1
