"""The receiver is a stand-in, which names series by the rules of prometheus/otlptranslator."""

import gzip
import math
import queue
import re
import threading
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from netlift_estimator._gauges.status import Status
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.pushing import Pusher
from tests.service.traffic import FREE_PORTS, encoded, get, post, turn

STALE = 1


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["content-length"])))
            status = server.status
            server.pushes.put((self.path, self.headers, ExportMetricsServiceRequest.FromString(body)))
            server.answering.wait(60)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pushes, server.answering, server.status = queue.Queue(), threading.Event(), 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


def stored(request):
    points = {}
    for metric in request.resource_metrics[0].scope_metrics[0].metrics:
        assert not metric.unit, "Prometheus would append it"
        words = re.findall(r"[a-zA-Z0-9:]+", metric.name)
        if metric.sum.is_monotonic:
            words = [*(word for word in words if word != "total"), "total"]
        for point in getattr(metric, metric.WhichOneof("data")).data_points:
            labels = frozenset((label.key, label.value.string_value) for label in point.attributes)
            points["_".join(words), labels] = point
    return points


def test_pushed_series_are_the_scraped_ones_and_no_run_waits_for_them(tmp_path, receiver):
    receiver.answering.clear()
    push = {"push_endpoint": f"{receiver.url}/api/v1/otlp", "push_headers": "X-Key=a%20b"}
    with Service(Settings(data=tmp_path, interval=timedelta(hours=1), **push, **FREE_PORTS)) as service:
        path, headers, _ = receiver.pushes.get(timeout=30)
        assert (path, headers["x-key"]) == ("/api/v1/otlp/v1/metrics", "a b")
        post(service, encoded(turn("a"), turn("b", agent='sh"öp')))
        service.refresh()
        assert receiver.pushes.empty()
        receiver.answering.set()
        pushed = stored(receiver.pushes.get(timeout=30)[2])
        scraped = {
            (sample.name, frozenset(label for label in sample.labels.items() if label[1])): sample.value
            for family in text_string_to_metric_families(get(service, "/metrics").text)
            for sample in family.samples
        }
    assert scraped["netlift_agent_info", frozenset({("agent", "shop")})] == 1
    assert {series: point.as_double for series, point in pushed.items() if not point.flags} == scraped


def test_a_series_that_ends_is_marked_stale_even_across_an_outage(receiver, caplog):
    status = Status(
        report=None,
        last_success=5.0,
        run_seconds=1.0,
        runs_failed=0,
        spans_accepted=0,
        spans_rejected=0,
        interval_seconds=60,
    )
    endpoint = receiver.url.replace("//", "//me:hunter2@") + "?key=hunter2"

    def ended(answer):
        receiver.status = answer
        pusher.push_soon()
        points = stored(receiver.pushes.get(timeout=30)[2]).values()
        return [math.isnan(point.as_double) for point in points if point.flags == STALE]

    with Pusher(endpoint, {}, "here", lambda: status) as pusher:
        assert receiver.pushes.get(timeout=30)[1]["authorization"] == "Basic bWU6aHVudGVyMg=="
        status = replace(status, run_seconds=None)
        assert [ended(answer) for answer in (401, 401, 200, 200)] == [[True], [True], [True], []]
    assert caplog.text.count("HTTP 401 (check push_headers)") == 1
    assert "hunter2" not in caplog.text
