"""Sending spans from a background thread.

The SDK's batch processor does not fit: its flush ignores the deadline and reports success after a
failed export (opentelemetry-python issue 4568), and it sizes batches by count alone.
"""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from opentelemetry import context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from netlift._shared.log import logger, report_failure

_BATCH_BYTES = 3_000_000  # gRPC servers refuse 4 MiB by default.
_QUEUE_CONTENT_BYTES = 32_000_000
_SPAN_OVERHEAD_BYTES = 500
_ATTEMPTS = 5
_PAUSE_SECONDS = 1.0
_SECONDS_BETWEEN_WARNINGS = 60


class Delivery(SpanProcessor):
    """`on_end` takes no lock that it could wait for, since the garbage collector may end a span anywhere."""

    def __init__(
        self, new_exporter: Callable[[], SpanExporter], max_value_bytes: int, on_start: Callable[[], None]
    ) -> None:
        self._new_exporter = new_exporter
        self._on_start = on_start
        roomy = min(8192, _QUEUE_CONTENT_BYTES // (2 * max_value_bytes))
        self._capacity = _positive("OTEL_BSP_MAX_QUEUE_SIZE", roomy)
        # The count alone is no bound: one emoji makes Python store four bytes for every character.
        self._most_bytes = max(self._capacity, roomy) * 2 * (max_value_bytes + _SPAN_OVERHEAD_BYTES)
        self._batch_size = min(_positive("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512), max(1, self._capacity // 2))
        self._delay = _positive("OTEL_BSP_SCHEDULE_DELAY", 1000) / 1000
        self.reset()

    def reset(self) -> None:
        """Start afresh. In a forked child, the queued spans are the parent's to send."""
        self._spans: deque[tuple[ReadableSpan, int]] = deque()
        self._bytes = 0
        self._calls: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()
        self._started = threading.Lock()
        self._exporter: SpanExporter | None = None
        self._closed = self._called = False
        self._warned_at = -float("inf")
        self.sent = self._refused = self._failed = self._in_flight = self._dropped_at_flush = 0

    @property
    def queued(self) -> int:
        return len(self._spans) + self._in_flight

    @property
    def dropped(self) -> int:
        return self._refused + self._failed

    def on_end(self, span: ReadableSpan) -> None:
        waiting = len(self._spans)
        if waiting >= self._capacity or (waiting and self._bytes >= self._most_bytes) or self._closed:
            self._refused += 1
            return
        size = _size(span)
        self._bytes += size
        self._spans.append((span, size))
        if not waiting:
            self._start()
        if waiting + 1 >= self._batch_size and not self._called:
            self._called = True
            self._calls.put(None)

    def force_flush(self, timeout_millis: float = 30_000) -> bool:
        """True if every span since the last flush reached the backend."""
        if self._spans or self._in_flight:
            self._start()
            done = threading.Event()
            self._calls.put(done)
            if not done.wait(timeout_millis / 1000):
                return False
        dropped_before, self._dropped_at_flush = self._dropped_at_flush, self.dropped
        return self.dropped == dropped_before

    def shutdown(self) -> None:
        self._closed = True
        self._calls.put(None)

    def _start(self) -> None:
        if self._started.acquire(blocking=False):
            try:
                threading.Thread(target=self._work, name="netlift-delivery", daemon=True).start()
            except RuntimeError as error:
                self._started.release()
                report_failure("start the thread that sends spans", error)
            self._on_start()

    def _work(self) -> None:
        # Instrumented HTTP and gRPC clients must not trace the export itself.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while not self._closed:
            call = None
            with suppress(queue.Empty):
                call = self._calls.get(timeout=self._delay)
            self._called = False
            due = len(self._spans)
            while due > 0 and not self._closed:
                due -= self._send(self._take_batch(due))
                self._warn_of_drops()
            if call is not None and not self._closed:
                call.set()
        if self._exporter is not None:
            with suppress(Exception):
                self._exporter.shutdown()

    def _take_batch(self, due: int) -> list[ReadableSpan]:
        batch: list[ReadableSpan] = []
        taken = 0
        for _ in range(min(due, self._batch_size)):
            span, size = self._spans[0]
            if batch and taken + size > _BATCH_BYTES:
                break
            taken += size
            self._in_flight += 1
            batch.append(span)
            self._spans.popleft()
        self._bytes -= taken
        return batch

    def _send(self, batch: list[ReadableSpan]) -> int:
        for attempt in range(_ATTEMPTS):
            time.sleep(_PAUSE_SECONDS if attempt else 0)
            if not self._closed and self._exported(batch):
                self.sent += len(batch)
                break
        else:
            self._failed += len(batch)
        self._in_flight = 0
        return len(batch)

    def _exported(self, batch: list[ReadableSpan]) -> bool:
        try:
            self._exporter = self._exporter or self._new_exporter()
            return self._exporter.export(batch) is SpanExportResult.SUCCESS
        except Exception as error:
            report_failure("export spans", error)
            return False

    def _warn_of_drops(self) -> None:
        if (
            self.dropped > self._dropped_at_flush
            and time.monotonic() > self._warned_at + _SECONDS_BETWEEN_WARNINGS
        ):
            self._warned_at = time.monotonic()
            logger.warning(
                "netlift: %d span(s) dropped so far. The backend is down or too slow.", self.dropped
            )


def _size(span: ReadableSpan) -> int:
    """No less than the span's encoded size, nor than the memory that its texts take."""
    values = span.attributes or {}
    size = _SPAN_OVERHEAD_BYTES
    for key in values:
        size += len(key) + _value_size(values[key])
    return size


def _value_size(value: object) -> int:
    if isinstance(value, str):
        return 8 + (len(value) if value.isascii() else 4 * len(value))
    return sum(map(_value_size, value)) if isinstance(value, tuple) else 16


def _positive(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() and int(text) > 0 else default
