"""Each quick way through a text must give what the full pattern gives."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netlift._shared.signals import cues, prose, task_types

many = settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
PIECES = ["ab", "Cde", "words", "longer", "v1", "2", "md", "localhost", *"_./-@()* \n\t\x1c,?\\"]
ASCII = st.lists(st.sampled_from(PIECES) | st.characters(max_codepoint=127)).map("".join)


@many
@given(ASCII)
def test_ascii_is_cut_into_the_same_words_as_any_text(text):
    text = text.lower()
    assert prose.words_of(text) == prose.words_of(f"{text} é")[:-1]
    assert cues._words_in(text) == set(cues._WORD.findall(text))
    assert cues._stems_in(text) == set(cues._STEM.findall(text))


@many
@given(ASCII | st.from_regex(task_types._TECHNICAL))
def test_no_technical_word_is_missed(text):
    assert task_types._is_technical(text) == bool(task_types._TECHNICAL.search(text))


@many
@given(st.from_regex(prose._ERROR_LINE))
def test_every_error_line_shows_a_sign(text):
    assert prose._ERROR_SIGN.search(text)
