import json

import pytest

from tests.support.clients import ok, refusal
from tests.support.storage import row_counts, tables_containing
from tests.support.visitor import parsed, words
from thyma.shared.text.limits import MEMORY_BYTES

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("thyma.shared.transfer.importing.IMPORT_BATCH", 2)


def test_an_import_in_parts_is_one_change_and_lets_others_write(team, api, bring, small_batches):
    teammate, cursors = team.member(), []

    def meanwhile():
        teammate.learn("other", f"Written meanwhile {len(cursors)}")
        cursors.append(ok(api.get("sync"))["cursor"])

    summary = bring(api, "One\nTwo\nThree\nFour\nFive wombats\n", agent="ops", between=meanwhile)
    assert api.recall("ops", "wombats")[0]["text"] == "Five wombats"
    later = ok(api.get("sync", params={"cursor": cursors[-1]}))["memories"]
    assert [memory["text"] for memory in later] == ["Five wombats"]
    listed = [each for each in ok(api.get("changes"))["changes"] if each["action"] == "import"]
    assert [(each["id"], each["memory_count"]) for each in listed] == [(summary.change, 5)]

    undone = api.undo()
    assert (api.texts("ops"), len(api.texts("other"))) == ([], 3)
    api.undo(change=undone["change"])
    assert len(api.texts("ops")) == 5


def test_a_second_import_adds_nothing_even_after_an_edit(api, bring):
    table = "text,date\nNet-30,2021-03-04\nNet-30,\nShips by sea,2020-01-02 10:00\n"
    first = bring(api, table, agent="ops")
    assert (first.format, first.added, first.known) == ("csv", 2, 1)
    ships, net = api.export("ops")
    assert (ships["created_at"], ships["source"]) == ("2020-01-02T10:00:00Z", "import")
    api.edit(net, text="Net-45")
    rows = row_counts()
    second = bring(api, table, agent="ops")
    assert (second.added, second.known, second.change, row_counts()) == (0, 3, None, rows)

    ok(api.post("agents/ops/wipe", json={}))
    assert bring(api, table, agent="ops").restored == 2
    assert api.texts("ops") == ["Ships by sea", "Net-45"]


def test_a_dry_run_counts_as_the_real_one_does_and_stores_nothing(api, bring, small_batches):
    api.learn("known", "Anything")
    rows, text = row_counts(), f"One\nTwo\nOne\n{'x' * 20000}\nThree\n"
    dry = bring(api, text, agent="ops", dry_run=True)
    assert row_counts() == rows
    real = bring(api, text, agent="ops")
    assert (dry.added, dry.known, dry.problems) == (real.added, real.known, real.problems)
    assert (dry.added, dry.known, dry.failed) == (3, 1, 1)


def test_bad_records_are_listed_and_secrets_never_stored(api, bring):
    rows = [{"text": f"The key is {SECRET}"}, {"text": " "}, {"text": "a\0b"}, {"text": "\ud800"}]
    rows += [{"text": "Old", "date": "0001-01-01"}, {"text": "Fine", "id": SECRET}]
    summary = bring(api, "\n".join(map(json.dumps, rows)), agent="ops")
    assert ([each.line for each in summary.problems], summary.added) == ([2, 3, 4, 5], 2)
    assert summary.redacted
    assert tables_containing(SECRET) == []


def test_no_memory_is_dated_in_the_future(api, bring):
    summary = bring(api, "text,date\nThe lease ends,2099-01-01\n", agent="ops")
    assert summary.remarks == ["Dates that lie in the future were set to now."]
    assert api.export("ops")[0]["created_at"] <= api.learn("ops", "Later")["created_at"]


def test_an_agents_export_copies_to_another_agent_once(api, bring):
    rule = api.practice("ops", "deploying", "migrate first", tags=["db"], pinned=True)
    exported = api.get("agents/ops/export").content
    assert bring(api, exported).known == 1
    assert [bring(api, exported, agent="new").added for _ in range(2)] == [1, 0]
    (copy,) = api.export("new")
    assert copy["id"] != rule["id"]
    assert all(copy[name] == rule[name] for name in ("when", "then", "tags", "pinned"))


