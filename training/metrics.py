"""F1 scores of predicted signals. Arrays are rows by LABELS."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from netlift._shared.signals.model import HEADS
from training.rows import LABELS

Flags = NDArray[np.bool_]


def negative(signals: Flags) -> Flags:
    return signals[:, LABELS.index("complaint")] | signals[:, LABELS.index("correction")]


def positive(signals: Flags) -> Flags:
    return (signals[:, LABELS.index("confirm")] | signals[:, LABELS.index("praise")]) & ~negative(signals)


def heads(signals: Flags) -> Flags:
    """Rows by HEADS. As a head, `positive` is approval whether or not an objection comes with it."""
    columns = dict(zip(LABELS, signals.T, strict=True))
    columns |= {"positive": columns["confirm"] | columns["praise"], "negative": negative(signals)}
    return np.column_stack([columns[head] for head in HEADS])


def f1(true: Flags, predicted: Flags) -> float:
    """NaN where the class is neither present nor predicted."""
    total = int(true.sum() + predicted.sum())
    return 2 * int((true & predicted).sum()) / total if total else float("nan")


def scores(true: Flags, predicted: Flags) -> dict[str, float]:
    """`macro` is the mean F1 of the three polarities."""
    polarities = {
        "negative": f1(negative(true), negative(predicted)),
        "positive": f1(positive(true), positive(predicted)),
        "none": f1(~negative(true) & ~positive(true), ~negative(predicted) & ~positive(predicted)),
    }
    labels = {label: f1(true[:, column], predicted[:, column]) for column, label in enumerate(LABELS)}
    return {"macro": float(np.nanmean(list(polarities.values()))), **polarities, **labels}


def intervals(
    true: Flags, predicted: Flags, owners: Sequence[str], draws: int = 1000
) -> dict[str, tuple[float, float]]:
    """95% intervals of `scores`, from drawing whole owners with replacement."""
    groups = [np.flatnonzero(np.array(owners) == owner) for owner in sorted(set(owners))]
    rng = np.random.default_rng(0)
    drawn = []
    for _ in range(draws):
        rows = np.concatenate([groups[group] for group in rng.integers(len(groups), size=len(groups))])
        drawn.append(scores(true[rows], predicted[rows]))
    bounds = {}
    for name in drawn[0]:
        values = [draw[name] for draw in drawn if not np.isnan(draw[name])]
        low, high = np.percentile(values, [2.5, 97.5]) if values else (np.nan, np.nan)
        bounds[name] = (float(low), float(high))
    return bounds
