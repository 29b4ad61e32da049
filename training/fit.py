"""Fits the model. Its settings were chosen by log loss on held-out owners, without the report owners."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from sklearn.linear_model import LogisticRegression

from netlift._shared.signals import rules
from netlift._shared.signals.dictionary import built_in
from netlift._shared.signals.features import Features
from netlift._shared.signals.model import HEADS, Model, packed
from netlift._shared.signals.prose import read_prose
from training import metrics
from training.rows import LABELS, Row, truth

Floats = NDArray[np.float64]
Feature = tuple[str, str]
"""A group and a name."""

_STRENGTH = 0.35
# Multiples of that. Rare heads have few, telling words, and a new task has hardly any.
_LOOSER = {"confirm": 2, "praise": 2, "positive": 2, "accept": 2, "new_task": 0.6}
# A feature is fitted at this multiple of its value: the smaller, the tighter the penalty holds it.
_SCALES = {"words": 0.2, "opening": 0.65, "cues": 0.35}
_PHRASE_SCALE = 1.0
_FEWEST_ROWS = {"words": 3, "opening": 2, "cues": 2}
_ROWS_OF_AN_OWNER = 300
# At the solver's default, the weights differ with the processor's arithmetic.
_TOLERANCE = 1e-8


@cache
def features(row: Row) -> Features:
    return rules.read(read_prose(row.text), row.previous, built_in()).features


def fit(rows: Sequence[Row]) -> bytes:
    """The contents of a weights file."""
    scales = _scales(rows)
    matrix, weights = _design(rows, scales), row_weights(rows)
    regressions = []
    for head, target in zip(HEADS, metrics.heads(truth(rows)).T, strict=True):
        kept = labelled_for(head, rows)
        regression = LogisticRegression(
            C=_STRENGTH * _LOOSER.get(head, 1),
            solver="liblinear",
            intercept_scaling=5,
            tol=_TOLERANCE,
            random_state=0,
        )
        regressions.append(regression.fit(matrix[kept], target[kept], sample_weight=weights[kept]))
    found = np.array([regression.coef_[0, : len(scales)] for regression in regressions]) * [*scales.values()]
    return packed(
        [regression.intercept_[0] for regression in regressions],
        dict(zip(scales, found.T.tolist(), strict=True)),
    )


def labelled_for(head: str, rows: Sequence[Row]) -> metrics.Flags:
    return np.array([head != "accept" or row.sampling not in ("earlier", "enriched") for row in rows])


def row_weights(rows: Sequence[Row]) -> Floats:
    """Less for each row of an owner with very many, lest the model learn that one's habits."""
    sizes = Counter(row.owner for row in rows)
    return np.array([min(1, _ROWS_OF_AN_OWNER / sizes[row.owner]) ** 0.5 if row.owner else 1 for row in rows])


def sampling_columns(rows: Sequence[Row]) -> Floats:
    """Rows that are not the scored kind have rates of their own, which these columns take up."""
    ways = ("extra", "earlier", "enriched", "written")
    return np.array([[row.sampling == way for way in ways] for row in rows], dtype=float)


def fold_models(rows: Sequence[Row], folds: NDArray[np.int64]) -> dict[int, Model]:
    """For each fold, a model that saw none of its rows."""
    return {
        fold: Model(fit([row for row, place in zip(rows, folds, strict=True) if place != fold]))
        for fold in sorted(set(folds.tolist()) - {-1})
    }


def out_of_fold(rows: Sequence[Row], folds: NDArray[np.int64]) -> tuple[Floats, metrics.Flags]:
    """Probabilities (rows by HEADS) and signals (rows by LABELS). Unscored rows get NaN and none."""
    probabilities = np.full((len(rows), len(HEADS)), np.nan)
    signals = np.zeros((len(rows), len(LABELS)), dtype=bool)
    for fold, model in fold_models(rows, folds).items():
        scored = [
            index for index, row in enumerate(rows) if folds[index] == fold and row.sampling == "random"
        ]
        if scored:
            probabilities[scored], signals[scored] = predict([rows[index] for index in scored], model)
    return probabilities, signals


def predict(rows: Sequence[Row], model: Model) -> tuple[Floats, metrics.Flags]:
    return arrays([rules.verdict(read_prose(row.text), row.previous, built_in(), model) for row in rows])


def arrays(verdicts: Sequence[rules.Verdict]) -> tuple[Floats, metrics.Flags]:
    return (
        np.array([[verdict.probabilities[head] for head in HEADS] for verdict in verdicts]),
        np.array([[label in verdict.reasons for label in LABELS] for verdict in verdicts]),
    )


def _scales(rows: Sequence[Row]) -> dict[Feature, float]:
    """The features common enough to keep. A word's scale grows with its inverse document frequency."""
    counts: dict[str, Counter[str]] = {group: Counter() for group in _SCALES}
    for row in rows:
        for group, (names, _) in features(row).groups().items():
            counts[group].update(names)
    scales = {}
    for group, scale in _SCALES.items():
        for name, count in sorted(item for item in counts[group].items() if item[1] >= _FEWEST_ROWS[group]):
            if group == "cues" and name.startswith("phrase:"):
                scales[group, name] = _PHRASE_SCALE
            else:
                scales[group, name] = scale * (math.log(len(rows) / count) if group == "words" else 1)
    return scales


def _design(rows: Sequence[Row], scales: dict[Feature, float]) -> csr_matrix:
    places: dict[str, dict[str, int]] = {group: {} for group in _SCALES}
    for place, (group, name) in enumerate(scales):
        places[group][name] = place
    columns: list[int] = []
    values: list[float] = []
    starts = [0]
    for row in rows:
        for group, (names, value) in features(row).groups().items():
            known = sorted([places[group][name] for name in names if name in places[group]])
            columns += known
            values += [value] * len(known)
        starts.append(len(columns))
    scaled = np.array(values) * np.array([*scales.values()])[columns]
    matrix = csr_matrix((scaled, columns, starts), shape=(len(rows), len(scales)))
    return csr_matrix(hstack([matrix, csr_matrix(sampling_columns(rows))]))
