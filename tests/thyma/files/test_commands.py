import json
import re
import socket

import pytest

from tests.support.clients import ok
from tests.support.git import git
from tests.support.storage import tables_containing
from tests.thyma.files.support import FILLER, RACE_RULE


def pointed(path):
    return re.findall(r"thyma-mem-\w+", path.read_text())


def only(reply):
    (file,) = reply["files"]
    return file


@pytest.fixture
def nowhere():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield {"THYMA_URL": f"http://127.0.0.1:{reserved.getsockname()[1]}"}


def test_a_rule_moves_is_served_to_another_agent_and_comes_back(rules, cli, team):
    original = rules.read_bytes()
    said = cli("tidy", "AGENTS.md", "--agent", "ops")
    (memory_id,) = pointed(rules)
    assert f"- 🔴 Before merging scheduler changes → {memory_id}\n" in rules.read_text()
    assert f"{len(original)} bytes, 8 lines → {rules.stat().st_size} bytes, 6 lines" in said

    other = team.narrowed(agent="other")
    assert RACE_RULE in cli("open", memory_id, THYMA_TOKEN=other.token)
    assert other.context("other", "merge my scheduler change")["memory_ids"] == [memory_id]
    assert not only(cli.json("tidy", "AGENTS.md", THYMA_AGENT="ops"))["changed"]
    cli("untidy", "AGENTS.md")
    assert rules.read_bytes() == original


def test_a_dry_run_shows_the_diff_and_needs_no_server(rules, cli, nowhere):
    original = rules.read_bytes()
    shown = cli("tidy", "AGENTS.md", "--dry-run", **nowhere)
    assert "@@ -4,5 +6,1 @@\n-- Before merging" in shown
    assert "\n+- 🔴 Before merging scheduler changes → thyma-mem-" in shown
    assert rules.read_bytes() == original


def test_the_report_counts_the_entries_behind_its_pointers(repo, cli, nowhere):
    (repo / "MEMORY.md").write_text("## Ports\n" + "".join(f"- Port {n}\n" for n in range(210)))
    shown = cli("tidy", "MEMORY.md", "--dry-run", **nowhere)
    entries, pointers = shown.count("\n-- Port"), shown.count("\n+- 🔴")
    assert f"would move {entries} entries behind {pointers} pointers" in shown


def test_on_free_or_with_the_server_down_the_file_is_untouched(rules, cli, team, nowhere):
    original, words = rules.read_bytes(), ("tidy", "AGENTS.md", "--agent", "ops")
    assert "Cannot reach" in cli.fails(*words, exit_code=3, **nowhere)
    assert "--agent" in cli.fails("tidy", "AGENTS.md", exit_code=2)
    team.downgrade()
    assert "needs Thyma Pro" in cli.fails(*words)
    assert rules.read_bytes() == original


def test_check_works_on_free_but_does_not_advise_a_tidy(repo, cli, team):
    (repo / "MEMORY.md").write_text("- A fact\n" * 190)
    assert "thyma tidy MEMORY.md --agent ops" in cli("tidy", "--check", "--agent", "ops")
    team.downgrade()
    assert cli("tidy", "--check", "--agent", "ops").endswith("25,000 characters (7%)\n")


def test_check_names_the_last_of_201_bullets_without_a_server(repo, cli, nowhere):
    lines = ["- Use port 80\n", *(f"- Fact {n}\n" for n in range(199))]
    (repo / "MEMORY.md").write_text("".join(lines))
    assert "200 of 200 lines" in cli("tidy", "MEMORY.md", "--check", **nowhere)
    (repo / "MEMORY.md").write_text("".join(lines) + "- Correction: use port 8080\n")
    said = cli("tidy", "MEMORY.md", "--check", exit_code=1, **nowhere)
    assert "never loaded by claude-code:\n    MEMORY.md:201: - Correction: use port 8080" in said


