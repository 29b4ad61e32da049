"""Spans written as an agent in any language would write them."""

import json
import random
import time
from datetime import timedelta

import httpx

from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp.protobuf import request_from_spans
from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._service import Settings

HOUR = 3600 * SECOND
FREE_PORTS = {"port": 0, "otlp_grpc_port": 0, "otlp_http_port": 0}


def turn(session, hours_ago=3, agent="shop", signals=()):
    start = time.time_ns() - int(hours_ago * HOUR)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "session.id": session,
        "netlift.arm.model": "large",
        "gen_ai.request.model": "large",
        "netlift.signals": list(signals),
        "netlift.classifier.version": "1",
    }
    trace_id, span_id = random.randbytes(16).hex(), random.randbytes(8).hex()
    return Span(agent, trace_id, span_id, "", "invoke_agent reply", start, start + SECOND, attributes)


def encoded(*spans):
    return request_from_spans(spans).SerializeToString()


def post(service, body, content_type="application/x-protobuf", encoding=""):
    headers = {"content-type": content_type, "content-encoding": encoding}
    url = f"{service.otlp_http_url}/v1/traces"
    return httpx.post(url, content=body, headers=headers, timeout=60, trust_env=False, verify=False)


def get(service, path):
    return httpx.get(service.url + path, timeout=60, trust_env=False, verify=False)


def said(span, text):
    """The turn, with its message captured."""
    span.attributes["gen_ai.input.messages"] = json.dumps([{"role": "user", "content": text}])
    return span


def settings_for(folder, **more):
    return Settings(data=folder, interval=timedelta(hours=1), **FREE_PORTS, **more)


def session_ids(service):
    return sorted(session["id"] for session in fetch_sessions(service.url))
