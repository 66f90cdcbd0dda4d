import json
import shutil

import pytest

from tests.support.git import git

RETRIES = "src/retries.py"
FACT = "Backoff is capped at 30 seconds in `retries.py`"


def source(name, lines=12):
    return f"def {name}():\n" + "".join(f"    step('{name}', {line})\n" for line in range(lines))


class Repository:
    """A git repository, and the real CLI run in it."""

    def __init__(self, root, cli):
        self.root, self.cli = root, cli

    def git(self, *words):
        return git(self.root, *words)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A change")
        return self.git("rev-parse", "HEAD")

    def move(self, old, new):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        self.git("mv", old, new)
        return self.commit()

    def remove(self, path):
        self.git("rm", "-r", path)
        return self.commit()

    def clone(self, *options):
        root = self.root.with_name(f"clone{len(list(self.root.parent.iterdir()))}")
        git(self.root.parent, "clone", *options, self.root.as_uri(), str(root))
        return Repository(root, self.cli)

    def thyma(self, *words, **options):
        return self.cli(*words, cwd=self.root, **options)

    def learn(self, text=FACT, *options):
        return json.loads(self.thyma("learn", "ops", text, *options, "--json"))

    def assert_stale(self, *expected):
        printed = self.thyma("verify", "--json", exit_code=int(bool(expected)))
        assert json.loads(printed) == {"stale": list(expected)}

    def briefing(self, task=FACT, *options):
        return json.loads(self.thyma("context", "ops", task, *options))["prompt_block"]


def stale(memory, *missing, moved=None):
    return {"id": memory["id"], "missing": list(missing), "moved": moved or {}}


@pytest.fixture(scope="session")
def first_commit(tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("first"), None)
    made.git("init", "--initial-branch=main")
    made.git("config", "uploadpack.allowFilter", "true")
    made.commit({RETRIES: source("run_sync"), "src/app.py": source("main"), "docs/a.md": "A\n"})
    return made.root


@pytest.fixture
def repo(cli, first_commit):
    cli.environment["THYMA_DAEMON"] = "off"
    shutil.copytree(first_commit, cli.folder, dirs_exist_ok=True)
    return Repository(cli.folder, cli)
