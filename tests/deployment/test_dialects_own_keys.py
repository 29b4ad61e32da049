"""Dialects with keys of their own for sessions, users and text, on their way through a service."""

import json
from contextlib import closing

import pytest

from netlift_estimator._backends.clickhouse import batching, embedded
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._model.notes import Notes
from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._service import Service
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._store.folder import STORE
from netlift_estimator._store.stopped import read_folder
from tests.backends.test_scores import moved
from tests.readers.traces import captured
from tests.service.test_forget import everything_in
from tests.service.traffic import encoded, post, settings_for
from tests.store.released import FORMAT_1_SESSIONS, unpack_format_1
from tests.support.command import netlift
from tests.support.spring_ai import exchange
from tests.support.trace_store import hours_ago

KEY = "sk-ant-api03-" + "Ab1" * 12


def spans_of_both():
    """Sessions that only these keys join, in which a key is pasted."""
    langfuse = moved(captured.spans("langfuse-observe"), hours_ago(3))
    for span in langfuse:
        pairs = span.attributes
        pairs["langfuse.session.id"], pairs["langfuse.user.id"] = pairs.pop("session.id"), "ann@example.com"
        del pairs["user.id"]
        for key in ("langfuse.observation.input", "langfuse.observation.output"):
            pairs[key] = pairs[key].replace("the data folder", f"the data folder with {KEY}")
    return langfuse + exchange("spring", 3, command=f"lss --token {KEY}") + exchange("spring", 2)


def outline(sessions):
    return {
        one["id"]: [[call["exit_code"] for call in turn["tools"]] for turn in one["turns"]]
        for one in sessions
    }


BOTH = {"session-0001": [[2, 0], [0], []], "spring": [[127], [127]]}


@pytest.mark.parametrize("labels_only", [False, True])
def test_they_are_read_redacted_and_forgotten(tmp_path, labels_only):
    with Service(settings_for(tmp_path, labels_only=labels_only)) as service:
        for span in spans_of_both():
            assert post(service, encoded(span)).status_code == 200
        sessions = {one["id"]: one for one in fetch_sessions(service.url)}
    assert outline(sessions.values()) == BOTH
    read = sessions["session-0001"]
    assert (read["user"], read["turns"][1]["signals"]) == ("ann@example.com", ["correction"])
    stored = repr(list(read_folder(tmp_path))).encode() + everything_in(tmp_path)
    assert KEY.encode() not in stored
    assert [text in stored for text in (b"the data folder", b"lss --token")] == [not labels_only] * 2

    assert netlift("forget", tmp_path, "--user", "ann@example.com", "--yes").returncode == 0
    assert {span.service for span in read_folder(tmp_path)} == {"shop"}
    assert b"ann@example.com" not in everything_in(tmp_path)


def test_rows_that_format_1_stored_without_knowing_the_keys_are_read_as_whole_sessions(tmp_path, monkeypatch):
    folder = unpack_format_1(tmp_path)
    with closing(embedded.EmbeddedStore(folder / STORE, tmp_path / "damaged")) as store:
        store.insert([rows_from_spans(spans_of_both())])
        # Only the release's own columns are left, worked out with its formulas.
        for column in (embedded._SESSION_ID, embedded._ROLE):
            store._engine.writer.command(f"ALTER TABLE otel.otel_traces DROP COLUMN {column}")
    monkeypatch.setattr(batching, "BATCH_SPANS", 1)
    with closing(embedded.EmbeddedStore(folder / STORE, tmp_path / "damaged")) as store:
        found = [
            one for batch in store.changes(0, None, Notes()).batches for one in read_sessions(batch, Notes())
        ]
    assert sorted(len(one.turns) for one in found if one.id in BOTH) == [2, 3]
    listed = outline(map(json.loads, netlift("sessions", folder, "--format", "json").stdout.splitlines()))
    assert listed == BOTH | {id: [[127, 0], []] for id in FORMAT_1_SESSIONS}
