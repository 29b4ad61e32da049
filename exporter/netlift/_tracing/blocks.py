"""Putting a frame in force for a `with` block, also for one that spans a `yield`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from netlift._shared.log import report_failure
from netlift._tracing import current
from netlift._tracing.generators import Holder, holders
from netlift._tracing.state import Frame


def enter(inner: Frame, owner: FrameType | None) -> Callable[[], None]:
    """Give the way out. With an `owner`, `inner` holds only for what that stack frame runs."""
    if owner is None:
        before, inner = current.frame.get(), current.marked(inner)
        current.frame.set(inner)
        return partial(_return_to, before, inner.under is None or inner.under is before.under)
    holder = holders.get(owner) or holders.setdefault(owner, Holder(owner))
    holder.held.append(inner)
    others = (one for one in current.begun.get() if one[0].held and one[0] is not holder)
    current.begun.set((*others, (holder, current.frame.get())))
    try:
        _follow_into_tasks()
    except Exception as error:
        report_failure("follow a stream into its tasks", error)
    return partial(_release, holder, inner)


def _return_to(before: Frame, was_in_force: bool) -> None:
    # A decorated generator may by now be read by another one.
    current.frame.set(current.marked(before) if was_in_force else before)


def _release(holder: Holder, inner: Frame) -> None:
    holder.held = [one for one in holder.held if one is not inner]
    if not holder.held:
        holders.pop(holder.python_frame, None)


class _TaskFactory:
    """A task copies its maker's context, which lacks what a generator holds."""

    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self._previous = previous

    def __call__(self, loop: Any, coroutine: Any, /, **options: Any) -> Any:
        if not holders:
            return self._make(loop, coroutine, options)
        found, inherited = current.frame.get(), current.here()
        if (context := options.get("context")) is not None:
            if context.get(current.frame, current.NOWHERE) is found:
                with suppress(RuntimeError):  # It is the running context, and not a copy.
                    context.run(_start_in, inherited)
            return self._make(loop, coroutine, options)
        tokens = current.frame.set(current.marked(inherited)), current.begun.set(())
        try:
            return self._make(loop, coroutine, options)
        finally:
            current.begun.reset(tokens[1])
            current.frame.reset(tokens[0])

    def _make(self, loop: Any, coroutine: Any, options: dict[str, Any]) -> Any:
        if self._previous is not None:
            return self._previous(loop, coroutine, **options)
        return sys.modules["asyncio"].Task(coroutine, loop=loop, **options)


def _start_in(inherited: Frame) -> None:
    current.frame.set(current.marked(inherited))
    current.begun.set(())


def _follow_into_tasks() -> None:
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or (loop := asyncio._get_running_loop()) is None:
        return
    factory = loop.get_task_factory()
    # anyio must be able to recognise asyncio's own eager factory.
    if not isinstance(factory, _TaskFactory) and getattr(factory, "__module__", None) != "asyncio.tasks":
        loop.set_task_factory(_TaskFactory(factory))
