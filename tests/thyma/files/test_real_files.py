"""Memory files from public repositories. `benchmarks.files` sends them all through a server."""

import re

import pytest

from benchmarks.files import lay_out
from tests.thyma.files.support import snapshot, tidy
from thyma.files.discovery import is_memory_file
from thyma.files.limits import limits_of
from thyma.files.measuring import measure
from thyma.files.rewriting import tidy_file, untidy_file
from thyma.files.textfile import read_file
from thyma.shared.text.limits import FILE_NEARLY_FULL

# Found without the product's parser, so that it cannot overlook what it should protect.
MUST_STAY = re.compile(
    r"\A---\r?\n.*?\n---|^<!--[^\n]*(?:START|BEGIN|[:-]start)\b.*?<!--[^\n]*(?:END|[:-]end)\b"
    r"|^<!--.*?-->|^@[\w./-]+\.md",
    re.DOTALL | re.MULTILINE,
)


@pytest.fixture
def memory_files(shared_data, tmp_path):
    return list(filter(is_memory_file, lay_out(shared_data / "memory-files", tmp_path)))


def test_every_real_file_ends_under_its_limit_and_round_trips(memory_files):
    moved = protected = 0
    for path in memory_files:
        file, limits = read_file(path), limits_of(path)
        tidied = tidy(file, *limits)
        assert all(each.fullness <= FILE_NEARLY_FULL for each in measure(tidied.file).gauges), path
        for piece in MUST_STAY.findall(file.text):
            assert piece in tidied.text, path
            protected += 1
        assert tidy(tidied.file, *limits).text == tidied.text, path
        assert file.with_text(tidied.untidied()).data == path.read_bytes(), path
        moved += len(tidied.targets)
    assert len(memory_files) > 40
    assert protected > 20
    assert moved > 200


def test_a_real_index_and_its_topic_files_come_back_byte_for_byte(memory_files, remote):
    (index,) = (path for path in memory_files if path.parent.name == "go-engineer")
    before = snapshot(index.parent)
    moved = tidy_file(index, remote).ids
    changed = [path for path, data in snapshot(index.parent).items() if data != before[path]]
    assert len(changed) == len(moved) + 1 > 10
    untidy_file(index, remote)
    assert snapshot(index.parent) == before
