"""How closely session scores follow a true outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Scored(NamedTuple):
    owner: str
    labelled: float
    score: float


class Agreement(NamedTuple):
    sessions: int
    correlation: float
    lower: float
    upper: float
    """Of a 95% interval from drawing whole owners."""
    mean: float
    labelled_mean: float


def agreement(rows: Sequence[Scored], draws: int = 1000) -> Agreement:
    pairs = np.array([(row.score, row.labelled) for row in rows])
    owners = np.array([row.owner for row in rows])
    groups = [pairs[owners == owner] for owner in np.unique(owners)]
    picks = np.random.default_rng(0).integers(len(groups), size=(draws, len(groups)))
    drawn = [np.concatenate([groups[at] for at in pick]) for pick in picks]
    spread = [np.corrcoef(sample.T)[0, 1] for sample in drawn if np.ptp(sample, axis=0).all()]
    lower, upper = np.percentile(spread, [2.5, 97.5])
    return Agreement(len(rows), np.corrcoef(pairs.T)[0, 1], lower, upper, *pairs.mean(axis=0))


def agreement_row(title: str, rows: Sequence[Scored]) -> str:
    found = agreement(rows)
    interval = f"{found.correlation:.2f} ({found.lower:.2f} to {found.upper:.2f})"
    return f"| {title} | {found.sessions} | {interval} | {found.mean:.2f} | {found.labelled_mean:.2f} |"
