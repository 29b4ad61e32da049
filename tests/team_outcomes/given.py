"""Outcomes as a sender in any language would write them."""

import json
import math
import random
import time

import httpx
from google.protobuf.json_format import MessageToDict

from netlift_estimator._model.span import SECOND, Event, Span
from netlift_estimator._otlp.protobuf import request_from_spans
from netlift_estimator._pipeline.remote import fetch_sessions
from tests.service.traffic import HOUR

EVALUATION = "gen_ai.evaluation.result"
EXPLANATION = "Mrs Oyelaran asked about her overdraft"
_ids = random.Random(18)


def span(service, name, pairs, hours_ago=0, trace=None, parent=""):
    start = time.time_ns() - int(hours_ago * HOUR)
    trace = trace or _ids.randbytes(16).hex()
    return Span(service, trace, _ids.randbytes(8).hex(), parent, name, start, start, pairs)


def outcome(session, name, value, hours_ago=0, sender="web", **more):
    pairs = {"session.id": session, "netlift.outcome.name": name, "netlift.outcome.value": value}
    return span(sender, "netlift.outcome", pairs | more, hours_ago)


def scored(name, score, **more):
    key = "label" if isinstance(score, str) else "value"
    pairs = {"gen_ai.evaluation.name": name, f"gen_ai.evaluation.score.{key}": score}
    return pairs | {"gen_ai.evaluation.explanation": EXPLANATION} | more


def with_event(host, pairs):
    host.events.append(Event(EVALUATION, host.end + SECOND, pairs))
    return host


def model_call(turn, response):
    pairs = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "large", "gen_ai.response.id": response}
    call = span(turn.service, "chat large", pairs, trace=turn.trace_id, parent=turn.span_id)
    call.start, call.end = turn.start, turn.end
    return call


def logs(pairs, parent=None):
    """An OTLP/JSON request with one evaluation."""
    record = {
        "timeUnixNano": str(time.time_ns()),
        "eventName": EVALUATION,
        "body": {"stringValue": EXPLANATION},
        "attributes": [
            {"key": key, "value": {"stringValue" if isinstance(value, str) else "doubleValue": value}}
            for key, value in pairs.items()
        ],
    } | ({"traceId": parent.trace_id, "spanId": parent.span_id} if parent else {})
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "judge"}}]}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}


def otlp_file(path, spans, *requests):
    lines = list(requests)
    for one in spans:
        request = MessageToDict(request_from_spans([one]), use_integers_for_enums=True)
        written = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
        written |= {"traceId": one.trace_id, "spanId": one.span_id, "parentSpanId": one.parent_id}
        lines.append(request)
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    return path


def send(service, body, **headers):
    content = body if isinstance(body, str) else json.dumps(body)
    return httpx.post(
        f"{service.url}/api/v1/outcomes", content=content, headers=headers, timeout=60, trust_env=False
    )


def send_logs(service, request):
    httpx.post(
        f"{service.otlp_http_url}/v1/logs", json=request, trust_env=False, verify=False
    ).raise_for_status()


def served(service):
    return {each["id"]: each["outcomes"] for each in fetch_sessions(service.url)}


def listed(done):
    assert not done.code, done.err
    return {each["id"]: each["outcomes"] for each in map(json.loads, done.out.splitlines())}


def column(rows, name):
    """By session, the values that count."""
    pairs = (
        each
        for table in rows.tables
        for each in zip(table.id, table.outcome(f"outcome:{name}").tolist(), strict=True)
    )
    return {id: value for id, value in pairs if not math.isnan(value)}
