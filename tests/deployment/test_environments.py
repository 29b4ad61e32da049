"""Environments, filters and periods, through the real service."""

import json
import re
from datetime import timedelta

import pytest

from netlift_estimator._model.deployment import deployment_of, stage_of
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.where import Where
from netlift_estimator._pipeline.query import Query
from netlift_estimator._pipeline.remote import fetch, fetch_failures, fetch_sessions
from netlift_estimator._service import Service
from netlift_estimator._service.configuration import load_settings
from netlift_estimator._service.forgetting import Erasure
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.markdown import report_markdown
from tests.service.traffic import get, session_ids, settings_for
from tests.support.command import netlift
from tests.support.deployment import conversation, effect, estimates, send, traffic
from tests.support.service import serving
from tests.support.troubled import ago, turn

STAGING, PRODUCTION = ({"deployment.environment.name": name} for name in ("staging", "production"))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("environments")) as running:
        send(
            running,
            traffic("free", 400, 0.8, 0.5, environment="production", netlift_feature_Plan="free"),
            traffic(
                "pro",
                300,
                0.8,
                0.5,
                environment="prod-eu",
                netlift_feature_Plan="pro",
                netlift_feature_seats=5,
            ),
            traffic("old", 300, 0.3, 0.9, (40, 45), environment="production"),
            traffic("s", 900, 0.02, 0.98, (0.2, 9), environment="staging"),
        )
        estimates(running)
        yield running


def sessions_in(report):
    return report["coverage"][0]["sessions"]


def test_production_is_the_headline_and_the_rest_is_named(service):
    report = estimates(service)
    assert effect(report)["lower"] > 0
    assert (sessions_in(report), report["coverage"][0]["environment"]) == (700, "production")
    assert any("staging (900). --where environment=staging" in each for each in report["warnings"])
    turns = re.findall(r"(?m)^netlift_window_turns\{.*\} (\S+)", get(service, "/metrics").text)
    assert sum(map(float, turns)) == 1400


@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ("where=environment=staging", 900),
        ("where=Environment!=PROD", 900),
        ("where=environment=prod-eu", 300),
        ("where=plan=pro", 300),
        ("where=plan!=pro", 400),
        ("where=plan=pro&where=plan=free", 700),
        ("where=seats=5.0&where=plan=PRO", 300),
        ("where=seats=", 400),
        ("where=origin!=eval", 700),
        ("where=session=s7", 1),
        ("where=session=old7", 1),
        ("where=user=user of pro7", 1),
        ("since=50d", 1000),
        ("since=50d&until=30d", 300),
    ],
)
def test_any_period_and_filter(service, query, sessions):
    assert sessions_in(get(service, f"/api/v1/estimates?{query}").json()) == sessions


def test_a_period_before_the_window_has_its_own_result(service):
    assert effect(estimates(service, "until=30d"))["upper"] < 0


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/api/v1/estimates?where=environment=qa", "are staging (900), production (400), prod-eu (300)"),
        ("/api/v1/sessions?where=plan=gold", "are free (400), pro (300)"),
        ("/api/v1/failures?where=tier=gold", "Plan (700)"),
        ("/api/v1/rows?where=release=2", "service.version"),
        ("/?since=8d&until=6d", "Left out: staging"),
        ("/?since=100d&until=90d", "no session in this period"),
        ("/?since=9999-01-01", "no session in this period"),
        ("/api/v1/estimates?snice=7d", "The nearest is since"),
        ("/api/v1/estimates?since=soon", "is not a time"),
        ("/api/v1/estimates?since=1d&since=2d", "twice"),
        ("/api/v1/estimates?where=plan", "is not a condition"),
        ("/api/v1/estimates?fresh=yes", "true or false"),
        ("/api/v1/experiments?since=7d", "is not a parameter"),
        ("/metrics?where=plan=pro", "is not a parameter"),
    ],
)
def test_what_cannot_be_answered_says_why(service, path, said):
    answer = get(service, path)
    assert answer.status_code == 400
    assert said in answer.text


