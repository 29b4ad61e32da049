import threading
import zipfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netlift._shared.signals.classifier import build
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller
from netlift_estimator._labels.recent import Recent
from netlift_estimator._labels.stand_ins.kept import decode
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Event
from netlift_estimator._otlp import TooLarge
from netlift_estimator._otlp.json import logs_from_json, spans_from_json
from netlift_estimator._pipeline.remote import fetch_backup, fetch_sessions
from netlift_estimator._service import Service, labels_only
from netlift_estimator._service.labels_only import LabelsOnly
from netlift_estimator._service.redaction import redact_spans
from netlift_estimator._store.backup import restore, save
from netlift_estimator._store.forgotten import Forgotten
from netlift_estimator._store.stopped import read_folder
from tests.deployment.test_hand_made_spans import KEYS, OK, VALUES
from tests.readers.traces import captured
from tests.service.traffic import encoded, post, settings_for
from tests.support import coding_agents
from tests.support.hand_made import as_stored, call, conversations, decorated, meaning, meanings, read, turn

SECRET = "quokka"
PLANTED = f"the {SECRET} ate it"


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    """Makes one, which gives what is stored of some requests."""

    def make(labeller=DEFAULT_LABELLER, forgotten=None):
        own = LabelsOnly(
            labeller, Forgotten(tmp_path_factory.getbasetemp()) if forgotten is None else forgotten
        )
        return lambda *requests: [
            one for each in requests for one in as_stored(own.without_text(deepcopy(each)))
        ]

    return make


def one_by_one(spans):
    return [[span] for span in spans]


@pytest.mark.parametrize("more", [None, OK], ids=["without a status", "with one"])
@pytest.mark.parametrize(
    "requests",
    [lambda spans: [spans[::-1]], lambda spans: one_by_one(spans * 2), lambda spans: one_by_one(spans[::-1])],
    ids=["together", "one by one, twice", "last first"],
)
def test_hand_made_turns_get_what_the_decorators_record(receiver, requests, more):
    notes = Notes()
    assert meanings(read(receiver()(*requests(conversations(more))), notes)) == meanings(decorated())
    assert notes.messages() == []


def test_a_long_session_needs_only_its_latest_turns_and_a_late_copy_changes_nothing(receiver):
    spans = [turn(f"No, rename column{at % 5}", "Done." if at % 3 else "Shall I?", at=at) for at in range(20)]
    stored = receiver()(*one_by_one([*spans, spans[3], spans[13]])) + receiver()([spans[6]])
    assert meanings(read(stored)) == meanings(read(spans))


def test_after_a_restart_a_turn_is_read_without_the_answer_before_it(receiver):
    (session,) = read(receiver()([turn("Fix it", "Done.")]) + receiver()([turn("That's wrong", at=1)]))
    assert session.turns[1].signals == read([turn("That's wrong")])[0].turns[0].signals != set()


def test_a_forgotten_users_turn_is_not_stored_again(receiver, tmp_path):
    forgotten = Forgotten(tmp_path)
    receive, later = receiver(forgotten=forgotten), turn("No", at=1, more={"user.id": "ana"})
    receive([later])
    forgotten.add(["ana"], later.end, [])
    assert later.span_id not in {span.span_id for span in receive([turn("Fix it", "Done.")])}


def _of_coding_agent(*requests):
    return [
        span
        for request in requests
        for span in (logs_from_json if "resourceLogs" in request else spans_from_json)(request)
    ]


