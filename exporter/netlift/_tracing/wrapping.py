"""Wrapping a callable of any shape, so that neither callers nor frameworks see a difference."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from netlift._tracing import current
from netlift._tracing.operation import Operation, Prepare
from netlift._tracing.settling import settle

_MARK = "__netlift__"


class _Traced(NamedTuple):
    """On a wrapper, from where `functools.wraps` copies it to the decorators above."""

    options: Operation
    layers: tuple[Prepare, ...]
    """One for each time that the function was decorated so."""


def wrap(function: Any, options: Operation) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, options))
    if not callable(function):
        raise TypeError(f"netlift's decorators take a function, not {type(function).__name__}")
    earlier = _mark_of(function)
    repeated: tuple[Prepare, ...] = ()
    if earlier is not None and type(earlier.options) is type(options):
        if options._is_plain():
            return function
        options, repeated = options._over(earlier.options), earlier.layers
    prepare = options._prepare_for(function)
    awaited = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    traced = functools.wraps(function)(
        (_around_coroutine if awaited else _around_call)(function, prepare, repeated)
    )
    vars(traced)[_MARK] = _Traced(options, (prepare, *repeated))
    if hasattr(type(function), "cache_clear"):
        vars(traced).update(cache_clear=function.cache_clear, cache_info=function.cache_info)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return _Lookalike(traced, function)
    if (signature := _settled_signature(function)) is not None:
        # `inspect.getfullargspec` does not follow `__wrapped__`.
        vars(traced)["__signature__"] = signature
        return traced
    return _Lookalike(traced, function) if inspect.isfunction(function) else traced


def is_traced(function: object) -> bool:
    return _mark_of(function) is not None


def _mark_of(function: object) -> _Traced | None:
    while isinstance(function, functools.partial | MethodType):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    mark = getattr(function, "__dict__", {}).get(_MARK)
    return mark if isinstance(mark, _Traced) else None


def _settled_signature(function: Callable[..., Any]) -> inspect.Signature | None:
    """None if annotations are still text, which `eval_str=True` would not evaluate in a stored signature."""
    with suppress(TypeError, ValueError, NameError):
        signature = inspect.signature(function)
        hints = signature.return_annotation, *(one.annotation for one in signature.parameters.values())
        if not any(isinstance(hint, str) for hint in hints):
            return signature
    return None


def _around_call(
    function: Callable[..., Any], prepare: Prepare, repeated: tuple[Prepare, ...]
) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Any:
        runtime = current.runtime
        if runtime is None or (operation := _begun(prepare, repeated, args, kwargs)) is None:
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


def _around_coroutine(
    function: Callable[..., Any], prepare: Prepare, repeated: tuple[Prepare, ...]
) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        runtime = current.runtime
        if runtime is None or (operation := _begun(prepare, repeated, args, kwargs)) is None:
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


def _begun(
    prepare: Prepare, repeated: tuple[Prepare, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Operation | None:
    """None if the call is not traced, or is so by a second decorator above this one."""
    outer = current.here()
    if (enclosing := outer.enclosing) is not None and prepare in enclosing.covers:
        return None
    operation = prepare(args, kwargs)
    if not operation._begin(current.runtime, outer):
        return None
    operation._state.covers = repeated
    return operation


class _Lookalike:
    """A callable that `inspect` takes for the function that it wraps, by its `__class__` and `__code__`.

    Frameworks ask `inspect` how to call a function. A real generator function would not do as a wrapper: it
    runs nothing until its first item is asked for, when the caller has left `with netlift.session()`.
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
