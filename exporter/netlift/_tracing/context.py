"""Which session, turn and tool call the running code is in."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, cast

from opentelemetry import context as otel_context
from opentelemetry.context import Context
from opentelemetry.util.types import AttributeValue

from netlift import attributes

if TYPE_CHECKING:
    from netlift._tracing.session import Session
    from netlift._tracing.tool import ToolCall
    from netlift._tracing.turn import Turn

P = ParamSpec("P")
R = TypeVar("R")


class Frame(NamedTuple):
    session: "Session | None" = None
    turn: "Turn | None" = None
    call: "ToolCall | None" = None
    subagent: bool = False
    outer: "Frame | None" = None
    """What a `with` block returns to."""
    turn_id: str | None = None
    """Also known without `turn`, when that runs in another service."""

    def place(self) -> dict[str, AttributeValue]:
        """What ties a span to its turn."""
        if self.turn_id is None:
            return {}
        if self.subagent:
            return {attributes.TURN_ID: self.turn_id, attributes.SUBAGENT: True}
        return {attributes.TURN_ID: self.turn_id}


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
