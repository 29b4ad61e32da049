"""A stand-in for Tempo that keeps the limits in its API documentation, and its rule for late spans."""

import json
import re
import time
from dataclasses import replace

from netlift_estimator._model.span import SECOND
from tests.support.trace_store import TraceStore, protobuf_json, serving

_SLACK = 120 * SECOND


class FakeTempo(TraceStore):
    max_result_limit = 262_144

    def __init__(self, value_bytes):
        super().__init__()
        self._value_bytes = value_bytes
        self.partial, self.lost = set(), set()
        self.unfinished_searches = 0
        self._block_starts = {}

    def add(self, spans, arrived=None):
        """Without `arrived`, each comes on time."""
        spans = list(spans)
        if arrived:
            self._block_starts.update({span.span_id: arrived - _SLACK for span in spans})
        super().add(
            replace(
                span,
                attributes={key: _cut(value, self._value_bytes) for key, value in span.attributes.items()},
            )
            for span in spans
        )

    def answer(self, path, parameters):
        if path == "/api/search":
            return self._search(parameters)
        if not (match := re.fullmatch("/api/v2/traces/([0-9a-f]{32})", path)):
            return 404, b"404 page not found"
        if match[1] in self.lost:
            return 200, {"trace": {}, "metrics": {}}
        spans = self.traces[match[1]]
        if match[1] in self.partial:
            return 200, {"trace": protobuf_json(spans[:1]), "status": "PARTIAL", "message": "too large"}
        return 200, {"trace": protobuf_json(spans[:1] if "start" in parameters else spans), "metrics": {}}

    def _search(self, parameters):
        start, end, limit = int(parameters["start"]), int(parameters["end"]), int(parameters.get("limit", 20))
        if not 0 < end - start <= 168 * 3600:
            return 400, b"range specified by start and end exceeds 168h0m0s"
        if limit > self.max_result_limit:
            return 400, b"limit %d exceeds max limit %d" % (limit, self.max_result_limit)
        end = min(end * SECOND, time.time_ns() - 30 * SECOND)
        services = [
            json.loads(name) for name in re.findall(r'service\.name = ("(?:\\.|[^"])*")', parameters["q"])
        ]
        found = [
            {"traceID": trace.lstrip("0")}
            for trace, spans in self.traces.items()
            if any(self._is_searched(span, start * SECOND, end) for span in spans)
            and (not services or any(span.service in services for span in spans))
        ]
        if self.unfinished_searches:
            self.unfinished_searches -= 1
            return 200, {"metrics": {"totalJobs": 4, "completedJobs": 3}}
        metrics = {"totalJobs": 4, "completedJobs": 4 if len(found) < limit else 1}
        return 200, {"traces": self.any_of(found, limit), "metrics": metrics}

    def _is_searched(self, span, start, end):
        """Only blocks that overlap the range are read, and none begins over the slack before it came."""
        return max(span.start, self._block_starts.get(span.span_id, 0)) <= end and span.end >= start


def _cut(value, size):
    return value.encode()[:size].decode(errors="replace") if isinstance(value, str) else value


def fake_tempo(tls=None, value_bytes=2048):
    return serving(FakeTempo(value_bytes), "tempo", tls)
