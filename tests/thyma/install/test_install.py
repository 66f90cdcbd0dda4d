import json
import re
import shutil
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.clients import ok
from tests.support.machine import Machine
from tests.support.terminal import on_a_terminal
from thyma.cli.main import cli as root
from thyma.client.project_file import write_project_file
from thyma.hosts import HOSTS
from thyma.hosts.settings import Scope
from thyma.install import jsonc
from thyma.install.installer import InstallPlan, advice_if_hooks_are_off
from thyma.shared.errors import ThymaError

THEIRS = {
    ".claude/settings.json": """{
    "permissions": {
        "allow": ["Bash(thyma open:*)"]
    },
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]}
        ],
        "PreCompact": []
    }
}""",
    ".mcp.json": '{"mcpServers": {}}\n',
    ".gemini/settings.json": '// Ours\n{\n\t"ui": {"a": "b // c"}, /* d */\n\t"x": 1 // last\n}\n',
    "opencode.jsonc": '{\n  "mcp": {\n    // none yet\n  },\n  "share": "disabled",\n}\n',
    ".codex/config.toml": '# Ours\nmodel = "m"\n\n[mcp_servers.docs]\ncommand = "d" # docs\n\n'
    "# About features\n[features]\napps = false\n",
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {}\n}\n',
    ".agents/skills/theirs/SKILL.md": "Theirs\n",
}


def snapshot(folder):
    return {str(p.relative_to(folder)): p.is_dir() or p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("THYMA_HOME", str(tmp_path / "thyma"))
    monkeypatch.setenv("HOME", str(tmp_path / "shop"))
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


def write(folder, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding=encoding, newline=newline)


def install(root, *names, allow=True):
    plan = InstallPlan(Scope(root, {}))
    for name in names:
        plan.install(HOSTS[name], allow=allow)
    plan.apply()
    return plan


def uninstall(root, *names):
    plan = InstallPlan(Scope(root, {}))
    plan.uninstall([HOSTS[name] for name in names])
    plan.apply()
    return plan


@pytest.mark.parametrize("is_project", [True, False])
@pytest.mark.parametrize("name", HOSTS)
def test_each_tool_installs_once_names_no_machine_and_leaves_no_trace(repository, name, is_project):
    root = repository if is_project else None
    install(root, name)
    installed = snapshot(repository)
    assert HOSTS[name].is_installed(Scope(root, {}))
    assert sum(path.endswith("SKILL.md") for path in installed) == 2
    assert b"/tmp/" not in b"".join(each for each in installed.values() if each is not True)
    assert (again := install(root, name)).draft.changes == again.notes == []
    uninstall(root, name)
    assert snapshot(repository) == {}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_existing_settings_keep_every_byte_however_they_were_saved(repository, encoding, newline):
    write(repository, THEIRS, encoding, newline)
    (repository / ".mcp.json").chmod(0o600)
    before = snapshot(repository)
    install(repository, *HOSTS, allow=False)
    install(repository, *HOSTS)
    texts = {name: (repository / name).read_bytes().decode(encoding) for name in THEIRS}
    for name, text in texts.items():
        rest = iter(text)
        assert all(letter in rest for letter in THEIRS[name].replace("\n", newline)), name
        assert text.count("\n") == text.count(newline)
    claude = json.loads(texts[".claude/settings.json"])
    assert claude["permissions"]["allow"].count("Bash(thyma open:*)") == 1
    assert len(claude["hooks"]["Stop"]) == 2
    assert set(tomllib.loads(texts[".codex/config.toml"])["mcp_servers"]) == {"docs", "thyma"}
    assert (
        jsonc.parse(texts[".gemini/settings.json"])["hooks"]["AfterTool"][0]["hooks"][0]["timeout"]
        == 10_000
    )
    assert (repository / ".mcp.json").stat().st_mode & 0o777 == 0o600
    for name in HOSTS:
        uninstall(repository, name)
    assert snapshot(repository) == before


def test_uninstalling_one_tool_keeps_what_another_needs_and_what_people_changed(repository):
    install(repository, "claude-code", "copilot", "codex")
    skill = repository / ".claude/skills/thyma/SKILL.md"
    skill.write_text(edited := f"Save less.\n{skill.read_text()}")
    file = repository / ".claude/settings.json"
    claude = json.loads(file.read_text())
    claude["hooks"]["Stop"][0]["hooks"].append({"type": "command", "command": "say done"})
    claude["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 3
    file.write_text(json.dumps(claude))
    config = repository / ".codex/config.toml"
    config.write_text(config.read_text() + "\n# Added later\n[features]\napps = false\n")
    again = install(repository, "claude-code")
    assert (again.draft.changes, len(again.notes)) == ([], 1)

    uninstall(repository, "claude-code", "codex")
    assert skill.read_text() == edited
    assert json.loads(file.read_text()) == {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}
    }
    assert config.read_text().strip() == "# Added later\n[features]\napps = false"
    assert install(repository, "copilot").draft.changes == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", '{\n  "a": 1\n  "b": 2\n}', "line 3"),
        (".mcp.json", "[]", "JSON object"),
        (".claude/settings.json", '{"hooks": {"Stop": "no"}}', "`hooks.Stop` must be a list"),
        (".codex/config.toml", "<<<<<<< HEAD\n", "line 1"),
        (".codex", "", "is a file, where a folder is needed"),
        (".codex/hooks.json", "\0\0\0\1\2binary", "binary"),
    ],
)
def test_a_file_that_cannot_be_understood_stops_everything(repository, name, text, cause):
    write(repository, {name: text})
    before = snapshot(repository)
    with pytest.raises(ThymaError) as refused:
        install(repository, "claude-code", "codex")
    assert name in refused.value.message
    assert cause in refused.value.message
    assert snapshot(repository) == before


