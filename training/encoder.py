"""Measures the encoder classifier beside the built-in one, and writes its head. Needs netlift[encoder].

python -m training.encoder [--vectors CACHE.npz]
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from netlift._shared.signals.model import HEADS, Model, trained
from netlift._shared.signals.prose import read_prose
from netlift_estimator._labels.encoder import head
from netlift_estimator._labels.encoder.embedding import Embedder
from netlift_estimator._labels.encoder.head import Matrix
from training import fit, metrics
from training.metrics import Flags
from training.rows import (
    LABELS,
    Row,
    checkmate_rows,
    dialogue_rows,
    owner_folds,
    training_rows,
    truth,
    written_rows,
)

OTHER_LANGUAGES = Path(__file__).with_name("other_languages.model-written.txt")

# Chosen by log loss on held-out owners, without the report owners.
_STRENGTHS = {
    "confirm": 2.0, "praise": 4.0, "complaint": 0.5, "correction": 0.5, "new_task": 0.5, "accept": 4.0,
    "positive": 2.0, "negative": 0.5,
}  # fmt: skip


def fit_head(rows: Sequence[Row], features: Matrix) -> Matrix:
    vectors = features[:, :-1]
    design, weights = np.hstack([vectors, fit.sampling_columns(rows)]), fit.row_weights(rows)
    found = []
    for name, target in zip(HEADS, metrics.heads(truth(rows)).T, strict=True):
        kept = fit.labelled_for(name, rows)
        regression = LogisticRegression(C=_STRENGTHS[name], max_iter=1000)
        regression.fit(design[kept], target[kept], sample_weight=weights[kept])
        found.append(np.append(regression.coef_[0, : vectors.shape[1]], regression.intercept_))
    return np.array(found, np.float32)


def _alone(margins: Matrix) -> list[bool]:
    return [label in head.decided(head.probabilities(margins), {}).reasons for label in LABELS]


def _predicted(row: Row, margins: Matrix, model: Model) -> list[list[bool]]:
    """By the built-in classifier, the head alone, and the two combined."""
    combined = head.verdict(margins, read_prose(row.text), row.previous, model).reasons
    return [
        fit.predict([row], model)[1][0].tolist(),
        _alone(margins),
        [label in combined for label in LABELS],
    ]


def _lines(title: str, rows: Sequence[Row], predicted: Flags, names: Sequence[str]) -> Iterator[str]:
    """The gain's 95% interval draws whole owners, and is left out where there are under three."""
    true, owners = truth(rows), np.array([row.owner for row in rows])
    groups = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    picks = np.random.default_rng(0).integers(len(groups), size=(500, len(groups)))
    draws = [np.concatenate([groups[group] for group in pick]) for pick in picks]
    drawn = [[metrics.scores(true[draw], predicted[draw, way]) for way in (0, 2)] for draw in draws]
    for name in names:
        base, alone, combined = (metrics.scores(true, predicted[:, way])[name] for way in range(3))
        bounds = np.nanpercentile([after[name] - before[name] for before, after in drawn], [2.5, 97.5])
        interval = " ({:+.2f} to {:+.2f})".format(*bounds) if len(groups) > 2 else ""
        yield (
            f"| {title} ({len(rows)}) | {name} | {base:.2f} | {alone:.2f} | {combined:.2f} "
            f"| {combined - base:+.3f}{interval} |"
        )


def _real_lines(rows: Sequence[Row], features: Matrix) -> Iterator[str]:
    folds = owner_folds(rows)
    predicted = np.zeros((len(rows), 3, len(LABELS)), dtype=bool)
    for fold, model in fit.fold_models(rows, folds).items():
        weights = fit_head(list(compress(rows, folds != fold)), features[folds != fold])
        for index in np.flatnonzero(folds == fold):
            predicted[index] = _predicted(rows[int(index)], weights @ features[index], model)
    for language in ("en", "zh"):
        kept = np.flatnonzero([row.sampling == "random" and row.language == language for row in rows])
        scored = [rows[int(index)] for index in kept]
        yield from _lines(language, scored, predicted[kept], ("macro", "negative", "accept", "new_task"))
        if language != "en":
            yield _unseen_language_line(language, rows, features)


def _unseen_language_line(language: str, rows: Sequence[Row], features: Matrix) -> str:
    """The head alone, trained on the English of owners who never write in `language`."""
    kept = np.flatnonzero([row.sampling == "random" and row.language == language for row in rows])
    owners = {rows[int(index)].owner for index in kept}
    english = np.flatnonzero([row.language == "en" and row.owner not in owners for row in rows])
    weights = fit_head([rows[int(index)] for index in english], features[english])
    predicted = np.array([_alone(margins) for margins in features[kept] @ weights.T])
    score = metrics.scores(truth(rows)[kept], predicted)["negative"]
    return f"| {language}, trained on English only ({len(kept)}) | negative | | {score:.2f} | | |"


def _outside_lines(weights: Matrix, embed: head.Embed) -> Iterator[str]:
    written = written_rows(OTHER_LANGUAGES)
    sets = [
        ("dialogues", dialogue_rows(), ["negative"]),
        ("checkmate", checkmate_rows(), ["negative"]),
        ("written", written, ["macro", "negative", "positive", "accept"]),
    ]
    for language in dict.fromkeys(row.language for row in written):
        sets.append((f"written, {language}", [row for row in written if row.language == language], ["macro"]))
    for title, rows, names in sets:
        margins = head.features([row.text for row in rows], embed) @ weights.T
        predicted = [_predicted(row, found, trained()) for row, found in zip(rows, margins, strict=True)]
        yield from _lines(title, rows, np.array(predicted), names)


def _remembering(embed: head.Embed, path: Path) -> head.Embed:
    known = dict(zip(*np.load(path).values(), strict=True)) if path.exists() else {}

    def remembered(texts: Sequence[str]) -> Matrix:
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, embed(new), strict=True))
            np.savez(path, texts=np.array(list(known)), vectors=np.array(list(known.values())))
        return np.array([known[text] for text in texts])

    return remembered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=Path, help="an .npz file that keeps the vectors between runs")
    cache = parser.parse_args().vectors
    embed = _remembering(Embedder(), cache) if cache else Embedder()
    rows = training_rows()
    features = head.features([row.text for row in rows], embed)
    weights = fit_head(rows, features)
    np.save(head.WEIGHTS, weights)
    print("| Messages | F1 of | Built-in | Head alone | `encoder` | Gain |\n|---|---|---|---|---|---|")
    for lines in (_outside_lines(weights, embed), _real_lines(rows, features)):
        print(*lines, sep="\n", flush=True)


if __name__ == "__main__":
    main()
