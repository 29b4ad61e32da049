"""The messages are written for these tests: they pin behaviour and measure no accuracy."""

import math
import random

import pytest

from netlift._shared.signals import dictionary, rules
from netlift._shared.signals.features import Features
from netlift._shared.signals.model import HEADS, Model, packed, trained
from netlift._shared.signals.prose import read_prose
from netlift_estimator._demo.phrases import next_request

NEGATIVE = {"complaint", "correction"}


def reasons(message, extra=None):
    phrases = dictionary.load(extra) if extra else dictionary.built_in()
    return rules.verdict(read_prose(message), None, phrases, trained()).reasons


@pytest.mark.parametrize(
    ("message", "signal"),
    [
        ("Perfect, thanks", "praise"),
        ("thansk!", "praise"),
        ("perfeeeect", "praise"),
        ("still brokne", "complaint"),
        ("👎", "complaint"),
        ("还是不行", "complaint"),
        ("還是不行", "complaint"),
        ("deploy 之後還是報錯", "complaint"),
        ("我的意思是另一個檔案", "correction"),
        ("可以了", "confirm"),
        ("謝謝", "praise"),
        ("não funcionou", "complaint"),
        ("nao funcionou", "complaint"),
        ("obrigado!", "praise"),
        ("eu quis dizer o outro", "correction"),
    ],
)
def test_spellings_and_languages(message, signal):
    assert set(reasons(message)) == {signal}


@pytest.mark.parametrize("message", ["可以了吗", "如果成功了就提交", "还没解决了", "não deu certo"])
def test_approval_that_is_asked_supposed_or_denied_is_none(message):
    assert {"confirm", "praise"}.isdisjoint(reasons(message))


def test_a_phrase_is_its_own_reason():
    assert reasons("Hm, still broken") == {"complaint": 'phrase "still broken"'}


def test_the_model_reads_what_no_phrase_covers():
    reason = reasons("the legend overlaps the plot and the axis is missing")["complaint"]
    assert reason.startswith("model: ")
    assert '"missing"' in reason


def test_the_model_does_not_guess_without_a_known_word():
    assert reasons("Покажи, пожалуйста, какие файлы лежат в этой папке, и расскажи про каждый из них") == {}


def test_a_teams_phrase_fires_unless_negated():
    extra = {"confirm": ["Ship it, captain", "golden"], "complaint": ["problem"]}
    assert reasons("ok ship it, Captain!", extra)["confirm"] == 'team phrase "ship it captain"'
    assert "confirm" not in reasons("this is not golden", extra)
    assert NEGATIVE.isdisjoint(reasons("no problem", extra))


def test_a_teams_phrases_change_the_digest():
    assert dictionary.load({"praise": ["golden"]}).digest != dictionary.built_in().digest


def test_weights_come_back_from_their_file():
    weights = [place / 2 - 2 for place in range(len(HEADS))]
    cue = [0.5] * len(HEADS)
    model = Model(packed([-1.0] * len(HEADS), {("words", "word"): weights, ("cues", "cue"): cue}))
    # "word" has no weight as an opening.
    features = Features({"word", "unknown"}, {"word"}, {"cue"})
    _, value = features.groups()["words"]
    expected = [1 / (1 + math.exp(1 - weight * value - 0.5)) for weight in weights]
    assert model.probabilities(features) == pytest.approx(dict(zip(HEADS, expected, strict=True)), abs=1e-3)


def test_an_announced_request_is_a_new_task_whatever_its_words():
    rng = random.Random(0)
    for message in {next_request(rng) for _ in range(2000)}:
        assert set(reasons(message)) == {"new_task"}, message
