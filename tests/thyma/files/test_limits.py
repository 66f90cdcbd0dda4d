from pathlib import Path

import pytest

from thyma.files.discovery import find_memory_files
from thyma.files.measuring import measure
from thyma.files.textfile import read_file


def usage(path, text, tool=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return [
        (g.limit.unit, g.used, g.limit.maximum, g.cut)
        for g in measure(read_file(path), tool).gauges
    ]


def test_claude_code_counts_characters_and_loads_whole_lines(tmp_path):
    line = f"- {'字' * 997}\n"
    assert usage(tmp_path / "MEMORY.md", line * 25)[1] == ("characters", 25_000, 25_000, None)
    assert usage(tmp_path / "MEMORY.md", line * 25 + "🔴")[1] == ("characters", 25_002, 25_000, 25)


def test_claude_code_counts_neither_front_matter_nor_comments(tmp_path):
    markup = "---\nname: index\n---\n\n<!-- one\ntwo -->\n"
    assert usage(tmp_path / "MEMORY.md", markup + "- A fact\n" * 200 + "\n")[0][1:] == (
        200,
        200,
        None,
    )
    fenced = "```\n<!-- kept -->\n```\n"
    assert usage(tmp_path / "MEMORY.md", markup + fenced + "- A fact\n" * 198)[0][1:] == (
        201,
        200,
        206,
    )


def test_antigravity_counts_what_a_file_includes(tmp_path):
    (tmp_path / "style.md").write_text("s" * 23_980)
    text = "@[style](style.md)\n\n- Lost.\n"
    assert usage(tmp_path / "GEMINI.md", text) == [("bytes", 24_008, 24_000, 2)]
    assert usage(tmp_path / "GEMINI.md", text, "gemini") == []


def test_codex_counts_only_the_projects_files_and_honours_its_setting(tmp_path):
    assert usage(tmp_path / "codex/AGENTS.md", "- A rule\n" * 5000) == []
    (tmp_path / "codex/config.toml").write_text("project_doc_max_bytes = 10")
    assert usage(tmp_path / "repo/AGENTS.md", "- one\n- two\n") == [("bytes", 12, 10, 1)]


def test_memory_md_is_an_ordinary_file_on_a_disk_that_ignores_case(tmp_path, monkeypatch):
    stat = Path.stat

    def stat_ignoring_case(path, **options):
        return stat(path.with_name("memory.md") if path.name == "MEMORY.md" else path, **options)

    (tmp_path / "AGENTS.md").write_text("- A rule")
    monkeypatch.setattr(Path, "stat", stat_ignoring_case)
    assert usage(tmp_path / "memory.md", "How the allocator works\n" * 300) == []
    assert (tmp_path / "MEMORY.md").is_file()
    assert find_memory_files(tmp_path) == [tmp_path / "AGENTS.md"]


@pytest.mark.parametrize("name", ["CLAUDE.md", "rules/a.mdc", ".agents/memory/MEMORY.md"])
def test_no_limit_is_invented_for_a_file_that_loads_whole(tmp_path, name):
    assert usage(tmp_path / name, "- A fact\n" * 600) == []


@pytest.mark.parametrize(
    ("name", "tool", "limits"),
    [
        (".claude/rules/style.md", "claude-code", 0),
        ("CLAUDE.md", "codex", 0),
        ("AGENTS.md", "antigravity", 1),
        ("draft.md", "claude-code", 2),
    ],
)
def test_a_named_tool_limits_only_the_files_that_it_would_cut(tmp_path, name, tool, limits):
    assert len(usage(tmp_path / name, "- A fact\n", tool)) == limits
