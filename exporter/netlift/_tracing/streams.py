"""Following a generator to its end, wherever and whenever it is run."""

import inspect
import sys
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import AsyncGeneratorType
from typing import Any

from opentelemetry import context as otel_context

from netlift._shared.log import report_failure
from netlift._shared.messages import ends_stream
from netlift._shared.privacy import MARGIN
from netlift._shared.shell.results import states_exit_code
from netlift._tracing import current
from netlift._tracing.operation import Operation

_CHUNKS_KEPT_AT_END = 200


class Stream:
    """Holds an operation's context between resumptions, so that it never leaks across a yield."""

    used = False
    """Whether its reader has asked a stream object for anything but items."""
    _mine = True

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        assert operation._frame is not None
        self._frame, self._context = operation._frame, operation._context
        self._room = operation._runtime.max_value_bytes + 2 * MARGIN
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=_CHUNKS_KEPT_AT_END)
        self._last: object = None
        self._latest: object = None

    def resume(self) -> current.Tokens:
        return current.enter(self._frame, self._context)

    def suspend(self, tokens: current.Tokens) -> None:
        # The stream may be inside a `with` block of its own, which must still hold when it resumes.
        self._frame, self._context = current.frame.get(), otel_context.get_current()
        current.leave(tokens)

    def saw(self, item: object) -> None:
        self._latest = item
        if type(item) is not str:
            # An item that tells how a command ended may be followed by others.
            if not states_exit_code(self._last) or states_exit_code(item):
                self._last = item
            return
        if self._room > 0:
            self._head.append(item[: self._room])
        if len(item) > self._room:
            self._tail.append(item[max(self._room, len(item) - MARGIN, 0) :])
        self._room -= len(item)

    def finish(self, value: object, error: BaseException | None) -> None:
        if value is None:
            self.operation._followed = self._last is not self._latest
            value = self._last if self._last is not None else "".join([*self._head, *self._tail]) or None
        latest, self._latest = self._latest, None
        try:
            if isinstance(error, GeneratorExit) and ends_stream(latest):
                error = None
        except Exception as failure:
            report_failure("read the end of a stream", failure)
        self.operation._finish(value, error)

    def close(self, error: BaseException | None) -> None:
        """Its reader is done. It was left early, unless it was read only in ways that are not followed."""
        self.finish(None, error or (None if self.used and self._latest is None else GeneratorExit()))

    def hand_over(self) -> Operation:
        """The operation goes on without this object."""
        self._mine = False
        return self.operation

    def __del__(self) -> None:
        # A generator that never started runs no `finally`; dropping it drops this object.
        if self._mine:
            self.close(None)


def follow_generator(generator: Any, stream: Stream) -> Any:
    if type(generator) is AsyncGeneratorType:
        return _iterate_async(generator, stream)
    started = inspect.getgeneratorstate(generator) != inspect.GEN_CREATED
    follower = _iterate(generator, stream, started)
    if started:
        next(follower)
    return follower


def _iterate(generator: Generator[Any, Any, Any], stream: Stream, started: bool) -> Generator[Any, Any, Any]:
    step: Callable[[Any], Any] = (lambda _: None) if started else generator.send
    given: Any = None
    while True:
        tokens = stream.resume()
        try:
            try:
                item = step(given)
            finally:
                stream.suspend(tokens)
        except StopIteration as stop:
            left_early = isinstance(given, GeneratorExit)
            stream.finish(stop.value, given if left_early else None)
            return stop.value
        except BaseException as error:
            stream.finish(None, error)
            raise
        stream.saw(item)
        try:
            step, given = generator.send, (yield item)
        except BaseException as thrown:
            step, given = generator.throw, thrown


async def _iterate_async(generator: AsyncGenerator[Any, Any], stream: Stream) -> AsyncGenerator[Any, Any]:
    step, given = _first_step(generator), None
    while True:
        tokens = stream.resume()
        try:
            try:
                item = await step
            finally:
                stream.suspend(tokens)
        except StopAsyncIteration:
            stream.finish(None, given if isinstance(given, GeneratorExit) else None)
            return
        except BaseException as error:
            stream.finish(None, error)
            raise
        stream.saw(item)
        try:
            given = yield item
            step = generator.asend(given)
        except BaseException as thrown:
            step, given = generator.athrow(thrown), thrown


def _first_step(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    # The event loop must know only the follower, or at shutdown it would close both at once.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
