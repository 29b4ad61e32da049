"""One session's failures."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from netlift_estimator._failures.corrections import topic_of
from netlift_estimator._failures.patterns import (
    RAISED,
    REPEATED,
    RETRIED,
    Pattern,
    is_trouble,
    name_of,
    pattern_of,
)
from netlift_estimator._failures.places import Place
from netlift_estimator._model.ids import is_placeholder
from netlift_estimator._model.session import Session, ToolCall, Try
from netlift_estimator._model.span import SECOND, is_dated
from netlift_estimator._model.where import RELEASE, REPLICA, Where
from netlift_estimator._outcomes.assessment import Assessment, signals_of
from netlift_estimator._outcomes.errors import LOOP_FROM, is_error, looping, threads
from netlift_estimator._outcomes.outcomes import Outcome, outcome_of
from netlift_estimator._outcomes.tasks import Task, cut_tasks

NEXT_CALLS = 3
"""How far after a failure a call still counts as the answer to it."""
_START = attrgetter("start")
_OVERLAPPING = 16
"""How many tries are searched for a failure's trace."""
# Each such call changes something, so doing it again is no waste.
_WRITES = re.compile("edit|write|patch", re.IGNORECASE)


class Period(NamedTuple):
    """Unix nanoseconds, from `since` up to `until`. Work without a date is in no period that has an end."""

    since: int | None = None
    until: int | None = None
    where: Where = Where()
    """Only its conditions on the release and the replica apply here, as each turn has its own."""

    def has_place(self, place: Place | Try) -> bool:
        named = {RELEASE: place.release, REPLICA: place.replica}
        return not self.where or all(
            self.where.allows(key, [name] if name else []) for key, name in named.items()
        )

    def has(self, one: Try) -> bool:
        return self.meets(one.start, one.end) and self.has_place(one)

    def meets(self, start: int, end: int) -> bool:
        if self.since is None and self.until is None:
            return True
        return (
            is_dated(start)
            and (self.since is None or end >= self.since)
            and (self.until is None or start < self.until)
        )


ALWAYS = Period()


class Occurrence(NamedTuple):
    pattern: Pattern
    time: int
    model: str | None
    trace_id: str
    template: str | None = None
    worked_next: tuple[str, ...] = ()
    fault: str | None = None
    """That of its calls. A loop's and a chain's is no part of its pattern, whose id must not change."""


@dataclass(slots=True)
class Sighting:
    """All of a session's occurrences of one pattern."""

    first: Occurrence
    place: Place
    """Of the first."""
    last_time: int = 0
    occurrences: int = 0
    tasks: int = 0
    tasks_lost: int = 0
    lost_in: str = ""
    """The trace of its first occurrence in a task that was lost."""


class TaskFacts(NamedTuple):
    """What makes tasks similar, and how this one went."""

    model: str | None
    type: str | None
    size: int
    """The binary digits in its number of calls that succeeded. Each is a chance for a harmless error."""
    used: tuple[str, ...]
    """The programs and tools that it called."""
    patterns: tuple[Pattern, ...]
    lost: bool | None
    """None where a message could not be read."""
    outcome: str
    signals: tuple[str, ...]
    failed: tuple[str, ...]
    """The programs and tools whose calls did."""
    fumbled: tuple[str, ...]
    """The shells and programs whose commands failed by the model's fault."""


@dataclass(frozen=True, slots=True)
class Troubles:
    sightings: tuple[Sighting, ...]
    tasks: tuple[TaskFacts, ...]
    visits: tuple[tuple[Place, float], ...]
    """Where and when its turns ran, in Unix seconds."""
    user: str | None
    session: str


def troubles_of(session: Session, period: Period = ALWAYS, work: Assessment | None = None) -> Troubles:
    """`work` is the session's, if that is at hand."""
    sightings: dict[Pattern, Sighting] = {}
    tasks: list[TaskFacts] = []
    tries, always = _tries_of(session), period is ALWAYS
    cut = work.tasks if work else cut_tasks(session)
    for task, outcome in zip(cut, work.endings if work else map(outcome_of, cut), strict=True):
        found = _occurrences(task) if always else _inside(_occurrences(task), period, tries)
        facts = _facts_of(task, outcome, found, period)
        if always or found or any(period.has(each) for turn in task.turns for each in turn.tries):
            tasks.append(facts)
        for each in sorted(found, key=lambda occurrence: occurrence.time):
            if (sighting := sightings.get(each.pattern)) is None:
                sighting = sightings[each.pattern] = Sighting(each, _place_of(each, tries), each.time)
            sighting.occurrences += 1
            sighting.last_time = max(sighting.last_time, each.time)
            if facts.lost:
                sighting.lost_in = sighting.lost_in or each.trace_id
        for pattern in facts.patterns:
            sightings[pattern].tasks += 1
            sightings[pattern].tasks_lost += bool(facts.lost)
    visits = tuple((Place.of(each), each.start / SECOND) for each in tries if always or period.has(each))
    user = None if not session.user or is_placeholder(session.user) else session.user
    return Troubles(tuple(sightings.values()), tuple(tasks), visits, user, session.id)


