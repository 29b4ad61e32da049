"""The set-up that is in force, and the session, turn and tool call that the running code is in."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import Any, ParamSpec, TypeVar, cast

from opentelemetry import context as otel_context
from opentelemetry.context import Context

from netlift._tracing.runtime import Runtime
from netlift._tracing.state import Frame

P = ParamSpec("P")
R = TypeVar("R")

runtime: Runtime | None = None
"""None while tracing is off."""

frame: ContextVar[Frame] = ContextVar("netlift", default=Frame())  # noqa: B039 (immutable)

Tokens = tuple[Token[Frame], Token[Context]]


def enter(inner: Frame, context: Context) -> Tokens:
    return frame.set(inner), otel_context.attach(context)


def leave(tokens: Tokens) -> None:
    try:
        frame.reset(tokens[0])
    except ValueError:
        # The garbage collector is closing an abandoned coroutine, in a context that was never changed.
        return
    otel_context.detach(tokens[1])


def carry(function: Callable[P, R]) -> Callable[P, R]:
    """Bind `function` to the current session, turn and trace, to run it on another thread.

    For example, `pool.map(netlift.carry(bash), commands)`.
    """
    here, context = frame.get(), otel_context.get_current()

    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def awaited(*args: P.args, **kwargs: P.kwargs) -> Any:
            tokens = enter(here, context)
            try:
                return await function(*args, **kwargs)
            finally:
                leave(tokens)

        return cast(Callable[P, R], awaited)

    @functools.wraps(function)
    def carried(*args: P.args, **kwargs: P.kwargs) -> R:
        tokens = enter(here, context)
        try:
            return function(*args, **kwargs)
        finally:
            leave(tokens)

    return carried
