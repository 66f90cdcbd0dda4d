"""The manual stays true: its links lead somewhere, and it lists every page and variable."""

import re

import pytest

from tests import ROOT
from tests.docs.pages import PAGES, README
from tests.support.clients import ok


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


def test_every_variable_that_the_code_reads_is_documented():
    sources = (
        path for package in ROOT.glob("*/__init__.py") for path in package.parent.rglob("*.py")
    )
    read = {
        name
        for path in sources
        if not path.is_relative_to(ROOT / "tests")
        for name in re.findall(r'"(THYMA_[A-Z_]*[A-Z])"', path.read_text())
    }
    documented = set(re.findall(r"THYMA_[A-Z_]+", (ROOT / "docs/configuration.md").read_text()))
    assert "THYMA_HOME" in read
    assert read - documented == set()


def test_the_routes_that_the_manual_names_exist(api):
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path.removeprefix("/api/v1"))

    served = {
        (method.upper(), shape(path))
        for path, methods in ok(api.get("/openapi.json"))["paths"].items()
        for method in methods
    }
    # The forges' routes in plans.md are not ours.
    text = re.sub(r"(?m)^\| Git(Hub|Lab) .*", "", "".join(page.read_text() for page in PAGES))
    named = set(re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`? ]+)", text))
    assert len(named) > 50
    assert [
        (method, path)
        for method, path in sorted(named)
        if not served & {(method, shape(path)), (method, shape("/projects/{project}" + path))}
    ] == []


def test_the_dashboards_addresses_open(team, api, web):
    own = {"PROJECT": team.project.name, "AGENT": "ops", "ID": api.learn("ops", "A fact")["id"]}
    addresses = re.findall(r"\| `(/\S+)` \|", (ROOT / "docs/dashboard.md").read_text())
    assert len(addresses) > 5
    for address in addresses:
        page = web.get(re.sub(r"[A-Z]+", lambda name: own[name[0]], address))
        assert page.status_code == 200, address
