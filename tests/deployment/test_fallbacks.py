"""A gateway that has another model answer."""

import random
from datetime import timedelta

import pytest

from netlift_estimator._analysis.head_to_head import head_to_head
from netlift_estimator._analysis.switching import answered
from netlift_estimator._importer.outgoing import Outgoing
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import DOUBTS, FALLBACKS
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._pipeline.remote import fetch_report, fetch_rows
from netlift_estimator._pipeline.scoring import session_rows
from netlift_estimator._readers.files import read_files
from netlift_estimator._service import Service
from netlift_estimator._sessions.merging import merged
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.head_to_head import head_to_head_text
from netlift_estimator._views.standings import chapters
from tests.service.traffic import encoded, get, post, settings_for
from tests.support.troubled import MINUTE, ago, chat, gauge, printed, turn, within

BIG, MINI = ARMS = "gpt-4.1", "gpt-4.1-mini"


def experiment(agent, failing, pleases):
    """`failing` of the small model's sessions fall back. `pleases` gives each arm's share of happy users."""
    rng = random.Random(1)
    for n in range(400):
        arm, at = ARMS[n % 2], ago(200 + n if n >= 40 else 2 + n / 8)
        falls = arm == MINI and n // 2 % 100 >= 100 * (1 - failing)
        verdict = "confirm" if rng.random() < pleases[arm == MINI] else "complaint"
        for says in ((), (verdict,)):
            yield (
                one := turn(f"s{n}", at + len(says) * MINUTE // 4, arm, agent=agent, says=says, rivals=ARMS)
            )
            if falls:
                yield chat(one, 1, MINI, error="401")
            yield chat(one, 2, BIG if falls else arm, f"{BIG if falls else arm}-2025-04-14")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    spans = [
        *experiment("dead", 1, (0.5, 0.85)),
        *experiment("rare", 0.02, (0.5, 0.85)),
        *experiment("trailing", 1, (0.85, 0.8)),
    ]
    with Service(settings_for(tmp_path_factory.mktemp("data"))) as service:
        assert post(service, encoded(*spans)).is_success
        yield service


@pytest.fixture(scope="module")
def report(service):
    return fetch_report(service.url)


@pytest.fixture(scope="module")
def compared(service):
    tables = tables_of(fetch_rows(service.url).settled)
    return {table.agent: head_to_head(table, "model", MINI, BIG) for table in tables}


def test_a_dead_model_wins_nowhere_and_a_rare_fallback_withholds_nothing(service, report, compared):
    verdicts = {each.agent: each.standings[0].verdict() for each in chapters(report)}
    withheld = f"No verdict. {DOUBTS[FALLBACKS]}"
    assert verdicts.pop("rare").startswith(f"{MINI} is clearly the best.")
    assert verdicts == {"dead": withheld, "trailing": withheld}
    worst = gauge(service, "netlift_rank", "agent", arm=MINI, task_type="all", among="all", stat="upper")
    assert worst == {("dead",): 2, ("trailing",): 2, ("rare",): 1}
    dead = printed(head_to_head_text(answered(compared["dead"], NET_IMPROVEMENT)))
    assert "No verdict" in dead
    assert DOUBTS[FALLBACKS] in dead
    assert "Randomisation test" not in dead
    rare = compared["rare"].differences[0]
    assert (rare.lower > 0, FALLBACKS in rare.caveats) == (True, False)


def test_a_dead_model_that_trails_a_little_is_not_shown_to_be_nearly_as_good(compared):
    for each in filter(lambda each: each.basis != "descriptive", compared["trailing"].differences):
        assert (each.lower < -0.5, FALLBACKS in each.caveats) == (True, True)


def test_failed_calls_and_fallbacks_are_counted_shown_and_alerted(service, report):
    def of_mini(name):
        return gauge(service, f"netlift_window_{name}", "agent", model=MINI)

    assert (of_mini("turns")["dead",], of_mini("turns")["rare",]) == (0, 392)
    assert (of_mini("fallbacks")["dead",], of_mini("failed_model_calls")["rare",]) == (400, 8)
    alarms = gauge(service, "netlift_watch_alarm", "agent", "watch", "model")
    assert {series for series, raised in alarms.items() if raised} == {
        (agent, watch, MINI) for agent in ("dead", "trailing") for watch in ("model_calls", "fallbacks")
    }
    assert f"{MINI} 400 400 {BIG} (400)" in printed(report=report)
    assert f"{BIG} (400)" in get(service, "/").text


def rows_of(*turns, aliases=None, **options):
    """Each of `turns` is a session's calls."""
    spans = []
    for n, calls in enumerate(turns):
        one = turn(f"s{n}", ago(5), **{"model": None} | options)
        spans += [one, *(chat(one, second, *call) for second, call in enumerate(calls))]
    sessions, families = read_sessions(spans, Notes()), Families(aliases or {})
    return session_rows(sessions, Notes(), horizon=timedelta(0), now=ago(0), families=families)


def fallbacks(*turns, **options):
    return {each.model: each.fallbacks for each in rows_of(*turns, **options).activity if each.fallbacks}


@pytest.mark.parametrize(
    ("asked", "responder"),
    [
        ("openai/gpt-4o-mini", "gpt-4o-mini-2024-07-18"),
        ("gpt-4-turbo-preview", "gpt-4-0125-preview"),
        ("gpt-35-turbo", "gpt-3.5-turbo-0125"),
        ("gpt-4o-eastus2", "gpt-4o-2024-08-06"),
        ("gpt4o", "gpt-4o-2024-08-06"),
        ("claude-3-5-sonnet-latest", "claude-3-5-sonnet-20241022"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5-20251001"),
        ("gemini-flash-latest", "gemini-2.5-flash-preview-09-2025"),
        ("gemini-1.5-pro", "models/gemini-1.5-pro-002"),
        ("mistral-large-latest", "mistral-large-2411"),
        ("deepseek-chat", "deepseek-v3.2"),
        ("llama3.1:8b", "meta-llama/Meta-Llama-3.1-8B-Instruct"),
        ("prod-chat", "gpt-4o-2024-08-06"),
    ],
)
def test_a_snapshot_or_an_alias_is_no_fallback(asked, responder):
    assert fallbacks([(asked, responder)]) == {}


@pytest.mark.parametrize(
    ("asked", "responder"),
    [
        (MINI, "gpt-4.1-2025-04-14"),
        (BIG, "gpt-4o-2024-08-06"),
        ("gpt-5", "gpt-5.1"),
        ("o3", "o3-mini"),
        ("claude-sonnet-4-5", "claude-sonnet-4-20250514"),
        ("claude-opus-4-1", "openai/gpt-4.1"),
        ("gemini-2.5-flash", "gemini-2.5-flash-lite"),
        ("llama-3.1-70b", "llama-3.1-8b"),
    ],
)
def test_a_response_from_another_model_is_a_fallback_unless_the_team_says_otherwise(asked, responder):
    assert fallbacks([(asked, responder)]) == {asked: {responder: 1}}
    assert fallbacks([(asked, responder)], aliases={asked: responder}) == {}


def test_a_teams_own_name_means_the_model_that_usually_answers():
    assert fallbacks(*[[("fast", MINI)]] * 3, [("fast", BIG)]) == {"fast": {BIG: 1}}
    assert fallbacks([("small", "large")], [("large", "large")]) == {"small": {"large": 1}}
    assert fallbacks(*[[("openrouter/auto", MINI)]] * 3, [("openrouter/auto", BIG)]) == {}
    assert fallbacks([("east", BIG)], [("east", None, "429"), ("west", BIG)]) == {}


def test_a_retry_a_helper_and_a_cancelled_call_are_no_fallback():
    assert fallbacks([(BIG, None, "429"), (f"azure/{BIG}",), (MINI,)]) == {}
    assert fallbacks([(MINI, None, "429"), (BIG,)], model=BIG) == {}
    assert fallbacks([(MINI, None, "CancelledError"), (BIG,)]) == {}
    assert fallbacks([(MINI, None, "429"), ("o3", None, "429"), (BIG,)]) == {MINI: {BIG: 1}}


def test_a_gateway_that_no_longer_tries_the_drawn_model_falls_back():
    assert fallbacks([(BIG,)], model=MINI, rivals=ARMS) == {MINI: {BIG: 1}}
    assert fallbacks([(BIG,), (MINI,)], model=MINI, rivals=ARMS) == {}


def test_healthy_calls_add_nothing_to_the_report():
    report = rows_of(*[[(BIG, f"{BIG}-2025-04-14"), ("helper",)]] * 9).report()
    assert ([each.model for each in report.activity], report.failures) == ([BIG], [])
    assert "fallback" not in (printed(report=report) + str(report.warnings)).lower()


def test_a_failure_within_a_frameworks_call_counts():
    one = turn("s", ago(5), MINI)
    found = {"openinference.span.kind": "LLM", "llm.invocation_parameters": f'{{"model": "{MINI}"}}'}
    outer = within(one, 1, found)
    [session] = read_sessions([one, outer, chat(outer, 0, MINI, error="401"), chat(outer, 1, BIG)], Notes())
    assert [(each.model, each.failed) for each in session.turns[0].requests] == [(MINI, True), (BIG, False)]


def retried(native):
    spans = []
    for n, error in enumerate(("Overloaded", None)):
        said = {"netlift.turn.hash": "key:message"}
        one = turn("s", ago(5 - n), MINI, error, on=(f"pod-{n}", "1.4"), **said)
        for key in () if native else ("netlift.status", "netlift.signals", "netlift.classifier.version"):
            del one.attributes[key]
        spans += [one, chat(one, 1, MINI, error="401"), chat(one, 2, BIG, f"{BIG}-2025-04-14", error)]
    return spans


@pytest.mark.parametrize("native", [True, False])
def test_calls_and_tries_survive_one_import_and_another(native):
    spans = retried(native)
    [read] = read_sessions(spans, Notes())[0].turns
    assert (len(read.requests), len(read.tries)) == (4, 2)
    for _ in range(2):
        spans = list(Outgoing(Notes(), content=False).spans(spans))
        [imported] = read_sessions(spans, Notes())[0].turns
        assert (imported.requests, imported.tries) == (read.requests, read.tries)


@pytest.mark.parametrize(("stored", "arriving"), [(slice(3), slice(3, 6)), (slice(5), slice(2, 6))])
def test_calls_that_are_read_apart_count_once(stored, arriving):
    spans = retried(native=True)
    [whole], [known], [reading] = (
        read_sessions(each, Notes()) for each in (spans, spans[stored], spans[arriving])
    )
    assert merged(known, reading).turns[0].requests == whole.turns[0].requests


def test_real_instrumentations_show_calls_and_no_fallback(public_data):
    paths = sorted((public_data / "traces").glob("*.jsonl"))
    sessions = read_sessions(read_files(paths, Notes(), content=False), Notes())
    activity = session_rows(sessions, Notes(), horizon=timedelta(0), now=ago(0), families=Families()).activity
    assert [(each.model_calls > each.turns, each.fallbacks) for each in activity] == [(True, {})]
