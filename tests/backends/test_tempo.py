"""Tempo's reader, and through it the searching and the HTTP client that Jaeger's shares."""

import json
import socket
import ssl
from base64 import b64encode
from dataclasses import replace
from datetime import timedelta

import pytest
import trustme

from netlift_estimator._backends import query_api
from netlift_estimator._backends.clickhouse import batching
from netlift_estimator._backends.urls import open_backend, read_period
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Event
from tests.support.collector import http_collector
from tests.support.command import netlift
from tests.support.ports import free_port
from tests.support.tempo import fake_tempo
from tests.support.trace_store import hours_ago, read, turn

LOOK_BACK = timedelta(hours=6)


@pytest.fixture
def tempo(monkeypatch):
    monkeypatch.setattr(query_api, "POLICY", replace(query_api.POLICY, backoff=0))
    with fake_tempo() as tempo:
        yield tempo


def read_day(url, notes=None):
    return read(open_backend(url, LOOK_BACK), hours_ago(24), notes=notes)


def test_four_weeks_come_whole_through_pages_of_four(tempo):
    spans = [turn(number, hours_ago(1 + 16 * number)) for number in range(40)]
    child = {"span_id": "f" * 16, "parent_id": spans[0].span_id, "error": True, "kind": 3}
    spans.append(replace(spans[0], events=[Event("exception", spans[0].start, {"n": 1})], **child))
    tempo.add(spans)
    assert read(open_backend(f"{tempo.url}?limit=4", LOOK_BACK), hours_ago(28 * 24)) == spans


def test_a_crowded_second_is_searched_deeper_and_then_refused(tempo, monkeypatch):
    monkeypatch.setattr("netlift_estimator._backends.tempo._MOST_RESULTS", 80)
    moment = hours_ago(1)
    tempo.add(turn(number, moment) for number in range(79))
    assert len(read_day(f"{tempo.url}?limit=4")) == 79
    tempo.add([turn(79, moment)])
    with pytest.raises(InputError, match=r"a search for 80 traces is not enough.*max_result_limit"):
        read_day(f"{tempo.url}?limit=4")


@pytest.mark.parametrize("delay", [1, 5.9])
@pytest.mark.parametrize("outage_began", [8, 15.5, 23, 168 + 3, 400 - 168 + 6.5, 400 - 162 + 6.5])
def test_spans_that_a_queue_held_back_are_found_wherever_ranges_are_split(tempo, outage_began, delay):
    hours = [*(outage_began + 7 - n / 4 for n in range(56)), *range(2, 390, 9)]
    spans = [turn(number, hours_ago(ago)) for number, ago in enumerate(hours)]
    began, ended = hours_ago(outage_began), hours_ago(outage_began - delay)
    for span in spans:
        tempo.add([span], arrived=ended if began <= span.start < ended else None)
    assert read(open_backend(f"{tempo.url}?limit=8", LOOK_BACK), hours_ago(400)) == spans


def test_a_tempo_that_gives_few_results_is_refused_until_the_url_says_how_late_spans_come(tempo):
    tempo.max_result_limit = 10
    spans = [turn(number, hours_ago(1 + number / 10)) for number in range(40)]
    tempo.add(spans)
    with pytest.raises(InputError, match=r"exceeds max limit 10.*ingestion_time_range_slack.*\?late="):
        read_day(f"{tempo.url}?limit=10")
    assert read_day(f"{tempo.url}?limit=10&late=15m") == spans


def test_a_cursor_made_under_a_clock_that_ran_ahead_skips_nothing(tempo):
    spans = [turn(0, hours_ago(20))]
    tempo.add(spans)
    assert read(open_backend(tempo.url, LOOK_BACK), hours_ago(24), str(hours_ago(-1000))) == spans


def test_the_cursor_stays_behind_what_tempo_does_not_search_yet(tempo):
    cursor = open_backend(tempo.url, timedelta(0)).changes(hours_ago(1), None, Notes()).cursor
    assert 29 * SECOND < hours_ago(0) - int(cursor) < 60 * SECOND


def test_a_later_read_covers_only_the_look_back_before_the_cursor(tempo):
    old, late = turn(0, hours_ago(9)), turn(1, hours_ago(7))
    tempo.add([old, late])
    assert read(open_backend(tempo.url, LOOK_BACK), hours_ago(24), str(hours_ago(2))) == [late]