def _facts_of(task: Task, outcome: Outcome | None, found: list[Occurrence], period: Period) -> TaskFacts:
    calls, first = [call for turn in task.turns for call in turn.tools], task.turns[0]
    inside = calls if period is ALWAYS else [call for call in calls if period.meets(call.start, call.start)]
    failed = [call for call in calls if call.status != "ok"]
    return TaskFacts(
        first.model,
        first.task_type,
        (len(calls) - len(failed)).bit_length(),
        tuple(sorted({name_of(call) or "" for call in inside})),
        tuple(dict.fromkeys(each.pattern for each in found)),
        outcome.lost if outcome else None,
        outcome.name if outcome else "unknown",
        tuple(sorted(signals_of(task))),
        _names(filter(is_trouble, failed)) if failed else (),
        _names(call for call in failed if call.shell and is_error(call)) if failed else (),
    )


def _names(calls: Iterable[ToolCall]) -> tuple[str, ...]:
    return tuple(sorted({name for call in calls for name in (call.name, call.program) if name}))


def _tries_of(session: Session) -> list[Try]:
    return sorted([each for turn in session.turns for each in turn.tries], key=_START)


def _place_of(occurrence: Occurrence, tries: list[Try]) -> Place:
    """That of the try in whose trace it happened, or else of the last that had begun."""
    begun = max(1, bisect_right(tries, occurrence.time, key=_START))
    latest = tries[max(0, begun - _OVERLAPPING) : begun][::-1]
    own = next((each for each in latest if each.trace_id == occurrence.trace_id), latest[0])
    # Traffic is counted in turns, which say nothing of a sub-agent's model. A call's title has its own.
    if own.model != occurrence.model or occurrence.pattern.source == "model_call":
        return Place(own.replica, own.release)
    return Place.of(own)


def is_lost(task: Task) -> bool:
    return (outcome := outcome_of(task)) is not None and outcome.lost


def tasks_with_occurrences(
    session: Session, period: Period = ALWAYS
) -> Iterator[tuple[Task, list[Occurrence]]]:
    """Every task, with the occurrences whose own time and place are in the period."""
    tries = _tries_of(session) if period.where else []
    for task in cut_tasks(session):
        yield task, _inside(_occurrences(task), period, tries)


def _inside(found: list[Occurrence], period: Period, tries: list[Try]) -> list[Occurrence]:
    found = [each for each in found if period.meets(each.time, each.time)]
    return [each for each in found if period.has_place(_place_of(each, tries))] if period.where else found


def _occurrences(task: Task) -> list[Occurrence]:
    found = [*_corrections(task), *_raised(task)]
    for calls in threads([call for turn in task.turns for call in turn.tools if call.status != "cancelled"]):
        found += _repeats(calls)
        if [call for call in calls if call.status != "ok"]:
            found += _errors(calls)
            found += _retries(calls)
            found += [_at(call, Pattern("loop", program=name_of(call))) for call in looping(calls)]
    return found


def _at(call: ToolCall, pattern: Pattern, worked_next: tuple[str, ...] = ()) -> Occurrence:
    return Occurrence(
        pattern,
        call.start,
        call.model,
        call.trace_id,
        call.template,
        worked_next,
        pattern_of(call).fault if call.status == "error" else None,
    )


def _raised(task: Task) -> Iterator[Occurrence]:
    """Whether the provider or the agent's own code raised, no prompt can mend it."""
    for turn in task.turns:
        for each in turn.tries if turn.merged_tries or turn.status == "error" else ():
            if each.status == "error":
                pattern = Pattern("turn", RAISED, "environment", template=each.error_type)
                yield Occurrence(pattern, each.end, each.model, each.trace_id, pattern.template)
        for request in turn.requests:
            if request.failed:
                model = request.model or turn.model
                pattern = Pattern("model_call", RAISED, "environment", model, request.error_type)
                yield Occurrence(pattern, request.end, pattern.program, turn.trace_id, pattern.template)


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
