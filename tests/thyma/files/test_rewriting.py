import codecs
import json
import os
from pathlib import Path

import pytest

from tests.thyma.files.support import FILLER, RACE_RULE, snapshot
from thyma.files import rewriting
from thyma.files.plan_file import read_plan, write_plan
from thyma.files.remote import Remote
from thyma.files.rewriting import preview_tidy, tidy_file, untidy_file
from thyma.files.textfile import read_file
from thyma.shared.errors import ThymaError
from thyma.shared.text.limits import FILE_BYTES

TEXT = f"---\nglobs: *.ts\n---\n# Règles\n\n{RACE_RULE}\n- Café\n"
SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "mixed line ends": TEXT.replace("with\n", "with\r\n").encode(),
    "no final newline": f"- Café\n{RACE_RULE}".encode(),
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "powershell": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 without a bom": TEXT.encode("utf-16-be"),
    "windows-1252": TEXT.encode("cp1252"),
    "a stray byte": TEXT.encode() + b"- \xff\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_keeps_the_form_it_was_saved_in(tmp_path, remote, api, form):
    path = tmp_path / "rules.mdc"
    path.write_bytes(SAVED[form])
    path.chmod(0o640)
    before = read_file(path)
    tidy_file(path, remote)
    after = read_file(path)
    assert api.texts("ops") == [RACE_RULE]
    assert (after.encoding, path.stat().st_mode & 0o777) == (before.encoding, 0o640)
    assert "- Café" in after.text
    assert after.text.endswith("\n") == before.text.endswith("\n")
    if form in ("crlf", "powershell"):
        assert after.text.count("\n") == after.text.count("\r\n")
    untidy_file(path, remote)
    assert path.read_bytes() == SAVED[form]
    assert list(tmp_path.iterdir()) == [path]


def test_one_of_28_chinese_entries_moves_and_a_very_long_bullet_reads_back(tmp_path, remote, api):
    short = [f"- 第{n}条：缓存在重启后清空。\n" for n in range(27)]
    long = f"- 修改调度器代码时，{'先运行竞态检测' * 300}。"
    path = tmp_path / "MEMORY.md"
    path.write_text("".join([*short[:9], long + "\n", *short[9:]]))
    tidy_file(path, remote)
    assert [line for line in path.open() if "第" in line] == short
    assert api.texts("ops") == [long]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "not a file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "is binary"),
        (lambda path: path.write_bytes("A rule".encode("utf-16") + b"x"), "save it as UTF-8"),
        (lambda path: path.write_bytes(b"a" * (FILE_BYTES + 1)), "limit of 4 MiB"),
        (lambda path: (path.write_text(RACE_RULE), path.chmod(0o444)), "read-only"),
        (lambda path: (path.write_text(RACE_RULE), os.link(path, f"{path}2")), "hard link"),
    ],
)
def test_a_file_that_cannot_be_tidied_gets_a_clear_error(tmp_path, remote, team, make, cause):
    make(tmp_path / "CLAUDE.md")
    with pytest.raises(ThymaError, match=cause):
        tidy_file(tmp_path / "CLAUDE.md", remote)
    assert not team.project.memories.exists()


