"""A session's outcomes: one number per column of the session table."""

from statistics import fmean

from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Session, ToolCall
from netlift_estimator._model.span import SECOND, is_dated
from netlift_estimator._outcomes.errors import commands_to_recover, is_error, looping, own_calls, unrecovered
from netlift_estimator._outcomes.messages import APPROVING, NEGATIVE, POSITIVE
from netlift_estimator._outcomes.outcomes import Outcome, outcome_of
from netlift_estimator._outcomes.steering import correction_held, turns_to_steer
from netlift_estimator._outcomes.tasks import Task, Verdict, cut_tasks

JUDGEMENTS = ("confirm", "praise", "accept", "complaint", "correction")
FALSE_ALARMS = 0.13
"""The share of harmless messages that are assumed to be misread as objections."""
FALSE_ALARM_COST = 0.25
"""What that is assumed to take from a task's score, at most."""


def score_session(session: Session, horizon: int = 0, *, commands_known: bool = True) -> SessionRow:
    """Score the first `horizon` nanoseconds of a session; 0 takes all of it.

    Without `commands_known`, nothing shows how commands ended, so they count as neither kind.
    """
    until = session.start + horizon if horizon else None
    tasks = cut_tasks(session, until)
    calls = [
        [own for own in own_calls(task) if not own[1].shell or (commands_known and own[1].ending_known)]
        for task in tasks
    ]
    left = [unrecovered(task_calls) for task_calls in calls]
    outcomes = _call_outcomes(calls, left)
    if not commands_known:
        outcomes = {name: value for name, value in outcomes.items() if name.startswith("tool_")}
    outcomes |= {
        "all_tasks": float(len(tasks)),
        "loop_tasks": float(sum(bool(looping(each)) for each in calls)),
    }
    outcomes |= _token_outcomes(tasks)
    endings = list(map(outcome_of, tasks))
    if read := {at: ending for at, ending in enumerate(endings) if ending}:
        outcomes |= _task_outcomes(list(read.values())) | _signal_outcomes([tasks[at] for at in read])
        outcomes["net_signal"] = float(sum(_net_signal(tasks[at], calls[at], left[at]) for at in read))
    if endings[0]:
        outcomes |= {"first_task_score": endings[0].score, "first_task_failed": endings[0].shortfall}
    first, last = session.turns[0], session.turns[-1]
    return SessionRow(
        agent=session.agent,
        id=session.id,
        assignments=session.assignments,
        outcomes=outcomes,
        features=first.features | session.features,
        start=session.start / SECOND if is_dated(session.start) else None,
        user=session.user,
        project=session.project,
        task_type=first.task_type,
        classifier=first.classifier,
        active_at_horizon=until is not None and last.end > until,
        task_scores=tuple(ending.score if ending else None for ending in endings),
    )


def is_abandoned(task: Task) -> bool:
    """The user left it, with no other try, at a turn that gave no answer or that they objected to."""
    last = len(task.turns) - 1
    verdicts = [verdict for verdict in task.explicit or task.mined if verdict.turn == last]
    return bool(verdicts[-1].signals & NEGATIVE) if verdicts else not task.turns[last].answered


def _task_outcomes(endings: list[Outcome]) -> dict[str, float]:
    return {
        "score": fmean([ending.score for ending in endings]),
        "clean": fmean([ending.clean for ending in endings]),
        "reworked": fmean([ending.reworked for ending in endings]),
        "failed": fmean([ending.failed for ending in endings]),
        "completion": fmean([1 - ending.failed for ending in endings]),
        "assumed": fmean([ending.assumed for ending in endings]),
        "tasks": float(len(endings)),
    }


def _signal_outcomes(tasks: list[Task]) -> dict[str, float]:
    kinds = [_kinds(task.explicit or task.mined) for task in tasks]
    steered = [turns for task in tasks if (turns := turns_to_steer(task))]
    return {
        "abandoned_tasks": float(sum(map(is_abandoned, tasks))),
        "silent": fmean([not seen for seen in kinds]),
        "approved": fmean([bool(seen) and seen <= APPROVING for seen in kinds]),
        "misreading": fmean(list(map(_at_risk, tasks))),
        **{f"{kind}_tasks": float(sum(kind in seen for seen in kinds)) for kind in JUDGEMENTS},
        **_conditional("steer", [held for task in tasks if (held := correction_held(task)) is not None]),
        "steered_tasks": float(len(steered)),
        "steer_turns": float(sum(steered)),
    }


def _at_risk(task: Task) -> float:
    """The score that a task with so many harmless messages may lose to the misreading of one."""
    harmless = 0 if task.explicit else sum(turn.signals == frozenset() for turn in task.turns[1:])
    return FALSE_ALARM_COST * (1 - (1 - FALSE_ALARMS) ** harmless)


def _net_signal(
    task: Task, calls: list[tuple[int, ToolCall]], errors_left: list[tuple[int, ToolCall]]
) -> int:
    """Each kind counts once. A shell error counts even if it was recovered, another tool's only if not."""
    kinds = _kinds(task.explicit or task.mined)
    shell = any(call.shell and is_error(call) for _, call in calls)
    other = any(not call.shell for _, call in errors_left)
    return len(kinds & POSITIVE) - len(kinds & NEGATIVE) - shell - other


def _token_outcomes(tasks: list[Task]) -> dict[str, float]:
    """A task with an uncounted answer is left out, or it would look cheap."""
    counted = [
        sum(turn.tokens or 0 for turn in task.turns)
        for task in tasks
        if any(turn.tokens for turn in task.turns)
        and all(turn.tokens is not None or not turn.answered for turn in task.turns)
    ]
    return {"tokens": float(sum(counted)), "token_tasks": float(len(counted))} if counted else {}


def _kinds(verdicts: list[Verdict]) -> set[str]:
    return {signal for verdict in verdicts for signal in verdict.signals}


def _call_outcomes(
    calls: list[list[tuple[int, ToolCall]]], left: list[list[tuple[int, ToolCall]]]
) -> dict[str, float]:
    every = [call for task_calls in calls for _, call in task_calls]
    recovered = [
        not any(call.shell for _, call in errors)
        for task_calls, errors in zip(calls, left, strict=True)
        if any(call.shell and is_error(call) for _, call in task_calls)
    ]
    commands = [call for call in every if call.shell]
    waits = [wait for task_calls in calls for wait in commands_to_recover(task_calls)]
    return {
        "commands": float(len(commands)),
        "exit_zero_commands": float(sum(call.status == "ok" and not call.exit_code for call in commands)),
        "recoveries": float(len(waits)),
        "recovery_commands": float(sum(waits)),
        **_conditional("bash", [not is_error(call) for call in commands]),
        **_conditional("tool", [not is_error(call) for call in every]),
        **_conditional("recovery", recovered),
        "tool_calls": float(len(every)),
        "tool_unknown_calls": float(sum(call.kind == "unknown_tool" for call in every)),
    }


def _conditional(name: str, successes: list[bool]) -> dict[str, float]:
    return {
        f"{name}_trigger": float(bool(successes)),
        f"{name}_success": sum(successes) / len(successes) if successes else 0.0,
    }
