import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from netlift_estimator._otlp import TooLarge, limits
from tests.service.traffic import encoded, turn

TEXTS = st.text(',[{"\\é', max_size=8)
VALUES = st.recursive(TEXTS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner))


def marks(value):
    if not isinstance(value, list | dict):
        return 0
    return max(1, len(value)) + sum(map(marks, value.values() if isinstance(value, dict) else value))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES)
def test_json_is_weighed_by_its_values_and_not_by_their_text(value):
    body = json.dumps([value]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "_PIECE", 7)
        patch.setattr(limits, "MAX_JSON_VALUES", marks([value]))
        limits.check_json_weight(body)
        patch.setattr(limits, "MAX_JSON_VALUES", marks([value]) - 1)
        with pytest.raises(TooLarge):
            limits.check_json_weight(body)


def test_the_most_spans_that_a_request_may_hold_are_not_too_many_values(monkeypatch):
    """At a hundredth of both limits."""
    span = turn("s")
    span.attributes |= {f"key {number}": number for number in range(8)}
    monkeypatch.setattr(limits, "_ALWAYS_LIGHT_BYTES", 0)
    monkeypatch.setattr(limits, "MAX_PROTOBUF_VALUES", limits.MAX_PROTOBUF_VALUES // 100)
    limits.check_protobuf_weight(encoded(*[span] * (limits.MAX_SPANS // 100)), ExportTraceServiceRequest)
    with pytest.raises(TooLarge):
        limits.check_protobuf_weight(encoded(*[span] * (limits.MAX_SPANS // 50)), ExportTraceServiceRequest)
