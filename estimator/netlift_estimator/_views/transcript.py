"""A session, turn by turn, for a terminal."""

from collections import Counter

from rich.text import Text

from netlift.attributes import WITHDRAWN
from netlift_estimator._views.console import printable
from netlift_estimator._views.documents import Document

_LONGEST_MESSAGE = 90
_COLOURS = {
    **dict.fromkeys(("confirm", "praise", "accept", "clean"), "green"),
    **dict.fromkeys(("complaint", "correction", "failed"), "red"),
    "reworked": "yellow",
}


def transcript(session: Document) -> Text:
    arms = " ".join(f"{component}={arm}" for component, arm in session["arms"].items())
    score = "no score" if session["score"] is None else f"score {session['score']:.2f}"
    about = f"  {session['agent']}  {session['started_at'] or 'no date'}  {arms}  {score}"
    text = Text.assemble((printable(session["id"]), "bold"), printable(about), "\n")
    for number, turn in enumerate(session["turns"]):
        if (task := session["tasks"][turn["task"]])["first_turn"] == number:
            text.append(f"  task {turn['task'] + 1}: ")
            text.append(printable(task["outcome"]), _COLOURS.get(task["outcome"], ""))
            text.append("" if task["score"] is None else f", {task['score']:.2f}")
            text.append(printable(f" ({task['why']})") + "\n", "dim")
        text.append("    > ", "dim")
        for signal in turn["signals"]:
            text.append(f"[{signal}] ", _COLOURS.get(signal, "cyan"))
        text.append(_message(turn), "" if turn["text"] else "dim")
        text.append(" (unread)\n" if turn["language"] and not turn["read"] else "\n")
        for signal, reason in turn["why"].items():
            text.append(printable(f"          {signal}: {reason}") + "\n", "dim")
        if turn["tools"]:
            text.append(f"          {_calls(turn['tools'])}\n", "dim")
        if turn.get("failed_tries"):
            text.append(f"          {printable(_ending(turn))}\n", "red" if turn["failed"] else "yellow")
    if session["tools_outside_turns"]:
        text.append(f"  outside any turn: {_calls(session['tools_outside_turns'])}\n", "dim")
    for given in session["feedback"]:
        text.append(f"  feedback: {printable(given['signal'] or WITHDRAWN)}\n")
    return text


def _message(turn: Document) -> str:
    if turn["text"] is None:
        return (
            "(text not captured)" if turn["read"] or turn["language"] else "(no text and no signals recorded)"
        )
    words = " ".join(turn["text"].split())
    return printable(words if len(words) <= _LONGEST_MESSAGE else f"{words[:_LONGEST_MESSAGE]}...")


def _ending(turn: Document) -> str:
    tries: int = turn["failed_tries"]
    if not turn["failed"]:
        return f"tried again after {tries:,} failure{'s' * (tries != 1)}"
    why = "cancelled before it answered" if turn["status"] == "cancelled" else turn["error_type"]
    return "the turn failed" + f" {tries:,} times" * (tries > 1) + f": {why}" * bool(why)


def _calls(calls: list[Document]) -> str:
    summary = f"{len(calls)} tool call{'s' * (len(calls) != 1)}"
    if delegated := sum(call["subagent"] for call in calls):
        summary += f" ({delegated} by sub-agents)"
    failures = Counter(_failure(call) for call in calls if call["status"] != "ok")
    return printable(
        "; ".join([summary, *(f"{what} x{n}" if n > 1 else what for what, n in failures.items())])
    )


def _failure(call: Document) -> str:
    name = call["program"] or call["name"]
    if call["status"] == "cancelled":
        return f"{name} {call['kind'] or 'cancelled'}"
    ending = "failed" if call["exit_code"] is None else f"exit {call['exit_code']}"
    return f"{name} {ending}" + (f" ({call['fault']})" if call["fault"] else "")
