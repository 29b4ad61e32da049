"""A simulated week, from the real estimator through a real Prometheus and Grafana's own transformations."""

import json
import re

import pytest

from tests.support.backfill import (
    BROKEN,
    HOSTILE,
    PRICE,
    RARE,
    RUNS,
    SECONDS,
    SUCCESS,
    WAITING,
    backfilled,
    simulated_week,
)
from tests.support.grafana import answered, check
from tests.support.prometheus import BOARDS, choices

pytestmark = pytest.mark.monitoring

TABLE = "Net improvement against the average"
QUALITY = "Quality against cost, on all tasks"
GAP = "Gap to the runner-up, among all arms and on all tasks"
RANKED = [
    *(f"{signal}_share" for signal in ("confirm", "praise", "accept", "complaint", "correction")),
    *("raw_net_signal", "task_completion", "bash_reliability", "steerability"),
]
CASES = {
    "shop": {"agent": "shop"},
    "open": {"agent": "shop", "among": "open_weight", "metric": "complaint_share"},
    "coding": {"agent": "shop", "task_type": "coding"},
    "refunds": {"agent": "bot", "metric": "refund"},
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
        offered = choices(prometheus, "metric", agent="shop")
        for metric in RANKED:
            found = answered(prometheus, "netlift-leaderboard", only="$metric", agent="shop", metric=metric)
            boards[metric] = found
    return runs[-1][1], boards, offered


@pytest.fixture(scope="module")
def shown(week, node):
    return json.loads(check(node, "shown", given=week[1]))


def table(shown, case, title=TABLE):
    return [dict(row) for row in shown[case][title]]


def leaderboard(shown, case, metric):
    return table(shown, case, f"{metric}, adjusted for who got which work")


def number(text):
    return float(text.split()[0].replace("$", "").replace(",", ""))


def effects(report, task_type="all", metric="net_improvement"):
    wanted = ("shop", "model", metric, task_type, True)
    found = [
        e for e in report.estimates if (e.agent, e.component, e.metric, e.task_type, e.headline) == wanted
    ]
    return {each.arm: each for each in found}


def test_every_query_has_an_answer(week):
    panels = [panel for case in ("shop", "young", "coding") for panel in week[1][case]["panels"]]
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
            float(row[name].split()[0])
            for name in ("Estimate", "One-look from", "One-look to", "Plain average")
        ]
        assert figures == pytest.approx(
            [100 * n for n in (each.value, each.lower, each.upper, each.naive)], abs=0.051
        )
        assert (row["One-look rank from"], row["One-look rank to"]) == (
            str(each.rank_lower),
            str(each.rank_upper),
        )
        assert (row["Sessions"], row["Basis"]) == (f"{each.sessions:,}", "randomised")
    assert (rows[-1]["Estimate"], rows[-1]["At one look"], rows[-1]["No estimate"]) == (
        "–",
        "–",
        "too few sessions",
    )


def test_what_holds_at_one_look_has_no_colour(shown):
    sides = [row["At one look"] for row in table(shown, "shop")]
    assert sides == ["▲ above", "unclear", "unclear", "▼ below", "–"]


def test_the_first_row_answers_in_words(shown):
    def said(case):
        return [
            text
            for title in ("Which is better", "What broke", "Costliest failure")
            for text in shown[case][title]
        ]

    assert said("shop") == [
        "large is clearly best [green]",
        "large is worse than medium for plan=enterprise [red]",
        f"Not compared: {RARE}, which has no estimate",
        f"{BROKEN}: commands are failing [red]",
        "python is not installed",
    ]
    assert said("solo") == ["No verdict yet", "Nothing sudden", "None seen"]
    assert said("nobody") == ["No verdict yet", "No data yet", "None seen"]
    assert said("hostile")[0].endswith(" leads, but not clearly")
    assert said("hostile")[2] == f"{HOSTILE} is not installed"


def test_the_open_weight_filter_ranks_those_models_among_themselves(shown):
    rows = table(shown, "open")
    assert [(row["Arm"], row["One-look rank from"], row["One-look rank to"]) for row in rows[:2]] == [
        ("open-large", "1", "1"),
        ("open-small", "2", "2"),
    ]
    assert len(rows) == 2
    assert shown["open"]["Which is better"] == [
        *shown["shop"]["Which is better"],
        "This is among all arms, not only the open ones",
    ]
    assert [
        (row["Arm"], row["Rank from"], row["Rank to"])
        for row in leaderboard(shown, "open", "complaint_share")
    ] == [
        ("open-large", "1", "1"),
        ("open-small", "2", "2"),
    ]


@pytest.mark.parametrize("metric", RANKED)
def test_each_metric_has_the_reports_adjusted_figures_and_ranks(week, shown, metric):
    assert metric in week[2]
    expected, scale = effects(week[0], metric=metric), 1 if metric == "raw_net_signal" else 100
    *rows, refused = leaderboard(shown, metric, metric)
    for row in rows:
        each = expected[row["Arm"]]
        assert [number(row[name]) for name in ("Estimate", "95% from", "95% to")] == pytest.approx(
            [scale * n for n in (each.value, each.lower, each.upper)], rel=0.006
        )
        assert (row["Rank from"], row["Rank to"]) == (str(each.rank_lower), str(each.rank_upper))
        assert row.get("Caveats", "") == ", ".join(each.caveats)
    assert {row["Arm"] for row in rows} == SUCCESS.keys()
    assert (refused["Arm"], refused["Estimate"], refused["No estimate"]) == (RARE, "–", "too few sessions")


