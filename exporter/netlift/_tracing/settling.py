"""Ending an operation with what its function returned, or keeping it open while that is still to be made."""

import contextlib
import io
from collections.abc import Callable, Coroutine
from functools import lru_cache
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from netlift._shared.log import report_failure
from netlift._tracing import current
from netlift._tracing.foreign import names_of
from netlift._tracing.operation import Operation
from netlift._tracing.state import CallState
from netlift._tracing.stream_objects import defines, followed
from netlift._tracing.streams import Stream, follow_generator

# Where a web framework's response keeps the body that it sends later, by package and class.
_BODIES = {
    ("starlette", "StreamingResponse"): "body_iterator",
    ("sse_starlette", "EventSourceResponse"): "body_iterator",
    ("werkzeug", "Response"): "response",
    ("django", "StreamingHttpResponse"): "streaming_content",
}
_READING = ("__enter__", "__aenter__", "stream_events", "stream_text")
_Follow = Callable[[Operation, Any], Any]


def settle(operation: Operation, result: Any) -> Any:
    kind: type = type(result)
    try:
        if (follow := _follower(kind)) is not None:
            return follow(operation, result)
    except Exception as error:
        report_failure("follow a stream", error)
    operation._finish(result, None)
    return result


@lru_cache(maxsize=512)
def _follower(kind: type) -> _Follow | None:
    if kind is CoroutineType:
        return lambda operation, coroutine: _await(coroutine, Stream(operation))
    for name in names_of(kind):
        if (body := _BODIES.get(name)) is not None:
            return lambda operation, response: _follow_body(operation, response, body)
    return _follow if _streams(kind) else None


def _streams(kind: type) -> bool:
    # Files, cursors and what has a length are there already, and are often handed to code that wants them.
    if issubclass(kind, io.IOBase) or defines(kind, "__len__", "__length_hint__", "readinto", "fetchone"):
        return False
    # Every pydantic model can be iterated, and so can an SDK's page of results.
    if defines(kind, "__pydantic_validator__"):
        return defines(kind, "__next__", "__anext__")
    readable = defines(kind, *_READING) or (defines(kind, "__iter__") and defines(kind, "close"))
    made_by_contextlib = kind.__module__ == contextlib.__name__ and "GeneratorContextManager" in kind.__name__
    return (
        defines(kind, "__next__", "__aiter__")
        or made_by_contextlib
        or ("Stream" in kind.__name__ and readable)
    )


def _follow(operation: Operation, result: Any) -> Any:
    if type(result) in (GeneratorType, AsyncGeneratorType):
        return follow_generator(result, Stream(operation))
    stream = Stream(operation)
    # A tool has done its work in making the object, whereas a turn has not answered until it is read.
    stream.used = isinstance(operation._state, CallState)
    return followed(result, stream)


def _follow_body(operation: Operation, response: Any, name: str) -> Any:
    if _streams(type(body := getattr(response, name))):
        setattr(response, name, _follow(operation, body))
    else:
        operation._finish(response, None)
    return response


async def _await(coroutine: Coroutine[Any, Any, Any], stream: Stream) -> Any:
    tokens = stream.resume()
    try:
        result = await coroutine
    except BaseException as error:
        stream.finish(None, error)
        raise
    finally:
        current.leave(tokens)
    return settle(stream.hand_over(), result)
