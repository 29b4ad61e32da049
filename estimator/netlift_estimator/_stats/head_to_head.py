"""One arm against another, on the sessions that could have got either."""

from dataclasses import replace
from math import sqrt

import numpy as np

from netlift_estimator._stats.comparison import Comparison, compare
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal
from netlift_estimator._stats.scores import Fit


def pair_up(
    fit: Fit, first: int, second: int, trigger: int | None = None
) -> tuple[Comparison | None, dict[int, Refusal]]:
    """Compares two arms where both were eligible, so no third arm and no chain can move the result."""
    arms = [first, second]
    pair, refusals = compare(fit, arms, trigger)
    if refusals:
        return None, refusals
    chances = fit.chances
    shared = chances.eligible[:, first] & chances.eligible[:, second]
    if shared.all():
        return pair, {}
    narrowed = replace(chances, eligible=chances.eligible & shared[:, None], weight=chances.weight * shared)
    pair, refusals = compare(replace(fit, chances=narrowed), arms, trigger)
    if refusals:
        # Each arm passed on all its sessions, so it is the shared ones that are too few.
        return None, dict.fromkeys(refusals, Refusal("no_shared_period", limit=MIN_SESSIONS))
    return pair, {}


def robustness_value(pair: Comparison, outcome: int, gap: float) -> float:
    """The share of the remaining variation, in both outcome and assignment, that could erase `gap`.

    (sqrt(g^4 + 4 g^2) - g^2) / 2, with g = |gap| / sqrt(mean (Y - m)^2 x mean (1/p(a) + 1/p(b))).
    """
    study, rows = pair.fit.study, pair.rows
    errors, predicted = np.zeros(len(rows)), pair.fit.predictions(outcome, pair.arms)[rows]
    for at, arm in enumerate(pair.arms):
        got = study.arm[rows] == arm
        errors[got] = (study.outcomes[rows, outcome] - predicted[:, at])[got]
    importance = study.importance[rows]
    inverse = (1 / pair.fit.chances.probability[:, pair.arms][rows]).sum(axis=1)
    unexplained = np.average(errors**2, weights=importance * np.isin(study.arm[rows], pair.arms))
    noise = float(unexplained * np.average(inverse, weights=importance))
    # The same value, in a form that holds when nothing is left unexplained.
    return 2 * abs(gap) / (abs(gap) + sqrt(gap**2 + 4 * noise)) if gap else 0.0
