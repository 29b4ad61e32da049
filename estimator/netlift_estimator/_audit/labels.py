"""A sheet's labels, joined to the sessions that they describe."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from netlift_estimator._audit.rows import Row, session_of, session_rows
from netlift_estimator._audit.sheet import Label, Sheet
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._views.documents import Document


@dataclass(frozen=True, slots=True)
class AuditedMessage:
    predicted: frozenset[str] | None
    """None: the classifier could not read it."""
    labelled: frozenset[str] | None


@dataclass(frozen=True, slots=True)
class AuditedTask:
    """A task as the sheet has it. Another release or classifier may cut the same turns otherwise."""

    numbers: tuple[int, ...]
    """For each of its turns, the position of today's task in `cut_tasks(session)`, with no horizon."""
    succeeded: bool


@dataclass(frozen=True, slots=True)
class AuditedSession:
    agent: str
    id: str
    probability: float
    """Of being drawn."""
    tasks: tuple[AuditedTask, ...]
    """Those with a success label."""
    messages: tuple[AuditedMessage, ...]
    """All but the first, which judges nothing."""


def audited_sessions(sheet: Sheet, sessions: Iterable[Document], notes: Notes) -> list[AuditedSession]:
    """The sessions with any label on the sheet. `sessions` are as `session_document` gives them."""
    unmatched = {key: label for key, label in sheet.labels.items() if not label.blank}
    if not unmatched:
        raise InputError(f"{sheet.path} has no labels yet. Mark each message's signals, or `none`, with x.")
    judged: dict[tuple[str, str], list[str]] = {}
    for key, label in unmatched.items():
        if label.succeeded is not None:
            judged.setdefault((session_of(key), label.task_key), []).append(key)
    audited = []
    for session in sessions:
        rows = [(row, sheet.labels.get(row.turn_key)) for row in session_rows(session)]
        tasks = tuple(_tasks(rows, sheet, judged, notes))
        if [row for row, _ in rows if unmatched.pop(row.turn_key, None)] or tasks:
            messages = tuple(_message(row, label) for row, label in rows if not row.opens_session)
            probability = sheet.drawn / sheet.population
            audited.append(AuditedSession(session["agent"], session["id"], probability, tasks, messages))
    if not audited:
        raise InputError(
            f"No labelled row of {sheet.path} is in these sources. Give those it was drawn from."
        )
    for key, label in unmatched.items():
        # A success label has counted if any turn of its task was found.
        if label.signals is not None or (session_of(key), label.task_key) in judged:
            notes.add("{n} labelled rows are not in these sources and were left out.", label.place)
    return audited


def _message(row: Row, label: Label | None) -> AuditedMessage:
    predicted = _said(row.turn) if row.turn["read"] else None
    return AuditedMessage(predicted, label.signals if label else None)


def _said(turn: Document) -> frozenset[str]:
    """The signals of the message alone, since no labeller sees an interrupt. Its reason is given first."""
    why = turn.get("why", {})
    deeds = ("the user interrupted", "the user rejected")
    return frozenset(signal for signal in turn["signals"] if not why.get(signal, "").startswith(deeds))


def _tasks(
    rows: list[tuple[Row, Label | None]], sheet: Sheet, judged: dict[tuple[str, str], list[str]], notes: Notes
) -> Iterator[AuditedTask]:
    """`judged` gives the rows with a success label, by session and task. Those that are found leave it."""
    places: dict[str, list[int]] = {}
    for at, (_, label) in enumerate(rows):
        if label:
            places.setdefault(label.task_key, []).append(at)
    for task_key, own in places.items():
        last = rows[own[-1]][0]
        earlier = {rows[at][0].turn_key for at in own[:-1]}
        grown = not last.closes_task and rows[own[-1] + 1][1] is None
        # A key that is none of these turns' is that of a last message which no longer counts as a turn.
        for key in judged.pop((session_of(last.turn_key), task_key), ()):
            label = sheet.labels[key]
            if key in earlier or (grown and task_key == last.task_key):
                problem = "are not on a task's last row"
            elif grown:
                problem = "are for tasks whose turns have changed since the draw"
            else:
                yield AuditedTask(tuple(rows[at][0].turn["task"] for at in own), bool(label.succeeded))
                continue
            notes.add(f"{{n}} labels in column 'succeeded' {problem}, and were left out.", label.place)
