import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.thyma.files.support import FILLER, RACE_RULE, bytes_limit, lines_limit, tidy
from thyma.files.document import parse
from thyma.files.limits import gauge
from thyma.files.pointers import HINT
from thyma.files.textfile import TextFile, decode, split_lines
from thyma.files.topics import with_backlink, without_backlink

PROTECTED = [
    f"<!-- BEGIN TOOL -->\n- When the tool runs its checks, {FILLER}\n<!-- END TOOL -->",
    f"- Before you release a build, read @docs/release.md, since {FILLER}",
    f"<!-- When editing this file by hand, {FILLER} -->",
    "- 🔴 Before a deploy → thyma-mem-23456789ab",
]
MOVABLE = [
    RACE_RULE,
    f"**Queue settings.** Here {FILLER}.",
    f"* When changing `a.py`, `b.py` or `c.py`, {FILLER}\n  * nested\n    * deeper  ",
    f"> If the deploy job hangs, {FILLER}",
    f"1. When rotating the keys, {FILLER}",
    f"- Never push to main: {FILLER}",
    f"- 修改调度器代码时，{'必须先运行竞态检测' * 12}。",
    "```sh\n# not a heading\n\n- not an item\n```",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    *("# Title", "## Deploys", "### Adding a queue", "## Notes", "Setext\n---", "---"),
    *("- short", "- other 🔴 → x", "2. step", "Run this:", "plain words", "    indented", "  - in"),
]
noise = st.text(" \t\n-*#>`|[]()_:@\\aZ1.é\xa0\u2028\x0c", max_size=25)


@st.composite
def documents(draw, pieces):
    parts = draw(
        st.lists(st.tuples(pieces, st.sampled_from(["\n", "\n\n", "\n \n\n"])), max_size=25)
    )
    text = draw(st.sampled_from(["", "---\nglobs: *.ts\n---\n"])) + "".join(map("".join, parts))
    ends = draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]]))
    text = re.sub("\n", lambda match: ends[match.start() % len(ends)], text)
    return text.rstrip("\r\n") if draw(st.booleans()) else text


anything = documents(st.sampled_from(MOVABLE + PROTECTED) | noise)
limits = st.lists(
    st.integers(5, 60).map(lines_limit) | st.integers(300, 4000).map(bytes_limit), max_size=2
)
quick = settings(max_examples=50)


@quick
@given(anything, limits)
def test_untidy_gives_back_exactly_what_tidy_took(text, limits):
    assert tidy(text, *limits).untidied() == text


@quick
@given(anything, limits)
def test_a_second_run_changes_nothing(text, limits):
    once = tidy(text, *limits).text
    assert tidy(once, *limits).text == once


@quick
@given(anything, limits)
def test_only_short_pointers_and_one_hint_are_added(text, limits):
    tidied = tidy(text, *limits)
    lines = [line.rstrip("\r\n") for line in split_lines(tidied.text)]
    found = [each for each in parse(tidied.file).pointers() if each.id in tidied.targets]
    assert len(found) == len(tidied.targets)
    assert all(each.is_whole_line and len(lines[each.line]) <= 140 for each in found)
    new = set(lines) - {line.rstrip("\r\n") for line in split_lines(text)} - {""}
    assert new == {lines[each.line] for each in found} | ({HINT} if found else set())


@quick
@given(st.lists(st.sampled_from(MOVABLE + PROTECTED), max_size=25), limits)
def test_what_is_protected_stays(pieces, limits):
    after = tidy("---\nglobs: *.ts\n---\n" + "\n\n".join(pieces), *limits).text
    assert after.startswith("---\nglobs: *.ts\n---\n")
    for piece in PROTECTED:
        assert after.count(piece) == pieces.count(piece)


@quick
@given(documents(st.sampled_from(MOVABLE)), st.integers(15, 60))
def test_a_file_with_nothing_protected_ends_under_its_limit(text, maximum):
    assert gauge(parse(tidy(text, lines_limit(maximum)).file), lines_limit(maximum)).cut is None


@quick
@given(st.text("a\r\n ", max_size=8))
def test_a_topic_file_loses_its_link_without_a_trace(text):
    topic = TextFile(Path("topic.md"), text)
    with_link = with_backlink(topic, "thyma-mem-23456789ab")
    assert "thyma-mem-23456789ab" in with_link.text
    assert without_backlink(with_link, "thyma-mem-23456789ab") == topic


@quick
@given(
    st.text("a \r\néÿ字🔴\u2028\ufffe\x1a"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_decoding_loses_nothing(text, encoding):
    file = decode(Path("A.md"), text.encode(encoding))
    assert (file.text, file.data) == (text, text.encode(encoding))
