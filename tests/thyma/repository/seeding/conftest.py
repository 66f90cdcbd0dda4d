import subprocess
from itertools import count

import pytest

_SECONDS = count(1_700_000_000, 60)


class Repository:
    """A git repository whose commits are a minute apart."""

    def __init__(self, root, home):
        self.root, self._home = root, home

    def git(self, *words):
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{next(_SECONDS)} +0000")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *map(str, words)],
            cwd=self.root,
            env={"HOME": str(self._home), **dates},
            check=True,
            capture_output=True,
        )

    def write(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def commit(self, files, message="Change the rules"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)

    def clone(self, name, *options):
        self.git("clone", *options, f"file://{self.root}", self.root.with_name(name))
        return Repository(self.root.with_name(name), self._home)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """In the folder of `machine` and `laptop`, and with their home."""
    made = Repository(tmp_path / "work", tmp_path / "person")
    made.root.mkdir(exist_ok=True)
    made.git("init", "-b", "main")
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PROJECT_DIR_NAME", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return made
