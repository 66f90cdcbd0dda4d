import socket

import pytest

from tests.support.clients import Cli, ok
from tests.support.git import git
from thyma.client.project_file import read_project_file
from thyma.shared.errors import ThymaError


@pytest.fixture
def machine(tmp_path):
    """A machine with no THYMA_ variables but its home."""
    return Cli(tmp_path)


@pytest.fixture
def logged_in(machine, team):
    machine("login", team.url, stdin=team.owner.token + "\n")
    return machine


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_login_checks_the_token_and_keeps_it_private(machine, team):
    assert "thyma up" in machine.fails("agents", exit_code=3)
    assert "does not know that token" in machine.fails("login", team.url, "--token", "wrong")
    machine("login", team.url + "/", "--token", team.owner.token)
    assert (machine.home / "credentials.json").stat().st_mode & 0o777 == 0o600
    me = machine.json("whoami", THYMA_AGENT="ops")
    assert (me["agent"], me["project"], me["server"]) == ("ops", team.project.name, team.url)
    assert me["sources"]["agent"] == "THYMA_AGENT"


def test_a_token_is_not_sent_to_another_host_in_the_clear(machine):
    assert "plain HTTP" in machine.fails("login", "http://thyma.invalid", "--token", "secret")


def test_init_makes_a_project_that_subfolders_and_worktrees_share(logged_in, team, tmp_path):
    repository = logged_in.folder
    git(repository, "init")
    git(repository, "commit", "--allow-empty", "-m", "first")
    git(repository, "worktree", "add", str(tmp_path / "tree"))
    (repository / "src").mkdir()

    project = logged_in.json("init", cwd=repository / "src")
    assert (project["name"], project["created"]) == ("work", True)
    assert team.owner.token not in (repository / ".thyma/project.toml").read_text()
    for folder in (repository / "src", tmp_path / "tree"):
        assert logged_in.json("whoami", cwd=folder)["project_id"] == project["id"]
        assert logged_in.json("init", cwd=folder)["created"] is False


def test_two_folders_of_one_name_are_two_projects_unless_one_joins(logged_in, tmp_path):
    twin = tmp_path / "elsewhere" / "work"
    twin.mkdir(parents=True)
    first = logged_in.json("init")
    assert logged_in.json("init", cwd=twin)["id"] != first["id"]
    assert logged_in.json("init", "work", cwd=twin)["id"] == first["id"]
    assert "No project" in logged_in.fails("init", "--project", "missing")


def test_a_server_that_a_clone_merely_names_is_never_contacted(logged_in, team, listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    (logged_in.folder / ".thyma").mkdir()
    (logged_in.folder / ".thyma/project.toml").write_text(f'id = "x"\nserver = "{url}"\n')
    assert f"thyma login {url}" in logged_in.fails("agents", THYMA_TOKEN=team.owner.token)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_project_file_reads_however_it_was_saved_and_a_broken_one_is_named(logged_in):
    project_id = logged_in.json("init")["id"]
    path = logged_in.folder / ".thyma/project.toml"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert logged_in.json("whoami")["project_id"] == project_id
    path.write_text("<<<<<<< HEAD\n")
    assert str(path) in logged_in.fails("agents")


def test_only_a_higher_version_blames_a_newer_thyma(tmp_path):
    def read(version):
        (tmp_path / "project.toml").write_text(f'version = {version}\nid = "shop"\n')
        return read_project_file(tmp_path / "project.toml").project_id

    assert read(1) == read('"1"') == "shop"
    for version, cause in (("2", "newer Thyma"), ('"one"', "whole number"), ("true", "whole")):
        with pytest.raises(ThymaError, match=cause):
            read(version)


def test_an_outage_is_exit_3_and_never_an_empty_context(cli, listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    listener.close()
    done = cli.run("context", "ops", "anything", exit_code=3, THYMA_URL=url)
    assert done.stdout == ""
    assert f"Cannot reach the server at {url}" in done.stderr


def test_projects_are_created_listed_and_chosen(logged_in):
    created = logged_in.json("project", "create", "Second Shop")
    assert "Second Shop" in logged_in("project", "list")
    logged_in("project", "use", "second shop")
    assert logged_in.json("whoami")["project_id"] == created["id"]


def test_a_narrowed_token_finds_its_project_and_stops_when_revoked(logged_in, team):
    ok(team.owner.post("/projects", json={"name": "other"}))
    issued = logged_in.json("token", "create", "--agent", "ops", "--expires", "30d")
    logged_in("project", "use", "other")
    bound = {"THYMA_TOKEN": issued["token"]}
    logged_in("learn", "ops", "one", **bound)
    assert team.owner.texts("ops") == ["one"]
    assert "agent ops" in logged_in("token", "list")
    logged_in("token", "revoke", issued["id"])
    assert "revoked" in logged_in.fails("learn", "ops", "two", **bound)
