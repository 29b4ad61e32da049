"""Cases that the captures do not hold, built from the conventions' own attribute names."""

import itertools
import random
import tracemalloc

import orjson
import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._readers.traces.registry import CURES
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.traces import captured

_clock = itertools.count(1)


def span(operation, parent=None, *, session="s", error=False, **found):
    now = next(_clock) * 10
    found = {f"gen_ai.{key.replace('_', '.')}": orjson.dumps(value).decode() for key, value in found.items()}
    found |= {"gen_ai.operation.name": operation, "session.id": session or ""}
    trace = parent.trace_id if parent else f"t{now}"
    return Span("a", trace, str(now), parent.span_id if parent else "", operation, now, now + 5, found, error)


def chat(given, replied, parent=None, **options):
    made = span("chat", parent, input_messages=given, output_messages=replied, **options)
    made.attributes["gen_ai.request.model"] = "m"
    return made


def tool(name, parent, **options):
    made = span("execute_tool", parent, **options)
    made.attributes["gen_ai.tool.name"] = name
    return made


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(name, call_id="c"):
    call = {"type": "tool_call", "id": call_id, "name": name, "arguments": {"command": "make"}}
    return {"role": "assistant", "parts": [call]}


def gets(result, call_id="c"):
    return {"role": "user", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}


def talk(texts, **options):
    history = []
    for text in texts:
        history = [*history, says("user", text)]
        yield chat(history, [answer := says("assistant", f"About {text}")], **options)
        history = [*history, answer]


def read(spans):
    return read_sessions(spans, Notes())


def texts(spans):
    return [[turn.text for turn in session.turns] for session in read(spans)]


@pytest.mark.parametrize("session", ["s", None])
def test_a_user_who_repeats_themselves_is_heard_each_time(session):
    assert texts(talk(["Again"] * 3, session=session)) == [["Again"] * 3]


@pytest.mark.parametrize("session", ["s", None])
def test_a_retried_call_is_not_a_second_message(session):
    given = [says("user", "Hello")]
    spans = [
        chat(given, [], error=True, session=session),
        chat(given, [says("assistant", "Hi")], session=session),
    ]
    ((turn,),) = [found.turns for found in read(spans)]
    assert (turn.text, turn.status) == ("Hello", "ok")


def test_interleaved_conversations_without_ids_stay_apart():
    generator = random.Random(1)
    scripts = [["Hello", f"Task {number}", "Thanks"] for number in range(20)]
    talks = [talk(script, session=None) for script in scripts]
    order = talks * 3
    generator.shuffle(order)
    assert sorted(texts([next(one) for one in order])) == sorted(scripts)


@pytest.mark.parametrize(
    "result",
    [
        {"exit_code": 2, "stderr": "no"},
        '{"exit_code": 2}',
        "{'exit_code': 2, 'stderr': 'no'}",
        [{"text": '{"returncode": 2}'}],
        "no\nExit code: 2",
    ],
)
def test_exit_codes_are_found_in_histories_and_a_reused_call_id_is_a_new_call(result):
    first = [says("user", "Build it")]
    second = [*first, asks("run"), gets(result)]
    third = [*second, asks("run"), gets({"exit_code": 0})]
    spans = [chat(first, [asks("run")]), chat(second, [asks("run")]), chat(third, [asks("run")])]
    ((turn,),) = [session.turns for session in read(spans)]
    assert [(call.exit_code, call.status) for call in turn.tools] == [
        (2, "error"),
        (0, "ok"),
        (None, "cancelled"),
    ]


@pytest.mark.parametrize(
    "complaint",
    [
        "Unknown tool name: 'zsh'. Available tools: 'bash'",
        "Error: zsh is not a valid tool, try one of [bash].",
        "Model tried to call unavailable tool 'zsh'.",
    ],
)
def test_a_call_of_an_unknown_tool_is_the_models_fault(complaint):
    root, given = span("invoke_agent"), [says("user", "Build it")]
    spans = [root, chat(given, [asks("zsh")], root), chat([*given, asks("zsh"), gets(complaint)], [], root)]
    (call,) = read(spans)[0].turns[0].tools
    assert (call.name, call.status, call.fault, call.kind) == ("zsh", "error", "model", "unknown_tool")


