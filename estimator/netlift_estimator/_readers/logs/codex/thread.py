"""Follows the events of one thread and tells a conversation what happened."""

import re
from dataclasses import dataclass, replace

from netlift._shared.shell.results import command_text, edges
from netlift_estimator._readers.authors import QUESTION_TOOLS
from netlift_estimator._readers.logs.codex.events import Event
from netlift_estimator._readers.logs.codex.outcomes import exited, outcome_of
from netlift_estimator._readers.logs.conversation import Call, Conversation, Outcome
from netlift_estimator._readers.logs.fields import decoded, question_in, required_text

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_SCRIPTED_COMMAND = re.compile(
    r"""\btools\.(?:exec_command|shell_command)\((?:\s*\{\s*\W?(?:cmd|command)\W?:\s*"([^"]*))?"""
)
_REVIEWER = "codex-auto-review"


@dataclass(slots=True)
class _Running:
    """A call whose result may come in parts."""

    key: str
    polls: str | None
    output: str = ""
    exit_code: int | None = None


class Thread:
    def __init__(self, conversation: Conversation, subagent: str | None) -> None:
        self.conversation = conversation
        self.scripted_commands = 0
        self._subagent = subagent
        self._total = ""
        self._turn = ""
        self._question: tuple[str, str] | None = None
        self._calls: dict[str, _Running] = {}
        self._processes: dict[str, _Running] = {}

    def take(self, event: Event) -> None:
        # The reviewer of approvals is prompted by Codex, whichever log it writes to.
        subagent = self._subagent or (_REVIEWER if event.model == _REVIEWER else None)
        if not subagent and event.turn != self._turn and event.kind not in ("tokens", "result", "exit"):
            self._turn = event.turn
            if event.kind != "typed":
                # Codex began this turn itself, as it does when a sub-agent reports.
                self.conversation.generated(f"turn {event.turn}", event.time, "")
        if event.kind == "call":
            self._call(event, subagent)
        elif event.kind == "search":
            call = Call(f"search {event.key}", "web_search", event.payload.get("action"), event.time)
            self.conversation.call(replace(call, model=event.model, subagent=subagent))
            failed = event.payload.get("status") == "failed"
            self.conversation.result(call.key, event.time, Outcome(failed=failed))
        elif event.kind == "result":
            self._result(event)
        elif event.kind == "exit":
            self._exit(event)
        elif not subagent:
            self._talk(event)

    def _talk(self, event: Event) -> None:
        if event.kind == "typed":
            self._question = None
            self.conversation.prompt(event.key, event.time, event.text)
        elif event.kind == "reply":
            self.conversation.reply(event.key, event.time, event.model, event.text, None)
        elif event.kind == "tokens":
            last = event.payload["info"]["last_token_usage"]
            # Counts are repeated, even at the start of the next turn.
            if event.text != self._total:
                usage = int(last["input_tokens"]), int(last["output_tokens"])
                self.conversation.reply(event.key, event.time, event.model, "", usage)
            self._total = event.text
        elif event.kind == "retry":
            self.conversation.retry(event.time)
        elif event.kind == "error" or event.payload.get("reason", "interrupted") != "interrupted":
            # A turn that another replaces may be reported once that one has begun.
            if not event.turn or event.payload.get("turn_id") in (None, event.turn):
                self.conversation.set_status("error", event.time)
        elif self._question:
            self.conversation.reply(event.key, event.time, None, self._question[1], None)
        else:
            self.conversation.set_status("cancelled", event.time)

    def _call(self, event: Event, subagent: str | None) -> None:
        payload = event.payload
        call_id = required_text(payload, "call_id")
        name = "local_shell" if payload["type"] == "local_shell_call" else required_text(payload, "name")
        arguments = decoded(payload.get("arguments") or payload.get("input") or payload.get("action"))
        fields = arguments if isinstance(arguments, dict) else {}
        command = None
        if name in _SHELLS:
            command = command_text(fields.get("cmd") or fields.get("command")) or ""
        elif name == "exec" and (scripted := _SCRIPTED_COMMAND.search(str(arguments))):
            command = scripted[1] or ""
            self.scripted_commands += 1
        self.conversation.call(Call(event.key, name, arguments, event.time, command, event.model, subagent))
        self._question = (event.key, question_in(arguments)) if name in QUESTION_TOOLS else None
        polls = str(fields.get("session_id")) if name == "write_stdin" else None
        self._calls[call_id] = _Running(event.key, polls)

    def _result(self, event: Event) -> None:
        call = self._calls.get(event.payload["call_id"])
        if call is None:
            return
        outcome, process = outcome_of(event.payload["output"])
        if self._question and self._question[0] == call.key:
            outcome.kind = None if outcome.cancelled else outcome.kind
            self._question = self._question if outcome.cancelled else None
        if call.polls is None:
            self._update(call, outcome, event.time)
            if process:
                self._processes[process] = call
            return
        # The exit code that a poll brings is the command's. The poll itself worked.
        own = Outcome(outcome.output) if outcome.exit_code is not None else outcome
        self.conversation.result(call.key, event.time, own)
        if (command := self._processes.get(call.polls)) and (process or outcome.exit_code is not None):
            self._update(command, outcome, event.time)
            if not process:
                del self._processes[call.polls]

    def _exit(self, event: Event) -> None:
        """Only some releases log this, but it alone tells how a command ended that nobody polled."""
        call = self._calls.get(event.payload["call_id"])
        if call and call.exit_code is None and event.payload.get("status") != "declined":
            call.exit_code = int(event.payload["exit_code"])
            output = event.payload.get("aggregated_output") or call.output
            self.conversation.result(call.key, event.time, exited(call.exit_code, output))

    def _update(self, call: _Running, outcome: Outcome, time: int) -> None:
        output = call.output + outcome.output
        if outcome.exit_code is not None:
            call.exit_code = outcome.exit_code
        call.output = edges(output) if outcome.exit_code is None else ""
        if (output, call.exit_code) != (outcome.output, outcome.exit_code):
            outcome = replace(outcome, output=output, exit_code=call.exit_code)
        self.conversation.result(call.key, time, outcome)