def test_a_session_stays_in_one_batch_although_one_span_of_each_trace_names_it(tempo, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SPANS", 2)
    for number in range(8):
        named = turn(number, hours_ago(1 + number), f"s{number % 4}")
        tempo.add([named, replace(named, span_id=f"{number + 100:016x}", attributes={})])
    batches = open_backend(tempo.url, LOOK_BACK).changes(hours_ago(24), None, Notes()).batches
    traces = sorted(sorted(int(span.trace_id, 16) for span in batch) for batch in batches)
    assert traces == [[n, n, n + 4, n + 4] for n in (1, 2, 3, 4)]


def test_a_period_holds_whole_sessions_that_started_in_it(tempo):
    inside = [turn(0, hours_ago(11), "inside"), turn(1, hours_ago(8), "inside")]
    tempo.add(
        [*inside, turn(2, hours_ago(21), "before"), turn(3, hours_ago(19), "before"), turn(4, hours_ago(9))]
    )
    assert list(read_period(tempo.url, hours_ago(20), hours_ago(10), Notes())) == inside


def test_an_unfinished_search_is_repeated_and_then_refused(tempo):
    tempo.add([turn(0, hours_ago(1))])
    tempo.unfinished_searches = 2
    assert len(read_day(tempo.url)) == 1
    tempo.unfinished_searches = 3
    with pytest.raises(InputError, match="stayed incomplete"):
        read_day(tempo.url)


def test_a_partial_trace_takes_its_session_out_with_a_warning(tempo):
    spans, notes = (
        [turn(0, hours_ago(1), "big"), turn(1, hours_ago(2), "big"), turn(2, hours_ago(1))],
        Notes(),
    )
    tempo.add(spans)
    tempo.partial.add(spans[0].trace_id)
    assert read_day(tempo.url, notes) == spans[2:]
    [warning] = notes.messages()
    assert warning.startswith("1 trace(s) came only in part")


def test_a_trace_that_is_found_but_not_given_fails_the_read(tempo):
    tempo.add([turn(0, hours_ago(1))])
    tempo.lost = set(tempo.traces)
    with pytest.raises(InputError, match="does not give it"):
        read_day(tempo.url)


def test_values_that_tempo_cut_are_reported(tempo):
    notes = Notes()
    tempo.add([turn(0, hours_ago(1), plain="a" * 3000, wide="語" * 1000, short="a" * 2047)])
    tempo.add([replace(turn(1, hours_ago(1), fitted="a" * 2048), scope="netlift")])
    read_day(tempo.url, notes)
    [warning] = notes.messages()
    assert warning.startswith("2 attribute value(s)")
    assert warning.endswith("(plain, wide)")


def test_only_the_named_services_are_read(tempo):
    spans = [turn(number, hours_ago(1), service=name) for number, name in enumerate(['a "b"', "c", "d"])]
    tempo.add(spans)
    assert read_day(f"{tempo.url}?service=a%20%22b%22&service=c") == spans[:2]


def test_passing_faults_are_retried_a_bounded_number_of_times(tempo):
    tempo.faults = [(503, b"busy"), (429, b"slow down")]
    assert read_day(tempo.url) == []
    tempo.faults = [(503, b"busy")] * 10
    with pytest.raises(InputError, match="HTTP 503 'busy'"):
        read_day(tempo.url)
    assert len(tempo.faults) == 6


@pytest.mark.parametrize(
    "fault",
    [
        (200, b"<html>"),
        (200, b""),
        (200, []),
        (200, {"other": 1}),
        (200, {"traces": [{"traceID": "../x"}]}),
        (200, b'{"traces": []}', 99),
        (302, b""),
        (404, b""),
    ],
)
def test_a_strange_answer_is_never_taken_for_an_empty_one(tempo, fault):
    tempo.faults = [fault]
    with pytest.raises(InputError, match=r"^tempo\+http://127"):
        read_day(tempo.url)


def test_a_server_that_hangs_or_is_absent_gives_a_clear_error(tempo, monkeypatch):
    with pytest.raises(InputError, match="nothing answers"):
        read_day(f"tempo+http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(query_api, "POLICY", replace(query_api.POLICY, read=0.02))
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="ReadTimeout"):
        read_day(f"tempo+http://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("way", ["password", "token", "token_file"])
def test_credentials_are_sent_and_never_shown(tempo, tmp_path, way):
    (tmp_path / "token").write_text("hush+hush\n")
    url, header = {
        "password": (
            tempo.url.replace("//", "//me:hush%2Fhush@") + "?",
            "Basic " + b64encode(b"me:hush/hush").decode(),
        ),
        "token": (f"{tempo.url}?token=hush+hush&", "Bearer hush+hush"),
        "token_file": (f"{tempo.url}?token_file={tmp_path}/token&", "Bearer hush+hush"),
    }[way]
    tempo.faults = [(400, f"you sent {header}".encode())]
    with pytest.raises(InputError) as caught:
        read_day(url + "tenant=team")
    assert str(caught.value).startswith(f"{tempo.url}?tenant=team: ")
    assert header.split()[1] not in str(caught.value)
    [(_, _, headers)] = tempo.requests
    assert (headers["authorization"], headers["x-scope-orgid"]) == (header, "team")


@pytest.mark.parametrize(
    "url",
    [
        "me:hush@HOST",
        "tempo://me:hush@HOST",
        "zipkin+http://me:hush@HOST",
        "tempo+http://me:12/hush@HOST",
        "tempo+http://me:12#hush@HOST",
        "tempo+http://[hush",
        "tempo+http://HOST?hush",
        "tempo+http://HOST?token=hush%0Ax",
        "tempo+http://HOST?limit=hush",
        "tempo+http://HOST?late=hush",
        "jaeger+http://me:hush@HOST?token=hush",
        "jaeger+http://HOST?token_file=/absent/hush",
        "jaeger+http://",
    ],
)
def test_a_bad_url_is_refused_without_its_secret(url):
    with pytest.raises(InputError) as caught:
        open_backend(url.replace("HOST", f"127.0.0.1:{free_port()}"), LOOK_BACK)
    assert "hush" not in str(caught.value)


@pytest.mark.usefixtures("tempo")
def test_https_needs_a_trusted_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with fake_tempo(context) as secure:
        secure.add([turn(0, hours_ago(1))])
        assert len(read_day(f"{secure.url}?ca_file={tmp_path}/ca.pem")) == 1
        with pytest.raises(InputError, match="TLS failed"):
            read_day(secure.url)


def test_the_url_is_a_source_for_28_days_unless_told_otherwise(tempo):
    ages = {"new": 1, "older": 10 * 24, "ancient": 40 * 24}
    tempo.add(replace(turn(n, hours_ago(ages[name]), name), scope="netlift") for n, name in enumerate(ages))
    listed = netlift("sessions", tempo.url, "--format", "json")
    assert {json.loads(line)["id"] for line in listed.stdout.splitlines()} == {"new", "older"}
    with http_collector() as collector:
        netlift("import", tempo.url, "--since", "60d", "--until", "5d", "--endpoint", collector.url)
    assert {span.text("session.id") for span in collector.spans} == {"older", "ancient"}
