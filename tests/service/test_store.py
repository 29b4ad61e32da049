import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from netlift_estimator._backends.clickhouse import batching, embedded, roles
from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Event, Span
from tests.readers.traces import captured
from tests.service import traffic

DAY = 86400 * SECOND
EDGE = 1_750_000_000 * SECOND + 123


@pytest.fixture
def store(tmp_path):
    with closing(EmbeddedStore(tmp_path / "it's a store", tmp_path / "damaged")) as store:
        yield store


def span(name, start, trace=1, session=None, service="shop", key="session.id"):
    attributes = {} if session is None else {key: session}
    return Span(service, f"{trace:032x}", "b" * 16, "", name, start, start + 5, attributes)


def test_a_span_comes_back_with_its_values_as_the_collector_spells_them(store):
    awkward = "quote ' \" \\ \n \t \0 \u2028 😀"
    sent = Span(
        service=awkward,
        trace_id="a" * 32,
        span_id="b" * 16,
        parent_id="c" * 16,
        name="work",
        start=EDGE,
        end=EDGE + 7,
        attributes={awkward: awkward, "code": 0, "ratio": 0.25, "flag": True, "list": ["a", 1], "none": ""},
        error=True,
        status_message="broke",
        scope="library",
        events=[Event("retry", EDGE + 1, {"attempt": "2"}), Event("done", EDGE + 2, {})],
        dropped_attributes=3,
        kind=3,
        resource={"region": "north"},
    )
    store.insert([rows_from_spans([sent])])
    spelled = {awkward: awkward, "code": "0", "ratio": "0.25", "flag": "true", "list": '["a",1]', "none": ""}
    assert list(store.spans()) == [replace(sent, attributes=spelled)]


def test_one_commit_may_cover_many_days_and_any_valid_time(store):
    starts = [0, 10, *(EDGE + day * DAY for day in range(105)), 2**63 - 6]
    store.insert([rows_from_spans([span("work", start, trace=n + 1)]) for n, start in enumerate(starts)])
    assert sorted(read.start for read in store.spans()) == starts
    assert sorted(read.start for read in store.spans(EDGE)) == starts[2:]


def test_sessions_at_the_edge_of_the_window_come_whole_or_not_at_all(store):
    before, after = EDGE - 3 * DAY, EDGE + DAY
    wanted = [
        span("starts on the edge", EDGE, 1, "inside"),
        span("straddles: first turn", before, 2, "straddles"),
        span("straddles: child without an id", before + 1, 2),
        span("straddles: later turn", after, 3, "straddles", key="gen_ai.conversation.id"),
        span("rated late: turn", before, 4, "rated"),
        span("rated late: feedback from another service", after, 5, "rated", service="web"),
        span("long turn: an earlier one", before, 6, "long"),
        span("long turn: root", EDGE - 1, 7, "long"),
        span("long turn: child without an id", EDGE + 1, 7),
        span("no session: root", EDGE - 1, 8),
        span("no session: child", EDGE + 1, 8),
    ]
    unwanted = [
        span("ended", EDGE - 1, 9, "ended"),
        span("ended: child without an id", EDGE - 1, 9),
        span("old, with no session", before, 10),
    ]
    store.insert([rows_from_spans(wanted + unwanted)])
    assert sorted(read.name for read in store.spans(EDGE)) == sorted(each.name for each in wanted)


def test_inserts_go_on_during_a_read_which_can_be_abandoned(store):
    now = time.time_ns()
    store.insert([rows_from_spans([span("first", now, n + 1) for n in range(30_000)])])
    reading = store.spans()
    next(reading)
    store.insert([rows_from_spans([span("second", now)])])
    reading.close()
    assert sum(1 for _ in store.spans()) == 30_001


def changed(store, cursor=None):
    changes = store.changes(0, cursor, Notes())
    return [sorted(read.name for read in batch) for batch in changes.batches], changes.cursor


def test_only_sessions_with_new_spans_are_read_again_however_old_those_are(store):
    store.insert([rows_from_spans([span("a", EDGE, 1, "one"), span("b", EDGE, 2, "two")])])
    _, cursor = changed(store)
    store.insert([rows_from_spans([span("late", EDGE - 9 * DAY, 3, "one")])])
    found, cursor = changed(store, cursor)
    assert found == [["a", "late"]]
    assert changed(store, cursor)[0] == []


def test_a_span_whose_insert_was_in_flight_is_not_missed(store):
    names = [f"span {n}" for n in range(6)]
    seen, cursor = set(), None
    with ThreadPoolExecutor(1) as writer:
        rows = [rows_from_spans([span(name, EDGE, n + 1)]) for n, name in enumerate(names)]
        inserts = [writer.submit(store.insert, [row]) for row in rows]
        done = False
        while not done:
            done = inserts[-1].done()
            found, cursor = changed(store, cursor)
            seen.update(*found)
    assert seen == set(names)


