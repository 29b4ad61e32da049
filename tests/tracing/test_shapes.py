"""What holds for both decorators on every shape of callable."""

import asyncio
import copy
import functools
import inspect
import pickle
import sys
import typing

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import Span

import netlift
import netlift.testing
from tests.support.recorded import received, sessions_of


def raising(error):
    def body(_):
        raise error

    return body


def test_the_result_passes_through_and_the_span_parents_its_children(recording, shaped, decorator):
    result = object()

    def body(_):
        recording.tracer_provider.get_tracer("other").start_span("child").end()
        return result

    with netlift.session("s"):
        assert shaped(decorator, body)("Hello") is result
    own, child = recording.spans
    assert child.parent.span_id == own.context.span_id
    assert own.name.endswith(" work")
    assert (own.attributes["session.id"], own.attributes["netlift.status"]) == ("s", "ok")
    assert not trace.get_current_span().get_span_context().is_valid


def test_an_exception_passes_through_and_marks_the_span(recording, shaped, decorator):
    error = KeyError("x")
    with pytest.raises(KeyError) as raised:
        shaped(decorator, raising(error))("Hello")
    assert raised.value is error
    (span,) = received(recording)
    assert (span.error, span.attributes["error.type"]) == (True, "KeyError")


@pytest.mark.parametrize("kind", [asyncio.CancelledError, KeyboardInterrupt])
def test_cancellation_is_raised_again_and_is_no_failure(recording, shaped, decorator, kind):
    with pytest.raises(kind):
        shaped(decorator, raising(kind()))("Hello")
    (span,) = received(recording)
    assert (span.error, span.attributes["netlift.status"]) == (False, "cancelled")


def test_before_init_it_only_calls_through(shaped, decorator):
    def body(message):
        return message, trace.get_current_span().get_span_context().is_valid

    assert shaped(decorator, body)("Hello") == ("Hello", False)


def test_otel_sdk_disabled_turns_everything_off(monkeypatch, shaped, decorator):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    with netlift.testing.record() as recording, netlift.session("s"):
        assert netlift.assign("model", ["only"]) == "only"
        assert shaped(decorator, str.upper)("Hello") == "HELLO"
        netlift.feedback("praise")
    assert recording.spans == []


@pytest.mark.parametrize("step", ["start", "set_attributes", "end"])
def test_a_failure_inside_tracing_never_reaches_the_caller(
    recording, shaped, decorator, step, caplog, monkeypatch
):
    monkeypatch.setattr(Span, step, lambda *_, **__: 1 / 0)
    with netlift.session("s"):
        netlift.observe("model", "m")
        assert shaped(decorator, str.upper)("Hello") == "HELLO"
        netlift.feedback("praise")
    assert "ZeroDivisionError" in caplog.text


class Unprintable:
    def __repr__(self):
        raise RuntimeError

    __str__ = __repr__

    def __getattr__(self, name):
        raise RuntimeError


def awkward_values():
    circular, deep = {"messages": []}, []
    circular["messages"] += [circular] * 50
    for _ in range(100_000):
        deep = [deep]
    return [
        circular,
        deep,
        Unprintable(),
        {Unprintable(): 10**9999},
        range(10**15),
        "\ud800",
        b"\xff",
        "x" * 5_000_000,
    ]


AWKWARD = awkward_values()


@pytest.mark.parametrize("number", range(len(AWKWARD)))
def test_awkward_values_give_a_small_valid_span(shaped, decorator, number):
    with netlift.testing.record(capture_content=True) as recording:
        assert shaped(decorator, lambda value: value)(AWKWARD[number]) is AWKWARD[number]
    (span,) = received(recording)
    assert max(len(str(value).encode()) for value in span.attributes.values()) <= 2048


def test_iterators_are_not_consumed(shaped, decorator):
    numbers = iter([1, 2, 3])
    with netlift.testing.record(capture_content=True):
        shaped(decorator, lambda value: value)(numbers)
    assert list(numbers) == [1, 2, 3]


@pytest.mark.parametrize("error", [ValueError("bad \ud800"), type("Odd", (Exception,), {"__str__": None})()])
def test_awkward_exceptions_are_recorded(shaped, decorator, error):
    with (
        netlift.testing.record(capture_content=True) as recording,
        netlift.session("s\ud800", user="\udfff", features={"\ud800": "\ud800"}),
        pytest.raises(type(error)),
    ):
        shaped(decorator, raising(error))("Hello")
    (span,) = received(recording)
    assert span.events[0].attributes["exception.type"] == type(error).__name__


