import asyncio

import pytest

import netlift
from netlift._shared import log


@pytest.fixture(autouse=True)
def _fresh_tracing(caplog):
    """Also fails a test in which OpenTelemetry or asyncio complained."""
    log._said.clear()
    yield
    netlift.shutdown(0)
    names = ("opentelemetry.context", "opentelemetry.sdk.trace", "opentelemetry.attributes", "asyncio")
    assert not [record for record in caplog.get_records("call") if record.name in names]


def _function(decorate, body):
    @decorate
    def work(message):
        return body(message)

    return work


def _method(decorate, body):
    class Agent:
        @decorate
        def work(self, message):
            return body(message)

    return Agent().work


def _class_method(decorate, body):
    class Agent:
        @decorate
        @classmethod
        def work(cls, message):
            return body(message)

    return Agent.work


def _coroutine(decorate, body):
    @decorate
    async def work(message):
        await asyncio.sleep(0)
        return body(message)

    return lambda message: asyncio.run(work(message))


def _generator(decorate, body):
    @decorate
    def work(message):
        yield body(message)

    return lambda message: [*work(message)].pop()


def _async_generator(decorate, body):
    @decorate
    async def work(message):
        await asyncio.sleep(0)
        yield body(message)

    async def drain(message):
        return [item async for item in work(message)].pop()

    return lambda message: asyncio.run(drain(message))


def _block(decorate, body):
    is_turn = decorate is netlift.turn

    def work(message):
        options = getattr(decorate, "keywords", {})
        block = (
            netlift.turn(message, name="work")
            if is_turn
            else netlift.tool("work", arguments=message, **options)
        )
        with block as traced:
            result = body(message)
            (traced.set_answer if is_turn else traced.set_result)(result)
        return result

    return work


SHAPES = (_function, _method, _class_method, _coroutine, _generator, _async_generator, _block)


@pytest.fixture(params=SHAPES, ids=lambda shape: shape.__name__[1:])
def shaped(request):
    """shaped(decorator, body) traces `body` as each shape of callable, and gives a plain way to call it."""
    return request.param


@pytest.fixture(params=[netlift.turn, netlift.tool], ids=["turn", "tool"])
def decorator(request):
    return request.param
