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
from netlift._tracing import current
from netlift._tracing.hashing import is_sampled
from netlift._tracing.runtime import Runtime
from netlift._tracing.state import Attributes, Frame, Reentry, SpanState

_ERROR = trace.Status(trace.StatusCode.ERROR)


class Operation(ABC):
    """The base of `Turn` and `ToolCall`."""

    _state: SpanState
    _runtime: Runtime
    _frame: Frame | None = None
    _context: Context
    _tokens: current.Tokens | None = None
    _value: object = None

    @abstractmethod
    def _again(self) -> Self:
        """A fresh operation with the same options."""

    @abstractmethod
    def _start(self, outer: Frame) -> None:
        """Set `_state` and `_frame`, and call `_open`."""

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
            rate = runtime.sample_rate
            if rate < 1 and outer.session and not is_sampled(outer.session.id, rate):
                return False
            self._start(outer)
        except Exception as error:
            report_failure("start a span", error)
            return False
        return True

    def _open(self, name: str, described: Attributes) -> trace.Span:
        parent = otel_context.get_current()
        span = self._state.span = self._runtime.tracer.start_span(name, parent, attributes=described)
        self._runtime.check_sampled(span)
        inner = span
        above = trace.get_current_span(parent).get_span_context()
        if above.is_valid and not above.trace_flags.sampled:
            # The application's sampler dropped this trace, and its own spans below must stay dropped.
            own = span.get_span_context()
            inner = trace.NonRecordingSpan(
                trace.SpanContext(own.trace_id, own.span_id, False, above.trace_flags, own.trace_state)
            )
        self._context = trace.set_span_in_context(inner, parent)
        return span

    def _enter(self) -> current.Tokens:
        assert self._frame is not None
        return current.enter(self._frame, self._context)

    def _finish(self, value: object, error: BaseException | None) -> None:
        state = self._state
        span, state.span = state.span, None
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
        state.ended = True
        # This object may outlive its work, and must not keep the result alive.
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
        if one._begin(current.runtime, current.frame.get()):
            one._tokens = one._enter()
            if one is not self:
                one._state.reentry = Reentry(self, one._exit)
        return one

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        here = current.frame.get()
        for state in (here.call, here.turn):
            if state is not None and (reentry := state.reentry) is not None and reentry.entered is self:
                reentry.exit(error)
                return
        self._exit(error)

    def _exit(self, error: BaseException | None) -> None:
        tokens, self._tokens = self._tokens, None
        if tokens is not None:
            self._state.reentry = None
            current.leave(tokens)
            self._finish(None, error)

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
