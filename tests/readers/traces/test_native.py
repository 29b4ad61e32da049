"""What is remembered from one of netlift's spans must not change how the next is read."""

from dataclasses import replace

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY, SECOND, Event, Span
from netlift_estimator._sessions.reading import read_sessions

START = 1_780_000_000 * SECOND


def turn(session, pairs=(), **more):
    said = {"session.id": session, "gen_ai.operation.name": "invoke_agent", "netlift.status": "ok"}
    return Span(
        "shop", f"trace {session}", "1", "", "turn", START, START + SECOND, said | dict(pairs), **more
    )


def test_values_that_only_compare_equal_are_told_apart():
    values = [1, True, 1.0, "1", "true", "", [1]]
    spans = [turn(str(n), {"netlift.feature.x": value}) for n, value in enumerate(values)]
    found = [session.features.get("x") for session in read_sessions(spans, Notes())]
    assert found == [1.0, "true", 1.0, 1.0, "true", None, "[1]"]


@pytest.mark.parametrize("chances", ["[0.5, 0.9]", [0.5, 0.9], "[0.5", None])
def test_each_span_with_the_same_wrong_probabilities_is_counted(chances):
    pairs = {
        "netlift.arm.model": "a",
        "netlift.arms.model": '["a", "b"]',
        "netlift.probabilities.model": chances,
    }
    notes = Notes()
    sessions = read_sessions([turn("one", pairs), turn("two", pairs)], notes)
    assert [session.assignments["model"].probabilities for session in sessions] == [None, None]
    assert notes.messages()[0].startswith("2 span(s) log probabilities")


def test_each_of_many_short_lived_resources_gives_its_own_release():
    spans = (turn(f"{n:04}", resource={"service.version": f"v{n}"}) for n in range(1500))
    assert [session.release for session in read_sessions(spans, Notes())] == [f"v{n}" for n in range(1500)]


def test_a_span_overrides_the_resource_that_it_shares():
    resource = {"deployment.environment": "production"}
    own = [{}, {"deployment.environment": "eval"}, {}]
    spans = [turn(str(n), pairs, resource=resource) for n, pairs in enumerate(own)]
    assert [each.environment for each in read_sessions(spans, Notes())] == [
        "production",
        "eval",
        "production",
    ]


@pytest.mark.parametrize("length", [0, 499, 500, 501, 1500, 2500, 123_456_789, DAY - 1, 300 * DAY + 499])
def test_a_call_is_timed_to_the_microsecond(length):
    asked = turn("one")
    did = asked.attributes | {"gen_ai.operation.name": "execute_tool"}
    [session] = read_sessions(
        [asked, replace(asked, span_id="2", end=START + length, attributes=did)], Notes()
    )
    assert session.turns[0].tools[0].seconds == round(length / SECOND, 6)


@pytest.mark.parametrize(
    ("value", "expected"),
    [("007", 7), ("-1", -1), ("2.0", 2), ("2.5", None), ("²", None), (str(2**53 + 1), 2**53), (True, None)],
)
def test_an_integer_is_what_a_float_makes_of_it(value, expected):
    assert turn("one", {"n": value}).integer("n") == expected


def test_a_copy_of_a_span_has_every_field():
    span = Span("a", "b", "c", "d", "e", 1, 2, {"f": 3}, True, "g", "h", [Event("i", 4, {})], 5, 2, {"j": 6})
    assert span.copy() == span
    assert span.copy() is not span
