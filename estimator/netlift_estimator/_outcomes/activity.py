"""Plain counts of turns and calls, charged to the model that made them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model import column
from netlift_estimator._model.column import Coded, Lists, coded
from netlift_estimator._model.likeness import are_alike
from netlift_estimator._model.results import Activity
from netlift_estimator._model.session import Assignment, Session
from netlift_estimator._outcomes.answers import Answer, StandIns, answers_of

UNKNOWN = "unknown"
_KIND = "kind:"
_ANSWERS = "answers"
_FALLBACKS = "fallbacks"
_MODEL_CALLS = "model_calls"

_Key = tuple[str, Answer | str | None, str, str]
"""Agent, model, what is counted and, for a failed call, whose fault it was or, for a fallback, who stood in.

Until `credited`, a model is given as its answer wherever another may have stood in.
"""
Work = tuple[tuple[_Key, int], ...]
"""One session's counts."""


@dataclass(frozen=True, slots=True)
class Counted:
    """The `Work` of any number of sessions."""

    key: Coded[_Key]
    count: NDArray[np.int32]

    @staticmethod
    def of(work: Sequence[tuple[_Key, int]]) -> "Counted":
        return Counted(coded(key for key, _ in work), column.counts([count for _, count in work]))

    def total(self) -> Work:
        return tuple(self.key.counts(self.count).items())


def work_of(session: Session) -> Work:
    counts: dict[_Key, int] = defaultdict(int)
    agent, arm = session.agent, session.assignments.get("model")
    for turn in session.turns:
        worker: Answer | str | None = turn.model
        for answer, _ in answers_of(turn, arm):
            counts[agent, answer, _ANSWERS, ""] += 1
            if answer.wanted == turn.model and not answer.subagent:
                worker = answer
        counts[agent, worker, "turns", ""] += turn.human
        for request in turn.requests:
            counts[agent, request.model or turn.model, _MODEL_CALLS, ""] += 1
            if request.failed:
                counts[agent, request.model or turn.model, "failed_model_calls", ""] += 1
        for call in turn.tools:
            model = worker if call.model == turn.model and not call.subagent else call.model
            counts[agent, model, "tool_calls", ""] += 1
            if call.shell:
                counts[agent, model, "commands", ""] += 1
                counts[agent, model, "exit_zero", ""] += call.exit_code == 0
                if call.status != "ok":
                    counts[agent, model, "failed", call.fault or UNKNOWN] += 1
            if call.status != "ok":
                counts[agent, model, f"{_KIND}{call.kind or UNKNOWN}", call.fault or UNKNOWN] += 1
    return tuple(counts.items())


def stand_ins_of(work: Work, aliases: Mapping[str, str]) -> dict[str, StandIns]:
    """By agent."""
    answers: dict[str, dict[Answer, int]] = {agent: {} for (agent, *_), _count in work}
    for (agent, answer, what, _), count in work:
        if what == _ANSWERS and isinstance(answer, Answer):
            answers[agent][answer] = count
    return {agent: StandIns(own, aliases) for agent, own in answers.items()}


def credited(work: Work, stand_ins: Mapping[str, StandIns]) -> Work:
    """With each answer's work charged to the model that gave it, and the fallbacks counted."""
    counts: Counter[_Key] = Counter()
    for (agent, model, what, detail), count in work:
        if not isinstance(model, Answer):
            counts[agent, model, what, detail] += count
        elif what != _ANSWERS:
            counts[agent, stand_ins[agent].of(model) or model.wanted, what, detail] += count
        else:
            counts[agent, model.wanted, what, ""] += count
            if other := stand_ins[agent].of(model):
                counts[agent, model.wanted, _FALLBACKS, other] += count
    return tuple(counts.items())


def fallback_shares(
    work: Lists[Counted], arms: Coded[Assignment | None], stand_ins: Mapping[str, StandIns]
) -> NDArray[np.float64]:
    """Each session's `fallback_share`, or NaN where that is 0."""
    keys, shares = work.items.key, np.full(len(work), np.nan)
    replaced = keys.where(
        lambda key: key[0] in stand_ins and isinstance(key[1], Answer) and stand_ins[key[0]].of(key[1])
    )
    for at in np.flatnonzero(work.any(replaced)).tolist():
        if arm := arms[at]:
            items = work.at(at)
            own = [keys.values[code] for code in keys.codes[items].tolist()]
            counted = tuple(zip(own, work.items.count[items].tolist(), strict=True))
            shares[at] = fallback_share(counted, arm.arm, stand_ins[own[0][0]]) or np.nan
    return shares


def fallback_share(work: Work, arm: str, stand_ins: StandIns) -> float:
    """Of one session's answers that were wanted of its `arm`, the share that another model gave.

    If the arm is not named as any model is, the model with the highest share counts.
    """
    wanted: Counter[str] = Counter()
    replaced: Counter[str] = Counter()
    for (_, answer, what, _), count in work:
        if what == _ANSWERS and isinstance(answer, Answer) and not answer.subagent:
            wanted[answer.wanted] += count
            replaced[answer.wanted] += count * bool(stand_ins.of(answer))
    if own := [model for model in wanted if are_alike(model, arm)]:
        return sum(replaced[model] for model in own) / sum(wanted[model] for model in own)
    return max((replaced[model] / wanted[model] for model in wanted), default=0.0)


def models_at_work(work: Work) -> set[tuple[str, str]]:
    """Each agent with each model that answered a turn, made a call or failed. `work` is `credited`."""
    return {
        (agent, model)
        for (agent, model, what, _), _count in work
        if isinstance(model, str) and what not in (_ANSWERS, _MODEL_CALLS)
    }


def count_activity(work: Work, renames: Mapping[str, Mapping[str, str]] | None = None) -> list[Activity]:
    """`work` is `credited`. `renames` gives, by agent, the name under which to count a model."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    faults: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    kinds: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    fallbacks: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (agent, model, what, detail), number in work:
        names = (renames or {}).get(agent, {})
        key = agent, names.get(model, model) if isinstance(model, str) else UNKNOWN
        if what.startswith(_KIND):
            kinds[key][detail][what.removeprefix(_KIND)] += number
        elif what == _FALLBACKS:
            fallbacks[key][names.get(detail, detail)] += number
        else:
            (faults if detail else counts)[key][detail or what] += number
    return [
        Activity(
            *key,
            turns=count["turns"],
            tool_calls=count["tool_calls"],
            commands=count["commands"],
            commands_exit_zero=count["exit_zero"],
            failed_commands=dict(sorted(faults[key].items())),
            failed_calls={fault: dict(sorted(each.items())) for fault, each in sorted(kinds[key].items())},
            model_calls=count[_MODEL_CALLS],
            failed_model_calls=count["failed_model_calls"],
            answers_wanted=count[_ANSWERS],
            fallbacks=dict(sorted(fallbacks[key].items(), key=lambda item: (-item[1], item[0]))),
        )
        for key, count in sorted(counts.items())
        if count["turns"] or count["tool_calls"] or count["failed_model_calls"] or fallbacks[key]
    ]
