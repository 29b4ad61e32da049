"""Jaeger on loopback ports: the real program, and a stand-in that keeps its documented limits."""

import subprocess
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import httpx
import yaml

from netlift_estimator._otlp.protobuf import request_from_spans
from tests.support.ports import free_port
from tests.support.prometheus import eventually
from tests.support.trace_store import TraceStore, protobuf_json, serving


@dataclass
class RealJaeger:
    url: str
    """As a SOURCE or a backend."""
    otlp_http: str
    otlp_grpc: str
    """HOST:PORT, without TLS."""

    def add(self, spans):
        """They are stored by the time that this returns, since the pipeline has no queue."""
        body = request_from_spans(spans).SerializeToString()
        headers = {"content-type": "application/x-protobuf"}
        httpx.post(
            f"{self.otlp_http}/v1/traces", content=body, headers=headers, timeout=60
        ).raise_for_status()


@contextmanager
def real_jaeger(executable, folder):
    """Runs `program("jaeger")`, the v2 binary, with a store in memory."""
    query, query_grpc, otlp_http, otlp_grpc = (f"127.0.0.1:{free_port()}" for _ in range(4))
    config = {
        "extensions": {
            "jaeger_storage": {"backends": {"main": {"memory": {"max_traces": 100_000}}}},
            "jaeger_query": {
                "storage": {"traces": "main"},
                "http": {"endpoint": query},
                "grpc": {"endpoint": query_grpc},
            },
        },
        "receivers": {
            "otlp": {"protocols": {"http": {"endpoint": otlp_http}, "grpc": {"endpoint": otlp_grpc}}}
        },
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "main"}},
        "service": {
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    (folder / "jaeger.yaml").write_text(yaml.safe_dump(config))
    # Jaeger traces its own queries, by default to OTLP's usual port.
    environment = {"OTEL_TRACES_SAMPLER": "always_off", "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{otlp_grpc}"}
    log = folder / "jaeger.log"
    command = [executable, "--config", folder / "jaeger.yaml"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process,
    ):

        def ready():
            assert process.poll() is None, log.read_text()
            return "Everything is ready" in log.read_text()

        try:
            eventually(ready, "Jaeger", 60)
            yield RealJaeger(f"jaeger+http://{query}", f"http://{otlp_http}", otlp_grpc)
        finally:
            process.kill()


SPELLINGS = {
    "before 2.19": ("service_name", "start_time_min", "start_time_max", "num_traces", "raw_traces"),
    "snake case": ("service_name", "start_time_min", "start_time_max", "search_depth", "raw_traces"),
    "camel case": ("serviceName", "startTimeMin", "startTimeMax", "searchDepth", "rawTraces"),
}


class FakeJaeger(TraceStore):
    spelling = "camel case"
    capacity = 100_000
    share_of_depth = 1.0
    cassandra = False
    """Its index has a row for each span, and a search reads the newest, three times the depth in number."""
    unreadable = frozenset()
    """Traces that Cassandra's reader fails on, and leaves out."""
    listed_from = 0
    """Elasticsearch lists only services with a span within `max_span_age`."""

    def answer(self, path, parameters):
        if path == "/api/v3/services":
            recent = (
                span for spans in self.traces.values() for span in spans if span.start >= self.listed_from
            )
            return 200, {"services": list({span.service for span in recent})}
        if path != "/api/v3/traces":
            return 404, b"404 page not found"
        service, first, last, depth, raw = (
            parameters.get(f"query.{name}") for name in SPELLINGS[self.spelling]
        )
        depth = int(depth or 100)
        if not (service and first and last) or depth > self.capacity:
            return 400, {"error": {"httpCode": 400, "message": "missing parameter or invalid search depth"}}
        first, last = (round(datetime.fromisoformat(text).timestamp() * 1e6) * 1000 for text in (first, last))
        rows = [
            (span.start, trace)
            for trace, spans in self.traces.items()
            for span in spans
            if span.service == service and first <= span.start < last
        ]
        if self.cassandra:
            rows = sorted((row for row in rows if row[0] > first), reverse=True)[: 3 * depth]
        ids = dict.fromkeys(trace for _, trace in rows)
        found = [self.traces[trace] for trace in ids if trace not in self.unreadable]
        if not found:
            return 404, {"error": {"httpCode": 404, "message": "No traces found"}}
        page = [span for spans in self.any_of(found, int(depth * self.share_of_depth)) for span in spans]
        return 200, {"result": otlp_json(page, skew=0 if raw == "true" else 1000)}


def otlp_json(spans, skew=0):
    request = protobuf_json(spans, use_integers_for_enums=True)
    for group in request["resourceSpans"]:
        for span in (span for scoped in group["scopeSpans"] for span in scoped["spans"]):
            span["startTimeUnixNano"] = str(int(span["startTimeUnixNano"]) - skew)
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = b64decode(span[key]).hex()
    return request


def fake_jaeger():
    return serving(FakeJaeger(), "jaeger")
