"""A person's orders about the weights of a component's arms."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import field

from netlift._shared.privacy import identifier
from netlift._shared.variants import COMPONENT, period_at
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.experiment import Decision, LoggedChange
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._stats.ramp import STEPS
from netlift_estimator._tuning.changes import Moment, Order, add_period
from netlift_estimator._tuning.history import History, Ramp, Rollout
from netlift_estimator._tuning.views import RolloutStatus, in_words, periods_of, rollout_status

Action = Literal["set", "ramp", "pause", "resume", "rollback", "clear"]

_MOST_ARMS = 50
_LATEST = 2000
"""The sessions of a component that tell which arms the code has."""


class Lottery(NamedTuple):
    """What the latest sessions say of one `assign`."""

    draws: list[tuple[float, Mapping[str, float]]]
    """Each session's start and probabilities, the latest first."""
    arms: set[str]
    environment: str | None


Lotteries = Mapping[tuple[str, str], Lottery]


class RolloutOrder(Order, frozen=True):
    component: str
    weights: dict[str, float] = field(default_factory=dict)
    challenger: str = ""
    steps: Sequence[float] = STEPS
    margin: float = 0.03
    cost_margin: float = 0.1
    unseen: bool = False
    """Allows arms that no session has listed."""
    again: bool = False
    """Allows a challenger whose last ramp was rolled back."""


@dataclass(frozen=True, slots=True)
class Ordered:
    done: str
    rollout: RolloutStatus


def lotteries(sessions: Scores, environments: Mapping[str, str | None]) -> Lotteries:
    """By agent and component. `sessions` are in order of their start."""
    found: dict[tuple[str, str], Lottery] = {}
    newest_first = sessions.take(np.arange(len(sessions))[::-1])
    columns = newest_first.agent.tolist(), newest_first.start.tolist(), newest_first.assignments.tolist()
    for agent, start, assignments in zip(*columns, strict=True):
        for component, drawn in assignments:
            if drawn.probabilities:
                own = found.setdefault((agent, component), Lottery([], set(), environments.get(agent)))
                if len(own.draws) < _LATEST:
                    own.draws.append((start / SECOND, drawn.probabilities))
                    own.arms.update(drawn.probabilities)
    return found


def carry_out(history: History, action: Action, asked: RolloutOrder, seen: Lotteries, at: Moment) -> Ordered:
    """An order that is given twice changes nothing the second time."""
    rollout = _rollout(history, asked, seen, begins=action in ("set", "ramp"))
    lottery = seen.get((rollout.agent, rollout.component))
    if action == "set":
        _check_arms(list(asked.weights), lottery, asked)
        what = _set(rollout, _shares(asked.weights), at)
    elif action == "clear":
        what = _set(rollout, {}, at)
    elif action == "ramp":
        _check_arms([asked.challenger], lottery, asked)
        what = _ramp(rollout, asked, lottery, at)
    elif action == "rollback":
        what = roll_back(rollout, "Rolled back on request.", at)
    else:
        what = _pause(rollout, paused=action == "pause")
    if what:
        log(history, rollout, what, at.why or "On request.", at)
        history.rollouts += [rollout] * (rollout not in history.rollouts)
    return Ordered(f"{what}." if what else "That is so already.", rollout_status(history, rollout))


def log(history: History, rollout: Rollout, what: str, why: str, at: Moment) -> None:
    history.changes.append(LoggedChange(at.now, rollout.agent, rollout.component, what, at.who, why))


def give(rollout: Rollout, shares: dict[str, float], at: Moment) -> None:
    """To the sessions that begin once every worker has heard of it."""
    add_period(rollout.periods, f"rollout-{len(rollout.periods) + 1}", shares, at)


def end(ramp: Ramp, decision: Decision, reason: str, at: Moment) -> None:
    ramp.decision, ramp.reason, ramp.ended = decision, reason, at.now


def roll_back(rollout: Rollout, reason: str, at: Moment) -> str | None:
    if rollout.before is None:
        return None
    ramp = next(iter(rollout.ramps[-1:]), None)
    if ramp and (
        ramp.decision == "running" or (ramp.decision == "promoted" and ramp.shares() == rollout.shares)
    ):
        end(ramp, "rolled_back", reason, at)
    give(rollout, rollout.before, at)
    rollout.before = None
    return f"Rolled back to {in_words(rollout.shares)}"


def _rollout(history: History, asked: RolloutOrder, seen: Lotteries, *, begins: bool) -> Rollout:
    component = asked.component
    if not component or identifier(component, 64) != component or component.startswith(COMPONENT):
        raise InputError(
            "Name the component as netlift.assign has it, such as model. Prompts go through `netlift tune`."
        )
    stored = {(each.agent, each.component): each for each in history.rollouts}
    known = {*stored, *(seen if begins else ())}
    agents = sorted(agent for agent, name in known if name == component and asked.agent in (None, agent))
    if len(agents) > 1:
        raise InputError(
            f"Several agents have {component}. Choose one with --agent: {', '.join(agents[:10])}."
        )
    if not agents and not begins:
        raise InputError(f"There is no rollout of {component}. `netlift rollout status` lists them.")
    if not agents and not (asked.agent and asked.unseen):
        raise InputError(
            f"No session in the window has drawn a {component} with netlift.assign. If one is about to, "
            "add --agent NAME and --unseen."
        )
    key = agents[0] if agents else identifier(asked.agent), component
    return stored.get(key) or Rollout(*key)


