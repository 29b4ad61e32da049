"""netlift beside other instrumentations and services."""

import contextvars
import re
from urllib.parse import unquote

import pytest
from opentelemetry import baggage, context, propagate

import netlift
import netlift.testing
from netlift_estimator._model.notes import Notes
from netlift_estimator._sessions.reading import read_sessions
from tests.support.collector import http_collector, run_agent
from tests.support.recorded import received, sessions_of


def test_a_global_provider_set_after_init_is_kept_and_its_spans_are_stamped():
    code = """
    import netlift
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    netlift.init()
    provider = TracerProvider()
    trace.set_tracer_provider(provider)
    assert trace.get_tracer_provider() is provider
    with netlift.session("s"):
        netlift.observe("model", "large")
        print(dict(trace.get_tracer("client").start_span("chat").attributes))
    """
    with http_collector() as collector:
        printed = run_agent(code, collector).stdout
    assert "'session.id': 's'" in printed
    assert "'netlift.arm.model': 'large'" in printed
    assert [span.name for span in collector.spans] == ["netlift.assign"]


def test_work_that_a_framework_also_traced_counts_once(recording):
    tracer = recording.tracer_provider.get_tracer("framework")

    def foreign(operation, name=""):
        found = {"gen_ai.operation.name": operation, "gen_ai.tool.name": name, "session.id": "thread-9"}
        return tracer.start_as_current_span(operation, attributes=found)

    with netlift.session("s"), netlift.turn("Hello"), foreign("invoke_agent"):
        with foreign("execute_tool", "renamed"), netlift.tool("bash"):
            netlift.set_exit_code(2)
        with netlift.tool("look"), foreign("execute_tool", "look"):
            pass
        with foreign("execute_tool", "undecorated"):
            pass
    (session,) = sessions_of(recording)
    (turn,) = session.turns
    assert [(call.name, call.exit_code) for call in turn.tools] == [
        ("bash", 2),
        ("look", None),
        ("undecorated", None),
    ]


def traced(agent, work, *, propagating=True):
    with netlift.testing.record(agent=agent) as recording:
        netlift.init(tracer_provider=recording.tracer_provider, propagate=propagating)
        work()
    return received(recording)


def serving(headers, work):
    """Runs `work` as an instrumented server would on a request with `headers`."""

    def handle():
        context.attach(propagate.extract(headers))
        work()

    return lambda: contextvars.Context().run(handle)


@netlift.tool
def look():
    pass


@pytest.mark.parametrize("propagating", [True, False])
def test_the_session_reaches_another_service_only_on_request(propagating):
    headers = {}

    def call():
        with netlift.session("s, 1", user="u"), netlift.turn("Hello"):
            netlift.assign("model", ["large"])
            propagate.inject(headers, baggage.set_baggage("tenant", "blue"))

    spans = traced("agent", call, propagating=propagating)
    assert "tenant=blue" in headers["baggage"]
    assert ("session.id" in headers["baggage"]) == propagating
    (remote,) = traced("sandbox", serving(headers, look))
    assert remote.text("netlift.arm.model") == ("large" if propagating else None)
    if propagating:
        (session,) = read_sessions([*spans, remote], Notes())
        assert (session.agent, session.id, len(session.turns[0].tools)) == ("agent", "s, 1", 1)


@pytest.mark.parametrize("name", ["system prompt", "rag/retriever", "modèle", "a+b=c,d;e", "50%~41"])
def test_any_name_reaches_another_service_as_standard_baggage(name, caplog):
    headers = {}

    def call():
        with netlift.session(name), netlift.turn("Hello"):
            netlift.assign(name, [name])
            propagate.inject(headers)

    traced("agent", call)
    entries = dict(entry.split("=") for entry in headers["baggage"].split(","))
    assert unquote(entries["session.id"]) == name
    assert all(re.fullmatch(r"[A-Za-z0-9_.~-]+", key) for key in entries)
    (remote,) = traced("sandbox", serving(headers, look))
    assert (remote.text("session.id"), remote.text(f"netlift.arm.{name}")) == (name, name)
    assert caplog.text == ""


def test_a_callers_baggage_is_ignored_by_default():
    (span,) = traced("agent", serving({"baggage": "session.id=forged"}, look), propagating=False)
    assert span.text("session.id") is None


def test_a_gateway_can_assign_for_the_agent_behind_it():
    headers = {}

    def gateway():
        with netlift.session("s", user="u"):
            netlift.assign("model", {"large": 1, "small": 0})
            propagate.inject(headers)

    reply = netlift.turn(lambda message: None)
    spans = traced("gateway", gateway) + traced("agent", serving(headers, lambda: reply("Hello")))
    (session,) = read_sessions(spans, Notes())
    assert (session.agent, session.user) == ("agent", "u")
    assert session.assignments["model"].probabilities == {"large": 1, "small": 0}


def test_prompt_answers_with_tracing_off_and_records_only_a_hash():
    assert netlift.prompt("system", default="Be brief.") == "Be brief."
    with netlift.testing.record() as recording:
        for text in ("Be brief.", "Be brief.", "Be kind."):
            with netlift.session(), netlift.turn("Hello"):
                assert netlift.prompt("system", default=text) == text
    first, same, other = (span.attributes["netlift.prompt.system"] for span in recording.turns)
    assert first == same != other
    assert "brief" not in first
