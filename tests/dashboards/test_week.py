"""A simulated week, from the real estimator through a real Prometheus and Grafana's own transformations."""

import json
import re

import pytest

from tests.support.backfill import BROKEN, HOSTILE, RARE, RUNS, SUCCESS, backfilled, simulated_week
from tests.support.grafana import answered, check
from tests.support.prometheus import BOARDS

pytestmark = pytest.mark.xdist_group("week")

TABLE = "Net improvement against the average"
CASES = {
    "shop": {"agent": "shop"},
    "open": {"agent": "shop", "among": "open_weight"},
    "coding": {"agent": "shop", "task_type": "coding"},
    "solo": {"agent": "solo"},
    "young": {"agent": "young"},
    "hostile": {"agent": HOSTILE},
    "nobody": {"agent": "nobody"},
}


@pytest.fixture(scope="module")
def week(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    runs = list(simulated_week(folder))
    with backfilled(program, folder, runs) as prometheus:
        boards = {
            case: {
                "panels": [
                    panel for name in BOARDS for panel in answered(prometheus, name, **chosen)["panels"]
                ]
            }
            for case, chosen in CASES.items()
        }
    return runs[-1][1], boards


@pytest.fixture(scope="module")
def shown(week, node):
    return json.loads(check(node, "shown", given=week[1]))


def table(shown, case, title=TABLE):
    return [dict(row) for row in shown[case][title]]


def effects(report, task_type="all"):
    wanted = ("shop", "model", "net_improvement", task_type, True)
    found = [
        e for e in report.estimates if (e.agent, e.component, e.metric, e.task_type, e.headline) == wanted
    ]
    return {each.arm: each for each in found}


def test_every_query_has_an_answer(week):
    panels = [panel for case in ("shop", "young") for panel in week[1][case]["panels"]]
    asked = {(panel["id"], panel.get("description"), query) for panel in panels for query in panel["results"]}
    answered = {
        (p["id"], p.get("description"), query)
        for p in panels
        for query, found in p["results"].items()
        if found
    }
    assert len(asked) > 90
    assert asked == answered


@pytest.mark.parametrize(("case", "task_type"), [("shop", "all"), ("coding", "coding")])
def test_the_leaderboard_is_the_report_best_first(week, shown, case, task_type):
    expected = effects(week[0], task_type)
    rows = table(shown, case)
    assert [row["Arm"] for row in rows] == [*sorted(SUCCESS, key=lambda arm: -expected[arm].value), RARE]
    for row in rows[:-1]:
        each = expected[row["Arm"]]
        figures = [
            float(row[name].split()[0]) for name in ("Estimate", "95% from", "95% to", "Plain average")
        ]
        assert figures == pytest.approx(
            [100 * n for n in (each.value, each.lower, each.upper, each.naive)], abs=0.051
        )
        assert (row["Best rank"], row["Worst rank"]) == (str(each.rank_lower), str(each.rank_upper))
        assert (row["Sessions"], row["Basis"]) == (f"{each.sessions:,}", "randomised")
    assert (rows[-1]["Estimate"], rows[-1]["Verdict"], rows[-1]["No estimate"]) == (
        "–",
        "–",
        "too few sessions",
    )


def test_only_what_the_interval_supports_has_a_colour(shown):
    verdicts = [row["Verdict"] for row in table(shown, "shop")]
    assert verdicts == ["▲ better [green]", "unclear", "unclear", "▼ worse [red]", "–"]


def test_the_first_row_answers_in_words(shown):
    def said(case):
        return [
            text
            for title in ("Which is better", "What broke", "Costliest failure")
            for text in shown[case][title]
        ]

    assert said("shop") == [
        "large is clearly best [green]",
        f"{BROKEN}: commands are failing [red]",
        "python is not installed",
    ]
    assert said("solo") == ["No causal estimate yet", "Nothing sudden", "None seen"]
    assert said("nobody") == ["No causal estimate yet", "No data yet", "None seen"]
    assert said("hostile")[0].endswith(" leads, but not clearly")
    assert said("hostile")[2] == f"{HOSTILE} is not installed"


def test_the_open_weight_filter_ranks_those_models_among_themselves(shown):
    rows = table(shown, "open")
    assert [(row["Arm"], row["Best rank"], row["Worst rank"]) for row in rows[:2]] == [
        ("open-large", "1", "1"),
        ("open-small", "2", "2"),
    ]
    assert len(rows) == 2
    assert shown["open"]["Which is better"] == ["open-large is clearly best [green]"]


def test_each_arm_has_a_trend_in_its_band(shown):
    for arm in SUCCESS:
        assert shown["shop"][arm] == dict.fromkeys(["estimate", "lower", "upper"], RUNS - 1)
    assert RARE not in shown["shop"]


def test_task_types_are_grouped_and_failures_lead_to_a_trace(week, shown):
    assert [row["Task type"] for row in table(shown, "shop", "By task type")] == ["coding"] * 4 + [
        "debugging"
    ] * 4
    worst = next(each for each in week[0].failures if each.agent == "shop")
    assert table(shown, "shop", "Costliest failures")[0] == {
        "Failure": "python is not installed",
        "Tasks lost": str(worst.tasks_lost),
        "Sessions": str(worst.sessions),
        "Trend": "▼ falling [green]",
        "Id": worst.id,
        "Latest trace": worst.trace_ids[0],
    }


def test_a_test_of_arms_shows_its_leader_and_decision(week, shown):
    [test] = (each for each in week[0].experiments if each.prompt is None)
    [row] = table(shown, "shop", "Tests of arms")
    assert (row["Test"], row["Leader"], row["Decision"]) == ("unnamed", "large", test.decision)


def test_experiments_show_their_decisions_and_intervals(week, shown):
    rows = {
        row["Experiment"]: row
        for row in table(shown, "shop", "Prompt experiments: challenger minus incumbent")
    }
    holdback, first = (each for each in week[0].experiments if each.prompt)
    assert (rows[first.id]["Decision"], rows[holdback.id]["Decision"]) == ("promoted [green]", "running")
    assert float(rows[first.id]["Target: to"].split()[0]) == pytest.approx(
        100 * first.target_difference.upper, abs=0.051
    )


def test_one_model_a_preview_no_data_and_odd_names(shown):
    [solo] = table(shown, "solo")
    assert (solo["Arm"], solo["Sessions"], solo["No estimate"]) == ("m", "220", "nothing to compare")
    assert [row["Basis"] for row in table(shown, "young")] == ["preview"] * 2
    assert table(shown, "nobody") == []
    assert {row["Arm"] for row in table(shown, "hostile")} == {HOSTILE, "4.10"}


@pytest.mark.parametrize("case", CASES)
def test_no_column_is_left_under_its_raw_name(week, shown, case):
    tables = [panel["title"] for panel in week[1][case]["panels"] if panel["type"] == "table"]
    headings = {heading for title in tables for row in table(shown, case, title) for heading in row}
    assert [
        each for each in headings if each.startswith(("Value", "Time")) or not re.match("[A-Z9]", each)
    ] == []
