"""Failing tasks as JSON values, for prompt optimisers and regression sets."""

from collections.abc import Iterable, Iterator
from typing import Any

from netlift_estimator._failures.sightings import ALWAYS, Period, is_lost, tasks_with_occurrences
from netlift_estimator._model.session import Session, Turn


def failing_tasks(
    sessions: Iterable[Session],
    cluster: str | None = None,
    period: Period = ALWAYS,
) -> Iterator[dict[str, Any]]:
    """The tasks that were lost, or else all those that have the failure `cluster`.

    Of a period, those that had a failure in it or, if lost, their last turn.
    """
    for session in sessions:
        for number, (task, found) in enumerate(tasks_with_occurrences(session, period)):
            patterns = {each.pattern.id: each.pattern.title for each in found}
            lost = is_lost(task)
            last = task.turns[-1]
            if cluster in patterns if cluster else lost and (found or any(map(period.has, last.tries))):
                verdicts = task.explicit or task.mined
                yield {
                    "agent": session.agent,
                    "session": session.id,
                    "task": number,
                    "arms": {name: assignment.arm for name, assignment in session.assignments.items()},
                    "lost": lost,
                    "signals": sorted({signal for verdict in verdicts for signal in verdict.signals}),
                    "failures": [{"id": id, "title": title} for id, title in patterns.items()],
                    "turns": list(map(_turn, task.turns)),
                }


def _turn(turn: Turn) -> dict[str, Any]:
    fields = (
        "name",
        "program",
        "status",
        "exit_code",
        "fault",
        "kind",
        "template",
        "ending_known",
        "model",
        "subagent",
    )
    return {
        "text": turn.text,
        "model": turn.model,
        "status": turn.status,
        "error_type": turn.error_type,
        "trace_id": turn.trace_id or None,
        "tools": [{name: getattr(call, name) for name in fields} for call in turn.tools],
    }
