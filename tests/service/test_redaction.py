"""Text is redacted on arrival, and sessions come out as they would have."""

import copy
import json
import stat
from dataclasses import replace

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Event
from netlift_estimator._service import Service, lifecycle
from netlift_estimator._service.redaction import redact_spans
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._store.stopped import read_folder
from tests.readers.traces import captured
from tests.service.test_ledger import Shelf
from tests.service.traffic import encoded, get, post, said, settings_for, turn
from tests.support.service import serving

KEY = "sk-ant-api03-" + "Ab1" * 12
HEX = "0123456789abcdef" * 2


def test_no_key_is_stored_wherever_it_was_sent_and_only_the_owner_can_read_the_folder(tmp_path):
    span = said(turn("s"), f'my key is {KEY}, password=hunter2, and "so" on')
    span.attributes |= {
        "input.value": json.dumps({"args": json.dumps({"api_key": "hunter2", "id": KEY, "name": KEY})}),
        "http.request.header.authorization": ["Basic hunter2"],
        "process.command_args": ["login", "--password", "hunter2"],
        "url.full": "postgres://me:hunter2@db/x",
        "nested": {"deep": [{"secret": "hunter2", KEY: 1}]},
        "netlift.failure.template": KEY,
        "curl": json.dumps(["curl", "-u", "bob:hunter2"]),
        "mysql": json.dumps(["mysql", "-phunter2"]),
        "boxed": json.dumps({"api_key": {"value": "hunter2"}}),
        "number": json.dumps({"password": 987654321987}),
        "twice": json.dumps(json.dumps({"args": json.dumps({"password": "hunter2"})})),
        "pairs": json.dumps([["Authorization", "Basic hunter2"]]),
        "variables": json.dumps([{"name": "DB_PASSWORD", "value": "hunter2"}]),
    }
    span.resource = {"process.command_line": f"agent --token {KEY}"}
    span.events = [Event(f"failed with {KEY}", span.start, {"exception.message": f"bad key {KEY}"})]
    span.name, span.status_message, span.error = f"https://example.com/?key={KEY}", KEY, True
    (data := tmp_path / "data").mkdir(0o755)
    with serving(data) as service:
        post(service, encoded(span))
        [said_turn] = get(service, "/api/v1/sessions?fresh=true").json()["turns"]
        modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (data, *data.rglob("*"))}
    assert said_turn["text"] == 'my key is [REDACTED], password=[REDACTED], and "so" on'
    stored = repr(list(read_folder(data)))
    assert "hunter2" not in stored
    assert "Ab1" not in stored
    assert "987654321987" not in stored
    assert [path for path, mode in modes.items() if mode & 0o077] == []


def test_text_from_an_outside_backend_is_redacted_before_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(lifecycle, "open_backend", lambda *_: Shelf([said(turn("s"), f"use {KEY}")]))
    with Service(settings_for(tmp_path, backend="tempo+http://127.0.0.1")) as service:
        assert get(service, "/api/v1/sessions?fresh=true").json()["turns"][0]["text"] == "use [REDACTED]"


def test_ids_and_names_that_look_like_keys_still_join():
    call = {"type": "tool_call", "id": f"fc_{HEX}", "name": "hf_download_model_card", "note": KEY}
    span = turn(HEX)
    span.attributes |= {
        "user.id": "someone@example.com",
        "netlift.turn.id": HEX,
        "gen_ai.tool.name": "npm_install_package_v2",
        "gen_ai.response.model": "hf-inference-llama-3",
        "gen_ai.tool.call.id": f"fc_{HEX}",
        "gen_ai.request.model": f"ft:gpt-4.1:{HEX}",
        "gen_ai.output.messages": json.dumps([call]),
    }
    span.name = "execute_tool hf_download_model_card"
    redact_spans([kept := replace(span, attributes=dict(span.attributes))])
    assert json.loads(kept.attributes.pop("gen_ai.output.messages")) == [call | {"note": "[REDACTED]"}]
    del span.attributes["gen_ai.output.messages"]
    assert kept == span


@pytest.mark.parametrize("name", captured.NAMES)
def test_each_instrumentation_gives_the_same_sessions_after_redaction(name):
    spans = captured.spans(name)
    redact_spans(redacted := copy.deepcopy(spans))
    assert read_sessions(redacted, Notes()) == read_sessions(spans, Notes())
