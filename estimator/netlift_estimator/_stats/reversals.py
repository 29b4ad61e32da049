"""Leads that the latest sessions, or those that two arms shared, clearly contradict."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.special import stdtrit

from netlift_estimator._stats.comparison import MIN_SHARED_SESSIONS, Comparison
from netlift_estimator._stats.study import Floats, Ints, Mask, effective_size, effective_users

LATEST = (1 / 4, 1 / 16, 1 / 64)
"""Shares of the sessions. A change is found once it covers about one of them."""
ALPHA = 0.001
"""Over all pairs and parts."""


def reversals(comparison: Comparison, outcome: int) -> Floats:
    """[a, b]: how far a's lead over b lies above their gap in a part where b leads, if beyond chance.

    A part is the latest sessions or, in a chained comparison, all. Only those count that could have got
    either arm.
    """
    effect, scores = comparison.effect(outcome).value, comparison.scores(outcome)
    study, weight, count = comparison.fit.study, comparison.fit.weight, len(comparison.arms)
    eligible = comparison.fit.chances.eligible.T[comparison.arms].take(comparison.rows, axis=1).T
    found, parts = np.zeros((count, count)), list(_parts(comparison))
    leads = np.argwhere(effect[:, None] > effect).tolist()
    spread = cache(partial(_spread, scores, eligible))
    for part in parts:
        # [a, b]: the sum of a's scores where b was eligible too.
        offered = eligible.T.take(part, axis=1)
        sums = (scores.take(part, axis=0).T * offered * study.importance[comparison.rows[part]]) @ offered.T
        for first, second in leads:
            if sums[first, second] >= sums[second, first]:
                continue
            shared = part[eligible[part, first] & eligible[part, second]]
            rows, gaps = comparison.rows[shared], scores[shared, first] - scores[shared, second]
            importance, user = study.importance[rows], study.user[rows]
            got = [study.arm[rows] == comparison.arms[at] for at in (first, second)]
            users = min(effective_users(user[each], weight[rows][each]) for each in got)
            if min(each.sum() for each in got) < MIN_SHARED_SESSIONS or users < 2:
                continue
            gap = np.average(gaps, weights=importance)
            influence = importance * (gaps - gap) / importance.sum()
            error = max(np.linalg.norm(influence), np.linalg.norm(np.bincount(user, influence)))
            # A rare outcome may happen not to vary in a short part.
            error = max(error, spread(first, second) / np.sqrt(effective_size(importance)))
            excess = effect[first] - effect[second] - gap
            if excess > stdtrit(users - 1, 1 - ALPHA / (len(leads) * len(parts))) * error:
                found[first, second] = max(found[first, second], excess)
    return found


def _spread(scores: Floats, eligible: Mask, first: int, second: int) -> float:
    return float((scores[:, first] - scores[:, second])[eligible[:, first] & eligible[:, second]].std())


def _parts(comparison: Comparison) -> Iterator[Ints]:
    time = comparison.fit.study.time[comparison.rows]
    if comparison.chained:
        yield np.arange(len(time))
    if len(dated := time[~np.isnan(time)]):
        for start in np.unique(np.quantile(dated, 1 - np.array(LATEST), method="lower")):
            yield np.flatnonzero(time >= start)
