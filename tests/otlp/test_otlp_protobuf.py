import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import SpanKind, StatusCode

from netlift_estimator._model.span import Event, Span
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.protobuf import request_from_spans, spans_from_protobuf


def test_what_the_sdk_encodes_is_read_back():
    provider = TracerProvider(resource=Resource({"service.name": "shop", "region": "north"}))
    attributes = {"text": "", "code": 0, "ratio": 0.25, "flag": False, "list": ["a", "b"]}
    sent = provider.get_tracer("library").start_span(
        "work", kind=SpanKind.CLIENT, attributes=attributes, start_time=10
    )
    sent.add_event("retry", {"attempt": 2}, timestamp=15)
    sent.set_status(StatusCode.ERROR, "broke")
    sent.end(20)

    assert spans_from_protobuf(encode_spans([sent]).SerializeToString()) == [
        Span(
            service="shop",
            trace_id=f"{sent.context.trace_id:032x}",
            span_id=f"{sent.context.span_id:016x}",
            parent_id="",
            name="work",
            start=10,
            end=20,
            attributes=attributes,
            error=True,
            status_message="broke",
            scope="library",
            events=[Event("retry", 15, {"attempt": 2})],
            kind=3,
            resource={"region": "north"},
        )
    ]


values = st.recursive(
    st.text(max_size=5) | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def span(number=1, service="shop", **fields):
    fields = {"name": "work", "attributes": {}, **fields}
    return Span(service, "a" * 32, f"{number:016x}", "", start=1, end=2, **fields)


@given(st.dictionaries(st.text(max_size=5), values, max_size=4))
def test_spans_survive_a_round_trip(attributes):
    spans = [
        span(1, attributes=attributes, events=[Event("note", 1, attributes)]),
        span(2, scope="other", error=True, status_message="broke", dropped_attributes=3),
        span(3, resource={"region": "north"}, kind=2),
        span(4, service="desk"),
    ]
    assert spans_from_protobuf(request_from_spans(spans).SerializeToString()) == spans


def test_lone_surrogates_are_replaced():
    request = request_from_spans([span(name="a\ud83d", attributes={"k\udc00": ["\ud83db", "😀"]})])
    (read,) = spans_from_protobuf(request)
    assert (read.name, read.attributes) == ("a\ufffd", {"k\ufffd": ["\ufffdb", "😀"]})


def test_other_bytes_are_refused():
    with pytest.raises(MalformedRequest, match="protobuf"):
        spans_from_protobuf(b"\xff\xff not protobuf")


def test_a_span_without_an_id_is_refused_or_set_aside():
    request = request_from_spans([span(0), span(1)])
    with pytest.raises(MalformedRequest, match="id"):
        spans_from_protobuf(request)
    rejected = []
    assert spans_from_protobuf(request, rejected) == [span(1)]
    assert len(rejected) == 1


def test_a_refused_span_leaves_the_others_their_own_attributes():
    spans = [span(number, attributes={"n": number, "same": "x"}) for number in (1, 0, 2)]
    spans.append(span(3, service="desk", attributes={"same": "x", "user.email": "ann@example.com"}))
    read = spans_from_protobuf(request_from_spans(spans).SerializeToString(), [])
    assert [each.attributes for each in read] == [{"n": 1, "same": "x"}, {"n": 2, "same": "x"}, {"same": "x"}]


@pytest.mark.parametrize(
    ("pair", "added"),
    [
        ({"key": "bare"}, {}),
        ({"key": "empty", "value": {}}, {}),
        ({"key": "a", "value": {}}, {}),
        ({"value": {"int_value": 3}}, {"": 3}),
        ({}, {}),
        ({"key": "a", "value": {"int_value": 3}}, {"a": 3}),
    ],
)
def test_an_attribute_that_lacks_a_part_or_comes_twice_shifts_no_other(pair, added):
    request = request_from_spans([span(1, attributes={"a": "1"}), span(2, attributes={"b": "2"})])
    request.resource_spans[0].scope_spans[0].spans[0].attributes.add(**pair)
    read = spans_from_protobuf(request.SerializeToString())
    assert [each.attributes for each in read] == [{"a": "1"} | added, {"b": "2"}]
