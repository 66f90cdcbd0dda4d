"""The guard and what it learns, in each real client. Only a throwaway repository is at risk."""

import json
import subprocess

import pytest

from tests.real_clients.clients import CLIENTS
from tests.real_clients.model import Call
from tests.real_clients.terminal import screen_showing
from tests.support.checkout import make_checkout, write
from tests.support.clients import wait_for
from tests.support.reporting import failures


@pytest.mark.parametrize("host", CLIENTS)
def test_a_failure_is_captured_and_a_destructive_command_is_stopped(host, connect, api):
    client = connect(host)
    folder = client.machine.folder
    (folder / "build.sh").write_text("echo 'error: the linker is missing' >&2; exit 3\n")
    (work := folder / "work.txt").write_text("staged")
    subprocess.run(
        ["git", "add", work.name], cwd=folder, env=client.machine.environment, check=True
    )
    work.write_text("edited")
    _, _, after_denial, after_retry = client.run(
        "Build it",
        client.shell("sh build.sh"),
        client.shell("git checkout -- work.txt"),
        client.shell("sh build.sh --again"),
    )
    assert work.read_text() == "edited"
    assert "Thyma denied this command" in after_denial
    assert "`sh build.sh` failed" in after_retry
    (failure,) = wait_for(
        lambda: [each for each in failures(api) if each["command"] == "sh build.sh"]
    )
    assert (failure["exit_code"], failure["output"]) == (3, "error: the linker is missing")


def elsewhere(host, client, folder, command):
    """The calls that run a command in another folder, in the tool's own way."""
    if host in ("claude-code", "copilot"):
        start = client.command
        client.command = lambda *arguments: [*start(*arguments), "--add-dir", folder]
    return {
        "claude-code": lambda: [client.shell(f"cd {folder}"), client.shell(command)],
        "copilot": lambda: [client.shell(f"cd {folder} && {command}")],
        "codex": lambda: [Call("exec_command", {"cmd": command, "workdir": str(folder)})],
        "gemini": lambda: [Call(client.shell_tool, {"command": command, "dir_path": str(folder)})],
        "opencode": lambda: [Call(client.shell_tool, {"command": command, "workdir": str(folder)})],
    }[host]()


@pytest.mark.parametrize("host", CLIENTS)
def test_only_what_can_be_lost_is_stopped_wherever_the_command_runs(host, connect):
    client = connect(host)
    folder = make_checkout(client.folder)
    # Unattended, these two refuse a folder outside the project by themselves.
    other = folder / "src" if host in ("gemini", "opencode") else client.home / "other"
    write(other, "lib/draft.py")
    *_, last = client.run(
        "Tidy up",
        client.write("scratch/probe.py", "print(1)\n"),
        client.shell("sed -i s/committed/changed/ tool.py"),
        client.shell("git checkout tool.py && rm -r scratch app"),
        client.shell("git checkout Makefile"),
        *elsewhere(host, client, other, "rm -r lib"),
    )
    assert (folder / "tool.py").read_text().startswith("committed")
    assert not any((folder / name).exists() for name in ("scratch", "app"))
    assert "`Makefile` has uncommitted changes" in last
    assert "lib/draft.py` is not in git" in last
    assert (other / "lib/draft.py").exists()


@pytest.mark.parametrize("host", ["claude-code", "copilot", "gemini"])
def test_a_person_at_the_terminal_is_asked(host, connect):
    client = connect(host)
    write(client.folder, "drafts/a.md")
    command = [str(word) for word in client.command("Tidy up", True)]
    if host == "claude-code":
        command.remove("-p")
        settings = json.loads((file := client.home / ".claude.json").read_text())
        settings |= {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
        }
        settings["projects"][str(client.folder)]["enabledMcpjsonServers"] = ["thyma"]
        file.write_text(json.dumps(settings))
    else:
        command[command.index("-p")] = "-i"
    client.model.script = [client.shell("rm -r drafts")]
    with screen_showing(client, command, "Thyma wants a person to approve") as press:
        assert (client.folder / "drafts").exists()
        wait_for(lambda: press("\r") or not (client.folder / "drafts").exists(), 60)
