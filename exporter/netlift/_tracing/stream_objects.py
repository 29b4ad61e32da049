"""Following a stream that is no generator, such as an SDK's, through a stand-in that behaves as it does."""

import inspect
from collections.abc import Awaitable, Callable
from functools import lru_cache, wraps
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from netlift._tracing.streams import Stream

_CLOSING = ("close", "aclose", "cancel")
_READING = ("__iter__", "__next__", "__aiter__", "__anext__", "__await__")
_BLOCK = ("__enter__", "__exit__", "__aenter__", "__aexit__")
_PASSED_ON = ("__getitem__", "__contains__", "__call__", "__bool__", "__str__", "__repr__", "__reduce_ex__")
_READ_FROM_THE_CLASS = ("__dataclass_fields__", "__match_args__")


def followed(target: Any, stream: Stream) -> Any:
    kind: type = type(target)
    return _stand_in_for(kind)(target, stream)


def defines(kind: type, *names: str) -> bool:
    """Whether instances have any of these methods. `hasattr` would find the metaclass's too."""
    return any(
        next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None) is not None
        for name in names
    )


@lru_cache(maxsize=256)
def _stand_in_for(kind: type) -> type["_StandIn"]:
    """Python looks special methods up on the class, so it must have just those of `kind`."""
    known = {name: vars(_Protocols)[name] for name in (*_READING, *_BLOCK)} | {
        name: _passing_on(name) for name in _PASSED_ON
    }
    methods = {name: method for name, method in known.items() if defines(kind, name)}
    fields = {name: getattr(kind, name) for name in _READ_FROM_THE_CLASS if defines(kind, name)}
    return type(kind.__name__, (_StandIn,), {"__slots__": (), **methods, **fields})


def _passing_on(name: str) -> Callable[..., Any]:
    return lambda self, /, *args, **kwargs: getattr(self._netlift_target, name)(*args, **kwargs)


class _StandIn:
    __slots__ = ("__weakref__", "_netlift_stream", "_netlift_target")
    _netlift_stream: Stream
    _netlift_target: Any

    def __init__(self, target: Any, stream: Stream) -> None:
        object.__setattr__(self, "_netlift_target", target)
        object.__setattr__(self, "_netlift_stream", stream)

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        return type(self._netlift_target)

    def __eq__(self, other: object) -> Any:
        return self._netlift_target == (other._netlift_target if isinstance(other, _StandIn) else other)

    def __hash__(self) -> int:
        return hash(self._netlift_target)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._netlift_target, name, value)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._netlift_target, name)
        if name.startswith("_"):
            return value
        if not inspect.isroutine(value):
            self._netlift_stream.used = True
            return _part(self, value)

        @wraps(value)
        def method(*args: Any, **kwargs: Any) -> Any:
            return _use(self, lambda: value(*args, **kwargs), closing=name in _CLOSING)

        return method


class _Protocols(_StandIn):
    def __iter__(self) -> Any:
        return _iterator(self, _run(self._netlift_stream, self._netlift_target.__iter__))

    def __aiter__(self) -> Any:
        return _iterator(self, _run(self._netlift_stream, self._netlift_target.__aiter__))

    def __next__(self) -> Any:
        item = _run(self._netlift_stream, self._netlift_target.__next__)
        self._netlift_stream.saw(item)
        return item

    async def __anext__(self) -> Any:
        item = await _awaited(self._netlift_stream, self._netlift_target.__anext__())
        self._netlift_stream.saw(item)
        return item

    def __await__(self) -> Any:
        self._netlift_stream.used = True
        return _later(self, self._netlift_target, closing=False).__await__()

    def __enter__(self) -> Any:
        return _entered(self, _run(self._netlift_stream, self._netlift_target.__enter__))

    async def __aenter__(self) -> Any:
        return _entered(self, await _awaited(self._netlift_stream, self._netlift_target.__aenter__()))

    def __exit__(self, *raised: Any) -> Any:
        handled = _run(self._netlift_stream, lambda: self._netlift_target.__exit__(*raised))
        self._netlift_stream.close(None if handled else raised[1])
        return handled

    async def __aexit__(self, *raised: Any) -> Any:
        handled = await _awaited(self._netlift_stream, self._netlift_target.__aexit__(*raised))
        self._netlift_stream.close(None if handled else raised[1])
        return handled


def _run(stream: Stream, step: Callable[[], Any]) -> Any:
    tokens = stream.resume()
    try:
        try:
            return step()
        finally:
            stream.suspend(tokens)
    except BaseException as error:
        stream.finish(None, None if isinstance(error, StopIteration) else error)
        raise


async def _awaited(stream: Stream, step: Awaitable[Any]) -> Any:
    tokens = stream.resume()
    try:
        try:
            return await step
        finally:
            stream.suspend(tokens)
    except BaseException as error:
        stream.finish(None, None if isinstance(error, StopAsyncIteration) else error)
        raise


def _use(stand_in: _StandIn, call: Callable[[], Any], *, closing: bool) -> Any:
    """A method may read the stream in a way of its own, as `get_final_message` does."""
    stream = stand_in._netlift_stream
    stream.used = stream.used or not closing
    result = _run(stream, call)
    if type(result) is CoroutineType:
        return _later(stand_in, result, closing=closing)
    if closing:
        stream.close(None)
    return _part(stand_in, result)


async def _later(stand_in: _StandIn, step: Awaitable[Any], *, closing: bool) -> Any:
    result = await _awaited(stand_in._netlift_stream, step)
    if closing:
        stand_in._netlift_stream.close(None)
    return _part(stand_in, result)


def _part(stand_in: _StandIn, value: Any) -> Any:
    """A generator that the stream gives out, such as `text_stream`, is another way to read it."""
    if value is stand_in._netlift_target:
        return stand_in
    if type(value) in (GeneratorType, AsyncGeneratorType):
        return followed(value, stand_in._netlift_stream)
    return value


def _iterator(stand_in: _StandIn, iterator: Any) -> Any:
    return stand_in if iterator is stand_in._netlift_target else followed(iterator, stand_in._netlift_stream)


def _entered(stand_in: _StandIn, value: Any) -> Any:
    stream, kind = stand_in._netlift_stream, type(value)
    if value is stand_in._netlift_target:
        return stand_in
    stream.used = True
    if defines(kind, "__next__", "__aiter__") or "Stream" in kind.__name__:
        return followed(value, stream)
    return value
