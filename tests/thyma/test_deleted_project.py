"""What a repository and a machine are told once their project has been deleted."""

from tests.projects.test_pairing import pair
from tests.support.clients import Cli, ok


def delete_project(team):
    ok(team.owner.post("delete", json={"confirm": team.project.name}))


def test_hooks_and_commands_give_advice_that_works(team, alone):
    alone.told("session-start")
    delete_project(team)
    told = alone.told("prompt", prompt="Send the invoices")
    assert "The project was deleted" in told
    failed = alone.fails("recall", "ops", "invoices")
    assert "project.toml names the project" in failed
    for said in (told, failed, alone.run("doctor", exit_code=1).stdout):
        assert "thyma init NAME" in said
        assert "token" not in said

    alone("init", "successor")
    assert "no memories" not in alone.told("prompt", prompt="Send the reminders")


def test_only_a_token_that_still_worked_learns_of_the_deletion(team, api, tmp_path):
    working, revoked, paired = team.narrowed(), team.narrowed(), pair(team, api)
    ok(api.delete(f"/tokens/{ok(revoked.get('/whoami'))['id']}"))
    machine = Cli(tmp_path)
    machine("login", team.url, stdin=paired.token)
    delete_project(team)

    assert "The project was deleted" in working.get("agents").json()["message"]
    assert revoked.get("agents").json() == team.client("thyma_wrong").get("agents").json()
    failed = machine.fails("agents")
    assert "The project was deleted" in failed
    assert "thyma pair" in failed
    failed = machine.fails("agents", THYMA_TOKEN=working.token)
    assert "The project was deleted" in failed
    assert "THYMA_TOKEN" in failed


def test_a_missing_project_is_traced_to_its_setting_only_if_it_is_the_current_one(team, api, cli):
    fact = api.learn("ops", "Acme pays on Net-30 terms")
    cli("init", "--project", team.project.name)
    failed = cli.fails("move", fact["id"], "--to", "nowhere", THYMA_PROJECT="")
    assert "No project 'nowhere'" in failed
