import random
from copy import deepcopy
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netlift_estimator._importer.outgoing import Outgoing
from netlift_estimator._labels.hand_made.mending import NAMES
from netlift_estimator._labels.labeller import DEFAULT_LABELLER
from netlift_estimator._labels.reclassify import classified_again
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Event
from netlift_estimator._readers.traces.registry import session_id_of
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.traces import captured
from tests.support.hand_made import as_stored, call, conversations, decorated, meanings, read, said, turn

OK = {"netlift.status": "ok"}
KNOWN = "accept, complaint, confirm, correction, new_task, praise"


def read_both_ways(spans):
    """From a file and from a store. The sessions and notes must be the same."""
    notes, others = Notes(), Notes()
    sessions = read(spans, notes)
    assert meanings(read(as_stored(spans), others)) == meanings(sessions)
    assert notes.messages() == others.messages()
    return sessions, notes.messages()


@pytest.mark.parametrize("more", [None, OK], ids=["without a status", "with one"])
def test_text_gives_what_the_decorators_record_in_any_order(more):
    spans = conversations(more) * 2
    random.Random(1).shuffle(spans)
    before = deepcopy(spans)
    sessions, notes = read_both_ways(spans)
    assert meanings(sessions) == meanings(decorated())
    assert {session.dialects for session in sessions} == {frozenset({"hand-made spans"})}
    assert (notes, spans) == ([], before)


@pytest.mark.parametrize(("answer", "signals"), [("Shall I add tests?", set()), ("Done.", {"correction"})])
def test_a_no_is_read_against_the_answer_before_it(answer, signals):
    no = "No, just list the folder"
    (session,) = read([turn(no, at=1), turn("Fix it", answer)])
    history = f"{said('assistant', answer)[:-1]}, {said('user', no)[1:]}"
    (alone,) = read([turn(None, more={"gen_ai.input.messages": history})])
    assert session.turns[1].signals == alone.turns[0].signals == signals


@pytest.mark.parametrize("more", [None, OK], ids=["without a status", "with one"])
def test_an_import_sends_their_labels_and_not_their_text(more):
    whole = classified_again(conversations(more), Notes(), DEFAULT_LABELLER)
    sent = list(Outgoing(Notes(), content=False).spans(whole))
    assert meanings(read(sent)) == meanings(decorated())
    assert "notes.txt" not in repr(sent)


def test_a_status_on_some_turns_loses_none_of_the_others():
    (session,) = read(
        [turn("Fix it"), turn("Add a page", at=1, more={"netlift.status": "error"}), turn(at=2)]
    )
    assert [one.status for one in session.turns] == ["ok", "error", "ok"]


@pytest.mark.parametrize("resource", [{}, {"telemetry.sdk.language": "nodejs"}])
def test_a_tracer_that_is_named_netlift_is_not_taken_for_the_decorators(resource):
    (session,) = read([replace(turn("That's wrong", more=OK), scope="netlift", resource=resource)])
    assert session.turns[0].signals


@pytest.mark.parametrize("name", captured.NAMES)
def test_other_instrumentations_are_left_to_their_dialects(name):
    notes, before = Notes(), Notes()
    assert meanings(read(captured.spans(name), notes)) == meanings(
        read_sessions(captured.spans(name), before)
    )
    assert notes.messages() == before.messages()


def test_a_plain_turn_around_an_instrumented_client_keeps_the_calls_in_its_histories():
    spans = captured.spans("traceloop-openai")
    plain = {"gen_ai.operation.name": "invoke_agent", "netlift.arm.model": "large"}
    for trace in {span.trace_id for span in spans}:
        own = [span for span in spans if span.trace_id == trace]
        times = {"start": min(span.start for span in own) - 1, "end": max(span.end for span in own)}
        outer = replace(turn(), service=own[0].service, trace_id=trace, **times)
        outer.attributes = plain | {"session.id": next(filter(None, map(session_id_of, own)), "s")}
        for span in own:
            span.parent_id = span.parent_id or outer.span_id
        spans.append(outer)
    (session,) = read(spans)
    assert meanings([session]) == meanings(read_sessions(spans, Notes()))
    assert any(one.tools for one in session.turns)


@pytest.mark.parametrize("more", [{}, {"netlift.status": "error"}])
@pytest.mark.parametrize(
    "fields",
    [
        {"error": True, "status_message": "connect ECONNREFUSED: Connection refused"},
        {"error": True, "events": [Event("exception", 0, {"exception.message": "Connection refused"})]},
        {"result": "Connection refused", "more": {"error.type": "FetchError"}},
    ],
)
def test_a_tools_failure_is_read_from_wherever_it_is_told(fields, more):
    parent = turn()
    span = call(parent, "lookup", {"order": 7}, **fields)
    span.attributes |= more
    (session,), _ = read_both_ways([parent, span])
    (one,) = session.turns[0].tools
    assert (one.status, one.fault, one.kind) == ("error", "environment", "network")


