import random
from dataclasses import replace

import pytest

from netlift_estimator._analysis.stability import rank_stability
from netlift_estimator._gauges.samples import samples
from netlift_estimator._gauges.status import Status
from netlift_estimator._model.results import Estimate, Report, Stability
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._pipeline import scoring
from netlift_estimator._service import Service
from tests.service.traffic import settings_for
from tests.support.analysis import report_on

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EVEN = {"a": 0.5, "b": 0.5}
DAY = 86_400


def traffic(days=8):
    """600 sessions a day."""
    source, rows = random.Random(0), []
    for at in range(600 * days):
        arms, outcomes = {"model": Assignment(source.choice("ab"), EVEN)}, {"score": source.random()}
        kind = source.choice(["debug", "write"])
        rows.append(SessionRow("bot", f"s{at}", arms, outcomes, start=at * 144.0, task_type=kind))
    return rows


def arm(row):
    return row.assignments["model"].arm


def run(rows):
    return report_on(rows, metrics=[NET_IMPROVEMENT])


def gauge(report, name, *labels):
    found = [each for each in samples(Status(report, 1.0, 1.0, 0, 0, 0, 60.0)) if each.gauge.name == name]
    return {tuple(each.labels[label] for label in labels): each.value for each in found}


def test_healthy_traffic_is_checked_and_raises_nothing():
    report = run(traffic())
    assert report.warnings == []
    assert gauge(report, "netlift_sample_ratio_mismatch", "arm") == {("a",): 0, ("b",): 0}
    assert list(gauge(report, "netlift_drift_alarm", "arm", "task_type").values()) == [0] * 4
    assert {each.basis for each in report.estimates} == {"randomised"}


def test_lost_sessions_raise_a_mismatch_and_nothing_is_called_randomised():
    report = run([row for at, row in enumerate(traffic()) if arm(row) == "a" or at % 4])
    assert gauge(report, "netlift_sample_ratio_mismatch", "arm")["b",] == 1
    assert gauge(report, "netlift_draws_to_expected_ratio", "arm")["b",] == pytest.approx(6 / 7, abs=0.03)
    assert any("Sample-ratio mismatch: the model b" in each for each in report.warnings)
    assert {each.basis for each in report.estimates} == {"adjusted"}


def test_an_arm_that_lost_every_session_is_named():
    report = run([row for row in traffic(1) if arm(row) == "a"])
    assert [(each.arm, each.draws) for each in report.splits if each.alarm][-1] == ("b", 0)


def test_outcomes_lost_under_one_arm_also_block_the_label():
    rows = [r if arm(r) == "a" or at % 2 else replace(r, outcomes={}) for at, r in enumerate(traffic(3))]
    report = run(rows)
    assert {each.basis for each in report.estimates} == {"adjusted"}
    assert any("logged probabilities imply" in each for each in report.warnings)


def test_a_user_who_keeps_an_arm_is_one_draw():
    rows = [
        replace(
            row,
            id=f"{row.id}-{again}",
            user=row.id,
            assignments={"model": Assignment(arm(row), EVEN, "user")},
        )
        for row in traffic(1)
        for again in range(4 if arm(row) == "a" else 1)
    ]
    assert [(each.expected, each.alarm) for each in run(rows).splits] == [(300, False)] * 2


def test_drift_names_the_arm_and_the_task_type_that_moved():
    rows = traffic()
    for row in rows[-600:]:
        row.task_type = "debug"
        row.outcomes["score"] *= 0.5 if arm(row) == "b" else 1
    report = run(rows)
    alarms = gauge(report, "netlift_drift_alarm", "arm", "task_type")
    assert {name for name, alarm in alarms.items() if alarm} == {("b", "all"), ("", "debug"), ("", "write")}
    assert gauge(report, "netlift_drift_change_ratio", "arm")["b",] == pytest.approx(-0.25, abs=0.04)
    assert any("the mean score of b fell" in each for each in report.warnings)
    assert any("the share of debug tasks rose" in each for each in report.warnings)


def test_runs_within_one_hour_share_a_look():
    rows = traffic(2)
    assert run(rows).drifts == run(rows[:-20]).drifts != run(rows[:-30]).drifts


def test_thin_retired_and_undated_series_get_no_look():
    assert run(traffic(1)[:390]).drifts == []
    assert run([replace(row, start=None) for row in traffic(2)]).drifts == []
    rows = [row for row in traffic(4) if arm(row) == "a" or row.start < 2 * DAY]
    assert {each.arm for each in run(rows).drifts} == {"a", None}


def board(**values):
    blank = Estimate(
        "bot", "model", "", "net_improvement", "all", "adjusted", True, None, None, None, None, 1
    )
    return Report([replace(blank, arm=name, value=value) for name, value in values.items()], [])


def test_stability_counts_the_pairs_that_both_runs_rank():
    before = board(a=3, b=2, c=1, refused=None)
    assert rank_stability(before, board(a=3, c=2, b=1, refused=9, new=5)) == [
        Stability("bot", "model", 2 / 3, 3)
    ]
    assert rank_stability(before, board(a=1, new=2)) == []


def test_the_service_compares_each_run_with_the_one_before(monkeypatch, tmp_path):
    boards = iter([board(a=1, b=2), board(a=2, b=1)] * 2)
    monkeypatch.setattr(scoring.Rows, "report", lambda *_, **__: next(boards))
    with Service(settings_for(tmp_path)) as service:
        service.refresh()
        report = service.refresh()
    assert gauge(report, "netlift_rank_stability_ratio", "agent") == {("bot",): 0}
