import json

import pytest

from tests.support.clients import ok

CUES = ["bill Acme for March", "why is Acme's invoice -- the {big} one -- overdue? #2 –"]
PATHS = ["billing/**/*.{py,sql}", "docs/invoices.md"]
FACT = "Acme Corp payment terms are Net-30"


def lists(memory):
    return memory["cues"], memory["paths"]


def test_every_write_command_takes_them(cli):
    options = ["--cue", CUES[0], "--cue", CUES[1], "--path", f"./{PATHS[0]}", "--path", PATHS[1]]
    for words in (
        ["learn", "billing", FACT],
        ["observe", "billing", FACT],
        ["practice", "billing", "--when", "invoicing", "--then", "check the terms"],
        ["note", "billing", "--title", "Terms", FACT],
    ):
        written = cli.json(*words, *options)
        assert (*lists(written), written["hint"]) == (CUES, PATHS, None)
    assert f"cue: {CUES[0]}" in cli("open", written["id"])


def test_the_advice_to_add_cues_works_for_a_replacement_too(cli, api):
    words = ["learn", "billing", FACT, "--replaces", api.learn("billing", "Acme pays late")["id"]]
    assert "Save it again with example tasks: --cue" in cli(*words)
    assert "Save it again" not in cli(*words, "--cue", CUES[0])
    assert [each["cues"] for each in api.export("billing")] == [CUES[:1]]


def test_a_correction_takes_cues_and_hands_them_to_its_replacement(cli, api):
    def correct(text, *options):
        [saved] = cli.json("corrections", "--add", text, *options)["corrections"]
        return api.open(saved)

    task, other = "add a dependency", "set up the frontend"
    rule = correct("use pnpm instead of npm", "--cue", task)
    assert api.context("web", task)["memory_ids"] == [rule["id"]]
    assert correct("use pnpm instead of npm", "--cue", other)["cues"] == [task, other]
    assert correct("use bun instead of npm")["cues"] == [task, other]


def test_a_wildcard_at_the_root_stays_there(api):
    written = api.learn("billing", FACT, paths=["./*.sql", "./a.py", "./db/*.sql"])
    assert written["paths"] == ["./*.sql", "a.py", "db/*.sql"]


def test_a_write_without_cues_asks_for_them_in_one_line(cli):
    saved, asked = cli("learn", "billing", FACT).splitlines()
    memory_id = saved.split()[-1].rstrip(".")
    assert "Save it again with example tasks: --cue" in asked
    assert cli.json("learn", "billing", FACT, "--cue", CUES[1])["id"] == memory_id
    assert lists(cli.json("open", memory_id)) == (CUES[1:2], [])
    assert lists(cli.json("edit", memory_id, "--cue", CUES[0])) == (CUES[:1], [])
    assert lists(cli.json("edit", memory_id, "--cue", "", "--path", "a.py")) == ([], ["a.py"])


def test_a_repeat_adds_to_them_and_undo_takes_that_back(api):
    first = api.learn("billing", FACT, cues=CUES[:1])
    again = api.learn("billing", FACT, cues=[CUES[0].upper(), CUES[1]], paths=PATHS)
    assert (again["id"], again["version"], *lists(again)) == (first["id"], 2, CUES, PATHS)
    api.undo(change=again["change"])
    assert lists(api.open(first)) == (CUES[:1], [])


def test_a_replacement_inherits_them(api):
    old = api.learn("billing", FACT, cues=CUES, paths=PATHS)
    new = api.learn("billing", "Acme Corp payment terms are Net-45", replaces=old["id"])
    assert lists(new) == (CUES, PATHS)
    other = api.learn("billing", "Acme pays after 60 days", cues=["chase Acme"])
    ok(api.post(f"memories/{new['id']}/replace", json={"successor": other["id"]}))
    assert lists(api.open(other)) == (["chase Acme", *CUES], PATHS)


def test_cues_are_redacted_and_never_served(api):
    memory = api.learn("billing", FACT, cues=["pay with ghp_" + "a1B2c3" * 6, "zebra"])
    assert memory["cues"][0].startswith("pay with [REDACTED:")
    replies = [api.context("billing", FACT), api.recall("billing", FACT)]
    assert all(FACT in json.dumps(each) and "zebra" not in json.dumps(each) for each in replies)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cues": [f"task {n}" for n in range(13)]}, "13 cues; the limit"),
        ({"cues": ["word " * 100]}, "A cue has 499 characters"),
        ({"cues": ["a\0b"]}, "NUL"),
        *[({"paths": [path]}, "relative to") for path in ("/etc/x", "../x", "a/../..", "C:\\x")],
        ({"paths": ["{src,/etc}/x"]}, "relative to"),
        ({"paths": ["src\\billing"]}, "backslash"),
        ({"paths": ["!tests/**"]}, "negation"),
        ({"paths": ["*.{ts"]}, "brace"),
        ({"paths": ["*.ts,*.tsx"]}, "looks like a list"),
        ({"paths": ["{a,b}" * 9]}, "more than 256 alternatives"),
    ],
)
def test_bad_values_are_refused(api, fields, cause):
    body = {"agent": "billing", "type": "semantic", "text": FACT, **fields}
    assert cause in api.post("memories", json=body).text
    assert api.recall("billing", FACT) == []


@pytest.mark.parametrize("form", ["agent", "project", "markdown", "csv"])
def test_they_survive_export_and_import(cli, api, new_team, tmp_path, form):
    api.learn("billing", FACT, cues=CUES, paths=PATHS, tags=["acme"])
    file = tmp_path / "export"
    if form == "agent":
        file.write_text(cli("export", "billing"))
    elif form == "project":
        cli("export", "--all", "--output", str(file))
    elif form == "markdown":
        cli("export", "--all", "--markdown", str(file))
        file = file / "billing" / "facts.md"
    else:
        file = file.with_suffix(".csv")
        file.write_text(f'text,tags,cues,paths\n{FACT},acme,"{"|".join(CUES)}","{";".join(PATHS)}"')
    other = new_team()
    variables = {"THYMA_TOKEN": other.owner.token, "THYMA_PROJECT": other.owner.project_id}
    cli("import", str(file), "--agent", "billing", **variables)
    [imported] = other.owner.export("billing")
    assert (*lists(imported), imported["tags"]) == (CUES, PATHS, ["acme"])