def test_check_counts_the_whole_chain_that_codex_loads(repo, cli):
    (repo / "api").mkdir()
    (repo / "AGENTS.md").write_text(f"- {'r' * 1021}\n" * 30)
    (repo / "api/AGENTS.md").write_text("".join(f"- {word * 1021}\n" for word in "abcd"))
    for name in ("AGENTS.md", "api/AGENTS.md"):
        file = only(cli.json("tidy", name, "--check", exit_code=1))
        assert (file["limits"][0]["used"], file["limits"][0]["maximum"]) == (34 * 1024, 32 * 1024)
        assert [each["excerpt"][:3] for each in file["unloaded"]] == ["- c", "- d"]
    cli("tidy", "AGENTS.md", "--agent", "ops")
    assert only(cli.json("tidy", "api/AGENTS.md", "--check"))["limits"][0]["used"] <= 26_214


def test_check_fails_on_a_dangling_pointer_and_says_when_it_cannot_tell(rules, cli, nowhere):
    cli("tidy", "AGENTS.md", "--agent", "ops")
    (memory_id,) = pointed(rules)
    assert "A pointer in AGENTS.md" in cli.fails("delete", memory_id)
    assert only(cli.json("tidy", "--check"))["dangling"] == []
    cli("delete", memory_id, "--force")
    assert f"line 6: {memory_id} is in the trash" in cli("tidy", "--check", exit_code=1)
    assert "Pointers were not checked" in cli.run("tidy", "--check", **nowhere).stderr


def test_without_a_name_it_finds_each_file_once_and_the_links_survive(rules, repo, cli, tmp_path):
    (repo / "CLAUDE.md").symlink_to("AGENTS.md")
    (repo / "GEMINI.md").hardlink_to(rules)
    (tmp_path / "elsewhere.md").write_text(RACE_RULE)
    (repo / "CLAUDE.local.md").symlink_to(tmp_path / "elsewhere.md")
    index = tmp_path / "claude/projects" / re.sub(r"[\W_]", "-", str(repo)) / "memory/MEMORY.md"
    index.parent.mkdir(parents=True)
    index.write_text(RACE_RULE)

    files = cli.json("tidy", "--agent", "ops")["files"]
    assert [file["path"] for file in files] == [str(rules), str(index)]
    assert {limit["tool"] for limit in files[0]["after"]["limits"]} == {"codex", "antigravity"}
    assert (repo / "CLAUDE.md").is_symlink()
    assert (repo / "GEMINI.md").samefile(rules)
    assert [(file["private"], len(file["moved"])) for file in files] == [(False, 1), (True, 1)]


def test_every_worktree_gets_the_same_id_and_any_clone_can_untidy(rules, repo, cli, tmp_path):
    original = rules.read_bytes()
    git(repo, "add", "AGENTS.md")
    git(repo, "commit", "-m", "Rules")
    git(repo, "worktree", "add", tmp_path / "second")
    assert "Commit .thyma/rules" in cli("tidy", "--agent", "ops")
    cli("tidy", "--agent", "web", cwd=tmp_path / "second")
    assert (tmp_path / "second/AGENTS.md").read_bytes() == rules.read_bytes() != original

    git(repo, "commit", "-am", "Tidy")
    git(tmp_path, "clone", "-c", "core.autocrlf=true", repo, "clone")
    cli("untidy", cwd=tmp_path / "clone", THYMA_HOME=str(tmp_path / "another-machine"))
    assert (tmp_path / "clone/AGENTS.md").read_bytes() == original.replace(b"\n", b"\r\n")


def test_an_agent_chooses_and_words_the_entries_and_a_later_bullet_survives(rules, cli, api):
    rules.write_text(f"{rules.read_text()}- Invoices are Net-30.\n- Refunds take a week.\n")
    plan = json.loads(cli("tidy", "AGENTS.md", "--plan"))
    _, _, race, invoices, refunds = plan["entries"]
    assert race["trigger"] == "Before merging scheduler changes"
    race["trigger"] = None
    invoices |= {
        "trigger": "When billing a customer",
        "title": "Billing",
        "through": refunds["key"],
    }
    rules.write_text(f"- Added at the top.\n\n{rules.read_text()}- Added meanwhile.\n")

    apply = ("tidy", "AGENTS.md", "--agent", "ops", "--apply", "-")
    cli(*apply, stdin=f"```json\n{json.dumps(plan)}\n```")
    (note,) = api.export("ops")
    assert (note["title"], note["text"]) == (
        "Billing",
        "- Invoices are Net-30.\n- Refunds take a week.",
    )
    ending = f"{RACE_RULE}\n- 🔴 When billing a customer → {note['id']}\n- Added meanwhile.\n"
    assert rules.read_text().endswith(ending)
    assert "already moved" in cli.run(*apply, stdin=json.dumps(plan)).stderr
    assert rules.read_text().endswith(ending)


