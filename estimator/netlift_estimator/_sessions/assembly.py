"""One session from its records."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace

from netlift_estimator._model.ids import shown
from netlift_estimator._model.likeness import are_alike
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment, Feedback, Session, ToolCall, Try, Turn
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._readers.traces.parts import Step
from netlift_estimator._readers.traces.records import UNNAMED, ModelCall, Record
from netlift_estimator._readers.traces.registry import cures_for
from netlift_estimator._sessions.environments import first_deployment
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.model_calls import count_calls, repeated_calls
from netlift_estimator._sessions.retries import without_retries
from netlift_estimator._sessions.subagents import settle_subagents

MOST_USERS = 20
"""Of one session. A group's chat has a few."""

_NO_TURN = "Left out {n} trace(s) that hold only a side call, such as for a title, and belong to no turn."


def assemble(key: SessionKey, records: list[Record], notes: Notes) -> Session | None:
    """`records` are in time order. None where the agent did nothing that was recorded."""
    others = [record for record in records if not isinstance(record.work, ToolCall)]
    turns = _standing([record.work for record in others if isinstance(record.work, Turn)])
    feedback = [record.work for record in others if isinstance(record.work, Feedback)]
    if not turns:
        calls = [record.start for record in records if isinstance(record.work, ToolCall)]
        if not calls:
            for given in (record for record in records if isinstance(record.work, Feedback)):
                notes.add(
                    "Left out {n} feedback span(s) for sessions that were not seen.",
                    f"session {key[1]} of {key[0]}" if given.vote == "addressed" else f"session {key[1]}",
                    trace=given.trace_id,
                )
            if all(record.subagent for record in records if record.part) and (
                call := next((record for record in records if isinstance(record.part, Step)), None)
            ):
                notes.add(_NO_TURN, f"agent {key[0]}", trace=call.trace_id)
            if drawn := next((record for record in records if record.assignments), None):
                notes.add(
                    "Left out {n} session(s) that got an arm but recorded no turn. If an arm makes workers "
                    "hang or die, this flatters it.",
                    ", ".join(assignment.arm for assignment in drawn.assignments.values()),
                    trace=drawn.trace_id,
                )
            return None
        turns = [Turn("", calls[0], calls[-1], None, answered=False, human=False)]

    session = Session(*key, turns, feedback=feedback)
    session.dialects = frozenset([record.dialect for record in records]) - {""}
    session.cures = cures_for(session.dialects)
    session.named = not session.id.startswith(UNNAMED)
    delegates = _attach_work(turns, records, repeated_calls(others))
    if deployment := first_deployment(session.agent, records):
        session.environment = deployment.environment
        if not turns[0].id:
            _, turns[0].release, turns[0].replica = deployment
    _describe(session, records, notes)
    _name_models(session)
    settle_subagents(session, records, has_work=delegates)
    session.turns = without_retries(turns, session.dialects)
    return session


def _describe(session: Session, records: list[Record], notes: Notes) -> None:
    """Sets its user, project, features, arms and prompts."""
    telling = [
        each
        for each in records
        if each.user or each.features is not None or each.assignments or each.project or each.prompts
    ]
    named = [record.user for record in telling if record.user]
    session.user = named[0] if named else None
    if len(users := set(named)) > MOST_USERS:
        notes.add(
            f"{{n}} session(s) have over {MOST_USERS} users, so the id is probably shared by mistake. Each "
            "weighs as one session at most. Give each conversation its own id.",
            f"{shown(session.id)} of {session.agent} with {len(users):,}",
            trace=records[-1].trace_id,
        )
    main = []
    for record in telling:
        session.project = session.project or record.project or None
        for name, version in record.prompts.items() if record.prompts else ():
            session.prompts.setdefault(name, version)
        if not record.subagent:
            main.append(record)
    # Only the first request's features: later ones may already be the arm's doing.
    session.features = next((record.features for record in main if record.features is not None), {})
    session.assignments = _first_assignments(main, session.turns)


def _standing(turns: list[Turn]) -> list[Turn]:
    """Without those that the user rewound. Turns that all replace each other stand, as one must."""
    replaced = {id for turn in turns for id in turn.retries if id != turn.id}
    return [turn for turn in turns if turn.id not in replaced] or turns


def _attach_work(turns: list[Turn], records: list[Record], repeated: set[Record]) -> bool:
    """Says whether any call is a sub-agent's."""
    by_id = {id: turn for turn in turns for id in turn.ids}
    starts = [turn.start for turn in turns]
    calls: dict[int, list[tuple[Record, ModelCall]]] = defaultdict(list)
    delegates = False
    for record in records:
        work = record.work
        if work is None:
            continue
        turn = by_id.get(record.turn_id or "") or turns[max(0, bisect_right(starts, record.start) - 1)]
        if isinstance(work, ToolCall):
            if work.seconds is None:
                work.seconds = _seconds(record.end - record.start)
            turn.tools.append(work)
            delegates = delegates or work.subagent
        elif isinstance(work, Turn):
            work.trace_id = record.trace_id
            _, work.release, work.replica = record.deployment
        elif isinstance(work, Try):
            turn.merged_tries += (work,)
        elif isinstance(work, ModelCall):
            delegates = delegates or work.subagent
            if record in repeated:
                continue
            calls[id(turn)].append((record, work))
            if turn.model is None and not work.subagent:
                turn.model = work.model
    for turn in turns if calls else ():
        count_calls(turn, calls[id(turn)])
    return delegates


def _seconds(length: int) -> float:
    """To the microsecond. `round` is slow, and is needed only for ties and great lengths."""
    if 0 <= length < DAY and length % 1000 != 500:
        return (length + 500) // 1000 / 1e6
    return round(max(0, length) / SECOND, 6)


def _first_assignments(records: list[Record], turns: list[Turn]) -> dict[str, Assignment]:
    first: dict[str, Assignment] = {}
    for record in records:
        for component, assignment in record.assignments.items():
            if first.setdefault(component, assignment).arm != assignment.arm:
                first[component] = replace(first[component], switched=True)
        if isinstance(record.work, Turn) and record.work.model is None and "model" in record.assignments:
            record.work.model = record.assignments["model"].arm
    if "model" not in first:
        used = [
            model
            for turn in turns
            for model in (turn.model, *(call.model for call in turn.tools if not call.subagent))
            if model is not None
        ]
        if used:
            first["model"] = Assignment(used[0], switched=not all(are_alike(used[0], each) for each in used))
    return first


def _name_models(session: Session) -> None:
    """Work that names no model is the turn's, or else that of the model last in charge."""
    current = session.assignments["model"].arm if "model" in session.assignments else None
    for turn in session.turns:
        current = turn.model = turn.model or current
        for call in turn.tools:
            if call.model is None and not call.subagent:
                call.model = current
