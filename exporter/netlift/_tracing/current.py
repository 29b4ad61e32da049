"""The set-up that is in force, and the session, turn and tool call that the running code is in."""

from contextvars import ContextVar, Token

from opentelemetry import context as otel_context
from opentelemetry.context import Context

from netlift._shared.log import report_failure
from netlift._tracing.generators import Holder, holders, running
from netlift._tracing.runtime import Runtime
from netlift._tracing.state import Frame

runtime: Runtime | None = None
"""None while tracing is off."""

NOWHERE = Frame()
frame: ContextVar[Frame] = ContextVar("netlift", default=NOWHERE)
"""As it was set. `here` tells what is in force."""
begun: ContextVar[tuple[tuple[Holder, Frame], ...]] = ContextVar("netlift.begun", default=())
"""The generators that opened a block in this context, each with the value that `frame` had."""

Tokens = tuple[Token[Frame], Token[Context]]


def here() -> Frame:
    found = frame.get()
    if holders:
        found = _among_generators(found)
    return found.while_open() if found.lent else found


def located() -> Frame:
    """`here`, or with nothing in force, the place in the service that called this one."""
    found = here()
    try:
        return found if runtime is None else runtime.locate(found)
    except Exception as error:
        report_failure("read the caller's session", error)
        return found


def _among_generators(found: Frame) -> Frame:
    holder = running()
    if holder is None:
        # A thread with a copy of the context, such as one of anyio's, may be working for a generator.
        waiting = (one for one, then in reversed(begun.get()) if then is found and one.is_working())
        holder = next(waiting, None)
    if holder is None or found.under is holder:
        return found
    return next(reversed(holder.held), found)


def marked(inner: Frame) -> Frame:
    """`inner`, such that it outranks the blocks of the generator that is running."""
    return inner._replace(under=running()) if holders or inner.under else inner


def enter(inner: Frame, context: Context) -> Tokens:
    return frame.set(marked(inner) if holders else inner), otel_context.attach(context)


def leave(tokens: Tokens) -> None:
    try:
        frame.reset(tokens[0])
    except ValueError:
        # The garbage collector is closing an abandoned coroutine, in a context that was never changed.
        return
    otel_context.detach(tokens[1])
