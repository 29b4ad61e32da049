"""`with` blocks that span a `yield`."""

import asyncio
import contextlib
import contextvars
import gc
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest

import anyio.to_thread
import pytest
from opentelemetry import trace

import netlift
from netlift._tracing.generators import holders
from tests.support.recorded import sessions_of
from tests.support.traced import look, reply


@contextlib.contextmanager
def chat_of(name):
    with netlift.session(name), netlift.turn("Hello"):
        yield


def plain(name):
    with netlift.session(name), netlift.turn("Hello"):
        yield "thinking"
        yield look(name)
        with netlift.tool("slow"):
            yield "waiting"
        # As LangChain's pool does.
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(contextvars.copy_context().run, look, name).result()


def through_a_helper(name):
    with contextlib.ExitStack() as stack:
        stack.enter_context(chat_of(name))
        for _ in range(3):
            yield "thinking"
            look(name)


def around_a_decorated_stream(name):
    @netlift.turn
    def answer(message):
        for _ in range(3):
            with netlift.tool("slow"):
                yield "waiting"

    with netlift.session(name):
        yield "thinking"
        yield from answer("Hello")


def in_fresh_contexts(stream):
    """As Starlette reads a plain generator."""
    while (item := contextvars.Context().run(next, stream, None)) is not None:
        yield item


def check_apart(recording, calls):
    found = {one.id: [len(turn.tools) for turn in one.turns] for one in sessions_of(recording)}
    assert found == {"alice": [calls], "bob": [calls]}
    turns = {span.attributes["session.id"]: span for span in recording.turns}
    assert [span.parent for span in turns.values()] == [None, None]
    assert all(span.parent == turns[span.attributes["session.id"]].context for span in recording.tools)
    assert not holders


@pytest.mark.parametrize("read", [iter, in_fresh_contexts])
@pytest.mark.parametrize("stream", [plain, through_a_helper, around_a_decorated_stream])
def test_streams_that_are_read_in_turn_keep_their_own_sessions(recording, stream, read):
    list(zip_longest(read(stream("alice")), read(stream("bob"))))
    check_apart(recording, 3)
    assert trace.get_current_span() is trace.INVALID_SPAN


async def awaiting(name):
    async def later():
        await asyncio.sleep(0)
        return look(name)

    async with netlift.session(name), netlift.turn("Hello"):
        yield "thinking"
        background = asyncio.create_task(later())
        yield await asyncio.to_thread(look, name)
        yield await asyncio.create_task(later(), context=contextvars.copy_context())
        yield await background


@pytest.mark.parametrize(
    "step", [lambda step: step, asyncio.ensure_future], ids=["one task", "a task a step"]
)
def test_async_streams_keep_their_sessions_in_the_tasks_that_they_start(recording, step):
    async def main():
        streams = awaiting("alice"), awaiting("bob")
        for _ in range(5):
            for stream in streams:
                await step(anext(stream, None))

    asyncio.run(main())
    check_apart(recording, 3)


def test_a_thread_of_anyio_works_for_the_stream_that_waits_for_it(recording):
    async def stream(name):
        with netlift.session(name):
            yield "thinking"
            yield await anyio.to_thread.run_sync(reply, "Hello")

    async def main():
        streams = stream("alice"), stream("bob")
        for _ in range(3):
            for one in streams:
                await anext(one, None)
            await anyio.to_thread.run_sync(look, "the reader's")
            await asyncio.create_task(asyncio.to_thread(look, "the reader's"))

    asyncio.run(main())
    assert [span.attributes["session.id"] for span in recording.turns] == ["alice", "bob"]
    assert [span.attributes.get("session.id") for span in recording.tools] == [None] * 6


def test_the_reader_stays_in_its_own_session(recording):
    stream = plain("alice")
    next(stream)
    reply("Nobody's")
    with netlift.session("carol"):
        next(stream)
        reply("Carol's")
        stream.close()
        reply("Carol's")
    assert [span.attributes.get("session.id") for span in recording.turns] == [
        "alice",
        None,
        "carol",
        "carol",
    ]
    assert [span.parent for span in recording.turns] == [None] * 4
    assert recording.tools[0].attributes["session.id"] == "alice"


def test_a_session_that_the_stream_calls_into_outranks_its_own(recording):
    def other():
        with netlift.session("bob"):
            look("bob")

    def stream():
        with netlift.session("alice"):
            yield other()
            yield look("alice")

    list(stream())
    assert [span.attributes["session.id"] for span in recording.tools] == ["bob", "alice"]


def test_an_abandoned_stream_ends_its_turn_and_is_forgotten(recording):
    next(plain("alice"))
    gc.collect()
    assert recording.turns[0].attributes["netlift.status"] == "cancelled"
    assert not holders


def test_a_context_manager_lends_its_block_to_its_user(recording):
    @contextlib.asynccontextmanager
    async def later(name):
        async with netlift.session(name):
            yield

    async def main():
        async with later("bob"):
            look("bob")

    with chat_of("alice"):
        look("alice")
    asyncio.run(main())
    look("nobody")
    assert [span.attributes.get("session.id") for span in recording.tools] == ["alice", "bob", None]


@pytest.fixture
def in_a_session():
    with netlift.session("fixture"):
        yield


def test_a_fixture_lends_its_block_to_the_test(recording, in_a_session):
    look("anything")
    assert recording.tools[0].attributes["session.id"] == "fixture"
