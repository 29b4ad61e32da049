import numpy as np
import pytest

from netlift._shared.signals.model import Model, trained
from training import fit, metrics
from training.rows import REPORT_OWNERS, Row, checkmate_rows, owner_folds, training_rows, truth

# One worker runs them all, so that the models are fitted once.


def row(labels="", owner="a", sampling="random"):
    return Row("", None, frozenset(labels.split()), owner, "en", sampling)


def test_an_owner_stays_in_one_fold_with_its_enriched_rows():
    rows = [row(owner=owner, sampling=way) for way in ("random", "enriched") for owner in "abc"]
    folds = owner_folds([*rows, row(owner="", sampling="written")], 3).tolist()
    assert folds == [0, 1, 2, 0, 1, 2, -1]


def test_negative_wins_over_positive_in_the_scores():
    true = truth([row("praise complaint"), row("correction"), row("confirm"), row()])
    predicted = truth([row("praise"), row("complaint"), row("praise"), row()])
    scores = metrics.scores(true, predicted)
    assert (scores["negative"], scores["positive"], scores["none"]) == pytest.approx((2 / 3, 2 / 3, 1))
    assert scores["macro"] == pytest.approx(7 / 9)


@pytest.fixture(scope="module")
def rows(public_data):
    if not (public_data / "corpus").is_dir():
        pytest.skip(f"{public_data} has no corpus/ of labelled turns")
    return training_rows(public_data)


@pytest.fixture(scope="module")
def held_out(rows):
    return fit.out_of_fold(rows, owner_folds(rows))


@pytest.mark.accuracy
def test_the_shipped_weights_are_those_that_training_gives(rows):
    fresh = Model(fit.fit(rows))
    # Another solver's last digits can round a weight to the next step.
    for features in map(fit.features, rows):
        assert trained().probabilities(features) == pytest.approx(fresh.probabilities(features), abs=0.03)


@pytest.mark.accuracy
@pytest.mark.parametrize(
    ("language", "name", "floor", "report_floor"),
    [
        ("en", "macro", 0.77, 0.77),
        ("en", "negative", 0.62, 0.57),
        ("zh", "negative", 0.73, 0.74),
        (None, "accept", 0.88, 0.92),
        (None, "new_task", 0.37, 0.33),
    ],
)
def test_accuracy_on_unseen_owners_has_not_fallen(rows, held_out, language, name, floor, report_floor):
    true, (_, signals) = truth(rows), held_out
    scored = np.array([row.sampling == "random" and language in (None, row.language) for row in rows])
    reported = scored & [row.owner in REPORT_OWNERS for row in rows]
    assert metrics.scores(true[scored], signals[scored])[name] >= floor
    assert metrics.scores(true[reported], signals[reported])[name] >= report_floor


@pytest.mark.accuracy
def test_probabilities_on_unseen_owners_average_the_labelled_shares(rows, held_out):
    scored = np.array([row.sampling == "random" for row in rows])
    shares = metrics.heads(truth(rows))[scored].mean(axis=0)
    assert held_out[0][scored].mean(axis=0) == pytest.approx(shares, rel=0.25)


def test_corrections_of_proofs_are_found(public_data):
    if not (public_data / "rated").is_dir():
        pytest.skip(f"{public_data} has no rated/ chats")
    proofs = checkmate_rows(public_data)
    assert metrics.scores(truth(proofs), fit.predict(proofs, trained())[1])["negative"] >= 0.69
