"""Streams that are no generators, as SDKs return them."""

import asyncio
import contextlib
import dataclasses
import io
import sqlite3

import pydantic
import pytest

import netlift
from tests.support.traced import look


class Words:
    """Two words, and then the end or a broken connection."""

    def __init__(self, breaks=False):
        self.left, self.breaks, self.closed = ["two", "one"], breaks, False
        self.text_stream = (word.upper() for word in self)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise ConnectionError if self.breaks else StopIteration
        return look(self.left.pop())

    def final_text(self):
        return " ".join(self)

    def close(self):
        self.closed = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class AsyncWords:
    def __init__(self, breaks):
        self.words = Words(breaks)

    async def __aiter__(self):
        for word in self.words:
            await asyncio.sleep(0)
            yield word


class AsyncIterator(AsyncWords):
    def __aiter__(self):
        return self

    async def __anext__(self):
        await asyncio.sleep(0)
        for word in self.words:
            return word
        raise StopAsyncIteration


class StreamManager:
    def __init__(self, breaks):
        self.breaks = breaks

    def __enter__(self):
        return Words(self.breaks)

    def __exit__(self, *_):
        pass


class RunResultStreaming(AsyncWords):
    __aiter__, stream_events = None, AsyncWords.__aiter__


@contextlib.asynccontextmanager
async def run_stream(breaks):
    yield AsyncIterator(breaks)


def drained(stream):
    async def drain():
        return [word async for word in stream]

    return asyncio.run(drain())


def entered(manager):
    with manager as stream:
        return [word.lower() for word in stream.text_stream]


def entered_async(manager):
    async def drain():
        async with manager as stream:
            return [word async for word in stream]

    return asyncio.run(drain())


@pytest.mark.parametrize("breaks", [False, True])
@pytest.mark.parametrize(
    ("make", "read"),
    [
        (Words, list),
        (Words, entered),
        (Words, lambda stream: stream.final_text().split()),
        (lambda breaks: map(str, Words(breaks)), list),
        (AsyncWords, drained),
        (AsyncIterator, drained),
        (StreamManager, entered),
        (RunResultStreaming, lambda result: drained(result.stream_events())),
        (run_stream, entered_async),
    ],
)
def test_the_span_lasts_as_long_as_the_stream(recording, decorator, make, read, breaks):
    with netlift.session("s"):
        stream = decorator(name="outer")(lambda message: make(breaks))("Hello")
    assert not recording.spans
    with pytest.raises(ConnectionError) if breaks else contextlib.nullcontext():
        assert read(stream) == ["one", "two"]
    del stream
    outer, *inside = recording.spans
    assert outer.attributes["netlift.status"] == ("error" if breaks else "ok")
    assert [(span.parent, span.attributes["session.id"]) for span in inside] == [(outer.context, "s")] * 2


@pytest.mark.parametrize(
    "leave", [lambda stream: stream.close(), lambda stream: stream.__exit__(None, None, None)]
)
def test_a_stream_that_is_closed_early_was_stopped(recording, leave):
    stream = netlift.turn(lambda message: Words())("Hello")
    next(stream)
    leave(stream)
    assert stream.closed
    assert recording.turns[0].attributes["netlift.status"] == "cancelled"


def test_a_stream_that_nobody_reads_is_no_answer(recording):
    netlift.turn(lambda message: Words())("Hello")
    assert recording.turns[0].attributes["netlift.answered"] is False


def test_the_stand_in_behaves_as_the_stream(recording):
    words = Words()
    stream = netlift.turn(lambda message: words)("Hello")
    stream.note = "kept"
    assert (isinstance(stream, Words), words.note, stream.left, repr(stream)) == (
        True,
        "kept",
        words.left,
        repr(words),
    )
    assert iter(stream) is stream
    assert not hasattr(stream, "__aiter__")
    assert not callable(stream)


def test_a_stream_from_a_returned_coroutine_is_followed(recording):
    async def ask():
        return AsyncIterator(breaks=True)

    stream = asyncio.run(netlift.turn(lambda message: ask())("Hello"))
    with pytest.raises(ConnectionError):
        drained(stream)
    assert recording.turns[0].attributes["netlift.status"] == "error"


class LiveStream(pydantic.BaseModel):
    title: str = "chess"


class Page(pydantic.BaseModel):
    async def __aiter__(self):
        yield "file"


@dataclasses.dataclass
class LogStreams:
    names: list

    def __iter__(self):
        return iter(self.names)


@dataclasses.dataclass
class Reply:
    text: str

    async def __aiter__(self):
        yield self.text


def test_a_stream_that_is_a_dataclass_stays_one(recording):
    reply = netlift.tool(lambda: Reply("Hi"))()
    assert (reply == Reply("Hi"), dataclasses.asdict(reply)) == (True, {"text": "Hi"})
    assert dataclasses.replace(reply, text="Bye") == Reply("Bye")


def test_a_tool_whose_stream_nobody_reads_has_succeeded(recording):
    netlift.tool(lambda: Words())()
    assert recording.tools[0].attributes["netlift.status"] == "ok"


@pytest.mark.parametrize(
    "result",
    [io.StringIO("text"), iter([1, 2]), range(3), {"a": 1}.items(), LiveStream(), Page(), LogStreams([])],
)
def test_what_is_already_there_is_returned_itself(recording, result):
    assert netlift.tool(lambda: result)() is result
    assert recording.tools[0].attributes["netlift.status"] == "ok"


def test_a_cursor_is_returned_itself(recording):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        cursor = database.execute("select 7")
        assert netlift.tool(lambda: cursor)() is cursor
    assert recording.tools[0].attributes["netlift.status"] == "ok"
