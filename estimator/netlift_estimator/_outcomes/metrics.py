"""The built-in metrics. Estimates, reports, JSON and gauges all follow this list.

A new one is a function of an `Assessment` under `@metric`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, get_args

from netlift_estimator._model.event import UNKNOWN_TOOL
from netlift_estimator._model.metric import Group, Kind, Measure, Metric
from netlift_estimator._outcomes import measures
from netlift_estimator._outcomes.assessment import Assessment
from netlift_estimator._outcomes.messages import NEGATIVE, POSITIVE
from netlift_estimator._outcomes.task_calls import any_command
from netlift_estimator._outcomes.tasks import Task

_defined: list[Metric] = []


def metric(name: str, title: str, kind: Kind, description: str, **more: Any) -> Callable[[Measure], Metric]:
    """Defines a metric whose `amount` is the decorated function. `more` are further fields of `Metric`."""
    return lambda amount: _listed(Metric(name, title, kind, description, amount, **more))


def _listed(one: Metric) -> Metric:
    _defined.append(one)
    return one


def _share(successes: Sequence[bool]) -> float:
    return sum(successes) / len(successes) if successes else 0.0


def _share_without(errors: int, calls: int) -> float:
    return (calls - errors) / calls if calls else 0.0


@metric(
    "net_improvement",
    "Net improvement",
    "effect",
    "Expected session score under this arm minus the average of all compared arms.",
    group="headline",
)
def score(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: ending.score)


@metric(
    "task_completion",
    "Task completion",
    "level",
    "Expected share of a session's tasks that got done, cleanly or after rework.",
    group="headline",
)
def completion(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: 1 - ending.failed)


@metric(
    "bash_reliability",
    "Bash reliability",
    "conditional",
    "Share of commands that did not fail by the model's fault, in sessions that ran any.",
    base=measures.bash_trigger,
    group="headline",
)
def bash_success(work: Assessment) -> float | None:
    errors = len([call for call in work.errors if call.shell])
    return work.if_commands_known(_share_without(errors, len(work.commands)))


@metric(
    "bash_recovery",
    "Bash recovery",
    "conditional",
    "Share of tasks with a failed command in which that program later succeeded.",
    base=measures.recovery_trigger,
    group="headline",
)
def recovery_success(work: Assessment) -> float | None:
    return work.if_commands_known(_share(work.recovered))


@metric(
    "tool_reliability",
    "Tool reliability",
    "conditional",
    "Share of tool calls that did not fail by the model's fault, in sessions that made any.",
    base=measures.tool_trigger,
    group="headline",
)
def tool_success(work: Assessment) -> float | None:
    return _share_without(len(work.errors), len(work.calls)) if work.calls_known else None


@metric(
    "steerability",
    "Steerability",
    "conditional",
    "Share of corrected tasks in which the agent replied and drew no further correction or complaint.",
    base=measures.steer_trigger,
    group="headline",
)
def steer_success(work: Assessment) -> float | None:
    return work.if_read(_share(work.corrections_held))


def _signal_share(signal: str) -> None:
    def count(work: Assessment) -> float | None:
        return len([seen for seen in work.signals if signal in seen]) if work.read else None

    count.__name__ = f"{signal}_tasks"
    description = f"Share of tasks that drew the signal {signal}."
    _listed(
        Metric(
            f"{signal}_share",
            signal.capitalize(),
            "share",
            description,
            count,
            measures.tasks,
            group="signals",
            better="lower" if signal in NEGATIVE else "higher",
            adjusted=True,
        )
    )


for _signal in ("confirm", "praise", "accept", "complaint", "correction"):
    _signal_share(_signal)


@metric(
    "abandoned_share",
    "Abandoned",
    "share",
    "Share of tasks left at a turn that gave no answer or drew an objection.",
    base=measures.tasks,
    group="trouble",
    better="lower",
)
def abandoned_tasks(work: Assessment) -> float | None:
    return work.if_read(sum(map(_is_abandoned, work.read)))


def _is_abandoned(task: Task) -> bool:
    last = len(task.turns) - 1
    verdicts = [verdict for verdict in task.explicit or task.mined if verdict.turn == last]
    return bool(verdicts[-1].signals & NEGATIVE) if verdicts else not task.turns[last].answered


@metric(
    "loop_share",
    "Loops",
    "share",
    "Share of tasks in which the same call failed three times by the model's fault.",
    base=measures.all_tasks,
    group="trouble",
    better="lower",
)
def loop_tasks(work: Assessment) -> float:
    return len([calls for calls in work.task_calls if calls.loops])


@metric(
    "unknown_tool_share",
    "Unknown tools",
    "share",
    "Share of tool calls that named a tool which does not exist.",
    base=measures.tool_calls,
    group="trouble",
    better="lower",
)
def tool_unknown_calls(work: Assessment) -> float:
    return len([call for call in work.calls if call.kind == UNKNOWN_TOOL])


@metric(
    "clean_share",
    "Clean",
    "level",
    "Expected share of a session's tasks that got done with no objection.",
    group="outcomes",
)
def clean(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: ending.clean)


@metric(
    "reworked_share",
    "Reworked",
    "level",
    "Expected share of a session's tasks that got done after an objection.",
    better=None,
    group="outcomes",
)
def reworked(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: ending.reworked)


@metric(
    "failed_share",
    "Failed",
    "level",
    "Expected share of a session's tasks that did not get done.",
    better="lower",
    group="outcomes",
)
def failed(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: ending.failed)


@metric("first_task_score", "First task", "level", "Expected score of a session's first task.")
def first_task_score(work: Assessment) -> float | None:
    return work.endings[0].score if work.endings[0] else None


@metric(
    "silent_share",
    "Silent",
    "level",
    "Share of a session's tasks that drew no approval, acceptance, objection or feedback.",
    better=None,
)
def silent(work: Assessment) -> float | None:
    return work.if_read(_share([not seen for seen in work.signals]))


@metric(
    "raw_net_signal",
    "Raw net signal",
    "share",
    "Positive minus negative signals per session. It grows with the session's length.",
    unit="count",
    adjusted=True,
)
def net_signal(work: Assessment) -> float | None:
    """Each kind counts once a task. A shell error counts even if recovered, another tool's only if not."""
    total = 0
    for seen in work.signals:
        total += len(seen & POSITIVE) - len(seen & NEGATIVE)
    for ending, calls in zip(work.endings, work.task_calls, strict=True) if work.errors else ():
        if ending:
            total -= any_command(calls.errors) + any(not call.shell for call in calls.left)
    return work.if_read(total)


