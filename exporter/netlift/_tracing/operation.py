"""What turns and tool calls share: a span that starts once, ends once and never raises."""

import sys
from abc import ABC, abstractmethod
from types import TracebackType
from typing import Self

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context

from netlift import attributes
from netlift._shared.log import report_failure
from netlift._tracing import context as _context
from netlift._tracing import runtime as _runtime
from netlift._tracing.context import Frame, Tokens
from netlift._tracing.runtime import Runtime
from netlift._tracing.session import Attributes

_ERROR = trace.Status(trace.StatusCode.ERROR)


class Operation(ABC):
    _span: trace.Span | None = None
    _runtime: Runtime
    _frame: Frame | None = None
    _context: Context
    _tokens: Tokens | None = None
    _origin: "Operation | None" = None
    _value: object = None

    @abstractmethod
    def _again(self) -> Self:
        """A fresh operation with the same options."""

    @abstractmethod
    def _start(self, outer: Frame) -> None:
        """Call `_open`, and set `_frame`."""

    @abstractmethod
    def _ending(self, error: BaseException | None) -> Attributes:
        """The attributes that are known only at the end."""

    def _begin(self, runtime: Runtime | None, outer: Frame) -> bool:
        """False if this work is not traced."""
        if runtime is None:
            return False
        self._runtime = runtime
        try:
            if outer.session is None:
                outer = runtime.locate(outer)
            if runtime.sample_rate < 1 and outer.session and not outer.session._is_sampled(runtime):
                return False
            self._start(outer)
        except Exception as error:
            report_failure("start a span", error)
            return False
        return True

    def _open(self, name: str, described: Attributes) -> trace.Span:
        parent = otel_context.get_current()
        span = self._span = self._runtime.tracer.start_span(name, parent, attributes=described)
        self._runtime.check_sampled(span)
        current = span
        above = trace.get_current_span(parent).get_span_context()
        if above.is_valid and not above.trace_flags.sampled:
            # The application's sampler dropped this trace, and its own spans below must stay dropped.
            own = span.get_span_context()
            current = trace.NonRecordingSpan(
                trace.SpanContext(own.trace_id, own.span_id, False, above.trace_flags, own.trace_state)
            )
        self._context = trace.set_span_in_context(current, parent)
        return span

    def _enter(self) -> Tokens:
        assert self._frame is not None
        return _context.enter(self._frame, self._context)

    def _finish(self, value: object, error: BaseException | None) -> None:
        span, self._span = self._span, None
        if span is None:
            return
        if value is not None:
            self._value = value
        try:
            try:
                ending = self._ending(error)
            except Exception as failure:
                report_failure("read a result", failure)
                ending = {attributes.STATUS: status_of(error)}
            span.set_attributes(ending)
            if ending[attributes.STATUS] == "error":
                span.set_status(_ERROR)
                if error is not None and self._runtime.capture_content:
                    self._record_exception(span, error)
            span.end()
        except Exception as failure:
            report_failure("end a span", failure)
        # The frame refers back to this object; without the cycle, results are freed at once.
        self._value = self._frame = None

    def _captured(self, text: str, limit: int | None = None) -> str:
        try:
            return self._runtime.content(text, limit)
        except Exception as error:
            report_failure("redact a value, so it is left out", error)
            return "[not recorded]"

    def _record_exception(self, span: trace.Span, error: BaseException) -> None:
        from traceback import format_tb

        stack = "".join(format_tb(error.__traceback__, limit=-8))
        described = {
            "exception.type": error_type(error),
            "exception.message": self._captured(error_text(error)),
            "exception.stacktrace": self._captured(stack),
        }
        span.add_event("exception", described)

    def __enter__(self) -> Self:
        # One object may be entered by several tasks at once, and each entry is an operation of its own.
        one = self if self._tokens is None else self._again()
        if one._begin(_runtime.active, _context.frame.get()):
            one._tokens = one._enter()
            one._origin = None if one is self else self
        return one

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        here = _context.frame.get()
        entries = (here.call, here.turn)
        one = next((entry for entry in entries if entry is not None and entry._origin is self), self)
        tokens, one._tokens = one._tokens, None
        if tokens is not None:
            _context.leave(tokens)
            one._finish(None, error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self.__exit__(_, error, __)


def status_of(error: BaseException | None) -> str:
    """Cancellation, an interrupt, an exit and a stream left early are all outside `Exception`."""
    if error is None:
        return "ok"
    futures = sys.modules.get("concurrent.futures")
    if not isinstance(error, Exception) or (futures and isinstance(error, futures.CancelledError)):
        return "cancelled"
    return "error"


def error_type(error: BaseException) -> str:
    return type(error).__name__[:100]


def error_text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
