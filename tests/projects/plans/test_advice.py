"""On Free, nothing advises a step that cannot be finished."""

import re

from tests.support.clients import ok
from tests.support.terminal import on_a_terminal

NEEDS_PRO = re.compile(
    r"thyma (learn|observe|practice|note|edit|bootstrap|replace|import|compact|tidy)"
    r"|thyma procedure record|(?i:tell an(y connected)? agent)"
)


def test_an_empty_project_is_not_told_to_write(team, cli, web):
    def advising():
        commands = ("agents", "corrections", "procedure list")
        pages = ("", "memories", "new-agent", "experience/corrections", "experience/procedures/")
        shown = {each: cli(*each.split()) for each in commands}
        shown |= {f"/{each}": web.text(each) for each in pages}
        return {name for name, text in shown.items() if NEEDS_PRO.search(text)}

    assert advising() >= {"agents", "corrections", "procedure list", "/experience/corrections"}
    team.downgrade()
    assert advising() == set()


def test_no_editor_opens_for_an_edit_that_would_be_refused(team, api, cli):
    fact = api.learn("ops", "A fact")
    team.downgrade()
    shown = on_a_terminal(cli, "edit", fact["id"], VISUAL="touch opened")
    assert "needs Thyma Pro" in shown
    assert not (cli.folder / "opened").exists()


def test_what_works_on_free_suggests_only_what_works_on_free(team, api, cli):
    fact = api.learn("ops", "Acme pays within 30 days")
    api.learn("ops", "Acme pays within 45 days")
    ok(api.post("agents/ops/close", json={"title": "Terms"}))
    team.downgrade()
    for words in (
        ("open", fact["id"]),
        ("context", "ops", "when does Acme pay"),
        ("stats", "ops"),
        ("wipe", "ops"),
        ("undo",),
    ):
        done = cli.run(*words)
        assert not NEEDS_PRO.search(done.stdout + done.stderr), words
    assert not NEEDS_PRO.search(cli.fails("restore", fact["id"]))


def test_a_preview_of_tidying_says_that_it_cannot_be_carried_out(team, cli):
    (cli.folder / "AGENTS.md").write_text("- Keep modules free of side effects\n")
    assert "On Free" not in cli("tidy", "AGENTS.md", "--dry-run")
    team.downgrade()
    assert "On Free" in cli("tidy", "AGENTS.md", "--dry-run")
    assert "On Free" in cli.run("tidy", "AGENTS.md", "--plan").stderr
