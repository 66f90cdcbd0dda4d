import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thyma.shared.text.display import printable, shorten, terminal_safe_json
from thyma.shared.text.durations import parse_duration


@given(st.text(), st.integers(2, 80))
def test_a_shortened_text_is_one_printable_line_within_its_width(text, width):
    line = shorten(text, width)
    assert len(line) <= width
    assert len(line.splitlines()) <= 1
    assert printable(line) == line


@given(st.text())
def test_inert_json_means_the_same_on_one_line(text):
    document = terminal_safe_json(json.dumps(text, ensure_ascii=False))
    assert (json.loads(document), len(document.splitlines())) == (text, 1)


@given(st.integers(0, 5000), st.sampled_from(["days", "hours", "weeks", "minutes"]))
def test_a_duration_means_what_it_says(count, unit):
    assert parse_duration(f"{count}{unit[0]}") == timedelta(**{unit: count})


@pytest.mark.parametrize("typed", ["", "90", "d", "-1d", "1.5d", "٣d", "9" * 40 + "d", "101y"])
def test_anything_else_is_no_duration(typed):
    with pytest.raises(ValueError, match=r"90d|longest"):
        parse_duration(typed)
