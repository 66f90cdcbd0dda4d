import itertools
import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from projects.plans.forges import eligibility
from projects.plans.forges.addresses import DEFAULT_FORGES, parse_forges, parse_repository
from projects.plans.public_repositories import check_due_repositories
from tests.projects.plans.forge import StandInForge
from tests.support.clients import ok, refusal, wait_for
from tests.thyma_web.api.routes import FACT

one_forge = pytest.mark.parametrize("forge", ["github"], indirect=True)
# Only parsed, never contacted.
FORGES = parse_forges(f"{DEFAULT_FORGES}, gitlab=https://corp.example:8443/git/")


def register(api, url):
    return api.put("plan/repository", json={"url": url})


def let_pass(team, **time):
    moments = ("check_due_at", "expires_at")
    team.project.licences.update(**{name: F(name) - timedelta(**time) for name in moments})
    check_due_repositories()
    return ok(team.owner.get("plan"))


def test_a_public_repository_that_names_the_project_gets_pro_anonymously(team, api, forge):
    assert refusal(register(team.member(), forge.repository)) == (403, "forbidden")
    assert forge.requests == []

    plan = ok(register(api, forge.repository.replace("//", "//me:hunter2@") + ".git"))
    assert (plan["plan"], plan["expires_at"]) == ("pro", None)
    assert plan["repository"]["url"] == forge.repository
    ok(api.post("memories", json=FACT))
    for _, headers in forge.requests:
        assert headers["User-Agent"].startswith("thyma/")
        assert "Authorization" not in headers
    assert ok(api.delete("plan/repository"))["plan"] == "free"


@one_forge
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_project_file_saved_on_windows_counts(api, forge, encoding):
    forge.file = forge.file.decode().replace("\n", "\r\n").encode(encoding)
    assert ok(register(api, forge.repository))["plan"] == "pro"


def test_a_repository_that_is_not_eligible_is_told_why(team, api, forge):
    ours = team.project.public_id
    for public, file, cause in [
        (False, forge.file, "is not public"),
        (True, None, "has no .thyma/project.toml"),
        (True, forge.file + b"#" * 300_000, "too large"),
        (True, b"<<<<<<< HEAD\n" + forge.file, "not valid TOML"),
        (True, b"\xff", "not valid TOML"),
        (True, b"id = 1", "does not name this project"),
        (True, f'id = "thyma-prj-2222222222" # {ours}'.encode(), "does not name this project"),
    ]:
        forge.public, forge.file = public, file
        refused = register(api, forge.repository)
        assert refusal(refused) == (422, "repository_not_eligible")
        assert cause in refused.text
    plan = ok(api.get("plan"))
    assert (plan["plan"], plan["request"]) == ("free", None)


def test_going_private_starts_the_grace_period_and_coming_back_ends_it(team, api, forge):
    ok(register(api, forge.repository))
    forge.public = False
    assert not let_pass(team, days=6)["in_grace"]
    plan = let_pass(team, days=1)
    assert (plan["plan"], plan["in_grace"]) == ("pro", True)
    assert "is not public" in plan["warning"]
    assert let_pass(team, days=13)["plan"] == "pro"
    assert let_pass(team, days=1)["plan"] == "free"

    forge.public = True
    plan = let_pass(team, days=7)
    assert (plan["plan"], plan["expires_at"], plan["warning"]) == ("pro", None, None)
    actions = team.project.audit_events.order_by("id").values_list("action", flat=True)
    assert list(actions)[-3:] == [f"repository.{each}" for each in ("register", "lapse", "recover")]


@one_forge
def test_an_outage_changes_nothing_and_is_tried_again(team, api, forge, monkeypatch):
    before = ok(register(api, forge.repository))

    def trickle():
        while not forge.closing.wait(0.05):
            yield b" "

    for answer in [
        (500, {}, b"{}"),
        (403, {}, b'{"message": "Forbidden"}'),
        (429, {"Retry-After": "soon"}, b""),
        (404, {}, b"<html>No such backend</html>"),
        (200, {}, b"<html>Sign in to the network</html>"),
        (200, {}, b"[]"),
        (200, {}, itertools.repeat(b"x" * 65536)),
        (302, {"Location": "/api/v3/loop"}, b""),
        (302, {"Location": "http://[broken"}, b""),
        (200, {}, trickle()),
    ]:
        monkeypatch.setattr(eligibility, "DEADLINE_SECONDS", 0.5)
        forge.intercept, forge.requests = lambda path, answer=answer: answer, []
        assert let_pass(team, days=7) == before
        assert forge.requests
    forge.intercept, forge.public = lambda path: None, False
    monkeypatch.undo()
    assert let_pass(team, hours=1)["in_grace"]


