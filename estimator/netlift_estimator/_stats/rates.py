"""Plain rates with intervals. They describe an arm's own sessions and adjust for nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from netlift_estimator._stats.study import Floats, Ints, effective_size, effective_users

FEWEST_CLUSTERS = 5
IMAGINED = 2
"""Sessions imagined at either end of the scale, as in Agresti and Coull's interval."""


@dataclass(frozen=True, slots=True)
class Rate:
    value: float
    lower: float
    upper: float
    these_users_only: bool = False
    """Too few users to tell how users differ, so the interval speaks of their sessions alone."""


def plain_rate(amount: Floats, per: Floats, user: Ints, scale: tuple[float, float] = (0.0, 1.0)) -> Rate:
    """sum(amount) / sum(per), for `per` above 0 and rates that lie within `scale`.

    The variance is the larger of the session-level and the user-clustered one. The imagined sessions
    keep the interval open on a tiny or constant sample, and fade as real ones accrue. The cost grows with
    the highest number in `user`.
    """
    low, high = scale
    whole, base = float(amount.sum()), float(per.sum())
    value, typical = whole / base, base / len(per)
    total = base + 2 * IMAGINED * typical
    centre = (whole + IMAGINED * typical * (low + high)) / total
    residual = amount - centre * per
    squares, units = residual @ residual, effective_size(per)

    users = effective_users(user, per)
    clustered = round(users, 6) >= FEWEST_CLUSTERS
    if clustered:
        by_user = np.bincount(user, residual)
        squares, units = max(squares, by_user @ by_user * users / (users - 1)), users
    squares += IMAGINED * typical**2 * ((centre - low) ** 2 + (high - centre) ** 2)
    # The imagined sessions steady the variance only as far as real units are single sessions.
    freedom = units - 1 + 2 * IMAGINED * units / len(per)
    margin = stdtrit(freedom, 0.975) * sqrt(squares) / total
    return Rate(
        value,
        min(value, max(low, float(centre - margin))),
        max(value, min(high, float(centre + margin))),
        these_users_only=not clustered and bool(np.bincount(user).max() > 1),
    )


def plain_gaps(rates: dict[int, Rate], reference: Collection[int]) -> dict[int, Rate]:
    """Each rate minus the equal-weight mean of the `reference` rates.

    Each limit adds in squares the distances to those limits of the parts that push the same way
    (Zou and Donner's MOVER). Users who span arms make this err on the wide side.
    """
    share = 1 / len(reference)
    mean = share * sum(rates[arm].value for arm in reference)
    below = {arm: (rate.value - rate.lower) ** 2 for arm, rate in rates.items()}
    above = {arm: (rate.upper - rate.value) ** 2 for arm, rate in rates.items()}
    all_below, all_above = (sum(side[arm] for arm in reference) for side in (below, above))
    members = set(reference)
    gaps = {}
    for arm, rate in rates.items():
        if members == {arm}:
            # It is the average, and a gap of exactly zero would pass for a finding.
            continue
        inside = arm in members
        own = (1 - share * inside) ** 2
        gap = rate.value - mean
        gaps[arm] = Rate(
            gap,
            gap - sqrt(own * below[arm] + share**2 * (all_above - inside * above[arm])),
            gap + sqrt(own * above[arm] + share**2 * (all_below - inside * below[arm])),
            rate.these_users_only,
        )
    return gaps
