"""Each page's examples, run in order by bash, in a new repository and a new project."""

import json
import os
import re
import subprocess

import pytest

from projects.models import User
from tests.docs.pages import PAGES, README, blocks, examples
from tests.support.checkout import git, write
from tests.support.clients import THYMA, ok

# These need a stack of their own, another machine or program, a hook's history, or many seconds.
# Their features have tests of their own, and test_commands.py checks their spelling.
NOT_RUN = re.compile(
    r"\bthyma (up|down|backup|recover|pair|login|demo)\b|--from-session"
    r"|^(make|uv|docker|ssh|claude|curl -N|\.venv/\S+) "
)
# Left to itself, `curl` takes any reply for a success.
PRELUDE = """
set -eo pipefail
curl() { command curl --fail --noproxy '*' "$@"; }
"""
RULE = (
    "- Always run the race detector before merging scheduler changes, since two workers once "
    "shared one queue and the plain suite passed twice while they did. Use twenty rounds at least, "
    "and paste the last line of the output into the pull request.\n"
)


def runnable(page):
    for lines, shown in examples(page):
        script = "\n".join(line for line in lines if not NOT_RUN.search(line))
        if re.search(r"(^|\$\()(thyma|curl) ", script, flags=re.M):
            yield script, shown


def without_ids(text):
    return re.sub(r"(thyma-[a-z]{3}-|thyma allow )\w+", r"\1…", text)


class Reader:
    """Somebody who types the examples, with a home that holds nothing but Claude Code's folder."""

    def __init__(self, team, folder):
        self.api = team.owner
        self.user = team.user
        self.repository = folder / "your-repository"
        (folder / "home" / ".claude").mkdir(parents=True)
        subprocess.run(["git", "init", "--quiet", self.repository], check=True)
        self.environment = {
            "HOME": str(folder / "home"),
            "PATH": f"{THYMA.parent}:{os.defpath}",
            "BROWSER": "true",
            "EDITOR": "true",
            "THYMA_DAEMON": "off",
            "THYMA_URL": team.url,
            "THYMA_TOKEN": team.owner.token,
        }
        # What a reader would put in place of the manual's stand-ins.
        self.own = {
            "http://127.0.0.1:8470": team.url,
            "/projects/default/": f"/projects/{team.project.name}/",
            "cd your-repository": f"cd {self.repository}",
        }

    def type(self, script):
        for stand_in, value in self.own.items():
            script = script.replace(stand_in, value)
        return subprocess.run(
            ["bash", "-c", PRELUDE + script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.repository,
            env=self.environment,
            timeout=300,
        )


def before_experience(reader):
    ok(reader.api.post("corrections", json={"wrong": "npm", "right": "bun", "agent": "lead"}))


def before_getting_started(reader):
    # Whoever runs `thyma up` is an admin, so the project that `thyma install` creates is on Pro.
    User.objects.filter(pk=reader.user.pk).update(is_superuser=True)
    (reader.repository / "README.md").write_text("# Shop\n")


def before_import(reader):
    (reader.repository / "facts.csv").write_text("text,tags\nAcme Corp pays Net-30,billing\n")
    (reader.repository / "notes").mkdir()
    for name in ("refunds", "releases"):
        (reader.repository / "notes" / f"{name}.md").write_text(f"- Dana approves {name}\n")


def before_inbox(reader):
    for name in ("lead", "impl_api"):
        ok(reader.api.post("agents", json={"name": name}))
    mail = ok(reader.api.post("messages", json={"to": "impl_api", "text": "Hi", "from": "lead"}))
    reader.own["thyma-msg-7k2m9qx4td"] = mail["id"]
    (reader.repository / "AGENTS.md").write_text(RULE)


def before_scopes(reader):
    reader.environment["THYMA_PROJECT"] = reader.api.project_id


def before_staleness(reader):
    cited = {"docs/deploy.md": "Deploys", "src/retries.py": "Retries", "README.md": "Set-up steps"}
    for name, topic in cited.items():
        write(reader.repository, name, topic)
    git(reader.repository, "add", ".")
    git(reader.repository, "commit", "--message", "Begin")
    for name in ("src/retries.py", "docs/deploy.md", "README.md"):
        assert reader.type(f"thyma learn ops '{cited[name]} are in {name}'").returncode == 0
    (reader.repository / "retry").mkdir()
    git(reader.repository, "mv", "src/retries.py", "retry/policy.py")
    git(reader.repository, "rm", "docs/deploy.md")
    git(reader.repository, "commit", "--message", "Move on")


def before_upkeep(reader):
    reader.api.learn("billing-agent", "Acme Corp payment terms are Net-30")


# What each page takes for granted.
BEFORE = {
    "experience.md": before_experience,
    "getting-started.md": before_getting_started,
    "import-export.md": before_import,
    "inbox.md": before_inbox,
    "scopes.md": before_scopes,
    "staleness.md": before_staleness,
    "upkeep.md": before_upkeep,
}


@pytest.fixture
def reader(team, tmp_path):
    return Reader(team, tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(runnable(page))], ids=lambda page: page.name
)
def test_a_pages_examples_work_and_print_what_it_shows(page, reader):
    if page.name in BEFORE:
        BEFORE[page.name](reader)
    for script, shown in runnable(page):
        done = reader.type(script)
        is_finding = bool(shown and re.search(r"^deny\n|\d stale\.", shown))
        assert done.returncode == int(is_finding), f"{script}\n{done.stdout}{done.stderr}"
        if shown:
            assert without_ids(done.stdout + done.stderr) == without_ids(shown)


def test_the_readmes_examples_give_the_briefing_that_it_shows(reader):
    runs = [reader.type(script) for script, _ in runnable(README)]
    assert [done.stderr for done in runs if done.returncode] == []
    briefing = json.loads(runs[1].stdout[runs[1].stdout.index("{") :])
    [(_, shown)] = blocks(README, "markdown")
    assert without_ids(briefing["prompt_block"]).strip() == without_ids(shown).strip()
    assert not reader.api.context("billing-agent", "plan a birthday party")["has_context"]
    assert (reader.repository / ".claude" / "settings.json").exists()
