"""What turns and tool calls share: a span that starts once, ends once and never raises."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, Self

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context

from netlift import attributes
from netlift._shared.draws import is_sampled
from netlift._shared.log import report_failure
from netlift._shared.shell.tool_results import error_text
from netlift._tracing import blocks, current, generators
from netlift._tracing.endings import error_type, status_of
from netlift._tracing.runtime import Runtime
from netlift._tracing.state import Attributes, Frame, Reentry, SpanState

_ERROR = trace.Status(trace.StatusCode.ERROR)
_HELD = otel_context.create_key("netlift.held")
"""The state of a block that spans a `yield`, in the context that it leaks to the generator's reader."""


class Operation(ABC):
    """The base of `Turn` and `ToolCall`."""

    _state: SpanState
    _runtime: Runtime
    _frame: Frame | None = None
    _context: Context
    _leave: Callable[[], None] | None = None
    _value: object = None
    _followed = False
    """Whether `_value` is an item of a stream that went on after it."""

    @abstractmethod
    def _again(self) -> Self:
        """A fresh operation with the same options."""

    @abstractmethod
    def _prepare_for(self, function: Callable[..., Any]) -> "Prepare": ...

    @abstractmethod
    def _is_plain(self) -> bool:
        """Whether no option was given."""

    @abstractmethod
    def _over(self, earlier: Any) -> Self:
        """These options, with the gaps filled from an earlier decorator of the same kind."""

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

    def _open(self, name: str, described: Attributes, outer: Frame) -> trace.Span:
        state, parent = self._state, otel_context.get_current()
        over = trace.get_current_span(parent)
        if (enclosing := outer.enclosing) is None or over is not enclosing.inner:
            state.outside = _without_leak(parent)
            parent = _inside(enclosing, state.outside)
            over = trace.get_current_span(parent)
        else:
            state.outside = parent
        span = state.span = self._runtime.tracer.start_span(name, parent, attributes=described)
        self._runtime.check_sampled(span)
        inner = span
        above = over.get_span_context()
        if not above.trace_flags & trace.TraceFlags.SAMPLED and above.is_valid:
            # The application's sampler dropped this trace, and its own spans below must stay dropped.
            own = span.get_span_context()
            inner = trace.NonRecordingSpan(
                trace.SpanContext(own.trace_id, own.span_id, False, above.trace_flags, own.trace_state)
            )
        state.inner = inner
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
        one = self if self._leave is None else self._again()
        if one._begin(current.runtime, outer := current.here()):
            one._leave = one._hold(generators.owner(sys._getframe(1)), outer)
            if one is not self:
                one._state.reentry = Reentry(self, one._exit)
        return one

    def _hold(self, owner: FrameType | None, outer: Frame) -> Callable[[], None]:
        """Give the way out of the block. A generator may take it in another context, and out of turn."""
        assert self._frame is not None
        state, before, own = self._state, otel_context.get_current(), self._context
        if owner is not None:
            own = otel_context.set_value(_HELD, state, own)
            before = before if before.get(_HELD) is outer.enclosing else _without_leak(before)
        release = blocks.enter(self._frame, owner)
        otel_context.attach(own)

        def leave() -> None:
            if owner is not None:
                release()
                if otel_context.get_current() is own:
                    otel_context.attach(before)
            # Not if the garbage collector is closing an abandoned coroutine, in someone else's context.
            elif state in ((here := current.frame.get()).call, here.subagent, here.turn):
                release()
                otel_context.attach(before)

        return leave

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        here = current.here()
        for state in (here.call, here.subagent, here.turn):
            if state is not None and (reentry := state.reentry) is not None and reentry.entered is self:
                reentry.exit(error)
                return
        self._exit(error)

    def _exit(self, error: BaseException | None) -> None:
        leave, self._leave = self._leave, None
        if leave is not None:
            self._state.reentry = None
            leave()
            self._finish(None, error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self.__exit__(_, error, __)


Prepare = Callable[[tuple[Any, ...], dict[str, Any]], Operation]
"""Makes the operation for one call's arguments, and must not raise."""


def _without_leak(context: Context) -> Context:
    """`context` before the blocks that generators hold, of which the running code need not be in any."""
    held = context.get(_HELD)
    while (
        isinstance(held, SpanState)
        and held.outside is not None
        and trace.get_current_span(context) is held.inner
    ):
        context = held.outside
        held = context.get(_HELD)
    return context


def _inside(enclosing: SpanState | None, context: Context) -> Context:
    """`context` with the enclosing span, where only netlift's frame came along, as into a thread."""
    if enclosing is None or enclosing.outside is None:
        return context
    found = trace.get_current_span(context)
    lost = not found.get_span_context().is_valid or found is trace.get_current_span(enclosing.outside)
    return trace.set_span_in_context(enclosing.inner, context) if lost else context