def test_an_entry_with_a_secret_stays_and_never_reaches_the_server(rules, cli):
    secret = "ghp_" + "Zq7" * 12
    entry = f"- When the deploy fails, log in with {secret}, since {FILLER}\n"
    rules.write_text(rules.read_text() + entry)
    done = cli.run("tidy", "AGENTS.md", "--agent", "ops", "--json")
    assert "keeps line 9, holding what looks like a secret" in done.stderr
    assert rules.read_text().endswith(f"{pointed(rules)[0]}\n{entry}")
    assert secret not in done.stdout + cli("tidy", "AGENTS.md", "--plan")
    assert tables_containing(secret) == []


def test_a_file_that_cannot_get_under_its_limit_says_what_prevents_that(repo, cli, api):
    block = "<!-- TOOL START -->\n" + "- A fact\n" * 220 + "<!-- TOOL END -->\n"
    (repo / "MEMORY.md").write_text(block)
    said = cli("tidy", "MEMORY.md", "--agent", "ops")
    assert "Still over the limit of claude-code" in said
    assert "220 in a block that another tool manages" in said
    assert ok(api.get("files"))["files"][0]["unloaded_count"] == 20


def test_one_bad_file_does_not_stop_the_others(rules, repo, cli):
    (repo / "CLAUDE.md").write_bytes(bytes(range(256)))
    assert "CLAUDE.md is binary" in cli.fails("tidy", "CLAUDE.md", "AGENTS.md", "--agent", "ops")
    assert pointed(rules)


@pytest.mark.parametrize(
    ("intro", "named"),
    [("Płatność należy wykonać w ciągu trzydziestu dni.", ()), ("", ("--encoding", "cp1250"))],
)
def test_polish_is_stored_as_polish_and_comes_back_byte_for_byte(repo, cli, api, intro, named):
    rule = f"{RACE_RULE} Płatność w ciągu 30 dni."
    saved = f"# Zasady\n\n{intro}\n\n{rule}\n".encode("cp1250")
    (repo / "AGENTS.md").write_bytes(saved)
    done = cli.run("tidy", "AGENTS.md", "--agent", "ops", *named)
    assert ("read as cp1250" in done.stderr) == (not named)
    assert api.texts("ops") == [rule]
    cli.run("untidy", "AGENTS.md")
    assert (repo / "AGENTS.md").read_bytes() == saved


@pytest.mark.parametrize(
    ("encoding", "kept", "moved"),
    [
        ("cp1252", "", "Demandez à José, s'il vous plaît."),
        ("cp1250", "Są", "Płatność należy wykonać w ciągu trzydziestu dni."),
        ("cp1251", "Я", "Оплата производится в течение тридцати дней."),
        ("shift_jis", "", "支払いは三十日以内に行ってください。"),
    ],
)
def test_untidy_knows_the_encoding_when_too_little_is_left_to_detect_it(
    repo, cli, encoding, kept, moved
):
    path, saved = repo / "AGENTS.md", f"# Rules {kept}\n\n{RACE_RULE} {moved}\n".encode(encoding)
    path.write_bytes(saved)
    cli.run("tidy", "AGENTS.md", "--agent", "ops")
    assert moved.encode(encoding) not in path.read_bytes()
    cli.run("untidy", "AGENTS.md")
    assert path.read_bytes() == saved


def test_a_tidied_file_that_was_converted_to_utf8_stays_utf8(repo, cli):
    path, text = repo / "AGENTS.md", f"# Règles\n\n{RACE_RULE} Demandez à José.\n"
    path.write_text(text, "cp1252")
    cli.run("tidy", "AGENTS.md", "--agent", "ops")
    path.write_text(path.read_text("cp1252"), "utf-8")
    cli.run("untidy", "AGENTS.md")
    assert path.read_text("utf-8") == text