OTHERS = {name: lambda name=name: captured.spans(name) for name in captured.NAMES} | {
    "claude-logs": lambda: _of_coding_agent(coding_agents.claude_logs()),
    "claude-both": lambda: _of_coding_agent(coding_agents.claude_logs(), coding_agents.claude_traces()),
    "codex": lambda: _of_coding_agent(coding_agents.codex_logs()),
    "gemini": lambda: _of_coding_agent(coding_agents.gemini_logs(), coding_agents.gemini_traces()),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_instrumentations_keep_their_turns_signals_and_faults_and_none_of_their_text(receiver, name):
    spans = sorted(OTHERS[name](), key=lambda span: span.end)
    stored, notes = receiver()(*one_by_one(spans)), Notes()
    redact_spans(spans)
    expected, found = read(spans), read(stored, notes)
    assert [(one.id, one.dialects, one.user) for one in found] == [
        (e.id, e.dialects, e.user) for e in expected
    ]
    assert [meaning(one, context=False) for one in found] == [meaning(one, context=False) for one in expected]
    had_text = any(one.text for session in expected for one in session.turns)
    assert any("repeats or continues" in note for note in notes.messages()) == had_text
    for text in ("the files", "CSV", ".csv", "thanks", "cannot access '", "lss"):
        assert text not in repr(stored) + repr(found)


def test_what_was_stored_in_place_of_text_keeps_opening():
    """The file has one value of each kind, and is never made again."""
    kept = list(map(decode, Path(__file__).with_name("stored-parts.jsonl").read_text().splitlines()))
    kinds = ("run", "step", "use", "line", "prompt", "reply", "call")
    assert all(getattr(one, kind) for one, kind in zip(kept, kinds, strict=True))
    assert [labels.signals for labels in kept[0].labels.values()] == [{"correction"}]
    assert kept[2].verdicts[0].fault == "model"


def test_the_agents_concession_is_kept(receiver):
    words = {"response": "You're right, I see the problem.", "query_source": "repl_main_thread"}
    reply = coding_agents.claude_log(8.5, "assistant_response", **words)
    spans = _of_coding_agent(coding_agents.claude_logs(more=[reply]))
    assert read(receiver()(spans))[0].turns[0].cues == {"concedes", "repairs"}


def test_a_failure_whose_call_is_not_remembered_blames_nobody_and_says_so(receiver):
    notes, spans = Notes(), captured.spans("traceloop-openai")
    (session,) = read([one for span in spans for one in receiver()([span])], notes)
    failed = [one for each in session.turns for one in each.tools if one.exit_code]
    assert {(one.status, one.fault) for one in failed} == {("error", None)}
    assert any("whose fault they were is unknown" in note for note in notes.messages())


def test_a_classifier_that_hangs_leaves_turns_unread_and_the_receiver_free(receiver, monkeypatch):
    monkeypatch.setattr(labels_only, "CLASSIFYING_SECONDS", 0.01)
    released, calls, notes = threading.Event(), [], Notes()

    def hanging(message, previous):
        calls.append(message)
        released.wait(60)
        return set()

    stored = receiver(Labeller(build(hanging)))(*one_by_one(turn(PLANTED, at=at) for at in range(3)))
    assert len(calls) <= 1
    released.set()
    assert [one.signals for one in read(stored, notes)[0].turns] == [None] * 3
    assert notes.messages()[0].startswith("3 span(s) brought messages faster than the classifier")
    assert SECRET not in repr(stored)


def test_a_request_past_the_limit_is_refused_before_any_of_it_is_read(tmp_path):
    with pytest.raises(TooLarge, match="20,000 spans"):
        LabelsOnly(DEFAULT_LABELLER, Forgotten(tmp_path)).without_text([turn()] * 20_001)


@pytest.mark.parametrize(
    ("output", "fault"), [("Command timed out after 2m", "environment"), ("", "cancelled")]
)
def test_a_killed_command_keeps_what_its_output_showed(receiver, output, fault):
    parent = turn()
    spans = [parent, call(parent, "bash", {"command": "make"}, output, 143)]
    assert meanings(read(receiver()(spans))) == meanings(read(spans))
    assert read(spans)[0].turns[0].tools[0].fault == fault


def test_memory_is_bounded():
    recent = Recent(10_000)
    for number in range(100):
        recent.put(number, "value", 1500)
    assert [number for number in range(100) if recent.get(number)] == [95, 96, 97, 98, 99]


@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=8))
def test_a_bad_span_costs_no_other_on_arrival(receiver, more):
    bad = turn(session="bad", more=more)
    sessions = read(receiver()([bad, call(bad, more=more), turn("Thanks, perfect!", session="good")]))
    assert "praise" in next(one for one in sessions if one.id == "good").turns[0].signals


def planted():
    """The text, wherever a sender might put it."""
    stray = (
        "gen_ai.system_instructions",
        "url.full",
        "gen_ai.tool.name",
        "error.type",
        "netlift.cues",
        "netlift.note",
    )
    stray += (
        "netlift.failure.template",
        "netlift.failure.kind",
        "netlift.message.topic",
        "netlift.found.labels",
    )
    everywhere = dict.fromkeys((*stray, "netlift.log.body", "netlift.feedback.signal"), PLANTED)
    raised = {
        "error": True,
        "status_message": PLANTED,
        "events": [Event(PLANTED, 1, {"exception.message": PLANTED})],
    }
    spans = []
    for number, more in enumerate([{}, OK, dict.fromkeys(stray, PLANTED), everywhere]):
        parent = turn(f"No, {PLANTED}", PLANTED, session=f"planted-{number}", more=more)
        parent.resource = {"process.command_args": ["agent", PLANTED]}
        spans += [
            parent,
            call(parent, "bash", {"command": f"{SECRET} {PLANTED}"}, PLANTED, 127, more=more, **raised),
        ]
    spans.append(replace(spans[0], span_id="1" * 16, name=PLANTED, attributes={"db.query.text": PLANTED}))
    captured_by_decorators = {"scope": "netlift", "resource": {"telemetry.sdk.language": "python"}}
    spans.append(replace(turn(PLANTED, PLANTED, session="captured", more=OK), **captured_by_decorators))
    return spans + _of_coding_agent(coding_agents.claude_logs(PLANTED), coding_agents.codex_logs(PLANTED))


def test_no_text_reaches_the_data_folder_or_a_backup(tmp_path):
    data, copy, file = tmp_path / "data", tmp_path / "copy", tmp_path / "backup.zip"
    with Service(settings_for(data, labels_only=True)) as service:
        assert post(service, encoded(*planted())).status_code == 200
        sessions = {one["id"]: one for one in fetch_sessions(service.url)}
        save(fetch_backup(service.url), file)
    assert sessions["planted-0"]["turns"][0]["tools"][0]["fault"] == "model"
    assert sessions["planted-1"]["turns"][0]["read"]
    assert sessions["claude-1"]["turns"][1]["signals"] == ["correction"]
    restore(file, copy)
    # The store compresses its files, so its rows are searched as well as its bytes.
    for folder in (data, copy):
        rows = list(read_folder(folder))
        assert len(rows) == len(planted())
        assert SECRET not in repr(rows)
    with zipfile.ZipFile(file) as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    contents += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"planted-0" in each for each in contents)
    assert not any(SECRET.encode() in each for each in contents)
