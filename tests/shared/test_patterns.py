"""Searching by clues must find just what `re` finds."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netlift._shared.clues import branches_of
from netlift._shared.patterns import Kinds, Phrases, Scanned, any_of
from netlift._shared.shell import environment_wording, tool_results, tool_wording, wording
from netlift._shared.signals import cues


def phrases_in(value):
    if isinstance(value, Phrases):
        return [value]
    table = value.phrases if isinstance(value, Kinds) else value if isinstance(value, dict) else {}
    return [one for one in table.values() if isinstance(one, Phrases)]


LONG = "~" * 5000
MODULES = (wording, environment_wording, tool_wording, tool_results, cues)
PATTERNS = sorted({one.pattern for m in MODULES for value in vars(m).values() for one in phrases_in(value)})


@pytest.mark.parametrize(
    ("pattern", "clues"),
    [
        (r"not found|denied", ["not found", "denied"]),
        (r"colou?r", ["colo"]),
        (r"go\.mod\b", ["go.mod"]),
        (r"x{0,3}ab", ["ab"]),
        (r"(?:unknown|invalid) \w", ["unknown", "invalid"]),
        (r"(?:the whole )?file", ["file"]),
        (r"(?:longer|)ab", ["ab"]),
        (r"(?<!a long one)ab(?!another)", ["ab"]),
        (r"(?i:error)s", ["s"]),
        (r"[|)\]]+a\u4e00", ["a"]),
        (r"\d+", [""]),
    ],
)
def test_clues_are_text_that_every_match_holds(pattern, clues):
    assert [clue for branch in branches_of(pattern) for clue in branch.clues[0]] == clues


@pytest.mark.parametrize("pattern", [r"(?P<name>a)", r"(a)\1", r"(?i)a"])
def test_syntax_that_could_give_a_wrong_clue_is_refused(pattern):
    with pytest.raises(ValueError, match="unsupported"):
        branches_of(pattern)


def test_no_part_of_a_pattern_is_lost():
    for pattern in PATTERNS:
        assert "|".join(branch.pattern for branch in branches_of(pattern)) == pattern


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_phrases_are_found_wherever_their_pattern_matches(data):
    # Hypothesis cannot write texts for possessive repeats.
    pattern = data.draw(st.sampled_from([one for one in PATTERNS if "*+" not in one]))
    text = data.draw(st.from_regex(re.compile(pattern, re.MULTILINE)))
    assert Phrases(pattern).within(text)
    assert Kinds(kind=Phrases(pattern)).first_in(Scanned.of(f"{LONG}\n{text}")) == "kind" or "\\A" in pattern


@pytest.mark.parametrize("before", ["", "é", "ab", "\ud800", "abc"])
def test_the_earliest_kind_wins_wherever_its_phrase_stands(before):
    kinds = Kinds(first=any_of("the tail"), second=any_of("head", "ok"))
    for text, kind in (("head, the tail", "first"), ("ok", "second"), ("the tai", None)):
        assert kinds.first_in(before + text) == kinds.first_in(Scanned.of(LONG + before + text)) == kind