def test_an_unknown_tool_that_ends_the_run_is_counted():
    root = span("invoke_agent", error=True)
    root.status_message = "Tool zsh not found in agent helper"
    (call,) = read([root, chat([says("user", "Go")], [asks("zsh")], root)])[0].turns[0].tools
    assert call.kind == "unknown_tool"


def test_an_agent_inside_a_tool_is_no_user_whatever_id_it_makes_up():
    root = span("invoke_agent", input_messages=[says("user", "Research this")])
    delegate = tool("delegate", root)
    inner = span("invoke_agent", delegate, session="made-up", input_messages=[says("user", "Wrong, redo it")])
    ((turn,),) = [s.turns for s in read([root, delegate, inner, tool("bash", inner, session="made-up")])]
    assert turn.text == "Research this"
    assert [(call.name, call.subagent) for call in turn.tools] == [("delegate", False), ("bash", True)]


def test_a_call_that_two_instrumentations_traced_counts_once():
    root, given = span("invoke_agent"), [says("user", "Go")]
    outer = chat(given, [asks("bash")], root)
    spans = [root, outer, chat(given, [asks("bash")], outer), tool("bash", root)]
    spans.append(chat([*given, asks("bash"), gets({"exit_code": 1})], [], root))
    assert [call.exit_code for call in read(spans)[0].turns[0].tools] == [1]


def test_the_span_that_sums_up_parallel_calls_is_not_a_call():
    root = span("invoke_agent")
    merged = tool("(merged tools)", root)
    merged.name, merged.scope = "execute_tool (merged)", "gcp.vertex.agent"
    assert [call.name for call in read([root, tool("bash", root), merged])[0].turns[0].tools] == ["bash"]


def test_a_command_without_a_result_does_not_raise_reliability():
    def outcomes(*results):
        root = span("invoke_agent")
        return score_session(read([root, *(tool("bash", root, **one) for one in results)])[0]).outcomes

    failure = {"tool_call_result": {"exit_code": 127, "stderr": "x: command not found"}}
    # Whether the second command made the failure good is not known either.
    assert outcomes(failure, {}) == outcomes(failure) | {"recovery_trigger": 0}
    assert outcomes(failure, {"tool_call_result": {"exit_code": 0}})["bash_success"] == 0.5


def test_memory_does_not_grow_with_the_repeated_histories():
    def share_held(word):
        sizes = []

        def measured():
            for one in talk([f"{number} {word * 200}" for number in range(100)]):
                sizes.append(len(one.attributes["gen_ai.input.messages"]))
                yield one

        tracemalloc.start()
        try:
            (session,) = read(measured())
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert len(session.turns) == 100
        return peak / sum(sizes)

    read(talk(["Loads the dictionary"]))
    # The peak is the whole process's, whose table of interned strings may double in one of the readings.
    assert min(map(share_held, ["word ", "text "])) < 0.5


@pytest.mark.parametrize("name", captured.NAMES)
def test_malformed_values_and_missing_or_circular_parents_never_raise(name):
    odd = [None, 7, "", "[", "{}", [[]], [None, 1], {"messages": 3}, "{'a': ", '{"args":1,"kwargs":2}']
    odd += [
        [{"role": [], "parts": [{"type": {}}]}],
        [{"role": "user", "parts": [{"content": 4}], "tool_calls": [1]}],
    ]
    generator = random.Random(name)
    for _ in range(8):
        spans = [one for one in captured.spans(name) if generator.random() < 0.9]
        for one in spans:
            for found in (one.attributes, *(event.attributes for event in one.events)):
                found.update({key: generator.choice(odd) for key in found if generator.random() < 0.2})
            if generator.random() < 0.1:
                one.parent_id = generator.choice(spans).span_id
        assert read(spans) == read(reversed(spans))


def test_every_dialect_names_a_cure_for_every_gap():
    assert all(cures.keys() == {"session_id", "text", "exit_codes", "model"} for cures in CURES.values())
