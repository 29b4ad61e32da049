"""Scores against the corpus's model-labelled outcomes, each from models that never saw its owner."""

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.assessment import Assessment
from netlift_estimator._outcomes.outcome_model import TRAINED
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from training.agreement import agreement
from training.outcome_fit import fit_outcomes
from training.outcomes import fold_models, scored
from training.rows import labelled_sessions
from training.sessions import held_out_sessions, labels_only

# One worker runs them all, so that the corpus is read once.
pytestmark = pytest.mark.accuracy


@pytest.fixture(scope="module")
def corpus(public_data):
    if not (public_data / "corpus").is_dir():
        pytest.skip(f"{public_data} has no corpus/ of labelled sessions")
    return public_data / "corpus"


@pytest.fixture(scope="module")
def sessions(corpus):
    return held_out_sessions(corpus.parent)


def test_scores_follow_the_labels_of_unseen_owners(sessions):
    models, logs = fold_models(sessions), [one for one in sessions if one.native]
    found = agreement(list(scored(logs, models)), draws=2)
    assert found.sessions >= 350
    assert found.correlation >= 0.49
    assert found.mean == pytest.approx(found.labelled_mean, abs=0.07)
    assert agreement(list(scored(logs, models, labels_only)), draws=2).correlation >= 0.28


def test_the_shipped_weights_are_those_that_training_gives(sessions):
    for shipped, fresh in zip(TRAINED, fit_outcomes(sessions), strict=True):
        assert shipped == pytest.approx(fresh, abs=0.05)


def test_scores_need_no_text(corpus):
    logs = [each for each in labelled_sessions(corpus.parent) if each["format"] in ("claude", "codex")]
    paths = [corpus / each["file"] for each in logs[::15]]

    def scores(content):
        found = read_sessions(read_files(paths, Notes(), content=content), Notes())
        return {session.id: Assessment(session).endings for session in found}

    assert len(without := scores(content=False)) > 10
    assert without == scores(content=True)
