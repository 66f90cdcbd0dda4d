import json
import random
from operator import itemgetter

import pytest

from tests.support.clients import ok
from tests.thyma.repository.conftest import FACT, RETRIES, source
from thyma.offline.by_path import PathIndex, most_specific_first
from thyma.offline.copy import line_of
from thyma.repository.recording import with_checkout


def recorded(repo, text, **fields):
    return with_checkout(repo.root, [{"text": text, **fields}])[0]


def test_a_write_records_its_commit_and_what_it_cites_that_exists(repo):
    text = "run_sync in retries.py calls gone_name in gone.py, e.g. for Node.js"
    expected = {
        "commit": repo.git("rev-parse", "HEAD"),
        "files": [RETRIES],
        "names": {"run_sync": [RETRIES]},
    }
    for words in (
        ["learn", "ops", text],
        ["observe", "ops", text],
        ["practice", "ops", "--when", "syncing", "--then", text],
        ["note", "ops", "--title", "Sync", text],
    ):
        written = repo.cli.json(*words, cwd=repo.root / "docs")
        assert (written["checkout"], written["paths"]) == (expected, [RETRIES])


def test_a_file_is_found_however_the_text_names_it(repo):
    odd = ["app/(shop)/[id]/page.tsx", "docs/read me.md", "docs/café.md", "Makefile", ".env.ci"]
    odd += ["CODEOWNERS", "Caddyfile"]
    repo.commit(dict.fromkeys([*odd, "a/util.py", "b/util.py"], "x"))
    forms = ("`{}`", "see {}.", "({})", "**{}**", "@{}", "./{}:12", '"{}",', "[it]({})", "{}'s")
    rows = [(form.format(file), [file]) for form in forms for file in (RETRIES, *odd[2:])]
    rows += [(f"`{file}`", [file]) for file in odd]
    rows += [(f"{repo.root}/{RETRIES}", [RETRIES]), ("b/util.py", ["b/util.py"])]
    unknown = (
        "util.py",
        "https://example.com/src/retries.py",
        "old/retries.py",
        "../work/docs/a.md",
    )
    rows += [(text, None) for text in (*unknown, "src", "docs/", "x" * 5000 + ".py")]
    bodies = with_checkout(repo.root, [{"text": text} for text, _ in rows])
    assert [(body["text"], body.get("paths")) for body in bodies] == rows


def test_any_text_gives_a_write_that_the_server_takes(repo, api):
    pieces = [*"`/.*[](){}~\\ \n\t\x1b@é", "..", "src", RETRIES, "run_sync", "C:", "docs/a.md"]
    chance = random.Random(1)
    texts = ["a " + "".join(chance.choices(pieces, k=12)) for _ in range(300)]
    drafts = [{"agent": "ops", "type": "episodic", "text": text} for text in texts]
    bodies = with_checkout(repo.root, drafts)
    assert {path for body in bodies for path in body.get("paths", ())} == {RETRIES, "docs/a.md"}
    ok(api.post("memories/batch", json={"memories": bodies}))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.py", "\ufeffMAX_TRIES = 3\r\n"),
        ("a.py", "import os\nos.environ['MAX_TRIES']\n"),
        ("a.go", "func (c *Client) MAX_TRIES(n int) error {\n"),
        ("a.ts", "export const MAX_TRIES = 3\n"),
        ("a.c", "static int MAX_TRIES(void)\n{\n"),
    ],
)
def test_a_name_counts_if_the_repository_defines_it(repo, file, text):
    repo.write({file: text, "b.py": "import a_library\na_library.get_item()\n"})
    checkout = recorded(repo, "MAX_TRIES limits get_item")["checkout"]
    assert checkout["names"] == {"MAX_TRIES": [file]}


def test_an_ignored_file_is_attached_but_not_recorded(repo):
    repo.commit({".gitignore": "local.toml", "local.toml": ""})
    body = recorded(repo, "Set the port in local.toml", paths=["docs/**"])
    assert (body["paths"], body["checkout"]["files"]) == (["docs/**", "local.toml"], ["docs/"])


def test_outside_a_repository_a_write_has_no_checkout(cli):
    (cli.folder / "notes.md").touch()
    written = cli.json("learn", "ops", "The plan is in notes.md")
    assert (written["paths"], written["checkout"]) == (["notes.md"], None)
    assert "not a git repository" in cli.fails("verify")