def test_a_turn_is_found_under_an_http_span(recording, shaped):
    with (
        recording.tracer_provider.get_tracer("web").start_as_current_span("POST /chat"),
        netlift.session("s"),
    ):
        shaped(netlift.turn, str.upper)("Hello")
    assert recording.turns[0].parent is not None
    assert len(sessions_of(recording)[0].turns) == 1


def plain(city: "str", days: typing.Annotated[int, "How many"] = 3, *, units: str | None = None) -> str:
    """Forecast."""


async def coroutine(city: "str", days: int = 3) -> str:
    """Forecast."""


def generator(city: "str", days: int = 3) -> typing.Iterator[str]:
    """Forecast."""
    yield city


async def async_generator(city: "str", days: int = 3) -> typing.AsyncIterator[str]:
    """Forecast."""
    yield city


def evaluated(city: str, days: int = 3, *more: str, since: object = Span) -> str:
    """Forecast."""


@pytest.mark.parametrize("function", [plain, evaluated, coroutine, generator, async_generator])
def test_frameworks_see_no_change(decorator, function):
    views = [
        *(inspect.getfullargspec, functools.partial(inspect.signature, eval_str=True)),
        lambda seen: inspect.getcallargs(seen, "Oslo"),
        *(inspect.signature, inspect.getdoc, inspect.getsource, inspect.isfunction, inspect.isroutine),
        *(inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction),
        functools.partial(typing.get_type_hints, include_extras=True),
        lambda seen: (seen.__name__, seen.__qualname__, seen.__module__, seen.__doc__, seen.__annotations__),
    ]
    assert [view(decorator(function)) for view in views] == [view(function) for view in views]


def test_a_method_keeps_its_parameters(decorator):
    class Weather:
        @decorator
        def forecast(self, city, days=2):
            return city

    assert inspect.getfullargspec(Weather().forecast).args == ["self", "city", "days"]
    assert list(inspect.signature(Weather().forecast).parameters) == ["city", "days"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="earlier versions evaluate annotations at once")
def test_an_annotation_may_name_a_later_class(decorator):
    @decorator
    def find(city: City):  # noqa: F821
        pass

    class City:
        pass

    assert inspect.getfullargspec(find).annotations == {"city": City}


def passing_through(function):
    return functools.wraps(function)(lambda *args: function(*args))


@pytest.mark.parametrize("between", [lambda function: function, passing_through, functools.partial])
@pytest.mark.parametrize(("outer", "name"), [({}, "inner"), ({"name": "outer"}, "outer")])
def test_decorating_twice_gives_one_span(recording, decorator, between, outer, name):
    once = decorator(name="inner")(lambda message: message.upper())
    with netlift.session("s"):
        assert decorator(**outer)(between(once))("Hello") == "HELLO"
        once("Hello")
    assert [span.name.split()[1] for span in recording.spans] == [name, "inner"]


def test_a_second_decorator_keeps_the_options_of_the_first(recording):
    run = netlift.tool(name="run")(netlift.tool(kind="shell", command="line")(lambda line, cwd: 127))
    netlift.tool(name="again")(run)("jq --help", "/")
    (span,) = recording.tools
    assert (span.attributes["process.exit.code"], span.attributes[netlift.attributes.PROGRAM]) == (
        127,
        "jq",
    )


def test_recursion_and_a_tool_that_is_a_turn_still_give_a_span_each(recording):
    @netlift.tool(name="count")
    @netlift.tool
    @netlift.turn
    def count(message):
        return message and count(message[1:])

    count("ab")
    assert (len(recording.tools), len(recording.turns)) == (3, 3)


@netlift.tool
def named_generator():
    yield


def test_a_decorated_generator_is_pickled_and_copied_by_name():
    assert pickle.loads(pickle.dumps(named_generator)) is named_generator
    assert copy.deepcopy(named_generator) is named_generator


def test_concurrent_sessions_stay_apart(recording):
    @netlift.tool
    async def look(name):
        await asyncio.sleep(0)

    async def chat(name):
        async with netlift.session(name), netlift.turn("Hello"):
            await asyncio.gather(look(name), look(name))

    async def main():
        await asyncio.gather(*map(chat, "abc"))

    asyncio.run(main())
    assert {s.id: len(s.turns[0].tools) for s in sessions_of(recording)} == {"a": 2, "b": 2, "c": 2}
