import random
import urllib.request
from dataclasses import replace

import orjson
import pytest

from netlift_estimator._model.column import Coded
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import LOG
from netlift_estimator._outcomes.gaps import agents_blind_to_failure, gaps_of, note_gaps_of
from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.documents import session_document
from tests.readers.traces import captured
from tests.readers.traces.captured import EDGE, NAMES, TEXTS, UNNAMED, WITHOUT_CONTENT
from tests.support.service import serving


def read(spans):
    return read_sessions(spans, Notes())


def gaps(sessions):
    notes = Notes()
    gaps = Coded.of(map(gaps_of, sessions))
    note_gaps_of(sessions, notes)
    agents_blind_to_failure(gaps, notes)
    return " ".join(notes.messages())


@pytest.mark.parametrize("name", NAMES)
def test_each_capture_reads_as_the_conversation_that_took_place(name):
    notes = Notes()
    (session,) = read_sessions(read_files(captured.paths(name), notes, content=False), notes)
    assert notes.messages() == []
    assert (session.agent, session.named) == ("file-agent", name not in UNNAMED)
    assert (session.id == "session-0001") == session.named
    assert ("no session id" in gaps([session])) != session.named
    # Some record only the name that the model answered with, and one adds the provider.
    dated = name == "openinference-openai-agents" or name.startswith("langfuse")
    model = "gpt-4o-mini-2024-07-18" if dated else "gpt-4o-mini"
    assert session.assignments["model"].arm.removeprefix("openai/") == model
    assert not session.assignments["model"].switched
    assert [[(call.name, call.shell) for call in turn.tools] for turn in session.turns] == [
        [("bash", True)] * count for count in (2, 1, 0)
    ]
    assert all(turn.human and turn.answered and turn.tokens for turn in session.turns)
    if name == WITHOUT_CONTENT:
        return
    assert [turn.text for turn in session.turns] == TEXTS
    assert [turn.signals for turn in session.turns[1:]] == [{"correction"}, {"praise", "confirm"}]
    calls = [call for turn in session.turns for call in turn.tools]
    assert [(call.exit_code, call.status, call.program) for call in calls] == [
        (2, "error", "ls"),
        (0, "ok", "ls"),
        (0, "ok", "ls"),
    ]
    assert calls[0].fault == "model"
    assert len({call.call_hash for call in calls}) == 3
    assert bool(gaps([session])) != session.named


def test_every_instrumentation_gives_the_same_templates_hashes_and_features():
    def essence(name):
        (session,) = read(captured.spans(name))
        return [
            (
                turn.features,
                turn.task_type,
                [(call.template, call.kind, call.call_hash) for call in turn.tools],
            )
            for turn in session.turns
        ]

    assert len(NAMES) >= 15
    expected = essence("pydantic-ai")
    assert "No such file" in expected[0][2][0][0]
    assert [name for name in NAMES if essence(name) != expected] == [WITHOUT_CONTENT]


@pytest.mark.parametrize("name", NAMES)
def test_the_tokens_of_six_model_calls_count_once(name):
    spans = [span for span in captured.spans(name) if LOG not in span.attributes]
    keys = ["gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"]
    keys += ["llm.token_count.prompt", "llm.token_count.completion"]
    counts = [sum(span.integer(key) or 0 for key in keys) for span in spans if "invoke" not in span.name]
    details = [orjson.loads(span.text("langfuse.observation.usage_details") or "{}") for span in spans]
    counts += [each.get("total") or each.get("total_tokens") for each in details]
    counts = [count for count in counts if count]
    assert len(counts) == 6
    (session,) = read(captured.spans(name))
    assert sum(turn.tokens for turn in session.turns) == sum(counts)


def test_withheld_content_is_neither_silence_nor_success():
    (session,) = read(captured.spans(WITHOUT_CONTENT))
    assert [(turn.text, turn.signals) for turn in session.turns] == [(None, None)] * 3
    assert [(call.exit_code, call.ending_known) for call in session.turns[0].tools] == [(None, False)] * 2
    said = gaps([session])
    assert all(
        words in said for words in ("3 turn(s)", "3 command(s)", "reliability is unknown", "=SPAN_ONLY")
    )