def test_a_list_of_sessions_has_every_environment(service):
    assert len(session_ids(service)) == 1600
    assert len(list(fetch_sessions(service.url, Query()))) == 700


def test_commands_take_the_period_and_filter_to_the_service(service):
    done = netlift("compare", "large", "small", service.url, "--where", "env=staging", "--since", "7d")
    assert "large scores lower than small" in done.stdout
    refused = netlift("failures", service.url, "--where", "environment=qa")
    assert refused.returncode == 2
    assert "staging (900)" in refused.stderr


def test_the_summary_holds_no_users_text(service):
    done = netlift(
        "report", service.url, "--since", "7d", "--where", "user!=user of pro7", "--format", "markdown"
    )
    assert "**large is clearly the best.**" in done.stdout
    assert re.search(r"699 sessions in production, from \S+ to \S+, with a filter on user\.", done.stdout)
    assert "pro7" not in done.stdout


def test_the_services_filter_holds_for_gauges_and_its_folder_keeps_it(tmp_path):
    spans = (
        traffic("a", 30, 1, 1, netlift_feature_origin="eval"),
        traffic("b", 20, 1, 1, netlift_feature_origin="web"),
    )
    with Service(settings_for(tmp_path, where=["origin!=eval"])) as service:
        send(service, *spans)
        assert sessions_in(estimates(service)) == len(session_ids(service)) == 20
        assert sessions_in(estimates(service, "where=origin=eval")) == 30
        assert "with origin!=eval." in report_markdown(service.refresh())
        assert sum(each.turns for each in service.refresh().activity) == 40
    assert sessions_in(json.loads(netlift("report", tmp_path, "--format", "json").stdout)) == 20
    assert load_settings(data=tmp_path).where == ("origin!=eval",)
    assert load_settings(data=tmp_path, where=["none"]).where == ()
    with Service(settings_for(tmp_path, where="origin=app,environment!=a,b")) as service:
        assert "The values of origin are eval (30), web (20)" in service.refresh().warnings[0]


def test_one_id_in_two_environments_is_two_sessions(tmp_path):
    with Service(settings_for(tmp_path, horizon=timedelta(0))) as service:
        send(service, conversation("7", 2, "small", False, resource=STAGING))
        assert session_ids(service) == ["7"]
        send(service, conversation("7", 1, "large", True, resource=PRODUCTION))
        found = {
            each["id"]: (each["arms"]["model"], len(each["turns"])) for each in fetch_sessions(service.url)
        }
        assert found == {"7": ("large", 2), "7 (environment staging)": ("small", 2)}
        assert fetch(service.url, "/api/v1/forget", Erasure, {"session": "7", "erase": True}).sessions == {
            "shop": 2
        }
        assert session_ids(service) == []


def test_an_id_stays_apart_from_a_session_whose_spans_are_gone(tmp_path):
    with Service(settings_for(tmp_path)) as service:
        send(service, first := conversation("7", 3, "large", True, resource=PRODUCTION))
        service.refresh()
        store = service._runs.window.keeper.store
        store.erase([(each.trace_id, each.span_id) for each in first])
        for days in (2, 1):
            send(service, again := conversation("7", days, "small", False, resource=STAGING))
            service.refresh()
            store.erase([(each.trace_id, each.span_id) for each in again])
        turns = {each["id"]: len(each["turns"]) for each in fetch_sessions(service.url)}
        assert turns == {"7": 2, "7 (environment staging)": 4}


@pytest.mark.parametrize(
    ("environments", "headline"),
    [
        (["staging", "staging", "Prod"], "production"),
        (["staging", "staging", None], None),
        ([None, None, "live"], "production"),
        (["us-east-1"] * 100 + [None], "us-east-1"),
        ([None] * 100 + ["prod"], None),
        (["staging"] * 100 + ["prod"], "production"),
        (["staging"] * 100 + [None], "staging"),
        (["qa", "eval", "eval"], "eval"),
        (["pre-prod", "loadtest-prod", "uat-prod", "prod-shadow", "eu_production"], "production"),
    ],
)
def test_which_environment_is_the_headline(environments, headline):
    spans = [
        span for at, name in enumerate(environments) for span in traffic(f"s{at}", 1, 1, 1, environment=name)
    ]
    sessions = read_sessions(spans, Notes())
    chosen = Query().choose(Query().facts(sessions))
    assert chosen.environments == {"shop": headline}
    assert {stage_of(sessions[at].environment) for at in chosen.places} == {headline}