def test_where_lower_is_better_the_lowest_comes_first_and_the_unit_says_so(shown):
    rows = leaderboard(shown, "complaint_share", "complaint_share")
    assert (rows[0]["Arm"], rows[3]["Arm"]) == ("large", "open-small")
    assert rows[0]["Unit"] == "per cent, lower is better"


def test_quality_stands_beside_the_simulated_prices_whichever_task_type_is_chosen(shown):
    *rows, unknown = table(shown, "shop", QUALITY)
    assert table(shown, "coding", QUALITY) == [*rows, unknown]
    for name, truth in (("Cost per session", PRICE), ("Median turn", SECONDS)):
        assert {row["Arm"]: number(row[name]) for row in rows} == pytest.approx(truth, rel=0.05)
    assert [number(row["Quality"]) for row in rows] == pytest.approx(
        [number(row["Estimate"]) for row in table(shown, "shop")[:-1]], abs=0.06
    )
    assert (rows[0]["Quality is"], unknown["Cost per session"]) == ("net_improvement, in points", "unknown")


def test_each_outcome_is_in_its_own_unit(shown):
    rows = {row["Outcome"]: row for row in table(shown, "shop", "Your outcomes") if row["Arm"] == "medium"}
    # About 3% of sessions are stuck on a command, whatever the model.
    done = 0.97 * SUCCESS["medium"]
    assert {name: (number(row["Estimate"]), row["Unit"]) for name, row in rows.items()} == {
        "csat": (pytest.approx(4.5 * done + 2 * (1 - done), abs=0.1), "stars"),
        "refund": (pytest.approx(10 * (1 - done), abs=0.4), "dollars, lower is better"),
        "resolved": (pytest.approx(100 * done, abs=4), "per cent"),
    }
    assert shown["shop"]["Outcomes waiting"] == [str(WAITING)]


def test_an_outcome_in_dollars_can_be_the_headline(shown):
    assert shown["refunds"]["Which is better"] == [
        "small is clearly best on refund [green]",
        "small is worse than large for plan=enterprise [red]",
    ]
    [gap] = table(shown, "refunds", GAP)
    assert number(gap["From"]) < -3 < number(gap["To"]) < 0
    assert (gap["Runner-up"], gap["Unit"], gap["Interval"]) == (
        "large",
        "dollars, lower is better",
        "always-valid",
    )
    quality = [(row["Arm"], round(number(row["Quality"]))) for row in table(shown, "refunds", QUALITY)]
    assert quality == [("small", 7), ("large", 10)]


def test_segments_show_their_estimates_sessions_and_harm(shown):
    rows = table(shown, "refunds", "The headline metric by segment")
    assert [(row["Segment"], row["Arm"], round(number(row["Estimate"]))) for row in rows] == [
        ("plan=enterprise", "large", 10),
        ("plan=enterprise", "small", 16),
        ("plan=free", "small", 5),
        ("plan=free", "large", 10),
        ("sessions without plan", "small", 5),
        ("sessions without plan", "large", 10),
    ]
    assert sum(number(row["Sessions"]) for row in rows) == 3000
    [harm] = table(shown, "refunds", "Harmed segments, among all arms")
    assert (harm["Segment"], round(number(harm["By"])), harm["Unit"]) == ("plan=enterprise", 6, "dollars")


def test_ranks_and_their_stability_are_drawn_over_time(week, shown):
    panels = {panel["title"]: panel["results"] for panel in week[1]["shop"]["panels"]}
    for arm, place in (("large", 1), ("open-small", 4)):
        found = panels[f"{arm}: rank at one look"]
        latest = {name: -float(series["values"][-1][1]) for name, [series] in found.items()}
        assert latest == {"top": place, "bottom": place, "last": 4}
    assert shown["shop"]["Pairs that kept their order, among all arms and on all tasks"] == {
        "model": RUNS - 2
    }


def test_each_arm_has_a_trend_in_its_band(shown):
    for arm in SUCCESS:
        assert shown["shop"][arm] == dict.fromkeys(["estimate", "lower", "upper", "reach"], RUNS - 1)
    assert RARE not in shown["shop"]


def test_the_arms_trends_share_one_axis(week):
    bands = [panel["results"] for panel in week[1]["shop"]["panels"] if panel["title"] in SUCCESS]
    latest = [{name: float(found[0]["values"][-1][1]) for name, found in each.items()} for each in bands]
    farthest = max(abs(each[stat]) for each in latest for stat in ("lower", "upper"))
    assert [each["reach"] for each in latest] == [pytest.approx(farthest)] * len(SUCCESS)


def test_task_types_are_grouped_and_failures_lead_to_a_trace(week, shown):
    assert [row["Task type"] for row in table(shown, "shop", "By task type")] == ["coding"] * 4 + [
        "debugging"
    ] * 4
    worst = next(each for each in week[0].failures if each.agent == "shop")
    assert table(shown, "shop", "Costliest failures")[0] == {
        "Failure": "python is not installed",
        "Excess lost": f"{worst.excess.value:.0f}",
        "95% from": f"{worst.excess.lower:.0f}",
        "95% to": f"{worst.excess.upper:.0f}",
        "Tasks lost": str(worst.tasks_lost),
        "Sessions": str(worst.sessions),
        "Trend": "▼ falling [green]",
        "Id": worst.id,
        "Example trace": worst.trace_ids[0],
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
