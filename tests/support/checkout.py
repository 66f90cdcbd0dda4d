"""A throwaway repository with work in every state, for the guard to look at."""

import subprocess

COMMITTED = (
    "Makefile .env lib/a.py lib/deep/b.py app/[id]/page.js src/edited.py src/clean.py docs/old.md "
    "staged/s.py hidden/h.py mixed/m.py output/o.py tool.py"
)


def git(folder, *arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    environment = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_CONFIG_GLOBAL": "/dev/null"}
    subprocess.run(
        ["git", *identity, *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )


def write(folder, names, text="the user's"):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text} {name}\n")


def make_checkout(folder):
    """`lib`, `app` and `.env` are clean. Most other folders hold something that git lacks."""
    write(folder, COMMITTED, "committed")
    (folder / ".gitignore").write_text("*.csv\ndist/\n")
    (folder / "link").symlink_to("src")
    git(folder, "init", "-q")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "Start")
    git(folder, "branch", "merged")
    git(folder, "branch", "fix/next.js")
    git(folder, "update-ref", "refs/remotes/origin/fix/vue.js", "HEAD")
    for branch in ("spike", "twin-a"):
        git(folder, "switch", "-qc", branch)
        write(folder, "docs/new.md", branch)
        git(folder, "add", "docs")
        git(folder, "commit", "-qm", branch)
        git(folder, "switch", "-q", "main")
    git(folder, "branch", "twin-b", "twin-a")
    git(folder, "update-index", "--assume-unchanged", "hidden/h.py")
    write(
        folder, "Makefile src/edited.py staged/s.py hidden/h.py docs/new.md mixed/rows.csv new.py"
    )
    write(folder, "output/dist/o.js lib/__pycache__/a.pyc src/lib/draft.py")
    git(folder, "add", "staged")
    (folder / "empty/inner").mkdir(parents=True)
    return folder
