import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clients import clean_environment
from tests.support.visitor import parsed
from thyma_web.views.token_snippets import snippets_for

SDK = Path(__file__).parents[3] / "sdk"


@pytest.fixture
def run(tmp_path):
    """Runs a command where the client is installed, as by `pip install --editable`."""
    metadata = tmp_path / "thyma_client-0.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: thyma-client\nVersion: 0\n")

    def output(*command, **environment):
        environment = clean_environment(PYTHONPATH=f"{SDK}:{tmp_path}", **environment)
        return subprocess.check_output(command, env=environment, text=True)

    return output


@pytest.mark.parametrize("is_new", [True, False])
def test_the_curl_line_and_the_python_snippet_run_as_copied(team, api, web, run, is_new):
    api.learn("first", "Deploys are frozen on Fridays")
    api.learn("zoë", "Only zoë knows this", private=True, pinned=True)
    api.learn("zoë", "Everybody knows this", pinned=True)
    if is_new:
        form = {"name": "CI", "scope": "zoë", "days": "7", "read_only": "on"}
        page, environment = parsed(web.submit("settings/tokens", **form)), {}
    else:
        page, environment = web.page("settings/tokens"), {"THYMA_TOKEN": api.token}
    *_, curl, python = (each["data-copy"] for each in page.select("[data-copy]"))
    briefing = json.loads(run("sh", "-c", curl, **environment))["prompt_block"]
    assert "Everybody knows this" in briefing
    assert ("Only zoë" in briefing) == is_new
    assert "Everybody knows this" in run(sys.executable, "-c", python, **environment)


def test_any_agents_name_stays_text(team, run):
    name = "a'b\"c $HOME `d` \\"
    snippets = snippets_for(team.url, team.project, name, None)
    sent = run("sh", "-c", snippets.curl.replace("curl", "printf '%s\\n'", 1)).splitlines()[-1]
    assert json.loads(sent)["agent"] == name
    (call,) = (
        each for each in ast.walk(ast.parse(snippets.python)) if getattr(each, "keywords", 0)
    )
    assert {each.arg: each.value.value for each in call.keywords}["agent"] == name
