import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.asks import DATA, PLAIN, labelled, parsed_label

ROWS = list(labelled(DATA / "tuning.txt"))
ASKS = [(text, label) for text, label in ROWS if label != PLAIN]


def test_each_labelled_message_is_understood():
    assert [(text, parsed_label(text, label)) for text, label in ROWS] == ROWS


def test_no_held_out_message_is_taken_for_an_ask_that_it_is_not():
    held_out = list(labelled(DATA / "held_out.txt"))
    assert held_out
    assert [
        text for text, label in held_out if parsed_label(text, label) not in (label, PLAIN)
    ] == []


@pytest.mark.parametrize(
    "frame",
    [
        "Don't {}",
        "Please do not {}",
        "Never {}",
        "I wonder whether to {}",
        "If the build is green, {}",
        "Yesterday Bob wrote: {}",
        "{}\nNo, leave it.",
        "{}\nJust kidding.",
        "{}\nOr is that a bad idea?",
        "> {}",
    ],
)
def test_a_negated_doubtful_or_quoted_ask_is_a_plain_message(frame):
    framed = [(frame.format(text), label) for text, label in ASKS]
    assert [text for text, label in framed if parsed_label(text, label) != PLAIN] == []


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Hi impl_api,\n\nPlease tidy your memory file.\n\nBest regards,\nDana Reyes", "tidy"),
        ("Tidy your memory file. Thanks, Dana", "tidy"),
        ("Tidy your memory file.\nThanks,\nJust Kidding", PLAIN),
        ("Billing should tidy its memory file.", "tidy Billing"),
    ],
)
def test_a_name_is_not_taken_for_other_words(text, label):
    assert parsed_label(text, label) == label


@settings(max_examples=60)
@given(st.lists(st.sampled_from([word for text, _ in ROWS for word in text.split()]) | st.text()))
def test_no_mix_of_words_breaks_the_reader(words):
    assert parsed_label(" ".join(words)).split()[0] in (PLAIN, "tidy", "find", "open")