_listed(
    replace(
        net_signal,
        name="raw_net_signal_gap",
        title="Signal against average",
        description="Raw net signal minus the average of all arms.",
        centred=True,
        adjusted=False,
    )
)


@metric(
    "exit_zero_share",
    "Exit 0",
    "share",
    "Share of commands that exited with code 0, whoever's fault the rest were.",
    base=measures.commands,
)
def exit_zero_commands(work: Assessment) -> float | None:
    return work.if_commands_known(len([call for call in work.commands if call.exit_code == 0]))


@metric(
    "commands_to_recover",
    "Commands to recover",
    "share",
    "Mean commands from a program's failure to its success, where that came.",
    base=measures.recoveries,
    unit="count",
    least=1,
    better="lower",
)
def recovery_commands(work: Assessment) -> float | None:
    return work.if_commands_known(sum(work.commands_to_recover))


@metric(
    "turns_to_steer",
    "Turns to steer",
    "share",
    "Mean turns from a task's first correction to a reply that stood, where that came.",
    base=measures.steered_tasks,
    unit="count",
    least=1,
    better="lower",
)
def steer_turns(work: Assessment) -> float | None:
    return work.if_read(sum(work.turns_to_steer))


@metric(
    "tokens_per_task",
    "Tokens per task",
    "conditional",
    "Input and output tokens per task, in tasks that record them.",
    base=measures.token_tasks,
    unit="count",
    least=0,
    better="lower",
)
def tokens(work: Assessment) -> float | None:
    return sum(work.task_tokens) if work.task_tokens else None


@metric(
    "cost_per_session",
    "Cost per session",
    "level",
    "Expected dollars of model calls in a session, with the dearest sessions capped.",
    group="cost",
    unit="dollars",
    better="lower",
    least=0,
    capped=True,
)
def cost(work: Assessment) -> float | None:
    return work.cost


cost_per_success = _listed(
    replace(
        cost,
        name="cost_per_successful_task",
        title="Cost per successful task",
        kind="conditional",
        description="Dollars spent on all tasks, failed ones too, for each task that got done.",
        base=measures.successful_tasks,
        sunk=True,
    )
)


@metric("priced_share", "Priced", "share", "Share of sessions whose cost is known.", group="cost")
def priced(_: Assessment) -> None:
    """It is of interest only where some session has a cost, so each cohort reads it from the costs."""


@metric(
    "turn_time_median",
    "Median turn",
    "quantile",
    "Seconds from a message to the end of the agent's work on it, in the median turn.",
    group="cost",
    unit="seconds",
    better="lower",
    least=0,
    quantile=0.5,
)
def turn_time(_: Assessment) -> None:
    """A session has one for each turn, which its row holds."""


slow_turn_time = _listed(
    replace(
        turn_time,
        name="turn_time_p95",
        title="95th percentile turn",
        description="Seconds within which 95% of turns ended.",
        quantile=0.95,
    )
)


@metric(
    "switched_share", "Switched", "share", "Share of sessions that went on under another arm.", better=None
)
def switched(_: Assessment) -> None:
    """It differs from component to component, so each cohort reads it from its own assignments."""


def _companions(rate: Metric, occasion: str) -> tuple[Metric, Metric]:
    assert rate.base is not None
    trigger = Metric(
        f"{rate.name}_trigger",
        f"{rate.title}: trigger rate",
        "level",
        f"Share of sessions with {occasion}.",
        rate.base,
        group="companions",
        better=None,
    )
    unresolved = replace(
        trigger,
        name=f"{rate.name}_unresolved",
        title=f"{rate.title}: unresolved rate",
        description=f"Share of sessions with {occasion}, each weighted by the part that did not succeed.",
        less=rate.amount,
        better="lower",
    )
    return _listed(trigger), _listed(unresolved)


COMPANIONS = {
    rate.name: _companions(rate, occasion)
    for rate, occasion in (
        (bash_success, "a command"),
        (recovery_success, "a failed command"),
        (tool_success, "a tool call"),
        (steer_success, "a correction"),
    )
}
"""By conditional rate, its trigger rate and its unresolved rate. Unlike the rate itself, both are causal."""

GROUPS = {group: tuple(each for each in _defined if each.group == group) for group in get_args(Group)}
METRICS = {each.name: each for group in GROUPS.values() for each in group}
NET_IMPROVEMENT = METRICS["net_improvement"]
