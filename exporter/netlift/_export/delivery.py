"""Sending spans from a background thread.

The SDK's batch processor does not fit: its flush ignores the deadline and reports success after a
failed export (opentelemetry-python issue 4568), and it sizes batches by count alone.
"""

import math
import os
import queue
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from opentelemetry import context
from opentelemetry.sdk.trace import ReadableSpan

from netlift._export.sending import Answer, Sender
from netlift._export.trouble import TroubleLog
from netlift._shared.log import report_failure

_BATCH_BYTES = 3_000_000  # gRPC servers refuse 4 MiB by default.
_QUEUE_CONTENT_BYTES = 32_000_000
_SPAN_OVERHEAD_BYTES = 500
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 8.0
_LONGEST_ASKED_SECONDS = 3600.0
_SLOWEST_ANSWER_SECONDS = 4.0
_jitter = random.SystemRandom()


class Delivery:
    """`on_end` takes no lock that it could wait for, since the garbage collector may end a span anywhere."""

    def __init__(
        self, new_sender: Callable[[], Sender], max_value_bytes: int, on_start: Callable[[], None]
    ) -> None:
        self._new_sender = new_sender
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
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._next_round = threading.Event()
        self._started = threading.Lock()
        self._sender: Sender | None = None
        self._closed = self._called = self._hurried = self._failing = False
        self._asked_at = math.inf
        self._log = TroubleLog()
        self.sent = self._refused = self._failed = self._in_flight = self._dropped_at_flush = 0

    @property
    def queued(self) -> int:
        return len(self._spans) + self._in_flight

    @property
    def dropped(self) -> int:
        return self._refused + self._failed

    @property
    def stalled(self) -> bool:
        """Whether spans wait for the backend's fault, and not for a busy machine to get to them."""
        return self._failing or time.monotonic() > self._asked_at + _SLOWEST_ANSWER_SECONDS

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
            self._bell.put(None)

    def hurry(self) -> threading.Event | None:
        """Send now. The event is set once each span that is queued by now is sent or lost."""
        if not self.queued:
            return None
        self._start()
        done = self._next_round
        self._called = self._hurried = True
        self._bell.put(None)
        return done

    def lost_nothing(self) -> bool:
        """Since this was last asked."""
        before, self._dropped_at_flush = self._dropped_at_flush, self.dropped
        return self._dropped_at_flush == before

    def shutdown(self) -> None:
        self._closed = True
        self._bell.put(None)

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
            if not self._called:
                self._sleep(self._delay)
            self._called = False
            done, self._next_round = self._next_round, threading.Event()
            due = len(self._spans)
            while due > 0 and not self._closed:
                due -= self._send(self._take_batch(due))
            if not self._closed:
                done.set()
        if self._sender is not None:
            with suppress(Exception):
                self._sender.close()

    def _sleep(self, seconds: float) -> None:
        """Until the bell rings, however often."""
        with suppress(queue.Empty):
            self._bell.get(timeout=seconds)
            for _ in range(self._bell.qsize()):
                self._bell.get_nowait()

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
        try:
            self._sender = self._sender or self._new_sender()
            answer = self._final_answer(self._sender.prepare(batch))
        except Exception as error:
            # Only the type: the message may quote a span or a header.
            answer = Answer(f"sending failed with {type(error).__name__}", rejected=None)
        lost = len(batch) if answer.rejected is None else min(answer.rejected, len(batch))
        self._log.outcome(answer, lost)
        self._log.overflow(self._refused)
        self._failed += lost
        self.sent += len(batch) - lost
        self._in_flight, self._failing, self._asked_at = 0, False, math.inf
        return len(batch)

    def _final_answer(self, request: Callable[[], Answer]) -> Answer:
        """Tries for as long as OTLP allows a retry. Later spans wait, and those past the queue's end drop."""
        pause = _FIRST_PAUSE_SECONDS
        while not self._closed:
            self._asked_at = time.monotonic()
            if (answer := request()).retry_after is None:
                return answer
            # One failure may be no more than a connection that the backend closed while it was idle.
            if self._failing:
                self._log.waiting(answer)
            self._failing, self._log.latest = True, answer
            self._log.overflow(self._refused)
            hurried = self._pause(pause, min(answer.retry_after, _LONGEST_ASKED_SECONDS))
            pause = min(2 * (_FIRST_PAUSE_SECONDS if hurried else pause), _LONGEST_PAUSE_SECONDS)
        return Answer(rejected=None)

    def _pause(self, seconds: float, asked: float) -> bool:
        """True if a flush cut it short. That never cuts the time that the backend `asked` for."""
        start, share = time.monotonic() + asked, _jitter.uniform(0.5, 1)
        while not self._closed:
            left = start + share * (_FIRST_PAUSE_SECONDS if self._hurried else seconds) - time.monotonic()
            if left <= 0:
                break
            self._sleep(left)
        hurried, self._hurried = self._hurried, False
        return hurried

    def unsaid_cause(self) -> str | None:
        """Why spans are still queued, unless the log has said so."""
        if not self.queued:
            return None
        return self._log.unsaid() if self._failing else "the backend has not answered"


def _size(span: ReadableSpan) -> int:
    """No less than the span's encoded size, nor than the memory that its texts take."""
    values = span.attributes or {}
    return _SPAN_OVERHEAD_BYTES + len("".join(values)) + _size_of_values(values.values())


def _size_of_values(values: Iterable[object]) -> int:
    size = 0
    for value in values:
        if isinstance(value, str):
            size += 8 + (len(value) if value.isascii() else 4 * len(value))
        else:
            size += _size_of_values(value) if isinstance(value, tuple) else 16
    return size


def _positive(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() and int(text) > 0 else default
