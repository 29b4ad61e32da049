import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netlift_estimator._model.span import Event, Span
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.json import parse_json, spans_from_json

TRACE = "0AF7651916CD43DD8448EB211C80319C"


def raw_span(**fields):
    return {"traceId": TRACE, "spanId": "B7AD6B7169203331", "name": "work", **fields}


def request(*spans):
    resource = [attribute("service.name", stringValue="shop"), attribute("host.name", stringValue="a")]
    scoped = {"scope": {"name": "library"}, "spans": list(spans)}
    return {"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [scoped]}]}


def attribute(key, **value):
    return {"key": key, "value": value}


def full_request():
    return request(
        raw_span(
            parentSpanId="00f067AA0BA902B7",
            kind=3,
            startTimeUnixNano="1700000000000000001",
            endTimeUnixNano=1700000000000000003,
            attributes=[
                attribute("text", stringValue=""),
                attribute("from python", intValue="9007199254740993"),
                attribute("from node", intValue=0),
                attribute("ratio", doubleValue=0.5),
                attribute("flag", boolValue=False),
                attribute("list", arrayValue={"values": [{"stringValue": "a"}, {"intValue": "1"}]}),
                attribute("empty list", arrayValue={}),
                attribute("map", kvlistValue={"values": [attribute("inner", boolValue=True)]}),
                attribute("unset"),
            ],
            events=[{"name": "retry", "timeUnixNano": "1700000000000000002"}],
            droppedAttributesCount=4,
            status={"code": 2, "message": "broke"},
            fieldFromTheFuture={"x": 1},
        )
    )


def test_every_field_is_read_and_unknown_ones_are_ignored():
    attributes = {
        "text": "",
        "from python": 9007199254740993,
        "from node": 0,
        "ratio": 0.5,
        "flag": False,
        "list": ["a", 1],
        "empty list": [],
        "map": {"inner": True},
    }
    assert spans_from_json(full_request()) == [
        Span(
            service="shop",
            trace_id=TRACE.lower(),
            span_id="b7ad6b7169203331",
            parent_id="00f067aa0ba902b7",
            name="work",
            start=1700000000000000001,
            end=1700000000000000003,
            attributes=attributes,
            error=True,
            status_message="broke",
            scope="library",
            events=[Event("retry", 1700000000000000002, {})],
            dropped_attributes=4,
            kind=3,
            resource={"host.name": "a"},
        )
    ]


@pytest.mark.parametrize("empty", [{}, {"resourceSpans": None}, {"resourceSpans": [{}]}])
def test_an_empty_request_has_no_spans(empty):
    assert spans_from_json(empty) == []


def test_a_status_given_by_name_is_still_an_error():
    assert spans_from_json(request(raw_span(status={"code": "STATUS_CODE_ERROR"})))[0].error


def test_a_parent_of_zeros_means_a_root():
    assert spans_from_json(request(raw_span(parentSpanId="0" * 16)))[0].parent_id == ""


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"traceId": "CvdlGRbNQ92ESOshHIAxnA=="}, "base64"),
        ({"traceId": "0" * 32}, "trace id"),
        ({"spanId": None}, "8 bytes"),
        ({"parentSpanId": "abc"}, "parent id"),
        ({"name": 7}, "name"),
        ({"startTimeUnixNano": "yesterday"}, "startTimeUnixNano"),
        ({"endTimeUnixNano": str(2**63)}, "2262"),
        ({"attributes": {"a": 1}}, "attributes"),
        ({"attributes": [attribute("a", intValue=str(2**63))]}, "64 bits"),
        ({"attributes": [attribute("a", boolValue="false")]}, "boolValue"),
    ],
)
def test_a_malformed_span_is_refused_with_its_cause(fields, named):
    with pytest.raises(MalformedRequest, match=named):
        spans_from_json(request(raw_span(**fields)))


def test_good_spans_survive_a_bad_one_when_rejections_are_collected():
    rejected = []
    spans = spans_from_json(request(raw_span(spanId=""), raw_span(name="good")), rejected)
    assert [span.name for span in spans] == ["good"]
    assert len(rejected) == 1


def test_deep_nesting_is_refused():
    value = {"stringValue": "bottom"}
    for _ in range(5000):
        value = {"arrayValue": {"values": [value]}}
    with pytest.raises(MalformedRequest, match="nested"):
        spans_from_json(request(raw_span(attributes=[{"key": "deep", "value": value}])))
    with pytest.raises(MalformedRequest, match="JSON"):
        parse_json(b"[" * 100_000)


def test_half_an_emoji_does_not_cost_the_batch():
    assert parse_json(json.dumps({"text": "cut \ud83d"}).encode()) == {"text": "cut ?"}


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@given(st.sampled_from([None, True, -1, 1.5, 1e300, "", "x", [], [None], [[]], {}, {"key": 1}]))
def test_a_wrong_value_anywhere_is_read_or_refused_and_nothing_else(wrong):
    document = full_request()
    for owner, key in list(places(document)):
        right, owner[key] = owner[key], wrong
        try:
            spans = spans_from_json(document)
        except MalformedRequest:
            spans = []
        assert all(isinstance(span.name, str) and span.start <= span.end for span in spans)
        owner[key] = right