def test_leaving_out_what_no_session_has_keeps_them_all_and_warns():
    query = Query(where=Where.parse(["origin!=eval"]))
    chosen = query.choose(query.facts(read_sessions(traffic("s", 3, 1, 1), Notes())))
    assert chosen.places.tolist() == [0, 1, 2]
    assert chosen.warnings[0].startswith("origin!=eval leaves nothing out.")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("unnamed", "a"),
        ("model:unnamed", "a"),
        ("tone:unnamed", "ab"),
        ("December", "b"),
        ("model:december", "b"),
    ],
)
def test_an_experiment_is_one_components(condition, ids):
    tone = {
        "netlift_arm_tone": "x",
        "netlift_arms_tone": ["x", "y"],
        "netlift_probabilities_tone": [0.5, 0.5],
    }
    spans = conversation("a", 2, "large", True, **tone)
    spans += conversation("b", 1, "large", True, netlift_experiment_model="december", **tone)
    query, sessions = Query(where=Where.parse([f"experiment={condition}"])), read_sessions(spans, Notes())
    assert "".join(sessions[at].id for at in query.choose(query.facts(sessions)).places) == ids


def test_failures_are_filtered_by_their_own_replica_and_release(tmp_path):
    spans = [
        span
        for at in range(5)
        for span in (
            turn(f"s{at}", ago(30), on=("pod-good", "1.4")),
            turn(f"s{at}", ago(20), error="APIError", on=("pod-bad", "1.5")),
        )
    ]
    expected = {"replica=pod-good": [], "release=1.4": [], "replica!=pod-good": [5], "release=1.5": [5]}
    with Service(settings_for(tmp_path)) as service:
        send(service, spans)
        for condition, counts in expected.items():
            found = fetch_failures(service.url, Query(where=Where.parse([condition]))).failures
            assert [each.occurrences for each in found] == counts


def test_one_environment_draws_no_word():
    sessions = read_sessions(traffic("s", 3, 1, 1, environment="staging"), Notes())
    chosen = Query().choose(Query().facts(sessions))
    assert (chosen.places.tolist(), chosen.warnings) == ([0, 1, 2], [])


def test_the_older_attribute_and_a_spans_own_are_read():
    assert deployment_of({"deployment.environment": " qa ", "service.version": 2}, {}) == ("qa", "2", None)
    assert deployment_of(PRODUCTION, STAGING).environment == "staging"


@pytest.mark.parametrize("typed", ["Task Type = 'chat'", "task-type==chat", ' TASK_TYPE="chat" '])
def test_a_condition_as_people_type_it(typed):
    assert Where.parse([typed]) == Where.parse(["task_type=chat"])


@pytest.mark.parametrize("typed", ["plan", "=pro", "seats>=3", "plan=a\nb"])
def test_what_is_no_condition(typed):
    with pytest.raises(InputError, match="is not a condition"):
        Where.parse([typed])


def test_a_table_is_filtered_by_any_column(tmp_path):
    lines = [f"{'ab'[at % 2]};{at % 3 // 2};{'Gold' if at < 10 else 'free'}" for at in range(30)]
    (table := tmp_path / "t.csv").write_text("\n".join(["model;solved;Customer Tier", *lines]))
    words = "report", table, "--arm", "model", "--outcome", "solved", "--format", "json", "--where"
    assert sessions_in(json.loads(netlift(*words, "customer tier=gold").stdout)) == 10
    assert "are free (20), Gold (10)" in netlift(*words, "customer tier=tin").stderr