def _check_arms(arms: list[str], lottery: Lottery | None, asked: RolloutOrder) -> None:
    """An agent passes over weights that name an arm which its code lacks."""
    if not 0 < len(arms) <= _MOST_ARMS or any(not arm or identifier(arm) != arm for arm in arms):
        raise InputError(f"Name from 1 to {_MOST_ARMS} arms, each in at most 200 characters.")
    if lottery and not asked.unseen and (unknown := sorted(set(arms) - lottery.arms)):
        raise InputError(
            f"The latest sessions list the arms {', '.join(sorted(lottery.arms))}, and not {unknown[0]}. "
            "Give it a weight of 0 in netlift.assign, or add --unseen if the agent knows it."
        )


def _shares(weights: Mapping[str, float]) -> dict[str, float]:
    if not (0 < (total := sum(weights.values())) < math.inf and min(weights.values()) >= 0):
        raise InputError("Weights are numbers of 0 or more, and one must be above 0.")
    return {arm: share for arm, weight in weights.items() if (share := weight / total)}


def _set(rollout: Rollout, shares: dict[str, float], at: Moment) -> str | None:
    if ramp := rollout.running:
        end(ramp, "stopped", "Weights were set by hand in its place.", at)
    elif shares == rollout.shares:
        return None
    # Not to a step of the ramp, which would then have no guard.
    rollout.before = ramp.base if ramp else rollout.shares
    give(rollout, shares, at)
    return f"Set to {in_words(shares)}"


def _ramp(rollout: Rollout, asked: RolloutOrder, lottery: Lottery | None, at: Moment) -> str | None:
    steps = list(asked.steps)
    if not (
        1 < len(steps) <= 20
        and all(low < high for low, high in pairwise([0.0099, *steps]))
        and steps[-1] <= 1
    ):
        raise InputError("A ramp has 2 to 20 steps, which rise from at least 1% to at most 100%.")
    if not (0 < asked.margin < 1 and asked.cost_margin >= 0 and math.isfinite(asked.cost_margin)):
        raise InputError("The margin must lie between 0 and 100 points, and the cost margin be 0 or more.")
    if last := next(iter(rollout.ramps[-1:]), None):
        plan = asked.challenger, steps, asked.margin, asked.cost_margin
        is_repeat = (last.challenger, last.steps, last.margin, last.cost_margin) == plan
        if is_repeat and last.decision in ("running", "promoted") and last.shares() == rollout.shares:
            return None
        if last.decision == "running":
            raise InputError(
                f"The ramp of {last.challenger} is under way. Roll it back, or set weights, first."
            )
    tried = next((each for each in reversed(rollout.ramps) if each.challenger == asked.challenger), None)
    if tried and tried.decision == "rolled_back" and not asked.again:
        raise InputError(f"Its last ramp was rolled back. {tried.reason} Add --again to try it once more.")
    current = rollout.shares or _weights_in_code(rollout, lottery)
    if not (others := {arm: share for arm, share in current.items() if share and arm != asked.challenger}):
        raise InputError(
            f"No other arm is known to have traffic for {asked.challenger} to take. Set weights first."
        )
    ramp = Ramp(
        asked.challenger,
        _shares(others),
        steps,
        asked.margin,
        asked.cost_margin,
        id=f"ramp-{len(rollout.ramps) + 1}-{secrets.token_hex(2)}",
        begins=0,
        environment=lottery.environment if lottery else None,
    )
    give(rollout, ramp.shares(), at)
    ramp.begins, rollout.before = rollout.periods[-1].begins, ramp.base
    rollout.ramps.append(ramp)
    return f"Began to ramp {ramp.challenger}, at {in_words(rollout.shares)}"


def _weights_in_code(rollout: Rollout, lottery: Lottery | None) -> Mapping[str, float]:
    """Those of the latest session that no rollout had a hand in."""
    periods = periods_of(rollout)
    given = [each.shares for each in periods if each.shares]
    for start, chances in lottery.draws if lottery else ():
        # One that began just after a rollout's end may have been drawn just before it.
        is_late = (
            bool(periods) and start >= periods[0].start and {k: v for k, v in chances.items() if v} in given
        )
        if not (is_late or ((period := period_at(periods, start)) and period.shares)):
            return chances
    return {}


def _pause(rollout: Rollout, *, paused: bool) -> str | None:
    if (ramp := rollout.running) is None:
        raise InputError(f"No ramp of {rollout.component} is under way.")
    if ramp.paused == paused:
        return None
    ramp.paused = paused
    return f"{'Paused' if paused else 'Resumed'} the ramp of {ramp.challenger} at {ramp.steps[ramp.step]:.0%}"
