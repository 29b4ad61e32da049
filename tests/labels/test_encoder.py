"""`--classifier encoder`. Tests of the real model skip unless the extra is installed."""

import json
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from typer.testing import CliRunner

from netlift import attributes
from netlift._shared.signals.model import HEADS, trained
from netlift._shared.signals.prose import read_prose
from netlift_estimator._cli.app import app
from netlift_estimator._labels.choice import labeller_named
from netlift_estimator._labels.encoder import classifier as encoder
from netlift_estimator._labels.encoder import head
from netlift_estimator._labels.encoder.embedding import MODEL, MODEL_VARIABLE, Embedder, parts
from netlift_estimator._model.errors import InputError
from tests.cli.test_classifier import record
from tests.support.labels import message_attributes

needs_extra = pytest.mark.skipif(
    find_spec("sentence_transformers") is None, reason="needs the extra: pip install 'netlift[encoder]'"
)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def batches(monkeypatch):
    """Puts zeros in the model's place, and lists what it was asked to encode."""
    asked = []

    def embed(texts):
        asked.append(list(texts))
        return np.zeros((len(texts), 384), np.float32)

    monkeypatch.setattr("netlift_estimator._labels.encoder.embedding.Embedder", lambda: embed)
    return asked


def turns(*arguments):
    result = CliRunner().invoke(app, ["sessions", "--format", "json", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [turn for line in result.stdout.splitlines() for turn in json.loads(line)["turns"]]


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"needs netlift\[encoder\]"):
        labeller_named("encoder")


@pytest.mark.parametrize(
    ("message", "opening"),
    [
        ("Thanks, now add a test", "Thanks,"),
        ("main.py is empty. Why?", "main.py is empty."),
        ("不对，改回去", "不对，"),
        ("", ""),
    ],
)
def test_the_opening_is_the_first_clause(message, opening):
    assert parts(message) == (message, opening)


def test_only_the_start_of_a_long_message_is_encoded():
    assert parts("a" * 1_000_000) == ("a" * 600, "a" * 600)


def test_captured_text_is_encoded_in_one_batch_and_each_text_once(batches):
    turns(record("a.json", "uno", "dos", "uno"), record("b.json", "tres"), "--classifier", "encoder")
    assert [sorted(batch) for batch in batches] == [["dos", "tres", "uno"]]


def test_a_forgotten_message_is_encoded_again(batches, monkeypatch):
    monkeypatch.setattr(encoder, "_REMEMBERED", 1)
    chosen = labeller_named("encoder").classifier
    for message in ("uno", "uno", "dos", "uno"):
        message_attributes(message, None, chosen)
    assert batches == [["uno"], ["dos"], ["uno"]]


def test_the_models_languages_count_as_known_and_no_others(batches):
    russian, tamil = "Запусти сборку", "இது வேலை செய்யவில்லை"
    assert message_attributes(russian, None)[attributes.LANGUAGE_KNOWN] is False
    chosen = labeller_named("encoder").classifier
    found = message_attributes(russian, None, chosen)
    assert attributes.LANGUAGE_KNOWN not in found
    assert found[attributes.CLASSIFIER].startswith("encoder-")
    found = message_attributes(tamil, None, chosen)
    assert found[attributes.LANGUAGE_KNOWN] is False
    assert attributes.SIGNALS not in found


def test_phrases_still_fire_and_come_with_probabilities(batches):
    chosen = labeller_named("encoder").classifier
    found = message_attributes("LGTM, commit and push", None, chosen)
    assert found[attributes.SIGNALS] == ("accept", "confirm")
    assert found[attributes.SIGNAL_PROBABILITY + "accept"] >= 0.3


def test_the_head_alone_gives_the_probabilities_of_another_language():
    odds = dict.fromkeys(HEADS, -9.0) | {"accept": np.log(4)}
    margins = np.array([odds[name] for name in HEADS], np.float32)
    verdict = head.verdict(margins, read_prose("Закоммить и запушь"), None, trained())
    assert verdict.reasons == {"accept": "encoder: 80% accept"}
    assert verdict.probabilities == pytest.approx(dict.fromkeys(HEADS, 0) | {"accept": 0.8}, abs=0.001)


@needs_extra
def test_acceptance_is_read_in_another_language():
    chosen = labeller_named("encoder").classifier
    assert "accept" in message_attributes("Sube los cambios y abre un PR", None, chosen)[attributes.SIGNALS]


@needs_extra
@pytest.mark.parametrize("message", ["which file is that in?", "use the staging database", "Postgres", "Y"])
def test_a_neutral_question_or_answer_judges_nothing(message):
    chosen = labeller_named("encoder").classifier
    found = message_attributes(message, "Which one should I use?", chosen)
    assert found[attributes.SIGNALS] == ()
    assert found[attributes.SIGNAL_PROBABILITY + "negative"] < 0.2


@needs_extra
def test_languages_that_the_built_in_classifier_cannot_read_get_signals():
    path = record("a.json", "hi", "Это опять не работает", "どうもありがとうございます", "Wo ist die Datei?")
    assert not any(turn["signals"] for turn in turns(path))
    _, russian, japanese, german = turns(path, "--classifier", "encoder")
    assert "complaint" in russian["signals"]
    assert russian["why"]["complaint"].startswith("encoder")
    assert "praise" in japanese["signals"]
    assert german["signals"] == []


@needs_extra
def test_odd_text_is_read_and_an_empty_message_says_nothing():
    chosen = labeller_named("encoder").classifier
    assert message_attributes("", None, chosen)[attributes.SIGNALS] == ()
    for message in ("\ud83d still broken", "still broken\0", "still broken " * 100_000):
        assert "complaint" in message_attributes(message, None, chosen)[attributes.SIGNALS]


@needs_extra
def test_a_folder_gives_the_same_vectors_as_the_hub(monkeypatch, tmp_path):
    from sentence_transformers import SentenceTransformer

    expected = Embedder()(["danke"])
    SentenceTransformer(MODEL).save(str(tmp_path / "model"), create_model_card=False)
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path / "model"))
    assert Embedder()(["danke"]) == pytest.approx(expected, abs=1e-5)


@needs_extra
def test_a_folder_without_the_model_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=f"Cannot load the encoder from {tmp_path}"):
        Embedder()
