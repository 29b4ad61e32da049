"""The session follows work into threads, and into pools of threads or processes."""

import functools
import inspect
import queue
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

from opentelemetry import context as otel_context
from opentelemetry import trace

from netlift._tracing import blocks, current
from netlift._tracing.generators import holders
from netlift._tracing.patching import once, patch
from netlift._tracing.state import Block, Frame, SessionState, TurnState
from netlift._tracing.wrapping import is_traced

P = ParamSpec("P")
R = TypeVar("R")

_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")
_running: ContextVar[tuple[Frame, Frame] | None] = ContextVar("netlift.job", default=None)
"""The frame of the job that this thread runs, and the place where that was handed over."""


def carry(function: Callable[P, R]) -> Callable[P, R]:
    """Bind `function` to the current session, turn and trace, whenever and on whichever thread it runs.

    Threads and pools get the session by themselves. This is for a queue of your own, as in
    `jobs.put(netlift.carry(bash))`, and for a thread that goes on after the session's block.
    """
    here, context = current.here(), otel_context.get_current()

    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def awaited(*args: P.args, **kwargs: P.kwargs) -> Any:
            tokens = current.enter(here, context)
            try:
                return await function(*args, **kwargs)
            finally:
                current.leave(tokens)

        return cast(Callable[P, R], awaited)

    @functools.wraps(function)
    def carried(*args: P.args, **kwargs: P.kwargs) -> R:
        tokens = current.enter(here, context)
        try:
            return function(*args, **kwargs)
        finally:
            current.leave(tokens)

    return carried


class _Job:
    """One piece of work, which is in the place where it was handed over for as long as it takes."""

    def __init__(self, function: Callable[..., Any], place: Frame, held: bool) -> None:
        self.__wrapped__, self._place, self._held = function, place, held

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # The function may switch to a copy of its sender's context, which lacks what a generator held.
        block = Block()
        leave = blocks.enter(self._place._replace(block=block), sys._getframe() if self._held else None)
        # A job from another process cannot tell when its block ends.
        token = _running.set((current.frame.get(), self._place) if self._place.block else None)
        try:
            return self.__wrapped__(*args, **kwargs)
        finally:
            _running.reset(token)
            block.open = False
            leave()

    def __reduce__(self) -> tuple[Any, ...]:
        place = self._place
        session = place.session and SessionState(place.session.id)
        if session is not None and place.session is not None:
            session.inherit(place.session)
        arms = place.subagent and place.subagent.arms
        parent = place.enclosing and place.enclosing.inner.get_span_context()
        return functools.partial, (_in_worker, self.__wrapped__, session, place.turn_id, arms, parent)


def _in_worker(
    function: Callable[..., Any],
    session: SessionState | None,
    turn_id: str | None,
    arms: dict[str, Any] | None,
    parent: trace.SpanContext | None,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """A job in another process."""
    subagent = None if arms is None else TurnState.elsewhere(arms)
    above = trace.INVALID_SPAN if parent is None else trace.NonRecordingSpan(parent)
    token = otel_context.attach(trace.set_span_in_context(above))
    try:
        return _Job(function, Frame(session, subagent=subagent, turn_id=turn_id), False)(*args, **kwargs)
    finally:
        otel_context.detach(token)


def _place() -> Frame | None:
    """None outside any session and turn, where the standard library is left to itself."""
    here = current.located()
    return None if here.session is None and here.turn_id is None else here


def _job(function: Any) -> Any:
    if isinstance(function, _Job) or not callable(function) or (place := _place()) is None:
        return function
    return _Job(function, place, bool(holders) and place is not current.frame.get())


def _outside(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A pool's workers serve everyone, so they are started in no session."""
    token = current.frame.set(current.marked(current.NOWHERE))
    try:
        return method(*args, **kwargs)
    finally:
        current.frame.reset(token)


def _outside_the_trace(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A forked worker would also keep the span, and put all its later work under it."""
    token = otel_context.attach(trace.set_span_in_context(trace.INVALID_SPAN))
    try:
        return _outside(method, *args, **kwargs)
    finally:
        otel_context.detach(token)


def _submit(method: Callable[..., Any], pool: object, /, *args: Any, **kwargs: Any) -> Any:
    return _outside(method, pool, *map(_job, args[:1]), *args[1:], **kwargs)


def _submit_to_process(method: Callable[..., Any], pool: object, /, *args: Any, **kwargs: Any) -> Any:
    return _outside_the_trace(method, pool, *map(_job, args[:1]), *args[1:], **kwargs)


def _apply(method: Callable[..., Any], pool: object, /, *args: Any, **kwargs: Any) -> Any:
    if "func" in kwargs:
        kwargs["func"] = _job(kwargs["func"])
    return method(pool, *map(_job, args[:1]), *args[1:], **kwargs)


def _get(method: Callable[..., Any], source: object, /, *args: Any, **kwargs: Any) -> Any:
    """A job that takes its work from a queue may serve everyone, so it is treated as any other thread."""
    # Pools of connections are stacks.
    if (job := _running.get()) and job[0] is current.frame.get() and not isinstance(source, queue.LifoQueue):
        current.frame.set(job[1]._replace(lent=True))
    return method(source, *args, **kwargs)


def _start(method: Callable[..., Any], thread: threading.Thread, /, *args: Any, **kwargs: Any) -> Any:
    if thread.ident is None and (place := _place()) is not None:
        _lend(place, thread)
    return method(thread, *args, **kwargs)


def _lend(place: Frame, thread: threading.Thread) -> None:
    """A thread may go on to serve others. Only one whose target is a turn or tool is surely a single job."""
    fields, run = vars(thread), thread.run
    own = "run" in fields
    target = fields.get("function" if isinstance(thread, threading.Timer) else "_target")
    place = place._replace(lent=not is_traced(target))

    def run_in_place() -> None:
        # Put back at once, as the thread would refer to itself and outlive its work.
        if own:
            fields["run"] = run
        else:
            fields.pop("run", None)
        current.frame.set(place)
        run()

    fields["run"] = run_in_place


def _install() -> None:
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.pool import Pool

    patch(ThreadPoolExecutor, "submit", _submit)
    patch(ProcessPoolExecutor, "submit", _submit_to_process)
    patch(Pool, "__init__", _outside_the_trace)
    for name in _POOL_METHODS:
        patch(Pool, name, _apply)
    patch(threading.Thread, "start", _start)
    patch(queue.Queue, "get", _get)


follow = once("follow sessions into threads", _install)
