"""netlift's own spans and their encoding, against the SDK's."""

import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags, TraceState

from netlift._export.encoding import encode
from netlift._export.limits import LIMITS
from netlift._export.tracer import PrivateTracer

RESOURCE = Resource({"service.name": "a"})
PARENTS = {
    "none": trace.INVALID_SPAN_CONTEXT,
    "local": SpanContext(5, 6, False, TraceFlags(3)),
    "unsampled": SpanContext(5, 6, True, TraceFlags(0)),
    "with a state": SpanContext(5, 6, True, TraceFlags(1), TraceState([("vendor", "x")])),
}
USES = {
    "nothing": lambda span: None,
    "scalars": lambda span: span.set_attributes({"a": 1, "b": 1.0, "c": True, "d": "é"}),
    "lists": lambda span: span.set_attributes({"a": ["x", "y"], "b": (1, 2), "c": []}),
    "bytes": lambda span: span.set_attribute("a", b"x"),
    "name": lambda span: span.update_name("other"),
    "error": lambda span: span.set_status(Status(StatusCode.ERROR)),
    "described error": lambda span: span.set_status(StatusCode.ERROR, "why"),
    "ok is final": lambda span: [span.set_status(code) for code in (StatusCode.OK, StatusCode.ERROR)],
    "unset is ignored": lambda span: [span.set_status(code) for code in (StatusCode.ERROR, StatusCode.UNSET)],
    "too many events": lambda span: [span.add_event("e", {"n": n}, timestamp=n + 1) for n in range(130)],
    "exception": lambda span: span.record_exception(KeyError("k"), timestamp=3),
    "link": lambda span: span.add_link(PARENTS["local"], {"a": 1}),
}


def both_spans(parent, use):
    exporter, own = InMemorySpanExporter(), []
    provider = TracerProvider(ALWAYS_ON, RESOURCE, shutdown_on_exit=False, span_limits=LIMITS)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    context = trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())
    for tracer in (PrivateTracer(RESOURCE, own.append), provider.get_tracer("netlift")):
        span = tracer.start_span("work", context, attributes={"first": "x"}, start_time=1)
        use(span)
        span.end(9)
    return *own, *exporter.get_finished_spans()


def assert_same_request(spans):
    """Compared as bytes, since NaN equals nothing and -0.0 equals 0.0."""
    theirs = encode_spans(spans)
    assert type(theirs).FromString(encode(spans)).SerializeToString() == theirs.SerializeToString()


def without_drawn_ids(span):
    request = encode_spans([span])
    [sent] = request.resource_spans[0].scope_spans[0].spans
    sent.span_id, sent.trace_id = b"", sent.trace_id if sent.parent_span_id else b""
    return request


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize("use", USES)
def test_a_span_is_sent_as_the_sdks_would_be(parent, use):
    own, theirs = both_spans(PARENTS[parent], USES[use])
    assert without_drawn_ids(own) == without_drawn_ids(theirs)
    assert own.context.trace_flags == theirs.context.trace_flags


def test_an_open_span_can_be_read_as_the_sdks_can():
    seen = []
    both_spans(
        PARENTS["local"],
        lambda span: seen.append(
            (span.name, dict(span.attributes), span.parent, span.kind, span.is_recording(), span.end_time)
        ),
    )
    assert seen[0] == seen[1]


def test_a_span_ends_once_and_is_then_fixed():
    ended = []
    span = PrivateTracer(RESOURCE, ended.append).start_span("work", attributes={})
    span.end()
    span.set_attribute("late", 1)
    span.add_event("late")
    span.end()
    assert [(dict(one.attributes), one.events) for one in ended] == [({}, ())]
    assert not span.is_recording()


def test_a_batch_of_every_kind_of_span_is_encoded_as_the_sdk_does():
    spans = [both_spans(parent, use)[0] for parent in PARENTS.values() for use in USES.values()]
    spans.append(ReadableSpan("other", PARENTS["local"], None, Resource({"service.name": "b"}, "schema")))
    assert_same_request(spans)


SCALARS = st.one_of(
    st.sampled_from([0, 0.0, -0.0, False, 1, 1.0, True, -1, 2**63, -(2**63), math.nan, "\ud800", "", None]),
    st.text(),
    st.integers(120, 20_000).map("x".__mul__),
    st.integers(),
    st.floats(),
    st.binary(),
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2).map(tuple) | st.just({"a": 1})


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.dictionaries(st.sampled_from(["a", "é"]), VALUES), min_size=1))
def test_any_attributes_are_encoded_as_the_sdk_does(batch):
    spans = [
        ReadableSpan("work", PARENTS["local"], None, RESOURCE, attributes, start_time=1, end_time=2)
        for attributes in batch
    ]
    assert_same_request(spans)
