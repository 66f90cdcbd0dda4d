"""Thyma beside the OpenAI Agents SDK, whose package is also called `agents`."""

import zipfile

import httpx
import psycopg
import pytest

from tests import ROOT
from tests.faults.environments import Environment
from tests.support.clients import wait_for

SDK = "openai-agents==0.30.0"


def test_the_wheel_claims_only_names_of_its_own(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name.partition("/")[0] for name in archive.namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"thyma", "thyma_web"}


def test_the_wheel_has_every_page_of_the_skills(wheel):
    pages = {str(path.relative_to(ROOT)) for path in ROOT.glob("thyma/skills/**/*.md")}
    with zipfile.ZipFile(wheel) as archive:
        assert {"thyma/skills/thyma/seeding.md", *pages} <= set(archive.namelist())


@pytest.mark.parametrize("order", ["sdk wheel", "wheel sdk", "checkout sdk"])
def test_both_work_in_one_environment(order, wheel, folder, new_stack):
    environment = Environment(folder / "venv")
    steps = {
        "sdk": lambda: environment.install(SDK),
        "wheel": lambda: environment.install_thyma(wheel),
        "checkout": lambda: environment.install_thyma("--editable", ROOT),
    }
    for step in order.split():
        steps[step]()
    code = "import thyma.cli.main, agents; print(agents.Agent(name='billing').name)"
    assert environment.python(code) == "billing"

    stack = new_stack()
    stack.executable = environment.bin / "thyma"
    with stack.client(stack.up()) as api:
        api.learn("ops", "Acme pays Net-30")
        assert "Net-30" in stack.run("recall", "ops", "Acme").stdout
        page = httpx.get(stack.json("dashboard")["url"], follow_redirects=True, trust_env=False)
        assert page.status_code == 200
    with psycopg.connect(stack.settings()["DATABASE_URL"], autocommit=True) as database:
        ran = "SELECT FROM thyma_web_jobrecord WHERE finished_at IS NOT NULL AND error = ''"
        wait_for(lambda: database.execute(ran).rowcount)
