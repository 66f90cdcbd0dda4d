import pytest

from thyma.guard.environment import guard_environment_at
from thyma.guard.verdict import judge_command
from thyma.guard.vocabulary import VocabularyFolder


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / ".thyma/vocabulary").mkdir(parents=True)
    (folder / "bun.md").write_text("# Bun\n\nOur package manager.\n\nsynonyms:: npm, , yarn,\n")
    (folder / "uv pip.md").write_text("synonyms:: pip, easy_install")
    (folder / "httpx.md").write_text("synonyms:: requests")
    return folder


def advice(folder, command):
    return [
        each.text
        for each in judge_command(command, guard_environment_at(folder.parents[1], {}, None))
    ]


def test_a_synonym_warns_in_favour_of_its_files_name(folder):
    assert advice(folder, "cd web && sudo NPM install") == [
        "This project uses `bun`, not `npm`. Our package manager. (bun.md)"
    ]
    assert "`httpx`, not `requests`" in advice(folder, "uv add requests==2.0")[0]
    assert "`uv pip`, not `pip`" in advice(folder, "python -m pip list")[0]


@pytest.mark.parametrize(
    "command",
    [
        "pnpm install",
        "npm-check",
        "cat .npmrc",
        "echo npm install",
        "git commit -m npm",
        "grep -r npm .",
        "uv pip list",
        "make npm",
        "ls",
    ],
)
def test_no_match_inside_a_larger_term_in_a_mention_or_on_an_empty_synonym(folder, command):
    assert advice(folder, command) == []


def test_the_automaton_is_rebuilt_when_a_file_changes_and_only_then(folder):
    watched = VocabularyFolder(folder.parents[1])
    first = watched.current()
    assert watched.current() is first
    (folder / "bun.md").write_text("synonyms:: deno")
    assert [term for term, _ in watched.current().matches(["deno", "npm"])] == ["deno"]
    (folder / "bun.md").unlink()
    assert list(watched.current().matches(["deno"])) == []


def test_a_broken_file_is_reported_and_the_rest_still_work(folder, cli):
    (folder / "binary.md").write_bytes(b"synonyms:: \xff\xfe")
    (folder / "typo.md").write_text("synonym: make")
    (folder / "link.md").symlink_to("bun.md")
    (folder / "pnpm.md").write_text("synonyms:: npm")
    report = cli.json("vocabulary", cwd=folder.parents[1], exit_code=1)
    assert [each["file"] for each in report["problems"]] == [
        "binary.md",
        "link.md",
        "typo.md",
        "pnpm.md",
    ]
    assert len(advice(folder, "yarn add left-pad")) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(folder, encoding):
    (folder / "bun.md").write_bytes(
        "---\r\ntitle: x\r\n---\r\n- Synonyms:: `npm`; [[yarn]]\r\n".encode(encoding)
    )
    assert advice(folder, "yarn; npm i") != []
    assert VocabularyFolder(folder.parents[1]).current().concepts[0].synonyms == ("npm", "yarn")


@pytest.mark.parametrize(
    "listed",
    [
        "npm, yarn.",
        "`npm`, and `yarn`.",
        "npm\u3001yarn\u3002",
        "npm\uff0cyarn",
        "npm,\nyarn",
        "npm\n  , yarn",
        "\n- npm\n- yarn",
        "\n1. npm\n2. yarn",
        "npm and yarn.",
        "**npm** or **yarn** (classic, or berry)...",
        '"npm", "yarn."',
        "npm. yarn",
        "\n  npm\n  yarn",
        "npm\nyarn",
        "npm, yarn\nIt is faster, too.",
    ],
)
def test_a_list_keeps_every_synonym_however_it_is_punctuated_or_wrapped(folder, listed):
    (folder / "bun.md").write_text(f"synonyms:: {listed}\n\nOur package manager.")
    assert VocabularyFolder(folder.parents[1]).current().concepts[0].synonyms == ("npm", "yarn")


def test_a_full_line_may_wrap_inside_a_term(folder):
    (folder / "uv.md").write_text(f"synonyms:: {'poetry, ' * 8}pip\n  install")
    concept = VocabularyFolder(folder.parents[1]).current().concepts[-1]
    assert concept.synonyms == ("poetry", "pip install")


def test_a_dot_that_is_an_argument_stays(folder):
    (folder / "git add -p.md").write_text("synonyms:: git add .")
    assert advice(folder, "git add .") != []
    assert advice(folder, "git add app.py") == []
