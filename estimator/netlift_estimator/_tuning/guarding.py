"""The scheduler's look at a ramp. It keeps no counts: the window's sessions give the same after a restart."""

from dataclasses import astuple

import numpy as np

from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.deployment import PRODUCTION
from netlift_estimator._model.metric import Difference, Metric
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.table import Floats
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT, cost
from netlift_estimator._outcomes.tallies import Ending
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._stats.ramp import Traffic, judge_ramp
from netlift_estimator._tuning import rollouts
from netlift_estimator._tuning.changes import Moment
from netlift_estimator._tuning.history import History, Ramp, Rollout
from netlift_estimator._tuning.views import in_words

_MOST_TOOLS = 20
_UNHEARD = 50
"""Sessions without the weights, before that is taken for a fault."""


def guard(history: History, rollout: Rollout, rows: Rows, sessions: Scores, at: Moment) -> None:
    if (ramp := rollout.running) is None or not _in_its_environment(history, rollout, ramp, rows, at):
        return
    since = sessions.take(sessions.of_agent(rollout.agent) & (sessions.start / SECOND >= ramp.begins))
    drawn = since.take(since.arms(rollout.component).where(lambda each: 0 < _chance(each, ramp) < 1))
    metric, share = _guarded(rows), ramp.steps[ramp.step]
    traffic = _traffic(drawn, rollout, ramp, _outcomes(rows, rollout.agent, metric, drawn))
    found = judge_ramp(traffic, share, ramp.steps[ramp.step + 1], ramp.margin, ramp.cost_margin)
    ramp.sessions, ramp.gap = found.sessions, Difference(*astuple(found.gap)) if found.gap else None
    ramp.reason = found.reason + f" That is in {metric.title.lower()}." * (
        metric.name != NET_IMPROVEMENT.name and found.gap is not None
    )
    if found.verdict == "roll back":
        rollouts.log(history, rollout, str(rollouts.roll_back(rollout, ramp.reason, at)), ramp.reason, at)
    elif found.verdict == "grow" and not ramp.paused:
        ramp.step += 1
        rollouts.give(rollout, ramp.shares(), at)
        if ramp.step == len(ramp.steps) - 1:
            rollouts.end(ramp, "promoted", ramp.reason, at)
        rollouts.log(history, rollout, f"Ramped to {in_words(rollout.shares)}", ramp.reason, at)
    elif len(since) >= _UNHEARD and not np.isclose(traffic.chance[:, None], ramp.steps, atol=1e-4).any():
        ramp.reason = (
            "No session has been drawn with these weights. Check that the agent has init(prompts=SERVICE), "
            f"and that it lists {ramp.challenger} in netlift.assign."
        )


def _in_its_environment(history: History, rollout: Rollout, ramp: Ramp, rows: Rows, at: Moment) -> bool:
    """Weights hold in every environment, so production's sessions decide as soon as there are any."""
    present = rows.environments.get(rollout.agent)
    if ramp.environment == present:
        return True
    if ramp.environment == PRODUCTION or rollout.agent not in rows.environments:
        return False
    ramp.environment, grown, ramp.step = present, ramp.step, 0
    if grown:
        rollouts.give(rollout, ramp.shares(), at)
        why = "The sessions now come from another environment."
        rollouts.log(history, rollout, f"Began again at {in_words(rollout.shares)}", why, at)
    return True


def _chance(drawn: Assignment | None, ramp: Ramp) -> float:
    return (drawn.probabilities or {}).get(ramp.challenger, 0) if drawn else 0


def _guarded(rows: Rows) -> Metric:
    """The headline if each session has its own share of it, which a margin in points needs."""
    metric = rows.question.metric
    fits = metric and metric.unit == "ratio" and metric.better and metric.per is None and metric.less is None
    return metric if metric and fits else NET_IMPROVEMENT


def _outcomes(rows: Rows, agent: str, metric: Metric, sessions: Scores) -> Floats:
    """NaN until the horizon, or the outcome's wait, is over."""
    known: dict[str, float] = {}
    for table in (each for each in rows.tables if each.agent == agent):
        known = dict(zip(table.id, np.where(table.young, np.nan, table.outcome(metric.outcome)), strict=True))
    return np.array([metric.sign * known.get(id, np.nan) for id in sessions.id.tolist()], float)


def _traffic(sessions: Scores, rollout: Rollout, ramp: Ramp, outcome: Floats) -> Traffic:
    arms, people = sessions.arms(rollout.component), sessions.people()
    user = np.unique(people, return_inverse=True)[1]
    chances = arms.merged(lambda each: _chance(each, ramp))
    # A user who keeps an arm is one draw at each step, by the first session that has a result.
    keeps, known = arms.where(lambda each: each and each.unit == "user"), np.flatnonzero(~np.isnan(outcome))
    draws = np.where(keeps, user * len(chances.values) + chances.codes, -1 - np.arange(len(user)))
    return Traffic(
        arms.where(lambda each: each and each.arm == ramp.challenger),
        np.array(chances.tolist(), float),
        user,
        np.isin(np.arange(len(sessions)), known[np.unique(draws[known], return_index=True)[1]]),
        outcome,
        np.where(np.isnan(outcome), np.nan, sessions.outcome(cost.outcome)),
        _failures(sessions),
    )


def _failures(sessions: Scores) -> dict[str, Floats]:
    """For the commonest tools. Young sessions count, as harm must not go on for the length of the horizon."""
    listed = sessions.tallies
    tallies = listed.items
    tools = tallies.ending.merged(
        lambda each: str(each.tool) if isinstance(each, Ending) and each.watch == "tool" else None
    )
    failed = tallies.ending.where(lambda each: isinstance(each, Ending) and each.failed)
    calls = {tool: (items, listed.owners(items)) for tool, items in tools.groups() if tool is not None}
    found = {}
    for tool in commonest_first({tool: len(np.unique(rows)) for tool, (_, rows) in calls.items()})[
        :_MOST_TOOLS
    ]:
        items, rows = calls[tool]
        ran, failures = (
            np.bincount(rows, tallies.count[items] * each, len(sessions)) for each in (1, failed[items])
        )
        found[tool] = failures / np.where(ran > 0, ran, np.nan)
    return found
