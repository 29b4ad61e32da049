"""What every backend must do: give the sessions that the same spans give when read all at once."""

import time
from dataclasses import replace
from itertools import count

import pytest

from netlift_estimator._backends.clickhouse import batching
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import LOG, SECOND, Span
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.traces import captured

_ids = count(1)


def ago(minutes):
    return (int(time.time()) - minutes * 60) * SECOND


def turn(session, start):
    pairs = {"gen_ai.operation.name": "invoke_agent", "netlift.status": "ok", "netlift.arm.model": "small"}
    pairs |= {"session.id": session} if session else {}
    number = next(_ids)
    return Span("shop", f"{number:032x}", f"{number:016x}", "", "invoke_agent", start, start + SECOND, pairs)


def call(parent):
    """Without a session id: only its trace tells where it belongs."""
    pairs = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash", "netlift.status": "ok"}
    return replace(
        parent, span_id=f"{next(_ids):016x}", parent_id=parent.span_id, name="bash", attributes=pairs
    )


class Follower:
    """Keeps the latest reading of each session, as a service does."""

    def __init__(self, backend):
        self.backend, self.cursor, self.sessions, self.since = backend, None, {}, ago(600)

    def run(self):
        changes = self.backend.changes(self.since, self.cursor, Notes())
        found = [session for batch in changes.batches for session in read_sessions(batch, Notes())]
        by_key = {(session.agent, session.id): session for session in found}
        assert len(by_key) == len(found), "a session was split between batches"
        self.sessions |= by_key
        self.cursor = changes.cursor
        return {session.id: [len(one.tools) for one in session.turns] for session in self.sessions.values()}


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SPANS", 2)


def test_sessions_stay_whole_and_count_once_as_spans_come_late_and_twice(rig):
    follower = Follower(rig.backend)
    assert follower.run() == {}

    first, second, other = turn("long", ago(25)), turn("long", ago(3)), turn("short", ago(12))
    spans = [first, call(first), other, call(other), call(other), second]
    rig.add([*spans, spans[1], turn("before the window", ago(900))])
    assert follower.run() == {"long": [1, 0], "short": [2]}

    rig.add([call(second), *spans])
    assert follower.run() == {"long": [1, 1], "short": [2]}
    rig.add([turn("long", ago(1)), turn("new", ago(1))])
    assert follower.run() == {"long": [1, 1, 0], "short": [2], "new": [0]}


def test_an_outage_is_an_error_and_loses_nothing(rig):
    follower = Follower(rig.backend)
    rig.add([turn("early", ago(4))])
    follower.run()
    rig.add([turn("during", ago(2))])
    with rig.outage(), pytest.raises(InputError):
        follower.run()
    assert follower.run() == {"early": [0], "during": [0]}


def _moved(name, number, tick=1):
    """A capture as an agent of its own, which began a while ago."""
    spans = captured.spans(name)
    shift = ago(100 - number) - min(span.start for span in spans) // SECOND * SECOND
    return [
        replace(
            span,
            service=name,
            start=span.start // tick * tick + shift,
            end=span.end // tick * tick + shift,
            events=[replace(event, time=event.time // tick * tick + shift) for event in span.events],
        )
        for span in spans
    ]


def test_every_capture_reads_as_it_does_from_files(rig):
    spans = [span for number, name in enumerate(rig.captures) for span in _moved(name, number, rig.tick)]
    # Beside a turn of netlift's, however far off, a lone model call is no session.
    spans.append(replace(turn("decorated", ago(300)), service="otel-openai-v2"))
    spans = [span for span in spans if rig.logs or LOG not in span.attributes]
    kept = spans if rig.resource else [replace(span, resource={}) for span in spans]
    expected = {(session.agent, session.id): session for session in read_sessions(kept, Notes())}
    assert len(expected) >= len(rig.captures)
    rig.add(spans)
    follower = Follower(rig.backend)
    follower.run()
    for key, session in () if rig.resource else follower.sessions.items():
        # Without their scope, some of a framework's spans are only known to follow the conventions.
        session.dialects -= {genai.DIALECT.name} - expected[key].dialects
    assert follower.sessions == expected


@pytest.mark.parametrize("store", ["embedded", "clickhouse_shards"])
def test_clickhouse_follows_a_late_span_through_other_traces_and_reads_no_more(request, store):
    rig = request.getfixturevalue(store)
    first, second, third = turn("a", ago(300)), turn("a", ago(200)), turn("b", ago(100))
    # One trace holds turns of both sessions, so neither can be read alone.
    shared = replace(turn("b", ago(200)), trace_id=second.trace_id)
    rig.add([first, second, shared, third, turn("apart", ago(400))])
    follower = Follower(rig.backend)
    follower.run()
    follower.sessions.clear()
    rig.add([call(first)])
    assert follower.run() == {"a": [1, 0], "b": [0, 0]}
