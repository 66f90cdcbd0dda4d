"""Which files `thyma seed` reads, and the entries that it makes of them."""

import random
import re

import pytest

from thyma.repository.seeding.entries import read_repository
from thyma.shared.errors import ThymaError

RULE = "Amounts are stored in whole cents."
PROSE = "Retries are scheduled by the queue, which doubles its delay after each failure. " * 3


def entries(repo, files):
    repo.commit(files)
    return [entry.as_json() for entry in read_repository(repo.root).entries]


def texts(repo, markdown):
    return [entry["text"] for entry in entries(repo, {"AGENTS.md": markdown})]


@pytest.mark.parametrize(
    ("name", "front_matter", "scope"),
    [
        ("AGENTS.md", "", []),
        ("api/v2/CLAUDE.md", "", ["api/v2/**"]),
        ("api/.claude/CLAUDE.md", "", ["api/**"]),
        (".github/copilot-instructions.md", "", []),
        (".cursor/rules/a.mdc", "globs: *.ts, src/**/*.{js,jsx}", ["*.ts", "src/**/*.{js,jsx}"]),
        (".cursor/rules/a.mdc", 'globs: ["db/**", "!db/old/**", "../x"]', ["db/**"]),
        (".cursor/rules/a.mdc", "description:\nglobs:\nalwaysApply: true", []),
        ("web/.cursor/rules/a.mdc", "globs: *.ts,web/lib/*", ["web/**/*.ts", "web/lib/*"]),
        (".claude/rules/a/b.md", 'paths:\n  - "db/*.sql" # Only SQL\n  - x/', ["db/*.sql", "x/"]),
        (".github/instructions/a.instructions.md", "applyTo: 'a/**,b/**'", ["a/**", "b/**"]),
        (".github/instructions/a.instructions.md", 'applyTo: "**"', []),
    ],
)
def test_an_entry_has_its_file_its_headings_and_its_globs(repo, name, front_matter, scope):
    head = f"---\n{front_matter}\n---\n" if front_matter else ""
    (entry,) = entries(repo, {name: f"{head}# Billing\n\n## Money\n\n- {RULE}\n"})
    assert (entry["text"], entry["files"], entry["scope"]) == (RULE, [name], scope)
    assert entry["title"].startswith("Billing > Money")
    assert all(glob.removesuffix("**") in entry["title"] for glob in scope)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        (
            "Never:\n\n- Push to main.\n- Skip CI.",
            ["Never:\n- Push to main.", "Never:\n- Skip CI."],
        ),
        (
            "Start by:\n- reading the issue\n- asking",
            ["Start by:\n\n- reading the issue\n- asking"],
        ),
        ("1. Stop the queue.\n2. Migrate.", ["1. Stop the queue.\n2. Migrate."]),
        ("Lint with this.\n\n```\n# ruff\n```", ["Lint with this.\n\n```\n# ruff\n```"]),
        ("Use uv here.\n\nOtherwise CI fails.", ["Use uv here.\n\nOtherwise CI fails."]),
        ("Avoid pip.\n\nDo not use conda either.", ["Avoid pip.\n\nDo not use conda either."]),
        ("Use uv here.\n\nKeep commits small.", ["Use uv here.", "Keep commits small."]),
        (f"{PROSE}\n\n{PROSE}", [f"{PROSE.strip()}\n\n{PROSE.strip()}"]),
        (f"## Contents\n- [A b](#a)\n\n## A\n<!-- x y -->\n{RULE}\n\n@docs/a.md", [RULE]),
        (f"{RULE}\n\n<private>\n\nMy desk is by the door.\n\n</private>", [RULE]),
        (
            "## Never commit the generated client by hand",
            ["Never commit the generated client by hand"],
        ),
    ],
)
def test_what_makes_sense_only_together_stays_together(repo, markdown, expected):
    assert texts(repo, markdown) == expected


def test_splitting_loses_no_rule(repo):
    generator = random.Random(18)
    shapes = [
        *("- Keep {} small.", "* {} is checked first", "1. Run {} now.", "> Mind {} here."),
        *("This needs {} too.", "```\nmake {}\n```", "| a | b |\n|-|-|\n| use | {} |"),
        *("For {} do these:\n- Ask first.", "## Part\n\nWe ship {} daily.", PROSE * 4 + "See {}."),
    ]
    files = {
        f"f{file}/AGENTS.md": "\n\n".join(
            generator.choice(shapes).format(f"w{file}x{n}") for n in range(30)
        )
        for file in range(20)
    }
    found = re.findall(r"w\d+x\d+", " ".join(each["text"] for each in entries(repo, files)))
    assert len(set(found)) == 20 * 30


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_like_any_other(repo, encoding):
    text = "---\nglobs: db/**\n---\n# Données\n\n- Vérifiez la clé étrangère après la migration.\n"
    clean = entries(repo, {".cursor/rules/a.mdc": text})
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert entries(repo, {".cursor/rules/a.mdc": saved}) == clean


def test_copies_links_and_imports_give_each_rule_once(repo):
    (repo.root / "GEMINI.md").symlink_to("AGENTS.md")
    files = {
        "AGENTS.md": f"# Agent guide\n{RULE}",
        "CLAUDE.md": f"# CLAUDE.md\n{RULE}\n\n@AGENTS.md\n@docs/style.md\n@README.md `@docs/no.md`",
        "docs/style.md": "Lines end at 100 columns.",
        **dict.fromkeys(("README.md", "docs/no.md", "vendor/x/AGENTS.md"), "Not for agents here."),
    }
    assert {each["text"]: each["files"] for each in entries(repo, files)} == {
        RULE: ["AGENTS.md", "CLAUDE.md", "GEMINI.md"],
        "Lines end at 100 columns.": ["docs/style.md"],
    }


def test_nothing_untracked_or_outside_is_read_and_no_secret_is_kept(repo, tmp_path):
    (tmp_path / "mine.md").write_text("My own notes are here.")
    (repo.root / "GEMINI.md").symlink_to(tmp_path / "mine.md")
    secret = "postgres://app:hunter2hunter2@db/app"
    repo.commit({"AGENTS.md": f"# At {secret}\nConnect to {secret} first.\n\n@../mine.md\n@own.md"})
    repo.write(dict.fromkeys(("CLAUDE.local.md", "own.md", "a/AGENTS.md"), "My own notes."))
    reading = read_repository(repo.root)
    (entry,) = reading.entries
    assert "hunter2" not in str(entry.as_json())
    assert reading.unread == {"GEMINI.md": "GEMINI.md is a link that leads out of the repository."}


def test_only_decisions_in_force_are_read(repo):
    def record(title, status, more=""):
        return f"# {title}\n\n## Status\n\n{status}\n\n## Decision\n\nWe will use {title}.\n{more}"

    files = {
        "docs/adr/0001-a.md": record("MySQL", "Accepted"),
        "docs/adr/0002-b.md": record("Postgres", "Accepted\n\nSupersedes [1](0001-a.md)"),
        "docs/adr/0003-c.md": record("Kafka", "Superseded by 0005"),
        "docs/adr/0004-d.md": record("Rust", "Proposed"),
        "docs/adr/0005-e.md": "---\nstatus: rejected\n---\n# Mongo\n\nWe will use Mongo.",
        "docs/adr/template.md": record("TITLE", "Accepted"),
    }
    (entry,) = entries(repo, files)
    assert (entry["title"], entry["text"]) == ("Decision: Postgres", "We will use Postgres.")


def test_a_folder_outside_git_is_an_error_and_not_an_empty_repository(tmp_path):
    with pytest.raises(ThymaError, match="git repository"):
        read_repository(tmp_path)