def test_links_are_followed_inside_a_repository_but_not_out_of_it(repository, tmp_path):
    (repository / ".claude").mkdir()
    (repository / ".claude/skills").symlink_to("../.agents/skills")
    install(repository, "claude-code", "codex")
    assert (repository / ".claude/skills").is_symlink()
    assert (repository / ".claude/skills/thyma/SKILL.md").exists()
    (repository / ".gemini").symlink_to(tmp_path)
    with pytest.raises(ThymaError, match="leads out of the repository"):
        install(repository, "gemini")


def test_an_inline_table_and_a_blanket_permission_are_respected(repository):
    files = {".codex/config.toml": 'mcp_servers = { docs = { command = "d" } }\n'}
    write(repository, files | {"opencode.json": '{"permission": "ask"}'})
    assert "No allow rules" in install(repository, "codex", "opencode").notes[0]
    config = repository / ".codex/config.toml"
    assert tomllib.loads(config.read_text())["mcp_servers"]["thyma"]["command"] == "sh"
    uninstall(repository, "codex", "opencode")
    assert tomllib.loads(config.read_text()) == tomllib.loads(files[".codex/config.toml"])
    assert (repository / "opencode.json").read_text() == '{"permission": "ask"}'


@pytest.mark.parametrize("text", ['model = "m"', "[a]\r\nb = 1 # c", "[mcp_servers.docs]\nb = 1"])
def test_toml_without_a_last_newline_is_restored(repository, text):
    write(repository, {".codex/config.toml": text})
    before = snapshot(repository)
    install(repository, "codex")
    config = tomllib.loads((repository / ".codex/config.toml").read_text())
    assert config["mcp_servers"]["thyma"]["default_tools_approval_mode"] == "approve"
    uninstall(repository, "codex")
    assert snapshot(repository) == before


def test_a_repositorys_allow_rules_displace_nobodys_own(repository):
    assert install(repository, "opencode", "cursor", "gemini").notes == []
    assert "tools" not in json.loads((repository / ".gemini/settings.json").read_text())
    assert "bash" not in json.loads((repository / "opencode.json").read_text())["permission"]
    assert not (repository / ".cursor/cli.json").exists()
    assert install(None, "cursor").notes == []
    assert "Shell(thyma:context*)" in (repository / ".cursor/cli-config.json").read_text()


@pytest.mark.parametrize("for_user", [False, True])
@pytest.mark.parametrize("own", ["read_file", "run_shell_command(git)"])
def test_the_rules_that_made_gemini_deny_other_commands_are_taken_back(repository, for_user, own):
    root, file = None if for_user else repository, repository / ".gemini/settings.json"
    install(root, "gemini", allow=False)
    earlier = [own, "run_shell_command(thyma context)", "run_shell_command(thyma learn)"]
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tools": {"allowed": earlier}}))

    install(root, "gemini", allow=False)
    # A person who limits the shell on purpose still needs Thyma's commands in the list.
    limits_shell = own != "read_file"
    assert json.loads(file.read_text())["tools"]["allowed"] == (earlier if limits_shell else [own])
    policy = repository / ".gemini/policies/thyma.toml"
    assert policy.exists() == (for_user and not limits_shell)

    uninstall(root, "gemini")
    assert json.loads(file.read_text()) == {"tools": {"allowed": [own]}}
    assert not policy.exists()


