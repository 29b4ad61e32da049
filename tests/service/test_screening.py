"""No text that redaction would change gets past the search that spares the others."""

import json
import re
import zlib
from itertools import product

import pytest

from netlift._shared import privacy
from netlift_estimator._service import redaction
from netlift_estimator._service.screening import suspects
from tests.tracing.test_privacy import SECRETS


def test_the_signs_were_written_for_these_patterns():
    """A pattern that now takes out more needs a sign in screening.py. Add it, then change this number."""
    named = vars(privacy) | vars(redaction)
    found = [each for name, each in named.items() if isinstance(each, re.Pattern) and "HINT" not in name]
    assert zlib.crc32("".join(sorted(each.pattern for each in found)).encode()) == 659190237


@pytest.mark.parametrize("text", [text for text, _ in SECRETS])
def test_each_known_secret_is_suspect(text):
    assert suspects(["plain words", text]) == {text}


def test_each_kind_of_token_is_suspect():
    prefixes = "sk pk rk gk gsk xai hf npm pypi glpat ghp gho ghu ghs ghr github_pat xoxb whsec"
    starts = [*map("".join, product(prefixes.split(), "-_")), "AKIA", "ASIA", "AIza", "ya29.", "eyJ"]
    tokens = {start + "A1" * 10 for start in starts} | {"A1" * 16, "-----BEGIN PRIVATE KEY-----"}
    assert all(redaction._text(token, 0) == privacy.REDACTED for token in tokens)
    assert suspects(tokens) == tokens


def test_no_way_to_label_a_value_gets_past():
    names = (
        "api_key apikeys token secret secrets passwd passwords pwd passphrase db_pass credential credentials "
        "authorization cookie bearer api_\u212aey cookıe ſecret authorİzation"
    )
    links = ["=", ": ", " ", "   => ", "\u2003:", '":', '\\": ', "'  =", "\\   =", '", ', "', ", '\\",']
    parts = product(["", "--", "auth --my-"], names.split(), ["", "_id", "_ıd"], links, ["", '"'])
    texts = {case("".join(each) + "hunter22") for each in parts for case in (str, str.upper)}
    changed = {text for text in texts if redaction._text(text, 0) != text}
    assert len(changed) > 1000
    assert changed <= suspects(texts)


@pytest.mark.parametrize(
    "found",
    [
        ["curl", "-u", "ann:pw"],
        ["mysql", "-ppw"],
        ["curl", "--user", "ann:pw"],
        {"name": "DB_PASSWORD", "value": "pw"},
        ["Authorization", "pw"],
    ],
)
def test_a_secret_that_only_the_structure_of_json_shows_is_suspect(found):
    for text in (json.dumps(found), json.dumps({"arguments": json.dumps(found)})):
        assert redaction._text(text, 0) != text
        assert suspects([text])


def test_plain_text_is_not_suspect():
    assert (
        suspects(
            ["", "List the keys of get_weather_forecast", '{"input_tokens": 3}', '{"path": "a.csv"}', "😀"]
        )
        == set()
    )
