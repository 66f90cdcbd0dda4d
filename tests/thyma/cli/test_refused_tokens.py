"""A machine whose token is refused gets advice that works when it is followed."""

from projects.access import Caller
from projects.models import Token
from projects.tokens import create_token
from tests.support.clients import Cli, ok
from tests.support.machine import Machine
from thyma.client import config


def token_for(team, project):
    return create_token(Caller(user=team.user), project=project, personal=True)


def test_logging_in_again_keeps_the_other_pairings(team, api, second, tmp_path, monkeypatch):
    laptop = Cli(tmp_path / "laptop")
    monkeypatch.setenv("THYMA_HOME", str(laptop.home))
    for project in (second.project, team.project):
        issued = token_for(team, project)
        config.save_pairing(
            config.Server(team.url, ""), project.public_id, project.name, issued.secret
        )
    ok(api.delete(f"/tokens/{issued.token.public_id}"))

    advice = laptop.fails("agents")
    assert f"was revoked. To connect again, run `thyma pair {team.url}`" in advice
    assert f"`thyma login {team.url}`" in advice
    ok(second.patch("/projects/conventions", json={"name": "standards"}))
    shown = laptop("login", team.url, "--token", token_for(team, team.project).secret)
    assert "The pairing for standards stays." in shown
    laptop("learn", "ops", "Here")
    laptop("learn", "ops", "There", "--project", "conventions")
    assert (api.texts("ops"), second.texts("ops")) == (["Here"], ["There"])


def test_a_token_from_the_environment_is_named(team, api, cli):
    ok(api.delete(f"/tokens/{ok(api.get('/whoami'))['id']}"))
    assert "The token in THYMA_TOKEN was revoked. Set it" in cli.fails("agents")


def test_hooks_advise_what_renews_the_token_that_failed(team, api, tmp_path):
    laptop = Machine(tmp_path, THYMA_DAEMON="off").join(team)
    own = create_token(Caller(user=team.user))
    laptop("login", team.url, "--token", own.secret)
    laptop("install", "claude-code")

    # As after recovering a backup from before the install.
    Token.objects.filter(parent=own.token).delete()
    assert "run `thyma install`" in laptop.told("session-start", session_id="recovered")
    laptop("install")
    assert "token" not in laptop.told("session-start", session_id="reinstalled")

    ok(api.delete(f"/tokens/{own.token.public_id}"))
    assert "run `thyma pair" in laptop.told("session-start", session_id="revoked")
