import shlex

import pytest

from projects import pairing
from tests.projects.machines import waiting_to_pair
from tests.support.clients import Cli, ok, refusal
from tests.support.terminal import on_a_terminal


@pytest.fixture
def laptop(tmp_path):
    return Cli(tmp_path / "laptop")


@pytest.fixture
def name(team):
    return f"sam-{team.project.pk}"


def secret_of(invitation):
    return ok(invitation)["url"].rpartition("/")[2]


def test_one_command_connects_a_teammate_under_their_own_name(team, api, cli, laptop, name, visit):
    private = api.learn("ops", "My salary review is in March", private=True)
    _, *join = shlex.split(cli("invite", name))
    assert f"as {name}" in laptop(*join)

    identity = laptop.json("whoami")
    assert (identity["user"], identity["role"]) == (name, "member")
    assert identity["project_id"] == team.project.public_id
    assert api.open(laptop.json("learn", "theirs", "A fact"))["text"] == "A fact"
    assert "No memory" in laptop.fails("open", private["id"])
    browser = visit(None)
    assert name in browser.get(laptop("dashboard", "--print").strip(), follow_redirects=True).text
    assert "was used" in Cli(laptop.folder / "another").fails(*join)


def test_a_refused_name_or_link_leaves_the_invitation_usable(team, cli, laptop, name):
    link = cli.json("invite", "--role", "viewer")["url"]
    assert "--name" in laptop.fails("join", link, "--name", team.user.username.upper())
    assert "not a valid" in laptop.fails("join", link, "--name", "two words")
    assert "not an invitation" in laptop.fails("join", team.url)
    assert "is plain HTTP" in laptop.fails("join", "http://thyma.invalid/join/abc")
    assert not (laptop.home / "credentials.json").exists()
    assert f"as {name}" in on_a_terminal(laptop, "join", link, typed=f"{name}\n")
    assert laptop.json("whoami")["role"] == "viewer"


def test_a_machine_that_is_logged_in_joins_with_its_account(team, cli, new_team, laptop):
    theirs = new_team()
    laptop("login", team.url, "--token", theirs.owner.token)
    assert laptop.json("join", cli.json("invite")["url"])["user"] == theirs.user.username
    assert len(laptop.json("project", "list")["projects"]) == 2
    assert "already a member" in laptop.fails("join", cli.json("invite")["url"])
    assert team.project.invitations.count() == 1


def test_a_machine_that_acted_as_the_owner_stops_doing_so(team, cli, laptop, name):
    laptop("login", team.url, "--token", team.owner.token)
    joined = laptop.run("join", cli.json("invite")["url"], "--name", name)
    assert f"acted as {team.user.username} until now" in joined.stderr
    assert laptop.json("whoami")["user"] == name


def test_pairing_replaces_a_login_only_when_asked(team, cli, new_team, laptop, name, monkeypatch):
    monkeypatch.setattr(pairing, "POLL_SECONDS", 0)
    laptop("join", cli.json("invite")["url"], "--name", name)
    assert f"as {name}, for all of" in laptop.fails("pair", team.url)
    assert laptop.json("whoami")["user"] == name

    theirs = new_team()
    with waiting_to_pair(laptop, team.url, "--replace-login") as (code, finish):
        ok(theirs.owner.post(f"pairings/{code}/approve"))
        assert finish()[0] == 0
    assert laptop.json("whoami")["user"] == theirs.user.username
    assert laptop.fails("agents", THYMA_PROJECT=team.project.name)


def test_only_an_owner_invites_and_no_narrowed_token_accepts(team, api, new_team):
    for client in (team.member(), team.narrowed()):
        assert refusal(client.post("invitations", json={})) == (403, "forbidden")
    body = {"secret": secret_of(api.post("invitations", json={})), "machine": "laptop"}
    theirs = new_team()
    assert refusal(team.client(None).post("/invitations/accept", json=body))[0] == 401
    assert refusal(theirs.narrowed().post("/invitations/accept", json=body)) == (403, "forbidden")
    ok(theirs.owner.post("/invitations/accept", json=body))


def test_approving_a_code_asks_whose_machine_it_is(team, cli, web):
    code = pairing.start_pairing("laptop", "", "::1").pairing.user_code
    page = web.page("/pair", code=code)
    assert page.h1.text == "Whose machine shows this code?"
    assert page.select_one(f"a[href='{web.home}settings/']").text.strip().startswith("Invite them")

    refused = on_a_terminal(cli, "machine", "approve", code, typed="teammate\n")
    assert "Nothing was approved" in refused
    assert "thyma invite" in refused
    approved = on_a_terminal(cli, "machine", "approve", code, typed="mine\n")
    assert f"It acts as you, {team.user.username}" in approved
