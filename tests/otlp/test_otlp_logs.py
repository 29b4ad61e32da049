import json
from base64 import b64encode

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from netlift_estimator._model.span import LOG, LOG_BODY
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.json import logs_from_json
from netlift_estimator._otlp.protobuf import logs_from_protobuf
from tests.support.coding_agents import logs, pairs

EVENT = {"eventName": "app.asked", "timeUnixNano": "5"}


def decoded(*records):
    """Both encodings must give the same spans, ids included."""
    binary = [
        record
        | {
            key: b64encode(bytes.fromhex(record[key])).decode()
            for key in ("traceId", "spanId")
            if key in record
        }
        for record in records
    ]
    spans = logs_from_json(logs("shop", "scope", list(records)))
    request = ParseDict(logs("shop", "scope", binary), ExportLogsServiceRequest())
    assert logs_from_protobuf(request.SerializeToString()) == spans
    return spans


def test_a_record_is_a_span_of_no_length_under_the_span_that_it_names():
    body = {"kvlistValue": {"values": pairs({"content": "hi"})}}
    extra = {"attributes": pairs({"n": 1, "user.email": "a@example.com"}), "observedTimeUnixNano": "9"}
    (span,) = decoded(EVENT | extra | {"traceId": "ab" * 16, "spanId": "cd" * 8, "body": body})
    assert (span.service, span.name, span.start, span.end) == ("shop", "app.asked", 5, 5)
    assert (span.trace_id, span.parent_id) == ("ab" * 16, "cd" * 8)
    assert span.attributes == {"n": 1, LOG: True, LOG_BODY: '{"content":"hi"}'}


@pytest.mark.parametrize(
    ("record", "names"),
    [
        ({"eventName": "a.b", "attributes": pairs({"event.name": "c"})}, ["a.b"]),
        ({"eventName": "event src/main.rs:3", "attributes": pairs({"event.name": "c"})}, ["c"]),
        ({"body": {"stringValue": "claude_code.user_prompt"}}, ["claude_code.user_prompt"]),
        ({"attributes": pairs({"gen_ai.system": "openai"})}, [""]),
        ({"body": {"stringValue": "Listening on port 80."}}, []),
        ({"eventName": "event src/main.rs:3"}, []),
    ],
)
def test_events_are_named_and_ordinary_logs_dropped(record, names):
    assert [span.name for span in decoded(record | {"observedTimeUnixNano": "7"})] == names


def test_a_retry_keeps_its_id_and_a_later_repeat_gets_another():
    first, retry, later = decoded(EVENT, EVENT, EVENT | {"timeUnixNano": "6"})
    assert first == retry
    assert first.span_id != later.span_id
    assert first.trace_id != later.trace_id


def test_an_invalid_trace_id_is_no_trace():
    (span,) = decoded(EVENT | {"traceId": "00" * 16, "spanId": "cd" * 8})
    assert (len(span.trace_id), span.parent_id) == (32, "")
    assert int(span.trace_id, 16)


@pytest.mark.parametrize(
    "bad", [{"eventName": "a.b"}, 3, EVENT | {"body": "x"}, EVENT | {"timeUnixNano": "-1"}]
)
def test_a_malformed_record_costs_only_itself(bad):
    request, rejected = logs("shop", "scope", [bad, EVENT]), []
    assert (len(logs_from_json(request, rejected)), len(rejected)) == (1, 1)
    with pytest.raises(MalformedRequest):
        logs_from_json(request)


def test_every_record_of_a_real_capture_stays_distinct(public_data):
    lines = (public_data / "traces" / "otel-openai-v2.otlp-logs.jsonl").read_text().splitlines()
    spans = [span for line in lines for span in logs_from_json(json.loads(line))]
    assert len({span.span_id for span in spans}) == "".join(lines).count("observedTimeUnixNano") > 0
