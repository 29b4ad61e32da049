"""One session's failures, small enough for a service to hold for every session."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from netlift_estimator._failures.corrections import topic_of
from netlift_estimator._failures.patterns import REPEATED, RETRIED, Pattern, is_trouble, name_of, pattern_of
from netlift_estimator._model.session import Session, ToolCall
from netlift_estimator._outcomes.errors import LOOP_FROM, looping, threads
from netlift_estimator._outcomes.outcomes import outcome_of
from netlift_estimator._outcomes.sharing import shared
from netlift_estimator._outcomes.tasks import Task, cut_tasks

NEXT_CALLS = 3
"""How far after a failure a call still counts as the answer to it."""
# Each such call changes something, so doing it again is no waste.
_WRITES = re.compile("edit|write|patch", re.IGNORECASE)


class Occurrence(NamedTuple):
    pattern: Pattern
    time: int
    model: str | None
    trace_id: str
    template: str | None = None
    worked_next: tuple[str, ...] = ()


@dataclass(slots=True)
class Sighting:
    """All of a session's occurrences of one pattern."""

    first: Occurrence
    occurrences: int = 0
    tasks: int = 0
    tasks_lost: int = 0


@dataclass(frozen=True, slots=True)
class Troubles:
    sightings: tuple[Sighting, ...]
    used: tuple[str, ...]
    """A program or tool for each task that called it, from which follows how often it is retried."""

    def has(self, cluster: str) -> bool:
        return any(each.first.pattern.id == cluster for each in self.sightings)


def troubles_of(session: Session) -> Troubles:
    sightings: dict[Pattern, Sighting] = {}
    used: list[str] = []
    for task, found in tasks_with_occurrences(session):
        used += {name_of(call) or "" for turn in task.turns for call in turn.tools}
        if not found:
            continue
        lost = is_lost(task)
        for occurrence in sorted(found, key=lambda occurrence: occurrence.time):
            sightings.setdefault(occurrence.pattern, Sighting(occurrence)).occurrences += 1
        for pattern in {occurrence.pattern for occurrence in found}:
            sightings[pattern].tasks += 1
            sightings[pattern].tasks_lost += lost
    return Troubles(tuple(sightings.values()), shared(tuple(sorted(used))))


def is_lost(task: Task) -> bool:
    return (outcome := outcome_of(task)) is not None and outcome.lost


def tasks_with_occurrences(session: Session) -> Iterator[tuple[Task, list[Occurrence]]]:
    for task in cut_tasks(session):
        found = list(_corrections(task))
        for calls in threads(
            call for turn in task.turns for call in turn.tools if call.status != "cancelled"
        ):
            found += _repeats(calls)
            if any(call.status != "ok" for call in calls):
                found += _errors(calls)
                found += _retries(calls)
                found += [_at(call, Pattern("loop", program=name_of(call))) for call in looping(calls)]
        yield task, found


def _at(call: ToolCall, pattern: Pattern, worked_next: tuple[str, ...] = ()) -> Occurrence:
    return Occurrence(
        shared(pattern),
        call.start,
        shared(call.model),
        call.trace_id,
        shared(call.template),
        shared(worked_next),
    )


def _errors(calls: list[ToolCall]) -> Iterator[Occurrence]:
    for at, call in enumerate(calls):
        if is_trouble(call):
            yield _at(call, pattern_of(call), _worked_after(calls, at))


def _worked_after(calls: list[ToolCall], at: int) -> tuple[str, ...]:
    for call in calls[at + 1 : at + 1 + NEXT_CALLS]:
        if call.succeeded and (call.shell or not calls[at].shell):
            return call.programs or tuple(filter(None, [name_of(call)]))
    return ()


def _retries(calls: list[ToolCall]) -> Iterator[Occurrence]:
    """A task's first call of a program or tool, if it failed and was soon tried again."""
    seen = set()
    for at, call in enumerate(calls):
        if (name := name_of(call)) and name not in seen:
            seen.add(name)
            if is_trouble(call) and name in map(name_of, calls[at + 1 : at + 1 + NEXT_CALLS]):
                yield _at(call, Pattern("chain", RETRIED, program=name), _worked_after(calls, at))


def _repeats(calls: list[ToolCall]) -> Iterator[Occurrence]:
    """The same successful call, three times with nothing between."""
    last, times = None, 0
    for call in calls:
        same = call.call_hash if call.succeeded else None
        last, times = same, times + 1 if same == last else 1
        if same is not None and times == LOOP_FROM and not _WRITES.search(call.name):
            yield _at(call, Pattern("chain", REPEATED, program=None if call.shell else call.name))


def _corrections(task: Task) -> Iterator[Occurrence]:
    for judged, turn in zip(task.turns, task.turns[1:], strict=False):
        if turn.text and turn.signals and "correction" in turn.signals:
            pattern = Pattern("correction", topic_of(turn.text))
            yield Occurrence(pattern, turn.start, judged.model, judged.trace_id)
