"""Each alert firing and staying quiet, under `promtool test rules`."""

import subprocess

import pytest
import yaml

from tests.support.prometheus import GRAFANA

pytestmark = pytest.mark.monitoring

RULES = GRAFANA / "alerts" / "netlift.yaml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
MODEL = {"agent": "a", "model": "m"}
ARM = {"agent": "a", "component": "model", "arm": "m"}
SERIES = ARM | {"task_type": "all", "metric": "steerability"}
DECISION = {"agent": "a", "component": "model", "experiment": "december", "decision": "won"}
RUN = "netlift_last_success_timestamp_seconds"
DAYS = 3 * 1440
PAGES = {
    "NetliftTurnsFailing": "sessions?agent=a&model=m&trouble=turns",
    "NetliftModelCallsFailing": "sessions?agent=a&model=m&trouble=model_calls",
    "NetliftFallbacks": "sessions?agent=a&model=m&trouble=fallbacks",
    "NetliftToolFailing": "sessions?agent=a&model=m&tool=refund&trouble=tool",
    "NetliftToolSlow": "sessions?agent=a&model=m&tool=look+%26+find&trouble=tool_time",
    "NetliftCostRose": "sessions?agent=a&model=m&trouble=cost",
    "NetliftBashReliabilityDropped": "sessions?agent=a&model=m&trouble=bash",
    "NetliftModelWorse": "sessions?agent=a&component=model&arm=m&outcome=failed",
    "NetliftExperimentDecided": "experiments",
}


def series(name, values, instance="one", **labels):
    matchers = ",".join(
        f'{key}="{text}"' for key, text in (labels | {"job": "n", "instance": instance}).items()
    )
    return {"series": f"{name}{{{matchers}}}", "values": values}


def alarm(name, gauge, value, labels, extra=None):
    """Two replicas, whose alarm is raised from minute 100 on, and in minute 50 alone."""
    return [
        each
        for instance in ("one", "two")
        for each in (
            series(name, "0x49 1 0x48 1x100", instance, **labels),
            series(gauge, f"{value}x200", instance, **labels | (extra or {})),
        )
    ]


def watched(alert, watch, fires, summary, description, **tool):
    """Another watch's alarm is raised all along."""
    labels = MODEL | {"watch": watch} | tool
    given = alarm("netlift_watch_alarm", "netlift_watch_ratio", 0.9, labels, {"period": "recent"})
    given += [
        series("netlift_watch_alarm", "1x200", **MODEL, watch="bash"),
        series("netlift_watch_ratio", "0.5x200", **MODEL, watch="bash", period="recent"),
        series("netlift_watch_ratio", "0.01x200", **labels, period="before"),
    ]
    return alert, given, [50, 52, fires - 1], fires, labels, (summary, description)


def silent(turns):
    return [series(RUN, f"0+60x{DAYS}"), series("netlift_last_activity_timestamp_seconds", turns, agent="a")]


