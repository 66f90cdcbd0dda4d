"""Properties of the pure text functions, whatever they are given."""

import unicodedata

from hypothesis import assume, given
from hypothesis import strategies as st

from memories.search import chunking
from memories.similarity.comparison import compare
from thyma.shared.text import terms

AWKWARD_TEXT = st.text(st.sampled_from("aZé9 _-./:'+#\n限ß") | st.characters(codec="utf-8"))
PHRASES = st.lists(
    st.sampled_from("the limit is not 3 days own before after Acme rather than if : two".split())  # noqa: SIM905
).map(" ".join)


@given(AWKWARD_TEXT, st.integers(2, 20))
def test_cutting_loses_only_white_space_and_keeps_to_the_size(text, size):
    cut = chunking.cut(text, size)
    assert "".join("".join(cut).split()) == "".join(text.split())
    assert all(0 < len(piece) <= size for piece in cut)


@given(AWKWARD_TEXT)
def test_terms_do_not_depend_on_how_accents_were_encoded(text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert terms.terms(composed) == terms.terms(decomposed)


@given(AWKWARD_TEXT)
def test_the_sentences_of_a_query_bring_no_term_of_their_own(text):
    of_sentences = {term for sentence in chunking.sentences(text) for term in terms.terms(sentence)}
    assert of_sentences <= set(terms.terms(text))


@given(AWKWARD_TEXT | PHRASES)
def test_a_text_never_conflicts_with_itself(text):
    assert compare(text, text, 1.0) != "conflict"


@given(PHRASES, PHRASES)
def test_texts_that_the_model_finds_unlike_are_never_flagged(older, newer):
    assume(": " not in older)
    assert compare(older, newer, 0.9) in {"duplicate", "conflict", None}
    assert compare(older, newer, 0.2) is None