@one_forge
def test_a_rate_limit_is_waited_out_for_every_repository_on_that_forge(team, api, forge, new_team):
    ok(register(api, forge.repository))
    other = new_team().upgrade(repository=forge.repository, check_due_at=timezone.now())
    limited = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 7200)}
    forge.intercept, forge.requests = lambda path: (403, limited, b"{}"), []
    assert not let_pass(team, days=8)["in_grace"]
    assert not let_pass(team, minutes=90)["in_grace"]
    assert len(forge.requests) == 1
    other.refresh_from_db()
    assert other.check_due_at > timezone.now() + timedelta(minutes=90)


@one_forge
def test_a_rename_is_followed_but_no_redirect_off_the_list(api, forge):
    with StandInForge("github") as unlisted:
        unlisted.file = forge.file
        forge.intercept = lambda path: (301, {"Location": unlisted.url + path}, b"")
        for url in (forge.repository, unlisted.repository):
            plan = ok(register(api, url))
            assert (plan["plan"], plan["request"]["repository"]) == ("free", url)
            assert "list of forges" in plan["notice"]
        assert unlisted.requests == []

    def moved(path):
        return (301, {"Location": path.replace("/old", "/shop")}, b"") if "/old" in path else None

    forge.intercept = moved
    plan = ok(register(api, f"{forge.url}/acme/old"))
    assert (plan["plan"], plan["request"]) == ("pro", None)


@one_forge
def test_an_admin_approves_by_hand_what_cannot_be_checked(team, api, admin, forge):
    forge.intercept = lambda path: (503, {}, b"")
    assert "HTTP 503" in ok(register(api, forge.repository))["notice"]
    ok(admin.post(f"/admin/projects/{api.project_id}/request/approve", json={}))
    forge.intercept, forge.public, forge.requests = lambda path: None, False, []
    plan = let_pass(team, days=100)
    assert (plan["plan"], plan["in_grace"], forge.requests) == ("pro", False, [])
    assert "as an admin confirmed" in plan["why"]


@one_forge
def test_the_worker_makes_the_weekly_check(team, api, forge, start_worker, send_job):
    ok(register(api, forge.repository))
    forge.public = False
    team.project.licences.update(check_due_at=timezone.now())
    start_worker(THYMA_FORGES=forge.setting)
    send_job("projects.tasks.check_due_repositories")
    wait_for(lambda: ok(api.get("plan"))["in_grace"])


@pytest.mark.parametrize(
    ("typed", "url", "is_listed"),
    [
        (" github.com/acme/shop/ ", "https://github.com/acme/shop", True),
        ("http://WWW.GitHub.com/acme/shop/tree/main?x=1#y", "https://github.com/acme/shop", True),
        ("git@github.com:acme/shop.git", "https://github.com/acme/shop", True),
        ("ssh://git@gitlab.com:22/a/b/c.git", "https://gitlab.com/a/b/c", True),
        ("https://gitlab.com/a/b/c/-/blob/main/x", "https://gitlab.com/a/b/c", True),
        ("https://corp.example:8443/git/a/b", "https://corp.example:8443/git/a/b", True),
        ("git@corp.example:a/b.git", "https://corp.example:8443/git/a/b", True),
        ("https://corp.example/git/a/b", "https://corp.example/git/a/b", False),
        ("https://github.com.example/a/b", "https://github.com.example/a/b", False),
        ("https://github.com@other.example/a/b", "https://other.example/a/b", False),
    ],
)
def test_a_repository_is_read_however_it_is_written(typed, url, is_listed):
    repository = parse_repository(typed, FORGES)
    assert (repository.url, repository.forge is not None) == (url, is_listed)


def test_what_names_no_repository_is_refused(api):
    site = "https://forge.invalid"
    for typed in (
        "",
        "acme/shop",
        "file:///a/b",
        f"{site}:x/a/b",
        f"{site}/a/..",
        f"{site}/a/b%2f",
    ):
        assert refusal(register(api, typed)) == (422, "invalid_repository")


@given(
    st.sampled_from(["", "https://github.com/", "git@gitlab.com:", "corp.example:8443/git/"]),
    st.text("ab.-/:@%?#[ é", max_size=12),
)
def test_a_stored_address_reads_back_as_itself(start, rest):
    try:
        repository = parse_repository(start + rest, FORGES)
    except ValueError:
        return
    assert parse_repository(repository.url, FORGES) == repository
