"""The guard and what it learns, in each real client. Only a throwaway repository is at risk."""

import subprocess

import pytest

from tests.real_clients.clients import CLIENTS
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