# The alert, its series, minutes at which it is quiet, a minute at which it fires, its labels and its words.
CASES = [
    watched(
        "NetliftTurnsFailing",
        "turns",
        101,
        "a: the turns of m are failing",
        "90% of the latest turns failed.",
    ),
    watched(
        "NetliftModelCallsFailing",
        "model_calls",
        102,
        "a: calls of m are failing",
        "90% of the latest calls failed.",
    ),
    watched(
        "NetliftFallbacks",
        "fallbacks",
        102,
        "a: another model is answering for m",
        "90% of its latest answers came from another model.",
    ),
    watched(
        "NetliftToolFailing",
        "tool",
        101,
        "a: the tool refund is failing under m",
        "90% of its latest calls failed.",
        tool="refund",
    ),
    watched(
        "NetliftToolSlow",
        "tool_time",
        102,
        "a: the tool look & find is slow under m",
        "90% of its latest calls took far longer than usual.",
        tool="look & find",
    ),
    watched(
        "NetliftCostRose",
        "cost",
        102,
        "a: the sessions of m cost more",
        "90% of its latest sessions cost far more than usual.",
    ),
    (
        "NetliftBashReliabilityDropped",
        alarm("netlift_bash_drop_alarm", "netlift_bash_watch_ratio", 0.4, MODEL, {"period": "recent"}),
        [50, 52, 99],
        101,
        MODEL,
        ("a: the commands of m are failing", "Bash reliability has fallen to 40%."),
    ),
    (
        "NetliftModelWorse",
        alarm(
            "netlift_worse_alarm",
            "netlift_net_improvement_ratio",
            -0.05,
            ARM,
            {"task_type": "all", "stat": "estimate"},
        ),
        [51, 159],
        160,
        ARM,
        ("a: the model m serves users worse", "Its net improvement is -5%."),
    ),
    (
        "NetliftDrift",
        alarm("netlift_drift_alarm", "netlift_drift_change_ratio", -0.1, SERIES),
        [51, 109],
        110,
        SERIES,
        ("a: steerability of m has changed", "The last day differs from the week before by -10%."),
    ),
    (
        "NetliftSampleRatioMismatch",
        alarm("netlift_sample_ratio_mismatch", "netlift_draws_to_expected_ratio", 0.8, ARM),
        [51, 109],
        110,
        ARM,
        ("a: the sessions of m do not fit its probabilities", "It has 80% of the draws that they imply."),
    ),
    (
        "NetliftExperimentDecided",
        [
            series("netlift_decision_timestamp_seconds", "_x100 6000x100", each, **DECISION)
            for each in ("one", "two")
        ],
        [99, 161],
        101,
        DECISION,
        ("a: december of model is decided: won", "`netlift experiments` gives the result."),
    ),
    (
        "NetliftWebhookFailing",
        [series("netlift_webhook_waiting", "0x49 1x5 0x44 2x100")],
        [55, 110],
        120,
        {"job": "n", "instance": "one"},
        ("one: decisions do not reach the webhook", "2 are waiting."),
    ),
    (
        "NetliftEstimatorStale",
        [
            series(RUN, "0+60x100 6000x100"),
            series("netlift_run_interval_seconds", "60x200"),
            series("netlift_last_run_duration_seconds", "5x200"),
        ],
        [100, 110],
        120,
        {"job": "n", "instance": "one"},
        ("one: netlift's figures are stale", "The last successful run was 20m 0s ago."),
    ),
    (
        "NetliftEstimatorAbsent",
        [series(RUN, "0+60x100 stale")],
        [100, 110],
        120,
        {},
        (
            "netlift publishes no figures",
            "No replica is both reachable and past its first run, so no other netlift alert can fire.",
        ),
    ),
    (
        "NetliftDataLost",
        [series("netlift_lost", "0x100 300x100", what="spans")],
        [100, 101],
        110,
        {"job": "n", "instance": "one", "what": "spans"},
        ("one: stored spans are damaged", "300 were set aside in the last day."),
    ),
    (
        "NetliftExportsRefused",
        [series("netlift_exports_refused_total", "7x100 7+3x50 157x50")],
        [100, 170],
        120,
        {"job": "n", "instance": "one"},
        ("one: spans are refused for their token", "About 30 exports were refused in the last ten minutes."),
    ),
    (
        "NetliftNoTraffic",
        silent("0+60x2000 120000x1000"),
        [2000, 2050],
        2120,
        {"agent": "a"},
        ("a: no turns are arriving", "It has been silent for 2h 0m 0s, at a time when it was busy before."),
    ),
    # The same hours were silent the day before too.
    ("NetliftNoTraffic", silent("0+60x560 33600x299 51660+60x1139 120000x300"), [2120, 2250], None, {}, ()),
    # A stalled estimator is not a silent agent.
    (
        "NetliftNoTraffic",
        [series(RUN, "600x300"), series("netlift_last_activity_timestamp_seconds", "590x300", agent="a")],
        [300],
        None,
        {},
        (),
    ),
]


@pytest.mark.parametrize(
    ("name", "given", "quiet", "fires", "labels", "words"), CASES, ids=[c[0] for c in CASES]
)
def test_an_alert_fires_and_stays_quiet(program, tmp_path, name, given, quiet, fires, labels, words):
    looks = [{"eval_time": f"{minute}m", "alertname": name, "exp_alerts": []} for minute in quiet]
    if fires:
        annotations = ALERTS[name]["annotations"] | dict(zip(("summary", "description"), words, strict=True))
        if name in PAGES:
            annotations["explorer"] = f"https://netlift.example/{PAGES[name]}"
        expected = {"exp_labels": labels | ALERTS[name]["labels"], "exp_annotations": annotations}
        looks.append({"eval_time": f"{fires}m", "alertname": name, "exp_alerts": [expected]})
    address = series("netlift_explorer_info", f"1x{DAYS}", url="https://netlift.example")
    test = {"interval": "1m", "input_series": [*given, address], "alert_rule_test": looks}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run(
        [program("promtool"), "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_tested_and_has_a_runbook_section():
    manual = (GRAFANA.parent / "docs" / "alerts.md").read_text()
    assert {case[0] for case in CASES if case[3]} == ALERTS.keys()
    assert [name for name in ALERTS if f"\n## {name}\n" not in manual] == []
