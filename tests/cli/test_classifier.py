"""`--classifier`, the reasons in `netlift sessions`, and the warning about unknown languages."""

import json

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from typer.testing import CliRunner

import netlift
import netlift.testing
from netlift._shared.signals import classifier
from netlift_estimator._cli.app import app
from tests.support.collector import http_collector
from tests.support.command import netlift as command
from tests.support.service import serving


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "team.toml").write_text('[phrases]\npraise = ["zanzibar"]')


def record(path, *messages, capture=True, interrupt=False):
    with netlift.testing.record(capture_content=capture) as recording, netlift.session(path):
        for message in messages:
            with netlift.turn(message) as turn:
                turn.set_answer(f"answer to {message}")
        if interrupt:
            with pytest.raises(KeyboardInterrupt), netlift.turn("go on"):
                raise KeyboardInterrupt
    request = encode_spans(recording.spans)
    document = MessageToDict(request)
    for span, told in zip(
        request.resource_spans[0].scope_spans[0].spans,
        document["resourceSpans"][0]["scopeSpans"][0]["spans"],
        strict=True,
    ):
        told.update(traceId=span.trace_id.hex(), spanId=span.span_id.hex())
    with open(path, "w") as file:  # noqa: PTH123
        json.dump(document, file)
    return path


def run(*arguments):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def turns(*arguments):
    return json.loads(run("sessions", "--format", "json", *arguments).stdout)["turns"]


def test_captured_text_is_read_again_and_the_reason_quotes_it():
    path = record("a.json", "hi", "zanzibar")
    assert turns(path)[1]["signals"] == []
    again = turns(path, "--classifier", "team.toml")[1]
    assert again["signals"] == ["praise"]
    assert "zanzibar" in again["why"]["praise"]
    assert f"praise: {again['why']['praise']}" in run("sessions", path, "--classifier", "team.toml").stdout


def test_a_function_gets_the_previous_answer(tmp_path):
    (tmp_path / "ours.py").write_text(
        "def read(message, previous): return {'confirm'} if previous == 'answer to one' else set()"
    )
    path = record("a.json", "one", "two", "three")
    done = command("sessions", path, "--format", "json", "--classifier", "ours:read")
    assert [turn["signals"] for turn in json.loads(done.stdout)["turns"]] == [[], ["confirm"], []]


def test_logs_follow_the_classifier(tmp_path):
    said = [("user", "hi"), ("assistant", "Hello."), ("user", "zanzibar"), ("assistant", "Good.")]
    chat = {"messages": [{"role": role, "content": text} for role, text in said]}
    (tmp_path / "chat.jsonl").write_text(json.dumps(chat))
    assert turns("chat.jsonl", "--classifier", "team.toml")[1]["signals"] == ["praise"]
    assert turns("chat.jsonl", "--classifier", "builtin")[1]["signals"] == []


def test_the_agents_classifier_and_the_estimators_leave_each_other_alone(tmp_path):
    said = [("user", "hi"), ("assistant", "Hello."), ("user", "zanzibar"), ("assistant", "Good.")]
    (tmp_path / "chat.jsonl").write_text(json.dumps([{"role": role, "content": text} for role, text in said]))
    with netlift.testing.record() as recording:
        netlift.init(tracer_provider=recording.tracer_provider, classifier=lambda *_: {"complaint"})
        assert turns("chat.jsonl")[1]["signals"] == []
        assert turns("chat.jsonl", "--classifier", "team.toml")[1]["signals"] == ["praise"]
        with netlift.session("s"), netlift.turn("zanzibar"):
            pass
        assert recording.turns[0].attributes[netlift.attributes.SIGNALS] == ("complaint",)
        assert netlift.classify("zanzibar") == {"complaint"}


def test_turns_without_text_keep_their_signals_with_a_warning():
    bare, captured = record("a.json", "hi", "thanks", capture=False), record("b.json", "hi", "thanks")
    why = turns(bare, "--classifier", "team.toml")[1]["why"]["praise"]
    assert f"classified by {classifier.built_in().version};" in why
    report = json.loads(run("report", bare, captured, "--format", "json", "--classifier", "team.toml").stdout)
    assert any(warning.startswith("2 turn(s) have no captured text") for warning in report["warnings"])


def test_an_interrupt_is_a_correction_with_that_reason():
    last = turns(record("a.json", "hi", interrupt=True))[-1]
    assert (last["signals"], last["why"]) == (
        ["correction"],
        {"correction": "the user interrupted this turn"},
    )


def test_an_unknown_language_is_unread_and_its_share_is_reported():
    path = record("a.json", "hi", "นี่คืออะไร", "and the other one?", "go on", capture=False)
    assert [turn["read"] for turn in turns(path)] == [True, False, True, True]
    warnings = " ".join(json.loads(run("report", path, "--format", "json").stdout)["warnings"])
    assert "1 of 4 messages (25.0%) are in a language" in warnings
    assert "carry neither" not in warnings


def test_import_sends_the_new_signals_and_no_text():
    with http_collector() as collector:
        run(
            "import",
            record("a.json", "hi", "zanzibar"),
            "--classifier",
            "team.toml",
            "--endpoint",
            collector.url,
        )
    assert "praise" in repr(collector.spans)
    assert "zanzibar" not in repr(collector.spans)


def test_serve_reads_its_stored_text_again(tmp_path):
    path = record("a.json", "hi", "zanzibar", "นี่คืออะไร")
    with serving(tmp_path / "data", "--classifier", "team.toml", "--horizon", "0") as served:
        run("import", path, "--capture-content", "--endpoint", served.otlp_http_url)
        assert "1 of 3 messages (33.3%)" in run("report", served.url, "--format", "json").stdout
        assert turns(served.url)[1]["signals"] == ["praise"]


@pytest.mark.parametrize(("value", "problem"), [("absent.toml", "cannot read"), ("absent:f", "cannot load")])
def test_a_bad_classifier_is_a_clear_error(value, problem):
    done = command("sessions", "a.json", "--classifier", value)
    assert done.returncode
    assert problem in done.stderr
    assert "Traceback" not in done.stderr
