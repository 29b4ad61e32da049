"""Follows the records of one session and tells what happened as events."""

from dataclasses import replace

from netlift_estimator._model.event import (
    REJECTED,
    Author,
    Call,
    CallOutcome,
    Conversation,
    End,
    Entry,
    Event,
    Message,
    ModelUse,
    Reply,
    Result,
    Retry,
    Rewind,
    Stop,
)
from netlift_estimator._model.session import Status
from netlift_estimator._readers.authors import QUESTION_TOOLS, author_of
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.claude_code.outcomes import notified_outcome, outcome_of, polled_outcome
from netlift_estimator._readers.logs.claude_code.prompts import INTERRUPT, Kind, read_prompt
from netlift_estimator._readers.logs.claude_code.records import is_error_notice, time_of, usage_of
from netlift_estimator._readers.logs.fields import blocks_of, question_in, required_text, texts_of
from netlift_estimator._readers.logs.workplace import outermost, project_in, user_in

AGENT = "claude-code"

_SHELLS = ("Bash", "PowerShell")
_NOT_A_MODEL = "<synthetic>"
_NO_REPLY = "No response requested."
_PLAN, _GOAL = "/plan ", "/goal "
_SCHEDULERS = ("ScheduleWakeup", "CronCreate")
_REASON_GIVEN = ("the user said", "reason for the rejection")