@pytest.mark.parametrize(
    ("result", "code", "more", "expected"),
    [
        ('{"stdout": "", "stderr": "Connection refused"}', 7, {}, ("error", "environment")),
        ("Exit code: 127\nsh: lss: not found", None, OK, ("error", "model")),
        ("sh: lss: not found", 127, {"netlift.failure.fault": "Expected"}, ("error", "expected")),
        ("", None, {"netlift.status": "canceled"}, ("cancelled", "cancelled")),
    ],
)
def test_a_commands_ending_is_found_and_what_is_stated_stands(result, code, more, expected):
    parent = turn()
    (session,), notes = read_both_ways(
        [parent, call(parent, "bash", {"command": "lss"}, result, code, more=more)]
    )
    (one,) = session.turns[0].tools
    assert ((one.status, one.fault), notes) == (expected, [])


@pytest.mark.parametrize("value", ["praise", "Praise", [" PRAISE"], '["praise"]'])
def test_a_signal_that_can_only_mean_one_thing_is_accepted(value):
    (session,), notes = read_both_ways([turn(None, more={"netlift.signals": value})])
    assert (session.turns[0].signals, notes) == ({"praise"}, [])


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("thumbs_up", "an unknown name"),
        (["praise", "thumbs_up"], "an unknown name"),
        (5, "a number"),
        ([0.5], "a number"),
        (True, "true or false"),
        ({"praise": True}, "a value that is no name"),
    ],
)
def test_an_unknown_signal_is_not_silence(value, kind):
    more = {"netlift.signals": value, "netlift.classifier.version": "ours"}
    (session,), (note,) = read_both_ways([turn("Carry on", more=more)])
    assert session.turns[0].signals is None
    assert f"have {kind} in netlift.signals" in note
    assert KNOWN in note
    assert "thumbs_up" not in note


def test_signals_under_a_misspelt_name_are_not_silence_but_an_empty_list_is():
    wrong = turn(None, more={"netlift.signal": ["praise"], "netlift.classifier.version": "ours"})
    (session,) = read([wrong, turn("That's wrong", at=1, more={"netlift.signals": []})])
    assert [one.signals for one in session.turns] == [None, set()]


@pytest.mark.parametrize(
    ("more", "cure"),
    [
        ({"netlift.signal": ["praise"]}, "Rename it to netlift.signals."),
        ({"netlift.probability.model": [1]}, "Rename it to netlift.probabilities.NAME."),
        ({"netlift.task_type": "coding"}, "Rename it to netlift.task.type."),
        ({"userId": "ana"}, "Rename it to user.id."),
        ({"gen_ai.output.message": "Done"}, "Rename it to gen_ai.output.messages."),
        ({"netlift.mood": "good"}, "does not know"),
        ({"gen_ai.usage.input_tokens": "many"}, "Send an integer."),
        ({"netlift.subagent": "no"}, "Send true or false."),
        ({"netlift.arms.model": "large,small"}, "Send an array."),
        ({"netlift.continuity": 40}, "Send a number from 0 to 1."),
        ({"netlift.probabilities.model": [0.5, 0.5]}, "(no netlift.arms.model of agent shop)"),
        ({"netlift.unit.model": "user"}, "to user with user.id"),
        ({"netlift.status": "timeout"}, "Set it to ok, error or cancelled."),
        ({"netlift.failure.fault": "llm"}, "Set it to model, environment"),
        ({"netlift.cues": ["sorry"]}, "any of concedes, repairs, repeats"),
        ({"gen_ai.input.messages": '[{"role": "user", "content": "cut sh'}, '[{"role": "user", "content"'),
        ({"gen_ai.output.messages": '[{"from": "bot", "text": "Hi"}]'}, '[{"role": "assistant", "content"'),
        ({"gen_ai.operation.name": "agent"}, "Set gen_ai.operation.name to invoke_agent"),
    ],
)
def test_each_mistake_is_named_with_its_cure(more, cure):
    _, (note,) = read_both_ways([turn(more=more)])
    assert cure in note


def test_a_failed_command_without_output_is_named_and_blames_nobody():
    parent = turn()
    (session,), (note,) = read_both_ways([parent, call(parent, code=1, more={"netlift.status": "error"})])
    assert "Set gen_ai.tool.call.arguments and gen_ai.tool.call.result" in note
    assert session.turns[0].tools[0].fault is None


def test_a_call_with_an_unknown_status_is_no_success():
    parent = turn()
    (session,) = read([parent, call(parent, "lookup", more={"netlift.status": "timeout"})])
    assert not session.turns[0].tools[0].succeeded


@pytest.mark.parametrize("value", ["That's wrong", '{"role": "user", "content": "That\'s wrong"}'])
def test_bare_text_or_one_message_is_the_message(value):
    (session,), notes = read_both_ways([turn(None, more={"gen_ai.input.messages": value})])
    assert (session.turns[0].text, notes) == ("That's wrong", [])
    assert session.turns[0].signals


KEYS = sorted(name + "model" * name.endswith(".") for name in NAMES - {"session.id"})
KEYS += [f"netlift.found.{name}" for name in ("mistakes", "labels", "parts", "earlier_turns")]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-5, 2**63 - 1)
    | st.text(max_size=5)
    | st.sampled_from(["[", "{}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "content"]), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=8))
def test_a_bad_span_costs_no_other(more):
    bad = turn(session="bad", more=more)
    sessions = read([bad, call(bad, more=more), turn("Thanks, perfect!", session="good")])
    assert "praise" in next(one for one in sessions if one.id == "good").turns[0].signals
