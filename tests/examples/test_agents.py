"""Each example holds the scripted conversation, alone and beside its framework's own instrumentation."""

import sys
import time
from pathlib import Path

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._sessions.reading import read_sessions
from tests.support.collector import run_agent
from tests.support.endpoint import serving

pytestmark = pytest.mark.guides

LAUNCHER = str(Path(sys.executable).with_name("opentelemetry-instrument"))

# Importing a framework takes seconds, so one process does both runs.
TWICE = """
import runpy, sys
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

def converse():
    with open({conversation!r}) as sys.stdin:
        runpy.run_path({script!r}, run_name="__main__")

converse()
provider = TracerProvider(resource=Resource.create({{"service.name": {agent!r}}}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
{instrument}
converse()
"""
OPENAI = "from openinference.instrumentation.openai import OpenAIInstrumentor as I; I().instrument()"
LANGCHAIN = "from openinference.instrumentation.langchain import LangChainInstrumentor as I; I().instrument()"
PYDANTIC_AI = "from pydantic_ai import Agent; Agent.instrument_all()"


def check_conversation(session, answers):
    assignment = session.assignments["model"]
    assert assignment.probabilities == {"gpt-4.1": 0.5, "gpt-4.1-mini": 0.5}
    assert not assignment.switched
    # The server names the model that it was asked for: the logged arm is the one that answered.
    said = ["I counted 2 notes.txt", "I counted 3 todo.txt", "Glad to help"]
    assert answers == [f"{text} (scripted {assignment.arm})" for text in said]
    assert [(turn.status, turn.answered, turn.text) for turn in session.turns] == [("ok", True, None)] * 3
    assert "correction" in session.turns[1].signals
    assert "confirm" in session.turns[2].signals
    assert [[(call.exit_code, call.fault) for call in turn.tools] for turn in session.turns] == [
        [(0, None)],
        [(1, "model"), (0, None)],
        [],
    ]
    calls = [call for turn in session.turns for call in turn.tools]
    assert {(call.name, call.shell, call.program) for call in calls} == {("shell", True, "wc")}


def check_marked(spans, session):
    marks = {(span.text("session.id"), span.text("netlift.arm.model")) for span in spans}
    assert marks == {(session.id, session.assignments["model"].arm)}


def is_model_call(span):
    return span.text("openinference.span.kind") == "LLM" or span.text("gen_ai.operation.name") == "chat"


def is_tool_call(span):
    return span.text("openinference.span.kind") == "TOOL" or span.text("gen_ai.tool.name") == "shell"


@pytest.mark.parametrize(
    ("name", "instrument", "tool_spans"),
    [("openai_loop", OPENAI, 0), ("pydantic_ai_agent", PYDANTIC_AI, 3), ("langgraph_agent", LANGCHAIN, 3)],
    ids=["openai", "pydantic-ai", "langgraph"],
)
def test_a_script_reads_the_same_with_its_frameworks_instrumentation_on(
    name, instrument, tool_spans, examples, collector, settings
):
    agent = name.replace("_", "-")
    code = TWICE.format(
        conversation=str(examples / "conversation.txt"),
        script=str(examples / f"{name}.py"),
        agent=agent,
        instrument=instrument,
    )
    result = run_agent(code, collector, **settings)

    assert "netlift:" not in result.stderr
    answers = result.stdout.splitlines()
    alone, beside = read_sessions(collector.spans, Notes())
    assert alone.agent == beside.agent == agent
    check_conversation(alone, answers[:3])
    check_conversation(beside, answers[3:])
    foreign = [span for span in collector.spans if span.scope != "netlift"]
    assert (sum(map(is_model_call, foreign)), sum(map(is_tool_call, foreign))) == (6, tool_spans)
    check_marked(foreign, beside)
    if name == "pydantic_ai_agent":
        # 50 tokens a model call. The agent's own span repeats their sum.
        assert [turn.tokens for turn in beside.turns] == [100, 150, 50]


def converse(client, examples):
    lines = (examples / "conversation.txt").read_text().splitlines()
    return [client.post("/chats/chat-7", json={"message": line}).text for line in lines]


def test_the_endpoint_makes_one_session_of_three_requests_and_flushes_on_sigterm(
    examples, collector, settings
):
    with serving(settings | {"OTEL_BSP_SCHEDULE_DELAY": "600000"}, []) as client:
        answers = converse(client, examples)

    [session] = read_sessions(collector.spans, Notes())
    assert (session.agent, session.id) == ("fastapi-stream", "chat-7")
    check_conversation(session, answers)


def test_the_endpoint_reads_the_same_under_fastapis_and_openais_instrumentation(
    examples, collector, settings
):
    settings |= {
        "OTEL_SERVICE_NAME": "fastapi-stream",
        "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "langchain",
        "OTEL_BSP_SCHEDULE_DELAY": "20",
    }

    def requests():
        return [span for span in collector.spans if span.kind == 2 and span.name.startswith("POST")]

    with serving(settings, [LAUNCHER]) as client:
        answers = converse(client, examples)
        # The launcher's own provider is not flushed on SIGTERM.
        deadline = time.monotonic() + 30
        while len({span.trace_id for span in requests()}) < 3 and time.monotonic() < deadline:
            time.sleep(0.02)

    [session] = read_sessions(collector.spans, Notes())
    check_conversation(session, answers)
    model_calls = list(filter(is_model_call, collector.spans))
    assert len(model_calls) == 6
    check_marked(model_calls, session)
    turns = [span for span in collector.spans if span.name == "invoke_agent answer"]
    assert {span.trace_id for span in turns} == {span.trace_id for span in requests()}
    for call in model_calls:
        [turn] = [turn for turn in turns if turn.span_id == call.parent_id]
        assert turn.start <= call.start <= call.end <= turn.end


@pytest.mark.parametrize(("launcher", "expected"), [([LAUNCHER], [("agent", "chat-7", 2)]), ([], [])])
def test_the_launcher_turns_netlift_on_without_init(launcher, expected, collector, settings):
    code = """
        import netlift

        with netlift.session("chat-7"), netlift.turn("List the files"), netlift.tool("shell"):
            netlift.set_exit_code(2)
    """
    settings["OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"] = "fastapi,langchain,openai"
    run_agent(code, collector, launcher, **settings)

    assert len(collector.spans) == 2 * len(expected)
    assert [
        (session.agent, session.id, call.exit_code)
        for session in read_sessions(collector.spans, Notes())
        for call in session.turns[0].tools
    ] == expected