def test_a_queued_write_keeps_the_checkout_of_its_moment(repo, api, gate):
    gate.close()
    repo.cli.environment["THYMA_URL"] = gate.url
    secret = "ghp_" + "a1B2c3" * 6
    repo.git("checkout", "-b", secret)
    commit = repo.commit({"new.py": source(secret)})
    assert repo.learn(f"{FACT}, and {secret}")["outcome"] == "queued"
    files = (path for path in repo.cli.home.rglob("*") if path.is_file())
    assert not any(secret.encode() in path.read_bytes() for path in files)
    repo.remove(RETRIES)
    gate.open()
    repo.briefing()
    [stored] = api.export("ops")
    assert (stored["checkout"]["commit"], stored["paths"]) == (commit, [RETRIES])


def test_an_edit_keeps_what_is_still_cited_and_undo_brings_back_the_rest(repo, api):
    memory = repo.learn(f"{FACT}, by run_sync", "--path", "docs/**")
    edited = repo.cli.json("edit", memory["id"], "run_sync is called from app.py")
    assert edited["paths"] == ["docs/**", "src/app.py"]
    assert edited["checkout"]["files"] == ["src/app.py", "docs/"]
    without_git = api.edit(edited, text="It is all in app.py")
    assert without_git["checkout"].keys() == {"commit", "files"}
    for each in (without_git, edited):
        api.undo(change=each["change"])
    assert api.open(memory)["checkout"] == memory["checkout"]


def test_a_replacement_keeps_the_chosen_paths_beside_the_named_ones(repo):
    old = repo.learn(FACT, "--path", "docs/**")
    new = repo.learn("Backoff is set in app.py", "--replaces", old["id"])
    assert new["paths"] == ["docs/**", "src/app.py"]


@pytest.mark.parametrize("form", ["agent", "project", "markdown"])
def test_it_survives_export_and_import(repo, new_team, tmp_path, form):
    memory = repo.learn(f"{FACT}, by run_sync")
    file = tmp_path / "export"
    if form == "agent":
        file.write_text(repo.thyma("export", "ops"))
    else:
        repo.thyma("export", "--all", "--output" if form == "project" else "--markdown", str(file))
    other = new_team()
    variables = {"THYMA_TOKEN": other.owner.token, "THYMA_PROJECT": other.owner.project_id}
    file = file / "ops" / "facts.md" if form == "markdown" else file
    repo.thyma("import", str(file), "--agent", "ops", **variables)
    assert [each["checkout"] for each in other.owner.export("ops")] == [memory["checkout"]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"commit": "--all"}, "full commit ID"),
        ({"base": "HEAD"}, "full commit ID"),
        ({"files": ["../secret"]}, "from the repository's root"),
        ({"names": {"a_name": ["/etc/passwd"]}}, "from the repository's root"),
        ({"names": {"a.*": ["a.py"]}}, "identifiers"),
        ({"files": [f"{number}.py" for number in range(51)]}, "at most 50 files"),
        ({"source": "x = 1"}, "no field"),
    ],
)
def test_a_bad_checkout_is_refused(api, fields, cause):
    body = {"agent": "ops", "type": "semantic", "text": FACT}
    response = api.post("memories", json=body | {"checkout": {"commit": "a" * 40, **fields}})
    assert cause in json.dumps(response.json())
    assert api.recall("ops", FACT) == []


def test_a_path_that_matches_no_file_is_saved_with_a_warning(repo, api):
    def warnings(*words):
        return repo.cli.run(*words, cwd=repo.root).stderr

    assert warnings("learn", "ops", "Keep the jitter", "--path", "src", "--path", "*.py") == ""
    told = warnings("learn", "ops", "Never sleep", "--path", "retries.py")
    assert "'retries.py' matches no file in this checkout. Did you mean 'src/retries.py'?" in told
    assert "'lib/**' matches no file" in warnings("edit", repo.learn()["id"], "--path", "lib/**")
    assert "Never sleep" in api.texts("ops")


def test_seeded_notes_follow_the_others_at_a_file_and_keep_their_order(repo, api):
    rules = ["Write tests first", "Log every refund", "Round amounts last", "Name the currency"]
    repo.learn("Keep the jitter", "--path", "src/**")
    repo.commit({"src/AGENTS.md": "".join(f"- {rule}.\n" for rule in rules)})
    repo.thyma("seed")
    asked = {"agent": "ops", "files": ["src/app.py"]}
    memories = ok(api.post("hooks/matches", json=asked))["memories"]
    copied = most_specific_first(
        [PathIndex(map(line_of, sorted(memories, key=itemgetter("updated_at"))))], ["src/app.py"]
    )
    for ranked in (memories, copied):
        assert [each["text"].strip("- .\n") for each in ranked] == ["Keep the jitter", *rules]