class Transcript:
    def __init__(self, conversation: Conversation, entries: list[Entry], calls_seen: set[str]) -> None:
        """Events are added to `entries`.

        `calls_seen` is shared by all logs: a sub-agent's calls are in its own log and in its parent's.
        """
        self.session = conversation.session
        self.conversation = conversation
        self._entries = entries
        self._folder = ""
        self._folders_seen = {""}
        self._calls_seen = calls_seen
        self._open_calls: dict[str, Call] = {}
        self._background: dict[str, str] = {}
        self._command: tuple[str, int, str] | None = None
        self._left_plan: tuple[str, int] | None = None
        self._scheduled: set[str] = set()
        self._timer_fired = False
        self._question_dismissed = False
        self._unfinished_text = ""
        self._asked_after: dict[tuple[str, str | None], str] = {}
        """The latest prompt that follows each record, in each session that goes on from it."""
        self._linked = False

    def take(self, record: Record) -> None:
        subagent = str(record.get("agentId") or self.session) if record.get("isSidechain") else None
        if not subagent and (folder := record.get("cwd") or "") not in self._folders_seen:
            self._take_folder(folder)
        self._linked = self._linked or bool(record.get("parentUuid"))
        if (kind := record["type"]) == "progress":
            if record["data"].get("type") != "agent_progress":
                return
            subagent = str(record["data"].get("agentId") or self.session)
            record = {"uuid": record["uuid"], "timestamp": record["timestamp"]} | record["data"]["message"]
            kind = record["type"]
        if kind == "assistant":
            self._assistant(record, subagent)
        elif kind == "user":
            self._user(record, subagent)
        elif kind == "attachment" and not subagent:
            attachment = record["attachment"]
            if attachment.get("type") == "queued_command":
                self._prompt(record, *read_prompt(attachment, attachment["prompt"]))

    def take_notice(self, record: Record) -> None:
        if record.get("subtype") == "api_error":
            self._add(Retry(time_of(record)))
        elif record.get("subtype") == "scheduled_task_fire":
            self._timer_fired = True

    def end(self) -> None:
        self._accept_plan()
        self._add(End())

    def _add(self, event: Event) -> None:
        self._entries.append((self.conversation, event))

    def _take_folder(self, folder: str) -> None:
        """Not every record names one, and a log can begin while the shell is in a subfolder."""
        self._folders_seen.add(folder)
        self._folder = outermost(self._folder or folder, folder)
        self.conversation.project = project_in(self._folder)
        self.conversation.user = user_in(self._folder)

    def _assistant(self, record: Record, subagent: str | None) -> None:
        message, time = record["message"], time_of(record)
        model = required_text(message, "model") if message.get("model") else None
        if model == _NOT_A_MODEL:
            if not subagent:
                self._synthetic(record, "\n".join(texts_of(message["content"])), time)
            return
        key, usage = str(message.get("id") or record["uuid"]), usage_of(message)
        if not subagent:
            if self._command:
                # A goal is kept by a hook, whose prompts start no trace.
                self._add(Message(*self._command, entered=not self._command[2].startswith(_GOAL)))
            self._command = self._left_plan = None
            self._timer_fired = self._question_dismissed = False
            if text := "\n".join(texts_of(message["content"])):
                self._add(Reply(key, time, text, model))
        if "REDACTED" in key:
            # The parts of one reply still share the size of their input.
            key = f"{subagent} {usage.given} {usage.cache_read}" if usage else record["uuid"]
        self._add(ModelUse(key, time, model, usage, subagent))
        for position, block in enumerate(blocks_of(message["content"])):
            if block.get("type") == "tool_use":
                self._call(block, f"{record['uuid']} {position}", time, model, subagent)
        if not subagent and (message.get("stop_reason") == "refusal" or record.get("isApiErrorMessage")):
            self._add(Stop(time, "error"))

    def _synthetic(self, record: Record, text: str, time: int) -> None:
        if is_error_notice(record, text):
            self._end_turn("error", time)
        elif text != _NO_REPLY:
            self._unfinished_text = text

    def _end_turn(self, status: Status, time: int) -> None:
        """A slash command that ends so did prompt the agent, and the turn before it is not at fault."""
        if self._command:
            self._add(Message(*self._command, entered=False))
            self._command = None
        self._add(Stop(time, status))

    def _call(self, block: Record, place: str, time: int, model: str | None, subagent: str | None) -> None:
        call_id, name, arguments = (
            required_text(block, "id"),
            required_text(block, "name"),
            block.get("input"),
        )
        # Secret scanners overwrite some ids in published logs.
        key = place if "REDACTED" in call_id else call_id
        if key in self._calls_seen:
            return
        self._calls_seen.add(key)
        if name in _SCHEDULERS and isinstance(arguments, dict):
            self._scheduled.add(str(arguments.get("prompt")).strip())
        command = None
        if name in _SHELLS:
            command = str(arguments.get("command", "")) if isinstance(arguments, dict) else ""
        call = self._open_calls[call_id] = Call(key, time, name, arguments, command, model, subagent)
        self._add(call)

    def _user(self, record: Record, subagent: str | None) -> None:
        content = record["message"]["content"]
        results = [block for block in blocks_of(content) if block.get("type") == "tool_result"]
        details = record.get("toolUseResult")
        for block in results:
            self._result(block, details if isinstance(details, dict) else {}, time_of(record))
        if results and len(results) == len(content):
            return
        kind, text = read_prompt(record, content)
        if kind is Kind.NOTIFICATION and subagent:
            self._finish_background(notified_outcome(text), time_of(record))
        elif not subagent and (not results or kind in (Kind.INTERRUPT, Kind.NOTIFICATION)):
            if kind not in (Kind.INTERRUPT, Kind.NOTIFICATION, Kind.CONTEXT):
                self._branch(record, kind)
            self._prompt(record, kind, text)

    def _branch(self, record: Record, kind: Kind) -> None:
        """A rewind leaves no record. The next prompt follows the same one as the prompt that it replaces."""
        place = record["sessionId"], record.get("parentUuid")
        replaced = self._asked_after.pop(place, None)
        # A summary after compaction has no parent either, and converted logs may link nothing at all.
        if replaced and (place[1] or (kind is Kind.TYPED and self._linked)):
            self._add(Rewind(replaced))
        if kind in (Kind.TYPED, Kind.COMMAND):
            self._asked_after[place] = record["uuid"]

    def _result(self, block: Record, details: Record, time: int) -> None:
        call = self._open_calls.pop(block["tool_use_id"], None)
        if call is None:
            return
        outcome = outcome_of(block, details, shell=call.command is not None)
        dismissed = call.name in QUESTION_TOOLS and outcome.cancelled
        if dismissed:
            outcome = replace(outcome, kind=None)
        self._add(Result(call.key, time, outcome))
        if isinstance(details.get("backgroundTaskId"), str):
            self._background[details["backgroundTaskId"]] = call.key
        if self._background:
            self._finish_background(polled_outcome(details), time)
        if call.subagent:
            return
        if dismissed:
            # The question is then the agent's last word, which the next message answers.
            self._question_dismissed = True
            self._add(Reply(call.key, time, question_in(call.arguments)))
        elif outcome.cancelled and outcome.output.startswith(INTERRUPT):
            self._add(Stop(time, "cancelled"))
        rejects_plan = call.name == "ExitPlanMode" and outcome.kind == REJECTED
        if rejects_plan and not any(words in outcome.output for words in _REASON_GIVEN):
            self._left_plan = call.key, time

    def _prompt(self, record: Record, kind: Kind, text: str) -> None:
        scheduled = bool(text) and (self._timer_fired or text in self._scheduled)
        if kind is Kind.CONTEXT:
            if scheduled:
                self._timer_fired = False
                self._add(Message(record["uuid"], time_of(record), text, Author.MACHINE, entered=False))
            return
        key, time = record["uuid"], time_of(record)
        if kind is Kind.INTERRUPT:
            self._interrupt(record, time)
        # These commands both print a line and prompt the agent.
        if not (
            kind is Kind.COMMAND_OUTPUT and self._command and self._command[2].startswith((_PLAN, _GOAL))
        ):
            self._command = None
        self._timer_fired = self._question_dismissed = False
        self._unfinished_text = ""
        if kind is Kind.TYPED:
            self._left_plan = None
            if record.get("promptSource") == "typed":
                self._add(Message(key, time, text))
            else:
                self._add(Message(key, time, text, Author.MACHINE if scheduled else author_of(text)))
        elif kind is Kind.COMMAND:
            self._command = key, time, text
        elif kind is Kind.PLAN:
            self._accept_plan()
            self._add(Message(key, time, text, Author.PLAN, entered=False))
        elif kind in (Kind.NOTIFICATION, Kind.GENERATED):
            self._add(Message(key, time, text, Author.MACHINE, entered=False))
        if kind is Kind.NOTIFICATION:
            self._finish_background(notified_outcome(text), time)

    def _interrupt(self, record: Record, time: int) -> None:
        if self._question_dismissed:
            return
        if self._unfinished_text:
            self._add(Reply(record["uuid"], time, self._unfinished_text))
        # The program's own exit is logged in the words of a user's interrupt.
        self._end_turn("error" if record.get("interruptedByShutdown") else "cancelled", time)

    def _finish_background(self, finished: tuple[str, CallOutcome] | None, time: int) -> None:
        if finished and (key := self._background.pop(finished[0], None)):
            self._add(Result(key, time, finished[1]))

    def _accept_plan(self) -> None:
        """Accepting a plan with "clear context" is logged as a rejection and an interrupt. It is neither.

        The generated prompt follows, here or in a new log, where a real rejection has a typed message.
        """
        if self._left_plan:
            key, time = self._left_plan
            self._add(Result(key, time, CallOutcome(cancelled=True)))
            self._add(Stop(time, "ok"))
            self._left_plan = None
