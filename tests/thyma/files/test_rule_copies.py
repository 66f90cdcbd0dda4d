import shutil

import pytest

from tests.support.clients import ok
from tests.thyma.files.support import RACE_RULE
from thyma.files.pointers import HINT, HINT_WITH_COPIES
from thyma.files.rewriting import tidy_file, untidy_file
from thyma.shared.errors import ThymaError


@pytest.fixture
def copy(repo, moved):
    return repo / f".thyma/rules/{moved['id']}.md"


@pytest.fixture
def away(dead_port):
    return {"THYMA_URL": f"http://127.0.0.1:{dead_port}"}


def test_a_moved_rule_is_copied_and_untidy_removes_the_copy(copy, rules, repo, remote):
    assert copy.read_text().endswith(f"\n\n{RACE_RULE}\n")
    assert "`.thyma/rules/ID.md`" in rules.read_text()
    untidy_file(rules, remote)
    assert not (repo / ".thyma").exists()


def test_untidy_needs_no_server_while_every_copy_is_there(rules, repo, remote, cli, away):
    original = f"# Rules\r\n\r\n{RACE_RULE[2:]}  \r\n".replace("\n  ", "\r\n").encode("utf-16")
    rules.write_bytes(original)
    tidy_file(rules, remote)
    (repo / ".thyma").rename(repo / "aside")
    assert "Cannot reach" in cli.fails("untidy", exit_code=3, **away)
    (repo / "aside").rename(repo / ".thyma")
    assert "came from .thyma/rules" in cli.run("untidy", **away).stderr
    assert rules.read_bytes() == original


@pytest.mark.parametrize(("name", "encoding"), [("CLAUDE.md", "utf-16"), ("style.txt", "utf-8")])
def test_a_copy_stays_while_another_file_points_at_it(copy, rules, remote, name, encoding):
    (other := rules.with_name(name)).write_text(RACE_RULE, encoding=encoding)
    tidy_file(other, remote)
    untidy_file(rules, remote)
    assert copy.exists()
    untidy_file(other, remote)
    assert not copy.exists()


def test_tidy_follows_an_edit_a_replacement_and_privacy(copy, moved, rules, remote, api, cli):
    api.edit(moved, text="- Run the race detector twice.")
    assert "lacks the present text of 1 rule" in cli.run("tidy", "--check").stderr
    tidy_file(rules, remote)
    assert copy.read_text().endswith("\n- Run the race detector twice.\n")
    successor = api.learn("ops", "CI runs the race detector.", replaces=moved["id"])
    tidy_file(rules, remote)
    assert copy.read_text().endswith("\n- CI runs the race detector.\n")
    api.edit(successor, private=True)
    assert "is private, so others cannot open it" in cli.run("tidy", "--agent", "ops").stderr
    assert not copy.exists()


def test_an_edit_made_in_a_copy_is_never_lost(copy, rules, remote):
    copy.write_text(edited := copy.read_text() + "  Tell Bob.\n")
    assert "edited by hand" in tidy_file(rules, remote).warnings[0]
    assert "edited by hand" in untidy_file(rules, remote).warnings[0]
    assert copy.read_text() == edited


def test_a_file_tidied_without_copies_gains_them(copy, rules, repo, remote):
    tidied = rules.read_text()
    rules.write_text(tidied.replace(HINT_WITH_COPIES, HINT))
    shutil.rmtree(repo / ".thyma")
    tidy_file(rules, remote)
    assert rules.read_text() == tidied
    assert RACE_RULE in copy.read_text()


def test_a_memory_that_was_never_in_a_file_is_not_copied(rules, repo, remote, api):
    fact = api.learn("ops", "The merger closes in May.")
    rules.write_text(f"- When planning → {fact['id']}\n")
    tidy_file(rules, remote)
    assert not (repo / ".thyma").exists()


def test_nothing_moves_where_the_copies_could_not_be_committed(rules, repo, remote, api, tmp_path):
    (repo / ".thyma").symlink_to(tmp_path)
    with pytest.raises(ThymaError, match="through a link"):
        tidy_file(rules, remote)
    (repo / ".thyma").unlink()
    (repo / ".gitignore").write_text(".thyma/\n")
    with pytest.raises(ThymaError, match="Git ignores") as refused:
        tidy_file(rules, remote)
    assert RACE_RULE in rules.read_text()
    assert ok(api.get("agents"))["agents"] == []
    advised = refused.value.message.split("`")[1::2]
    (repo / ".gitignore").write_text("\n".join([".thyma/", *advised]))
    assert tidy_file(rules, remote).ids


def test_a_copy_that_is_a_link_is_neither_read_nor_written_through(copy, rules, remote, tmp_path):
    (outside := tmp_path / "diary").write_text("Dear diary")
    copy.unlink()
    copy.symlink_to(outside)
    assert untidy_file(rules, None).restored == []
    tidy_file(rules, remote)
    assert (outside.read_text(), copy.is_symlink()) == ("Dear diary", False)


def test_open_falls_back_to_the_copy(copy, moved, repo, cli, away, outsider):
    (repo / "src").mkdir()
    not_logged_in = dict.fromkeys(["THYMA_URL", "THYMA_TOKEN", "THYMA_PROJECT"], "")
    other_project = {"THYMA_TOKEN": outsider.token, "THYMA_PROJECT": ""}
    for environment in (away, not_logged_in, other_project):
        done = cli.run("open", moved["id"], cwd=repo / "src", **environment)
        assert (done.stdout, str(copy) in done.stderr) == (f"{RACE_RULE}\n", True)
    assert "Cannot reach" in cli.fails("open", "thyma-mem-23456789ab", exit_code=3, **away)


def test_purge_removes_the_copy(copy, moved, cli):
    assert "Git's history" in cli.run("purge", moved["id"]).stderr
    assert not copy.exists()


def test_the_commands_that_change_a_memory_update_its_copy(copy, moved, api, cli):
    successor = api.learn("ops", "CI runs the race detector.")
    cli("replace", moved["id"], "--with", successor["id"])
    assert copy.read_text().endswith("\n- CI runs the race detector.\n")
    cli("edit", successor["id"], "Nightly CI runs it.")
    assert copy.read_text().endswith("\n- Nightly CI runs it.\n")
    cli("learn", "ops", "Nobody runs it.", "--replaces", successor["id"])
    assert copy.read_text().endswith("\n- Nobody runs it.\n")
