"""Turns that end in an error, or that the user stops."""

import json

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.test_codex import Rollout, exit_text, uuid
from tests.support import coding_agents as agents
from tests.support.claude_log import Log

FAILED, ANSWERED = ("error", False), ("ok", True)
STOP = "[Request interrupted by user]"
NOTICE = "<task-notification><task-id>1</task-id></task-notification>"


@pytest.fixture
def turns_of(tmp_path):
    def read(records):
        (tmp_path / "log").write_text("\n".join(map(json.dumps, records)))
        (session,) = read_sessions(read_files([tmp_path / "log"], Notes(), content=False), Notes())
        return session.turns

    return read


@pytest.fixture
def endings(turns_of):
    return lambda records: [(turn.status, turn.answered) for turn in turns_of(records)]


def limit(log):
    return log.reply("No more today", model="<synthetic>", isApiErrorMessage=True, error="rate_limit")


def refusal(log):
    log.reply("I was about to").records[-1]["message"]["stop_reason"] = "refusal"
    return log


@pytest.mark.parametrize(
    "fail",
    [
        limit,
        refusal,
        lambda log: log.reply("API Error: 529 overloaded", model="<synthetic>"),
        lambda log: log.add("system", subtype="api_error", retryAttempt=3),
        lambda log: log.user(STOP, interruptedByShutdown=True),
    ],
)
def test_claude_codes_errors_end_a_turn_unless_it_was_or_is_answered(endings, fail):
    def working():
        return Log().user("Go").reply("Looking.").call("a", command="ls").result("a")

    assert endings(fail(working()).records) == [FAILED]
    assert endings(fail(working()).reply([{"type": "thinking"}]).records) == [FAILED]
    assert endings(fail(working()).reply("Done.").records) == [ANSWERED]
    later = working().reply("Done.").user(NOTICE).call("b", command="ls").result("b")
    assert endings(fail(later).records) == [ANSWERED]


def test_a_retry_that_is_logged_after_the_answer_changes_nothing(endings):
    log = Log().user("Go").reply("Done.").user("More")
    log.add("system", subtype="api_error", timestamp=log.records[0]["timestamp"])
    assert endings(log.records) == [ANSWERED, ("ok", False)]


def test_an_error_on_a_slash_command_is_that_commands(endings):
    log = Log().user("Go").reply("Done.").user("<command-name>/review</command-name>")
    assert endings(limit(log).records) == [ANSWERED, FAILED]


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "message": "usage limit"},
        {"type": "stream_error", "message": "Reconnecting"},
        {"type": "task_complete", "error": {"message": "usage limit"}},
        {"type": "turn_aborted", "reason": "budget_limited"},
    ],
)
def test_codexs_errors_end_a_turn_unless_it_was_or_is_answered(endings, event):
    def working():
        return Rollout().turn(2, "Go").item("Looking.", "assistant").call("a", exit_text(0))

    assert endings(working().add("event_msg", **event).tokens(11).records) == [FAILED]
    assert endings(working().add("event_msg", **event).item("Done.", "assistant").records) == [ANSWERED]
    later = working().item("Done.", "assistant").add("event_msg", type="task_started", turn_id=uuid(3))
    assert endings(later.call("b", exit_text(0)).add("event_msg", **event).records) == [ANSWERED]


DONE = {"event.kind": "response.completed", "input_token_count": 1}
CLAUDE = "claude_code.user_prompt", ("claude_code.api_request", {})
CODEX = "codex.user_prompt", ("codex.sse_event", DONE)
GEMINI = "gemini_cli.user_prompt", ("gemini_cli.api_response", {})


def telemetry(*events):
    records = [
        {
            "timeUnixNano": agents.at(10 * number),
            "attributes": agents.pairs({"event.name": name, "session.id": "s", "model": "large"} | found),
        }
        for number, (name, found) in enumerate(events)
    ]
    return [agents.logs("agent", "events", records)]


@pytest.mark.parametrize(
    ("agent", "failure"),
    [
        (CLAUDE, ("claude_code.api_error", {"error": "Overloaded"})),
        (CLAUDE, ("claude_code.llm_request", {"success": False})),
        (CODEX, ("codex.api_request", {"http.response.status_code": 429, "endpoint": "/responses"})),
        (CODEX, ("codex.sse_event", {"event.kind": "response.completed", "error.message": "cut off"})),
        (CODEX, ("codex.sse_event", {"event.kind": "response.failed"})),
        (GEMINI, ("gemini_cli.api_error", {"error": "Quota exceeded", "role": "main"})),
    ],
)
def test_in_telemetry_a_last_model_call_that_failed_ends_a_turn(endings, agent, failure):
    prompt, reply = agent
    ask, notice = (prompt, {"prompt": "Go"}), (prompt, {"prompt": NOTICE})
    assert endings(telemetry(ask, reply, failure)) == [FAILED]
    assert endings(telemetry(ask, failure, reply)) == [ANSWERED]
    assert endings(telemetry(ask, reply, notice, failure)) == [ANSWERED]


@pytest.mark.parametrize(
    ("agent", "failure"),
    [
        (CLAUDE, ("claude_code.api_error", {"query_source": "generate_session_title"})),
        (CLAUDE, ("claude_code.api_error", {"error": "Request was aborted."})),
        (CODEX, ("codex.api_request", {"http.response.status_code": 500, "endpoint": "/models"})),
        (GEMINI, ("gemini_cli.api_error", {"role": "utility_router"})),
        (GEMINI, ("gemini_cli.api_error", {"error_type": "AbortError"})),
    ],
)
def test_a_side_call_or_a_stopped_one_is_no_error_of_the_turn(endings, agent, failure):
    prompt, reply = agent
    assert endings(telemetry((prompt, {"prompt": "Go"}), reply, failure)) == [ANSWERED]


def test_a_turn_stopped_before_any_output_is_told_from_one_that_had_some(turns_of):
    log = Log().user("Add an export").user(STOP)
    log.user("Add a CSV export").reply("I will", usage={"output_tokens": 2}).user(STOP)
    log.user("Add a TSV export").reply("First I", model="<synthetic>").user(STOP)
    rollout = Rollout().turn(2, "Add an export").add("event_msg", type="turn_aborted", reason="interrupted")
    turns = turns_of(log.records) + turns_of(rollout.records)
    assert all(turn.interrupted and not turn.tools for turn in turns)
    expected = [(False, None), (True, 2), (True, None), (False, None)]
    assert [(turn.answered, turn.tokens) for turn in turns] == expected