def test_a_frameworks_constant_id_does_not_join_netlifts_sessions_into_one_batch(store, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SPANS", 2)
    for n in (1, 2):
        own = replace(span("own", EDGE + n, n), attributes={"session.id": f"s{n}", "netlift.status": "ok"})
        store.insert([rows_from_spans([own, span("other", EDGE + n, n, "thread")])])
    assert changed(store)[0] == [["other", "own"]] * 2


def test_the_session_and_role_that_an_insert_brings_are_those_of_the_formulas(store):
    turn = {"netlift.status": "ok", "gen_ai.operation.name": "invoke_agent"}
    odd = [
        {},
        {"langfuse.session.id": "last", "session.id": "first"},
        {"session.id": "", "conversation.id": 7},
        {"session.id": ["a", 1.5], "aim": "x"},
        {"session.id": False, "ai.x": ""},
        *(turn | {"netlift.subagent": value} for value in (True, False, "TRUE", "no", 1)),
        turn,
        {"gen_ai.operation.name": "invoke_agent"},
    ]
    spans = [
        replace(span(name, EDGE), attributes=pairs)
        for name in ("work", "netlift.assign", "llm.call")
        for pairs in odd
    ]
    spans += [each for name in captured.NAMES for each in captured.spans(name)]
    store.insert([rows_from_spans(spans)])
    same = f"countIf({embedded._SESSION} = {roles.SESSION} AND {embedded._ROLE} = {roles.ROLE})"
    assert store._number(same) == len(spans)


def left_after(store, moment, cursor=None, latest=EDGE + 9 * DAY):
    store.drop_before(moment, latest, cursor or changed(store)[1])
    return sorted(read.name for read in store.spans())


def test_retention_drops_whole_days_and_nothing_newer(store):
    for n in range(3):
        store.insert([rows_from_spans([span(f"day {n}", EDGE + n * DAY, n + 1)])], EDGE + n * DAY)
    assert left_after(store, EDGE + DAY + 1) == ["day 1", "day 2"]


def test_retention_keeps_an_old_span_that_came_after_the_last_reading(store):
    _, cursor = changed(store)
    store.insert([rows_from_spans([span("unread", EDGE, 1)])], EDGE)
    assert left_after(store, EDGE + 9 * DAY, cursor) == ["unread"]


def test_an_import_ages_from_its_arrival_and_keeps_no_neighbour_alive(store):
    store.insert([rows_from_spans([span("live", EDGE, 1)])], EDGE)
    store.insert([rows_from_spans([span("imported", EDGE, 2)])], EDGE + 5 * DAY)
    assert left_after(store, EDGE + 3 * DAY) == ["imported"]
    assert left_after(store, EDGE + 7 * DAY) == []


def test_a_time_in_the_far_future_keeps_no_span_for_ever(store):
    store.insert([rows_from_spans([span("dated ahead", EDGE + 900 * DAY, 1)])], EDGE)
    store.insert([rows_from_spans([span("stamped ahead", EDGE, 2)])], EDGE + 900 * DAY)
    assert left_after(store, EDGE + 3 * DAY) == ["stamped ahead"]
    assert left_after(store, EDGE + 11 * DAY, latest=EDGE + 20 * DAY) == []


def test_a_span_is_new_whatever_the_clock_said_at_its_arrival(store):
    store.insert([rows_from_spans([span("ahead", EDGE, 1, "one")])], EDGE + 900 * DAY)
    _, cursor = changed(store)
    store.insert([rows_from_spans([span("behind", EDGE, 2, "two")])], EDGE - 900 * DAY)
    assert changed(store, cursor)[0] == [["behind"]]


def test_a_span_is_new_after_the_latest_were_erased_and_the_store_was_closed(tmp_path):
    gone = span("gone", EDGE, 1, "one")
    with closing(EmbeddedStore(tmp_path / "store", tmp_path / "damaged")) as store:
        store.insert([rows_from_spans([gone])])
        _, cursor = changed(store)
        store.erase([(gone.trace_id, gone.span_id)])
    with closing(EmbeddedStore(tmp_path / "store", tmp_path / "damaged", cursor)) as store:
        store.insert([rows_from_spans([span("new", EDGE, 2, "two")])])
        assert changed(store, cursor)[0] == [["new"]]


def test_sessions_stay_whole_when_the_rows_are_folded_a_day_at_a_time(store, monkeypatch):
    monkeypatch.setattr("netlift_estimator._backends.clickhouse.reading._ROWS_FOLDED_AT_ONCE", 0)
    monkeypatch.setattr(batching, "BATCH_SPANS", 1)
    spans = [traffic.turn(name, hours) for name, hours in [("a", 100), ("a", 50), ("b", 60), ("a", 1)]]
    store.insert([rows_from_spans(spans)])
    batches = [sorted(each.span_id for each in batch) for batch in store.changes(0, None, Notes()).batches]
    assert batches == [[spans[2].span_id], sorted(spans[at].span_id for at in (0, 1, 3))]