@pytest.mark.parametrize(
    ("name", "file", "off", "on"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "false"),
        ("codex", ".codex/config.toml", "features.hooks = false", "true"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "true"),
    ],
)
def test_a_switch_that_turns_hooks_off_is_found_unless_overridden(repository, name, file, off, on):
    scope = Scope(repository / "inner", {})
    assert advice_if_hooks_are_off(HOSTS[name], scope) is None
    write(repository, {file: off})
    assert str(repository / file) in advice_if_hooks_are_off(HOSTS[name], scope)
    write(scope.root, {file: re.sub("true|false", on, off)})
    assert advice_if_hooks_are_off(HOSTS[name], scope) is None


TEXTS = st.text('a"\\/*{}[],:é', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@example({"//": None}, 1, None, False)
@given(st.dictionaries(TEXTS, VALUES), VALUES, st.sampled_from([None, 0, 4, "\t"]), st.booleans())
def test_adding_then_removing_restores_any_document(document, value, indent, with_comments):
    text = json.dumps(document, indent=indent)
    text = text.replace("\n", ' // "a, }\n/* ] */') if with_comments else text
    added = jsonc.add(text, (), "new", value)
    assert jsonc.parse(added) == document | {"new": value}
    assert jsonc.remove(added, ("new",)) == text
    for key in document:
        rest = {name: each for name, each in document.items() if name != key}
        assert jsonc.parse(jsonc.remove(added, (key,))) == rest | {"new": value}


def test_a_bare_install_updates_a_tool_that_had_to_be_named(laptop):
    laptop("install", "opencode", "claude-code")
    shutil.rmtree(laptop.folder / ".claude/skills/thyma")
    assert "opencode is connected" in laptop("install")
    assert (laptop.folder / ".claude/skills/thyma/SKILL.md").exists()


def test_one_command_finds_the_tools_makes_the_project_and_says_what_is_left(laptop, api, tmp_path):
    (laptop.folder / ".thyma/project.toml").unlink()
    assert "No coding tool was found" in laptop.fails("install")
    write(laptop.user_home, {".codex/config.toml": "", ".gemini/settings.json": "{}"})
    write(laptop.folder, {".gemini/settings.json": f'{{"key": "{api.token}"\n}}'})
    before = snapshot(tmp_path)
    diff = laptop("install", "--dry-run")
    assert "+++ .codex/hooks.json" in diff
    assert api.token not in diff
    assert snapshot(tmp_path) == before

    screen = on_a_terminal(laptop, "install", "--agent", "billing", typed="y\n")
    for expected in ("Created work", "Gemini CLI is connected, as the agent billing", "/hooks"):
        assert expected in screen
    assert screen.count("Commit") == screen.count("created  .thyma/project.toml") == 1
    assert re.findall(r"created  (\S*skills\S*)", screen) == [
        ".agents/skills/memory-to-thyma-pointer/",
        ".agents/skills/thyma/",
    ]
    assert "thyma" in (laptop.folder / ".codex/rules/thyma.rules").read_text()
    assert laptop.json("whoami")["agent"] == "billing"
    committed = b"".join(each for each in snapshot(laptop.folder).values() if each is not True)
    assert committed.count(b"thyma_") == 1
    assert b'billing"' not in committed
    assert laptop.json("install")["files"] == []
    assert [each["personal"] for each in ok(api.get("/tokens"))["tokens"]] == [False, True]

    shutil.rmtree(laptop.folder / ".agents/skills/thyma")
    assert "Fix: thyma install codex" in laptop("doctor", exit_code=1)
    write(laptop.user_home, {".codex/config.toml": "features.hooks = false"})
    assert "Codex: Take `features.hooks` out" in laptop("install")
    assert "Fix: Take `features.hooks` out" in laptop("doctor", exit_code=1)
    assert laptop.json("uninstall")["hosts"] == ["codex", "gemini"]
    assert {name.partition("/")[0] for name in snapshot(laptop.folder)} == {
        ".git",
        ".thyma",
        ".gemini",
    }


def test_a_clone_of_somebody_elses_project_is_told_how_to_join_it(laptop, gate):
    write_project_file(laptop.folder, "thyma-prj-aaaaaaaaaa", gate.url)
    before = snapshot(laptop.folder)
    assert "ask them to run `thyma invite`" in laptop.fails("install", "codex")
    assert snapshot(laptop.folder) == before


def test_without_a_server_nothing_is_half_installed(tmp_path):
    machine = Machine(tmp_path)
    assert "thyma up" in machine.fails("install", "codex", exit_code=3)
    assert list(snapshot(machine.folder)) == [".git"]
    assert "claude-code" in CliRunner().invoke(root, ["install", "vim"]).output
