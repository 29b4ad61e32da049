"""When the arms' shares of the traffic changed, read from the sessions that got them."""

import math

import numpy as np
from scipy.special import chdtri

from netlift_estimator._stats.groups import in_order_of, renumbered, run_starts
from netlift_estimator._stats.periods import live_arms
from netlift_estimator._stats.propensity import periods_of
from netlift_estimator._stats.study import Floats, Ints

MOST_STRETCHES = 100
SHORTEST_STRETCH = 50
FALSE_ALARM = 0.05
"""Shared among all the places at which a change could be."""
BURST_GAP = 50
"""A burst ends once this many sessions of others have passed."""
BURST_WEIGHT = 5
"""In sessions. A burst is one choice, however long it lasts."""
BLOCK = 25
MOST_SINGLE = 30_000
"""In a period with more sessions, a change is dated only to within the shortest stretch."""


def steady_stretches(arm: Ints, time: Floats, user: Ints) -> list[list[Ints]]:
    """For each period with the same live arms in which their shares changed, the rows between the changes.

    `time` is known throughout, and ascends.
    """
    if len(arm) < 2 * SHORTEST_STRETCH:
        return []
    place = run_starts(time)
    weight = np.minimum(1.0, BURST_WEIGHT / _burst_sizes(arm, place, user))
    found = []
    for rows in periods_of(np.arange(len(arm)), live_arms(arm, time, user, int(arm.max()) + 1)):
        if len(rows) >= 2 * SHORTEST_STRETCH and np.ptp(arm[rows]):
            together = rows[np.argsort(place[rows] * (user.max() + 1) + user[rows], kind="stable")]
            leaves = _leaves(arm[together], place[together], weight[together])
            changes = np.flatnonzero(np.diff(leaves)) + 1
            if len(changes):
                found.append(np.split(rows, changes))
    return found


def _burst_sizes(arm: Ints, place: Ints, user: Ints) -> Ints:
    """For each session, the length of the run in which its user kept working with that arm."""
    order = np.argsort(place * (arm.max() + 1) + arm, kind="stable")
    order = order[in_order_of(user[order])]
    ends = (np.diff(user[order]) != 0) | (np.diff(arm[order]) != 0) | (np.diff(place[order]) > BURST_GAP)
    burst = np.empty(len(arm), dtype=np.intp)
    burst[order] = np.concatenate([[0], np.cumsum(ends)])
    return np.bincount(burst)[burst]


def _leaves(arm: Ints, place: Ints, weight: Floats) -> Ints:
    """A tree on time alone, pruned to the cuts whose likelihood ratio is beyond chance."""
    # Importing scikit-learn takes about a second, which randomised and small studies need not pay.
    from sklearn.tree import DecisionTreeClassifier

    arm = renumbered(arm)
    deviance = chdtri(arm.max(), FALSE_ALARM / len(arm)) * _dispersion(arm, weight)
    tree = DecisionTreeClassifier(
        criterion="entropy",
        min_samples_leaf=SHORTEST_STRETCH,
        max_leaf_nodes=MOST_STRETCHES,
        ccp_alpha=deviance / (2 * math.log(2) * weight.sum()),
        random_state=0,
    )
    if len(arm) > MOST_SINGLE:
        step = renumbered(np.minimum(run_starts(place), len(arm) - SHORTEST_STRETCH) // SHORTEST_STRETCH)
        sums = np.bincount(step * (arm.max() + 1) + arm, weight)
        steps, arms = np.divmod(np.flatnonzero(sums), arm.max() + 1)
        tree.set_params(min_samples_leaf=1).fit(steps[:, None], arms, sample_weight=sums[sums > 0])
        return np.asarray(tree.apply(np.arange(step[-1] + 1)[:, None])[step])
    return np.asarray(tree.fit(place[:, None], arm, sample_weight=weight).apply(place[:, None]))


def _dispersion(arm: Ints, weight: Floats) -> float:
    """How many times more the shares vary between neighbouring blocks than independent draws would."""
    block = (np.cumsum(weight) // BLOCK).astype(np.intp)
    counts = np.zeros((block[-1] + 1, arm.max() + 1))
    np.add.at(counts, (block, arm), weight)
    steps = np.diff(counts[:-1], axis=0)
    if not len(steps):
        return BURST_WEIGHT
    expected = BLOCK * counts.sum(axis=0) / weight.sum()
    return max(1.0, float((steps**2 / (2 * expected)).sum() / (len(steps) * arm.max())))
