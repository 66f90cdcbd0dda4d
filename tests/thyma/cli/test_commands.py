import json
import re
import shlex

import pytest

from tests import ROOT
from tests.support.terminal import on_a_terminal
from thyma.shared.text.ids import MEMORY_ID


def suggested(output, label):
    """The words of the command that follows a label, without `thyma`."""
    return shlex.split(re.search(rf"{label}: thyma (.*)", output)[1])


def test_the_first_commands_work_as_the_readme_shows(cli):
    readme = (ROOT / "README.md").read_text()
    commands, shown = re.search(
        r"```sh\n(thyma learn billing-agent.*?)```.*?```markdown\n(.*?)\n```", readme, re.S
    ).groups()
    outputs = [cli(*shlex.split(line)[1:]) for line in commands.splitlines()]
    reply = json.loads(outputs[-1])
    assert list(reply) == ["has_context", "memory_count", "prompt_block", "notice"]
    assert MEMORY_ID.sub("ID", reply["prompt_block"]) == MEMORY_ID.sub("ID", shown)
    assert not json.loads(cli("context", "billing-agent", "plan a birthday party"))["has_context"]

    assert "Net-30" in cli("recall", "support", "acme terms", "--type", "facts")
    assert cli.json("stats", "billing-agent")["counts"]["procedural"] == 1
    assert re.search(r"billing-agent +1 +1 +1 +0", cli("agents"))
    exported = [json.loads(line)["type"] for line in cli("export", "billing-agent").splitlines()]
    assert exported == ["semantic", "episodic", "procedural"]
    assert "Copied 1 fact and 1 rule" in cli("bootstrap", "eu", "--from", "billing-agent")


@pytest.mark.parametrize(
    "removal",
    [("forget", "ops", "staging"), ("wipe", "ops"), ("prune", "ops", "--type", "episodic")],
)
def test_a_removal_lists_what_went_and_prints_an_undo_that_works(cli, api, removal):
    episode = api.observe("ops", "staging was down")
    assert "Would move 1 memory" in cli(*removal, "--dry-run")
    output = cli(*removal)
    assert episode["id"] in output
    assert episode["id"] in cli("trash", "ops")
    assert f"Now in use:\n{episode['id']}" in cli(*suggested(output, "Undo"))
    assert api.texts("ops") == ["staging was down"]


def test_one_memory_from_writing_to_purging(cli):
    memory_id = MEMORY_ID.search(cli("learn", "ops", "Deploy on Monday", "--tag", "a,b"))[0]
    cli("edit", memory_id, "Deploy on Tuesday", "--pin")
    assert "changed meanwhile" in cli.fails("edit", memory_id, "Never", "--if-version", "1")
    assert "version 2 · pinned · #a · #b\n\nDeploy on Tuesday" in cli("open", memory_id.upper())
    assert re.search(r"v1  created.*Monday.*v2  edited.*Tuesday", cli("history", memory_id), re.S)
    cli("delete", memory_id)
    cli(*suggested(cli.run("open", memory_id).stderr, "Bring it back"))
    assert re.match(r"thyma-chg-\w+ .* restore +Deploy on \w+day\n", cli("changes"))
    assert cli.json("purge", memory_id)["ids"] == [memory_id]
    assert json.loads(cli.fails("open", memory_id, "--json"))["code"] == "memory_not_found"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_reads_the_same_however_it_was_saved(cli, encoding):
    saved = "# Café\r\n\r\n1. Tag\r\n".encode(encoding)
    assert cli.json("note", "ops", "--title", "T", "-", stdin=saved)["text"] == "# Café\n\n1. Tag\n"
    assert cli.json("learn", "ops", "-", stdin=saved)["text"] == "# Café\n\n1. Tag"


def test_text_may_start_with_a_dash(cli):
    saved = cli.json("learn", "ops", "--force is needed here", "--tag", "git")
    assert (saved["text"], saved["tags"]) == ("--force is needed here", ["git"])


def test_stored_escapes_never_reach_the_terminal(cli, api):
    memory = api.learn("ops", "red \x1b[31m alert \x9b2J \u202e")
    for words in (("open", memory["id"]), ("recall", "ops", "alert", "--json"), ("export", "ops")):
        assert not set(cli(*words)) & {"\x1b", "\x9b", "\u202e"}
    assert json.loads(cli("export", "ops"))["text"] == memory["text"]


def test_redaction_is_reported(cli):
    assert "redacted" in cli.run("learn", "ops", "use ghp_" + "a1B2c3D4e5F6" * 3).stderr


@pytest.mark.parametrize(
    ("words", "stdin", "exit_code", "cause"),
    [
        (["learn", "ops", ""], b"", 1, "text is empty"),
        (["learn", "ops", "-"], b"a\x00b", 1, "NUL"),
        (["learn", "ops", "-"], b"caf\xe9", 1, "save it as UTF-8"),
        (["learn", "ops", "-"], b"x" * 5_000_000, 1, "4 MiB"),
        (["learn", "ops", b"caf\xe9"], b"", 1, "not valid Unicode"),
        (["stats", "a/b"], b"", 1, "not a valid agent name"),
        (["stats", ""], b"", 1, "not a valid agent name"),
        (["forget", "ops", ""], b"", 1, "query is empty"),
        (["prune", "ops", "--older-than", "soon"], b"", 2, "such as 90d"),
        (["--json", "--project", "nope", "stats", "ops"], b"", 1, '"project_not_found"'),
        (["recal", "ops"], b"", 2, "Did you mean 'recall'"),
        (["search", "ops"], b"", 2, "Did you mean 'recall'"),
        (["learn", "ops", "x", "--privat"], b"", 2, "--private"),
        (["learn", "ops", "two", "words"], b"", 2, "Put quotes around"),
        (["learn", "Tests need a key"], b"", 2, "Missing argument 'AGENT'. Put a name before"),
        (["context", "fix the retries"], b"", 2, "Missing argument 'AGENT'. Put a name before"),
        (["learn", "ops"], b"", 2, "Missing argument 'TEXT'"),
        (["recall", "ops", "--json"], b"", 2, '{"code": "usage", "message": "Missing argument'),
        (["prune", "ops", "--json"], b"", 2, '{"code": "usage", "message": "Give --older-than'),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_names_its_cause(cli, words, stdin, exit_code, cause):
    assert cause in cli.fails(*words, stdin=stdin, exit_code=exit_code)


def test_resume_takes_the_last_session_or_offers_a_choice_on_a_terminal(cli, api):
    for title in ("Fix the build", "Ship it"):
        api.learn("ops", f"learned during {title}")
        cli("close", "ops", "--title", title)
    assert re.search(r"just now +1 memory +Ship it\n.*Fix the build", cli("sessions", "ops"))
    assert "learned during Ship it" in cli("resume", "ops")
    assert "learned during Fix the build" in on_a_terminal(cli, "resume", "ops", typed="2\n")


def test_purge_asks_first_on_a_terminal(cli, api):
    fact = api.learn("ops", "one")
    assert "for good?" in on_a_terminal(cli, "purge", fact["id"], typed="n\n")
    assert api.texts("ops") == ["one"]


def test_edit_opens_the_editor_on_a_terminal(cli, api):
    fact = api.learn("ops", "Deploy on Monday")
    editor = cli.folder / "editor"
    editor.write_text('#!/bin/sh\necho "Deploy on Friday" > "$1"\n')
    editor.chmod(0o700)
    on_a_terminal(cli, "edit", fact["id"], VISUAL=str(editor))
    assert api.texts("ops") == ["Deploy on Friday"]