def after_first_call(monkeypatch, owner, name, act):
    real = getattr(owner, name)

    def once(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        result = real(*arguments, **options)
        act()
        return result

    monkeypatch.setattr(owner, name, once)


@pytest.mark.parametrize("step", [(Remote, "store"), (Remote, "targets"), (Path, "read_bytes")])
def test_a_line_appended_at_any_moment_survives(rules, remote, api, monkeypatch, step):
    def append():
        with rules.open("a") as file:
            file.write("- Added meanwhile.\n")

    original = rules.read_text()
    after_first_call(monkeypatch, *step, append)
    (memory_id,) = tidy_file(rules, remote).ids
    assert rules.read_text().endswith(f"{memory_id}\n- Added meanwhile.\n")
    assert api.texts("ops") == [RACE_RULE]
    untidy_file(rules, remote)
    assert rules.read_text() == f"{original}- Added meanwhile.\n"


@pytest.fixture
def index(tmp_path):
    topic = (
        "---\nname: leases\ndescription: How leases expire\ntype: project\n---\n\nRenew twice.\n"
    )
    (tmp_path / "leases.md").write_text(topic)
    (tmp_path / "README.md").write_text("Not a topic.\n")
    path = tmp_path / "MEMORY.md"
    path.write_text(f"- [Worker lease renewal](leases.md) — {FILLER}; see [more](README.md)\n")
    return path


def test_a_topic_file_stays_gains_a_link_and_is_readable_from_anywhere(index, remote, api):
    before = snapshot(index.parent)
    (memory_id,) = tidy_file(index, remote).ids
    topic, readme = index.with_name("leases.md"), index.with_name("README.md")
    assert topic.read_bytes() == before[topic] + f"\nAlso kept in Thyma: {memory_id}\n".encode()
    assert readme.read_bytes() == before[readme]
    assert api.open({"id": memory_id})["text"].endswith("Renew twice.")
    untidy_file(index, remote)
    assert snapshot(index.parent) == before


@pytest.mark.parametrize(
    "step", [(Remote, "store"), (Remote, "targets"), (os, "fsync"), (rewriting, "replace_file")]
)
def test_an_interrupted_run_leaves_the_old_file_and_a_rerun_no_duplicate(
    index, remote, api, monkeypatch, step
):
    def interrupt():
        raise KeyboardInterrupt

    before = snapshot(index.parent)
    after_first_call(monkeypatch, *step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        tidy_file(index, remote)
    assert index.read_bytes() == before[index]
    assert tidy_file(index, remote).ids == [memory["id"] for memory in api.export("ops")]
    untidy_file(index, remote)
    assert snapshot(index.parent) == before


def test_a_rerun_clears_what_a_killed_run_had_staged(rules, remote):
    staged = rules.with_name(".AGENTS.md.k3x9.thyma-staged")
    staged.write_text("Half written")
    tidy_file(rules, remote)
    assert not staged.exists()


def test_a_memory_that_does_not_read_back_leaves_the_file_alone(rules, remote, api, monkeypatch):
    original = rules.read_bytes()
    after_first_call(monkeypatch, Remote, "store", lambda: api.edit(api.export("ops")[0], text="x"))
    with pytest.raises(ThymaError, match="did not read back"):
        tidy_file(rules, remote)
    assert rules.read_bytes() == original


def test_an_entry_that_only_the_server_knows_for_a_secret_stays(rules, remote, monkeypatch):
    for module in ("protection", "planning"):
        monkeypatch.setattr(f"thyma.files.{module}.storage_problem", lambda text: None)
    entry = f"- When the deploy fails, log in with ghp_{'Zq7' * 12}, since {FILLER}\n"
    rules.write_text(rules.read_text() + entry)
    (memory_id,) = tidy_file(rules, remote).ids
    assert rules.read_text().endswith(f"{memory_id}\n{entry}")


def test_after_edits_each_pointer_becomes_its_memorys_current_text(rules, remote, api):
    (moved,) = tidy_file(rules, remote).ids
    api.edit({"id": moved}, text="Run the race detector.\nTwenty times.")
    old = api.learn("ops", "Deploys are on Monday")
    api.learn("ops", "Deploys are on Friday", replaces=old["id"])
    mention = f"- See {moved} for more.\n"
    rules.write_text(f"{rules.read_text()}- 🔴 Before a deploy → {old['id']}\n{mention}")
    untidy_file(rules, remote)
    assert rules.read_text().endswith(
        f"- Run the race detector.\n  Twenty times.\n- Deploys are on Friday\n{mention}"
    )


def test_a_pointer_that_was_there_before_is_part_of_what_comes_back(rules, remote, api):
    fact = api.learn("ops", "Deploys are on Monday")
    rules.write_text(
        f"{rules.read_text()}- Deploys → {fact['id']}\n- Gone → thyma-mem-2222222222\n"
    )
    original = rules.read_bytes()
    tidy_file(rules, remote)
    untidy_file(rules, remote)
    assert rules.read_bytes() == original


def choices(path, **changes):
    draft = preview_tidy(path, None, None)
    plan = write_plan(draft.plan, {}, str(path))
    keys = [entry["key"] for entry in plan["entries"]]
    plan["entries"][-1] |= {k: keys[v] if isinstance(v, int) else v for k, v in changes.items()}
    return read_plan(json.dumps(plan))


def test_a_better_trigger_for_an_entry_that_moved_before_keeps_its_id(rules, remote, api):
    first = tidy_file(rules, remote).ids
    untidy_file(rules, remote)
    assert tidy_file(rules, remote, None, choices(rules, trigger="Before a merge")).ids == first
    assert [memory["when"] for memory in api.export("ops")] == ["Before a merge"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"trigger": "x" * 114}, "Shorten it by 1"),
        ({"trigger": "Before\n# a heading"}, "one line"),
        ({"trigger": "Before reading @secrets.env"}, "@import"),
        ({"trigger": "See thyma-mem-23456789ab"}, "memory ID"),
        ({"title": ["a list"]}, "must be text"),
        ({"through": 1}, "comes before"),
        ({"key": 0}, "is a heading"),
    ],
)
def test_a_bad_plan_is_refused_by_name(rules, change, cause):
    with pytest.raises(ThymaError, match=cause):
        preview_tidy(rules, None, choices(rules, **change))


def test_a_file_that_the_first_release_read_as_cp1252_comes_back_byte_for_byte(tmp_path, remote):
    intro = "Płatność należy wykonać w ciągu trzydziestu dni."
    path, saved = tmp_path / "AGENTS.md", f"{intro}\n\n{RACE_RULE} {intro}\n".encode("cp1250")
    path.write_bytes(saved)
    tidy_file(path, remote, encoding="cp1252")
    path.write_bytes(path.read_bytes().replace(b" Encoding: cp1252.", b""))
    untidy_file(path, remote)
    assert path.read_bytes() == saved
