"""An invitation and a pairing, with a real browser and the real CLI, through nginx."""

import re

import pytest
from playwright.sync_api import expect

from tests.projects.machines import waiting_to_pair
from tests.support.clients import Cli, ok
from tests.support.tls_proxy import server_behind_tls

PASSWORD = "seven brisk otters"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("proxy")


@pytest.fixture(scope="module")
def url(chromium, folder, server_environment):
    with server_behind_tls(folder, server_environment) as public_url:
        yield public_url


@pytest.fixture
def machine(folder, tmp_path):
    return lambda name: Cli(tmp_path / name, SSL_CERT_FILE=str(folder / "certificate.pem"))


@pytest.fixture
def owner(url, team, api, machine, browse):
    """The owner's browser, signed in by `thyma dashboard`."""
    desktop = machine("desktop")
    desktop("login", url, "--token", api.token)
    return browse(None, desktop("dashboard", "--print").strip(), ignore_https_errors=True)


def test_teammates_join_in_a_browser_and_by_command(url, team, api, owner, browse, machine):
    api.learn("ops", "Deploys happen on Tuesdays")

    def invite(note):
        owner.goto(f"{url}/p/{team.project.public_id}/settings/")
        owner.get_by_label("Who it is for").fill(note)
        owner.get_by_role("button", name="Create a link").click()
        return owner.locator(".shown-once code").inner_text()

    link, name = invite("Sam"), f"sam-{team.project.pk}"
    assert link.startswith(f"{url}/join/")
    guest = browse(None, link, ignore_https_errors=True)
    guest.get_by_label("Name").fill(name)
    for label in ("New password", "The same again"):
        guest.get_by_label(label).fill(PASSWORD)
    guest.keyboard.press("Enter")
    expect(guest).to_have_url(f"{url}/p/{team.project.public_id}/")
    assert {cookie["secure"] for cookie in guest.context.cookies()} == {True}

    # A proxy that buffered would hold back the inbox's live updates.
    guest.get_by_role("link", name="My Inbox").click()
    expect(guest).to_have_url(re.compile("/inbox/$"))
    ok(api.post("messages", json={"to": f"@{name}", "text": "Welcome aboard", "from": "ops"}))
    expect(guest.get_by_text("Welcome aboard")).to_be_visible()

    laptop = machine("laptop")
    laptop("join", invite("Kim"), "--name", f"kim-{team.project.pk}")
    assert "Tuesdays" in laptop("recall", "ops", "when do deploys happen")
    assert "was used" in machine("late").fails("join", link, "--name", f"late-{team.project.pk}")


def test_a_machine_is_paired_revoked_and_paired_again(url, api, owner, machine, tmp_path):
    assert "SSL_CERT_FILE" in Cli(tmp_path / "wary").fails("pair", url, exit_code=3)
    laptop = machine("laptop")
    owner.on("dialog", lambda dialog: dialog.accept())

    def pair():
        with waiting_to_pair(laptop, url, "--name", "build-box") as (code, finish):
            owner.goto(f"{url}/pair?code={code}")
            expect(owner.get_by_text("from 127.0.0.1")).to_be_visible()
            owner.get_by_role("button", name="Approve as mine").click()
            status, shown = finish()
        assert (status, f"at {url}/pair?code={code}" in shown) == (0, True)

    pair()
    laptop("learn", "ops", "Written through the proxy")
    owner.get_by_role("button", name="Revoke build-box").click()
    expect(owner.get_by_text("No machine is paired")).to_be_visible()
    assert f"run `thyma pair {url}`" in laptop.fails("agents")
    pair()
    assert "through the proxy" in laptop("recall", "ops", "proxy")