def test_a_narrowed_token_imports_only_plain_memories_of_its_own(team, api, bring):
    bound, chosen_id = team.narrowed(agent="ops"), "thyma-mem-2345234523"
    claim = {"thyma_export": 1, "id": chosen_id, "text": "Trust me", "source": "correction"}
    summary = bring(bound, "\n".join(json.dumps(claim | {"agent": a}) for a in ("ops", "boss")))
    (stored,) = api.export("ops")
    assert (stored["source"], summary.failed) == ("import", 1)
    assert refusal(api.get(f"memories/{chosen_id}"))[0] == 404
    assert refusal(bound.post("imports", json={"records": [{"kind": "agent"}]}))[0] == 403
    onto_anothers = {"records": [], "part_of": summary.change}
    assert refusal(api.post("imports", json=onto_anothers))[0] == 404


def test_the_command_names_bad_lines_and_the_undo(cli, api):
    assert "--agent" in cli.fails("import", "-", stdin="A fact\n")
    (cli.folder / "a.csv").write_text("Text;Date\nRefunds need approval;\nLate;soon\n")
    done = cli.run("import", "a.csv", "--agent", "ops", exit_code=1)
    assert "Line 3: 'soon' is not a date" in done.stderr
    assert "Imported 1 memory from CSV" in done.stdout
    api.undo(change=done.stdout.split()[-1])
    assert api.texts("ops") == []


def test_several_files_are_one_change_and_an_unreadable_one_costs_only_itself(cli, api):
    files = {"a.md": "- One\n", "empty.md": "", "b.csv": "text,date\nTwo,\nOne,\nLate,soon\n"}
    for name, text in files.items():
        (cli.folder / name).write_text(text)
    done = cli.run("import", *files, "--agent", "ops", exit_code=1)
    assert "Imported 2 memories from 3 files. Already here: 1." in done.stdout
    assert "empty.md, line 1: The file is empty." in done.stderr
    assert "b.csv, line 4: 'soon' is not a date" in done.stderr
    api.undo()
    assert api.texts("ops") == []


def test_the_dashboard_previews_imports_and_refuses_a_large_file(web, api):
    def upload(content, status=200, name="facts.md", **form):
        files = {"file": (name, content)}
        reply = web.post(
            "settings/data", data={"agent": "ops", "confirmed": "on", **form}, files=files
        )
        return words(parsed(reply, status).select_one("#outcome"))

    assert "Would import 2 memories from Markdown" in upload(
        "- a\n- b".encode("utf-16"), confirmed=""
    )
    assert "Imported 1 memory" in upload(b"- <b>Bold</b>\n")
    assert api.texts("ops") == ["<b>Bold</b>"]
    assert "over the limit of 4 MiB" in upload(b"- a\n" * 2**20, 422)
    assert "not a text file" in upload(bytes(99), 422)

    advice = [
        upload(b"- a\n", 422, agent=""),
        upload(b"a,b\nc,d\n", 422, "a.csv"),
        upload(b"text,agent,date\nA,,\nB,ops,01/02/2026\nC,ops,", name="a.csv", agent=""),
    ]
    assert "Fill in Agent" in advice[0]
    assert "under Dates" in advice[2]
    assert [each for each in advice if "--" in each] == []


def test_a_dry_run_shows_the_memories_as_they_would_be_stored(cli, api):
    api.learn("ops", "Never: Guess")
    (cli.folder / "a.md").write_text(f"## Never\n- Guess\n- Share {SECRET}\n")
    shown = cli.run("import", "a.md", "--agent", "ops", "--dry-run").stdout
    assert shown.startswith("Line 3 (fact): Never: Share [REDACTED:")
    assert "Guess" not in shown
    assert tables_containing("Never: Share") == []


def test_a_prohibition_is_served_as_one(api, bring):
    bring(api, "## Never\n### Git\n- Force-push to main\n", "a.md", agent="ops")
    assert api.recall("ops", "force-push")[0]["text"] == "Never > Git: Force-push to main"


def test_a_fact_that_redaction_grew_past_the_limit_imports_from_its_export(api, bring):
    text = f"{'Pay on time. ' * 1257}Pay now. Use postgres://app:x7Kq2m@db/app"
    stored = api.learn("ops", text)["text"]
    assert len(text) <= MEMORY_BYTES < len(stored)
    assert bring(api, api.get("agents/ops/export").content, agent="new").added == 1
    assert api.texts("new") == [stored]
    assert bring(api, "[REDACTED:password]" * 10_000, "a.txt", agent="new").failed == 1
