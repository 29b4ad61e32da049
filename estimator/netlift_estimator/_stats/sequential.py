"""An interval for a difference between two arms that stays valid however often one looks."""

from dataclasses import dataclass, field

import numpy as np

from netlift_estimator._stats.study import Floats, Ints

RHO = 250
GRAIN = 2.0**-24
"""Each x is a multiple of this. Its sums are then exact, however the sessions are batched."""


def boundary(variance: Floats | float, rho: float, alpha: float) -> Floats:
    """B = sqrt((V + rho) ln((V + rho) / (rho alpha^2))), Robbins's normal mixture.

    A sum of centred terms with running variance V ever leaves [-B, B] with probability at most alpha.
    """
    return np.asarray(np.sqrt((variance + rho) * np.log((variance + rho) / (rho * alpha**2))))


def running(start: float, steps: Floats) -> Floats:
    """The total after each step. Adding strictly in order makes a resumed total the same to the last bit."""
    return np.cumsum(np.concatenate([[start], steps]))[1:]


def earlier_in_group(group: Ints, values: Floats) -> Floats:
    """For each row, the sum of `values` over the rows of its group that come before it."""
    order = np.argsort(group, kind="stable")
    before = np.cumsum(values[order]) - values[order]
    first = np.flatnonzero(np.diff(group[order], prepend=-1))
    sums = np.empty(len(group))
    sums[order] = before - np.repeat(before[first], np.diff(first, append=len(group)))
    return sums


@dataclass(frozen=True, slots=True)
class Interval:
    value: float
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Path:
    """The estimate and its margin after each session of a batch."""

    value: Floats
    margin: Floats

    def at(self, session: int) -> Interval:
        value, margin = float(self.value[session]), float(self.margin[session])
        return Interval(value, value - margin, value + margin)


@dataclass(slots=True)
class Tally:
    """Sums of x = contrast (Y - m), where m is the arm-blind mean of earlier sessions, and 1/2 at first.

    The interval is (S +/- B(V)) / n, with S the sum of x, and V the larger of its centred sums of squares
    by session and by user. Every field is a plain JSON value.
    """

    sessions: int = 0
    outcomes: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    user_totals: list[float] = field(default_factory=list)
    user_squares: float = 0.0
    """Sum over users of total^2. The next two are of total x sessions and of sessions^2."""
    user_products: float = 0.0
    user_sizes: float = 0.0

    def add(self, contrast: Floats, outcome: Floats, user: Ints, earlier: Floats, alpha: float) -> Path:
        """Counts one or more sessions, in order.

        `contrast` is [got challenger] / p(challenger) - [got incumbent] / p(incumbent). Users are numbered
        from 0, and `earlier` is how many sessions of the same user were counted before.
        """
        sessions = running(self.sessions, np.ones(len(user)))
        outcomes = running(self.outcomes, outcome)
        expected = (0.5 + np.concatenate([[self.outcomes], outcomes[:-1]])) / sessions
        x = np.round(contrast * (outcome - expected) / GRAIN) * GRAIN

        user_totals = np.zeros(max(len(self.user_totals), int(user.max()) + 1))
        user_totals[: len(self.user_totals)] = self.user_totals
        own = user_totals[user] + earlier_in_group(user, x)
        total, squares = running(self.total, x), running(self.squares, x * x)
        user_squares = running(self.user_squares, x * (2 * own + x))
        user_products = running(self.user_products, own + x * (earlier + 1))
        user_sizes = running(self.user_sizes, 2 * earlier + 1)

        self.sessions += len(user)
        self.outcomes, self.total, self.squares = float(outcomes[-1]), float(total[-1]), float(squares[-1])
        self.user_totals = (user_totals + np.bincount(user, x, len(user_totals))).tolist()
        self.user_squares, self.user_products = float(user_squares[-1]), float(user_products[-1])
        self.user_sizes = float(user_sizes[-1])

        mean = total / sessions
        by_user = user_squares - 2 * mean * user_products + mean**2 * user_sizes
        variance = np.maximum(squares - mean * total, by_user)
        return Path(mean, boundary(variance, RHO, alpha) / sessions)