def test_model_calls_with_neither_text_nor_session_are_not_taken_for_messages():
    sessions = read(span for span in captured.spans("otel-openai-v2") if LOG not in span.attributes)
    assert sessions
    assert not any(turn.human for session in sessions for turn in session.turns)
    assert all(words in gaps(sessions) for words in ("no session id", "export its logs"))


def test_at_the_attribute_limit_the_stale_message_is_not_used():
    spans = captured.spans(EDGE)
    ((turn,),) = [session.turns for session in read(spans)]
    assert (turn.text, turn.signals) == (TEXTS[1], {"correction"})
    assert [call.exit_code for call in turn.tools] == [0]
    ((turn,),) = [session.turns for session in read(span for span in spans if span.parent_id)]
    assert turn.text == TEXTS[1]
    for span in spans:
        span.attributes.pop("input.value", None)
    assert [turn.text for turn in read(spans)[0].turns] == [None]


@pytest.mark.parametrize("name", [*NAMES, EDGE])
def test_order_duplication_and_batches_change_nothing(name, tmp_path):
    spans, generator = captured.spans(name), random.Random(name)
    expected = read(spans)
    for _ in range(5):
        mixed = spans + generator.choices(spans, k=len(spans) // 2)
        generator.shuffle(mixed)
        assert read(mixed) == expected
    batches = [batch for request in captured.requests(name) for batch in one_by_one(request)]
    generator.shuffle(batches)
    for part in range(3):
        (tmp_path / f"{part}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, batches[part::3])) + b"\n")
    assert read(read_files([tmp_path], Notes(), content=True)) == expected


def one_by_one(request):
    logs = "resourceLogs" in request
    top, scopes, items = (
        ("resourceLogs", "scopeLogs", "logRecords") if logs else ("resourceSpans", "scopeSpans", "spans")
    )
    for resource in request[top]:
        for scope in resource[scopes]:
            for item in scope[items]:
                yield {top: [resource | {scopes: [scope | {items: [item]}]}]}


def cut(span, limit):
    def shortened(found):
        texts = {
            key: value if isinstance(value, str) else orjson.dumps(value).decode()
            for key, value in found.items()
        }
        return {key: text.encode()[:limit].decode(errors="ignore") for key, text in texts.items()}

    events = [replace(event, attributes=shortened(event.attributes)) for event in span.events]
    return replace(span, attributes=shortened(span.attributes), events=events)


@pytest.mark.parametrize("name", NAMES)
def test_values_cut_short_give_no_wrong_turn(name):
    spans = captured.spans(name)
    for limit in (2048, *random.Random(name).sample(range(150, 2048), 10)):
        sessions = read(cut(span, limit) for span in spans)
        turns = [turn for session in sessions for turn in session.turns if turn.human]
        assert all((turn.text is None) == (turn.signals is None) for turn in turns)
        if name in UNNAMED:
            known = [turn.text for turn in turns if turn.text]
            assert known == [text for text in TEXTS if text in known], limit
        else:
            assert all(turn.text in (None, text) for turn, text in zip(turns, TEXTS, strict=True)), limit
        codes = [call.exit_code for session in sessions for turn in session.turns for call in turn.tools]
        assert len(codes) <= 3
        assert codes.count(2) <= 1


def test_a_running_service_reads_every_capture_as_its_files_are_read(tmp_path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(tmp_path, "--window", "36500d") as served:
        for name in [*NAMES, EDGE]:
            for request in captured.requests(name):
                # They share a session id, so each gets an agent of its own.
                body = orjson.dumps(request).replace(b'"file-agent"', orjson.dumps(name))
                url = f"{served.otlp_http_url}/v1/{'logs' if 'resourceLogs' in request else 'traces'}"
                direct.open(urllib.request.Request(url, body, {"Content-Type": "application/json"})).close()
        documents = list(fetch_sessions(served.url))
    expected = [session_document(read(captured.spans(name))[0]) | {"agent": name} for name in [*NAMES, EDGE]]
    assert sorted(documents, key=lambda one: one["agent"]) == sorted(expected, key=lambda one: one["agent"])
