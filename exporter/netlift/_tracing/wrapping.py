"""Wrapping a callable of any shape, so that neither callers nor frameworks see a difference."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from netlift._tracing import current
from netlift._tracing.operation import Operation
from netlift._tracing.streams import settle

Prepare = Callable[[tuple[Any, ...], dict[str, Any]], Operation]
"""Makes the operation for one call's arguments, and must not raise."""


def wrap(function: Any, prepare_for: Callable[[Any], Prepare]) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, prepare_for))
    if not callable(function):
        raise TypeError(f"netlift's decorators take a function, not {type(function).__name__}")
    prepare = prepare_for(function)
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        return functools.wraps(function)(_around_coroutine(function, prepare))
    traced = functools.wraps(function)(_around_call(function, prepare))
    if hasattr(type(function), "cache_clear"):
        vars(traced).update(cache_clear=function.cache_clear, cache_info=function.cache_info)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return _GeneratorFunction(traced, function)
    return traced


def _around_call(function: Callable[..., Any], prepare: Prepare) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Any:
        runtime = current.runtime
        if runtime is None or not (operation := prepare(args, kwargs))._begin(runtime, current.frame.get()):
            return function(*args, **kwargs)
        tokens = operation._enter()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            operation._finish(None, error)
            raise
        finally:
            current.leave(tokens)
        return settle(operation, result)

    return traced


def _around_coroutine(function: Callable[..., Any], prepare: Prepare) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        runtime = current.runtime
        if runtime is None or not (operation := prepare(args, kwargs))._begin(runtime, current.frame.get()):
            return await function(*args, **kwargs)
        tokens = operation._enter()
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            operation._finish(None, error)
            raise
        finally:
            current.leave(tokens)
        return settle(operation, result)

    return traced


class _GeneratorFunction:
    """A plain function that `inspect` takes for the generator function that it wraps.

    A real generator function runs nothing until its first item is asked for, and by then a web
    framework has left the `with netlift.session()` block. Frameworks also choose how to call a
    function by asking `inspect`, which reads `__class__` and `__code__`.
    """

    __slots__ = ("__dict__", "__weakref__", "_original", "_traced")

    def __init__(self, traced: Callable[..., Any], original: Callable[..., Any]) -> None:
        self._traced = traced
        while isinstance(original, functools.partial):
            original = original.func
        self._original = original
        functools.update_wrapper(self, traced)
        self.__wrapped__ = vars(traced)["__wrapped__"]

    @property  # type: ignore[misc]
    def __class__(self) -> type[FunctionType]:  # type: ignore[override]
        return FunctionType

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._traced(*args, **kwargs)

    def __get__(self, instance: object, _: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        # Pickled and copied by name, as functions are.
        return self._traced.__qualname__

    def __repr__(self) -> str:
        return repr(self._traced)
