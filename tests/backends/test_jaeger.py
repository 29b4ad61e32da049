import json
from dataclasses import replace
from datetime import timedelta

import pytest

from netlift_estimator._backends.urls import open_backend
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Event
from tests.support.jaeger import SPELLINGS, fake_jaeger, otlp_json, real_jaeger
from tests.support.trace_store import hours_ago, read, turn

SERVICES = (200, {"services": ["shop"]})


@pytest.fixture
def jaeger():
    with fake_jaeger() as jaeger:
        yield jaeger


def read_day(url):
    return read(open_backend(url, timedelta(hours=6)), hours_ago(24))


def traffic(count):
    """With one trace that crosses two services, and so is found twice."""
    spans = [turn(number, hours_ago(0.1 + 20 * number / count), n=number, ok=True) for number in range(count)]
    child = {"service": "tools", "span_id": "f" * 16, "parent_id": spans[0].span_id, "error": True, "kind": 3}
    return [*spans, replace(spans[0], events=[Event("exception", spans[0].start, {"n": 1})], **child)]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_span_comes_once_and_unadjusted_from_any_version(jaeger, spelling):
    jaeger.spelling, spans = spelling, traffic(130)
    jaeger.add(spans)
    assert read_day(jaeger.url) == spans


def test_a_store_that_gives_less_than_the_depth_is_still_read_whole(jaeger):
    jaeger.share_of_depth, spans = 0.6, traffic(40)
    jaeger.add(spans)
    assert read_day(f"{jaeger.url}?limit=10") == spans


def long_traces(count, length):
    firsts = [turn(number, hours_ago(0.5 + 20 * number / count)) for number in range(count)]
    return [
        replace(
            first,
            span_id=f"{number:08x}{step + 1:08x}",
            start=first.start + step * SECOND,
            end=first.end + step * SECOND,
        )
        for number, first in enumerate(firsts)
        for step in range(length)
    ]


@pytest.mark.parametrize("length", [3, 6, 7, 12, 100])
def test_cassandra_is_read_whole_however_many_spans_a_trace_has(jaeger, length):
    jaeger.cassandra, spans = True, long_traces(600 // length, length)
    jaeger.add(spans)
    assert read_day(f"{jaeger.url}?limit=20") == spans


def test_a_trace_that_cassandra_fails_to_read_costs_no_other(jaeger):
    spans = long_traces(40, 12)
    jaeger.cassandra, jaeger.unreadable = True, {spans[0].trace_id}
    jaeger.add(spans)
    assert read_day(f"{jaeger.url}?limit=20") == spans[12:]


def test_long_traces_cost_other_stores_one_more_search_for_each_page_of_spans(jaeger):
    spans = long_traces(40, 50)
    jaeger.add(spans)
    assert read_day(f"{jaeger.url}?service=shop&limit=100") == spans
    assert len(jaeger.requests) == 1 + 2000 // 100


def test_a_service_that_is_no_longer_listed_is_still_searched_after_restarts(jaeger):
    def run_after_restart(cursor):
        changes = open_backend(jaeger.url, timedelta(hours=100)).changes(hours_ago(200), cursor, Notes())
        return {span.text("session.id") for batch in changes.batches for span in batch}, changes.cursor

    jaeger.add([turn(0, hours_ago(95), "early", 'idle "one"'), turn(1, hours_ago(1), "busy")])
    # As the release before wrote it.
    _, cursor = run_after_restart(str(hours_ago(2)))
    jaeger.listed_from = hours_ago(72)
    _, cursor = run_after_restart(cursor)
    jaeger.add([turn(2, hours_ago(90), "later", 'idle "one"')])
    assert run_after_restart(cursor)[0] == {"early", "later", "busy"}
    assert run_after_restart(None)[0] == {"busy"}


def test_a_crowded_millisecond_is_refused(jaeger):
    moment = hours_ago(1)
    jaeger.add(turn(number, moment) for number in range(50))
    with pytest.raises(InputError, match="share the moment"):
        read_day(f"{jaeger.url}?limit=4")


def test_an_empty_search_is_told_from_a_wrong_address(jaeger):
    assert read_day(f"{jaeger.url}?service=shop&tenant=team") == []
    assert jaeger.requests[0][2]["x-tenant"] == "team"
    with pytest.raises(InputError, match="HTTP 404"):
        read_day(f"{jaeger.url}/wrong?service=shop")


def test_a_depth_above_the_capacity_shows_the_servers_reason(jaeger):
    jaeger.capacity = 100
    with pytest.raises(InputError, match="invalid search depth"):
        read_day(f"{jaeger.url}?service=shop")


def test_an_answer_in_several_objects_counts_only_if_it_is_whole(jaeger):
    spans = [turn(0, hours_ago(1)), turn(1, hours_ago(2))]
    parts = [json.dumps({"result": otlp_json([span])}).encode() for span in spans]
    jaeger.faults = [SERVICES, (200, b"\n".join(parts))]
    assert read_day(jaeger.url) == spans
    for ending, problem in [
        (parts[1][:-5], "cut off"),
        (b'{"error": {"message": "shard lost"}}', "shard lost"),
    ]:
        jaeger.faults = [SERVICES, (200, parts[0] + ending)]
        with pytest.raises(InputError, match=problem):
            read_day(jaeger.url)


@pytest.mark.integration
def test_a_real_jaeger_gives_back_what_it_was_sent(program, tmp_path):
    spans = traffic(1200)
    with real_jaeger(program("jaeger"), tmp_path) as jaeger:
        assert read_day(jaeger.url) == []
        jaeger.add(spans)
        assert read_day(jaeger.url) == spans
        assert read_day(f"{jaeger.url}?limit=8") == spans
        assert read_day(f"{jaeger.url}?service=absent") == []
