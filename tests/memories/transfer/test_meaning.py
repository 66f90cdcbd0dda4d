"""What a file says is what its memories say."""

import json

import pytest

from tests.thyma.shared.transfer.test_reading import bad_lines, fields, read, texts
from thyma.shared.transfer.records import BadFile, Remark, Skipped


def remarks(items):
    return " ".join(item.message for item in items if isinstance(item, Remark))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("## Never\n- Force-push\n## Always\n- Rebase", ["Never: Force-push", "Always: Rebase"]),
        ("## Nie\n### Git\n- A\n### C#\nB\n## Ja\n- C", ["Nie > Git: A", "Nie > C#: B", "Ja: C"]),
        ("# CLAUDE.md\n## Deprecated: ##\nThe v1 API", ["Deprecated: The v1 API"]),
        ("**Do**\n- A\n❌ **Don't**\n- B\n\nAfter", ["**Do**: A", "❌ **Don't**: B", "After"]),
        ("---\nname: Old deploys\n---\n**Why:** slow", ["Old deploys: **Why:** slow"]),
        ("- A\nNever:\n- B", ["A", "Never: B"]),
        ("Intro.\n**Banned**\n- A", ["Intro.\n**Banned**", "**Banned**: A"]),
        ("Avoid all of these.\n\n- A", ["Avoid all of these. A"]),
        ("We use Go.\n\n- A", ["We use Go.", "A"]),
        ("**Banned**\n\nIt hurts.\n\n- A", ["**Banned**: It hurts.", "**Banned**: A"]),
        ("We never\n- deploy on Fridays", ["We never: deploy on Fridays"]),
        ("**Removed**\n\nThe cron job\n\nAfter", ["**Removed**: The cron job", "After"]),
        ("Not these:\n\n| Tool |\n|---|\n| npm |", ["Not these: Tool: npm"]),
        ("- Never:\n - A\n - B\n- C", ["Never:\n- A\n- B", "C"]),
        ("1. Never:\n- A\n2. C", ["Never:\n- A", "C"]),
        ("<details>\n<summary>Retired</summary>\n\n- A\n\n</details>", ["Retired: A"]),
        ("Run\n```\nmake\n```\n\nand then wait.", ["Run\n```\nmake\n```\n\nand then wait."]),
        (
            "# Ops\n## Keep the cache warm\n## No mocks",
            ["Ops: Keep the cache warm", "Ops: No mocks"],
        ),
    ],
)
def test_a_memory_says_what_stood_above_it(page, expected):
    assert texts(read(page, "a.md")) == expected


def test_a_label_in_plain_text_goes_before_the_lines_under_it():
    items = read("NEVER:\npush to main\nskip tests\nAlways:\nlint\n\nWe use Go\nLast:", "a.txt")
    expected = ["NEVER: push to main", "NEVER: skip tests", "Always: lint", "We use Go", "Last:"]
    assert texts(items) == expected


@pytest.mark.parametrize(
    "table", ["text,tags\nA,ops;Private", 'Text,Metadata\nA,"{""private"": true}"']
)
def test_a_private_tag_or_metadata_in_a_cell_makes_a_row_private(table):
    assert [each["private"] for each in fields(table, "a.csv")] == [True]


def test_a_when_that_is_no_date_is_reported_in_the_words_of_the_file():
    [problem] = read("When,Text\nlast week,A", "a.csv")
    assert problem.message.startswith("When is 'last week'. Write a date")


def test_a_label_with_nothing_under_it_is_named_and_left_out():
    items = read("## Open Questions\n## Ops\nFor example:\n\n---\n- A\n", "a.md")
    assert texts(items) == ["Ops: A"]
    assert "1 and 3" in remarks(items)


@pytest.mark.parametrize(
    "mark",
    [
        {"deleted_at": "2026-03-14 09:00:00"},
        {"isDeleted": True},
        {"status": "Archived"},
        {"active": False},
        {"expiresAt": "2020-01-01"},
        {"metadata": {"deleted": 1}},
        {"metadata": '{"deleted": true}'},
        {"soft_deleted": True},
        {"invalid_at": "2020-01-01T00:00:00Z"},
    ],
)
@pytest.mark.parametrize(
    "record", [{"text": "A"}, {"id": 1, "memory": "A"}, {"name": "A", "observations": ["B"]}]
)
def test_a_deleted_record_stays_out(record, mark):
    assert len(fields(json.dumps(record | dict.fromkeys(mark)))) == 1
    assert read(json.dumps(record | mark))[0] == Skipped(1)


@pytest.mark.parametrize(
    "mark", [{"scope": "personal"}, {"is_private": 1}, {"visibility": "PRIVATE"}, {"shared": False}]
)
@pytest.mark.parametrize(
    "record", [{"text": "A"}, {"id": 1, "memory": "A"}, {"name": "A", "observations": ["B"]}]
)
def test_a_private_record_stays_private(record, mark):
    found = fields(json.dumps([record, record | mark]))
    assert [each.get("private") for each in found] == [None, True]


def test_a_table_has_the_same_marks():
    found = fields("text,Deleted,Scope\nA,no,team\nB,yes,\nC,,personal\n", "a.csv")
    assert [(each["text"], each.get("private")) for each in found] == [("A", None), ("C", True)]


def test_fields_that_were_not_read_are_named():
    items = read(
        json.dumps([{"text": "A", "except": "on Fridays", "empty": None, "scope": "team"}])
    )
    assert remarks(items) == "These fields were not read: except."


@pytest.mark.parametrize("header", ["Rule,Note", "Advice,Description"])
def test_a_text_column_in_doubt_is_asked_about(header):
    table, first = f"{header}\nNever deploy on Fridays,from the retro\n", header.split(",")[0]
    with pytest.raises(BadFile, match=f"in {first} or in .*--text-column"):
        read(table, "a.csv")
    assert texts(read(table, "a.csv", columns={first.lower(): "text"})) == [
        "Never deploy on Fridays"
    ]
    with pytest.raises(BadFile, match="No column is named Other"):
        read(table, "a.csv", columns={"Other": "text"})


def test_a_note_column_beside_short_cells_is_the_text():
    assert texts(read("Who,Note\nKim,Approves refunds\n", "a.csv")) == ["Approves refunds"]


def test_a_when_column_of_dates_is_the_date():
    items = read("When,Who,Text\n2026-03-14,ops,It moved\n01/02/2026,ops,Unclear\n", "a.csv")
    assert (texts(items), bad_lines(items)) == (["It moved"], [3])
    assert items[0].fields["created_at"] == "2026-03-14T00:00:00+00:00"
    assert "when" not in items[0].fields
    assert fields("When,Then\n2026-03-14,renew\n", "a.csv")[0]["when"] == "2026-03-14"


def test_mem0s_typescript_names_read_like_its_python_names():
    python = {"id": "a", "memory": "Tea", "user_id": "sam", "agent_id": "ops"}
    typescript = {"id": "a", "memory": "Tea", "userId": "sam", "agentId": "ops"}
    found = fields(json.dumps(typescript | {"createdAt": "2025-03-01T00:00:00Z"}))
    assert found == fields(json.dumps(python | {"created_at": "2025-03-01"}))
    assert (found[0]["agent"], found[0]["user_id"]) == ("ops", "sam")
    assert texts(read('[{"memoryId": "a", "newMemory": "Tea", "event": "ADD"}]')) == ["Tea"]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_engram_export(indent):
    live = {"id": 1, "session_id": "s", "type": "decision", "title": "Queue", "project": "shop"}
    live |= {"content": "It is Redis", "scope": "project"}
    rows = [live, live | {"deleted_at": "2026-01-01 10:00:00"}, live | {"scope": "personal"}]
    export = {"version": "0.1.0", "sessions": [{"id": "s"}], "observations": rows}
    text = json.dumps(export | {"prompts": [{"id": 1, "content": "fix it"}]}, indent=indent)
    shared, private = fields(text)
    assert (shared["title"], shared["text"], shared["source"]) == ("Queue", "It is Redis", "engram")
    assert (shared["tags"], private["private"]) == (["project:shop", "decision"], True)
    assert "1 prompt" in remarks(read(text))


def test_a_claude_mem_export():
    seen = {"id": 1, "text": None, "type": "bugfix", "title": "Rounding", "subtitle": "A cent off"}
    seen |= {"facts": '["Round each line"]', "narrative": "Sums came first.", "concepts": '["tax"]'}
    summary = {"id": 1, "request": "Fix totals", "learned": "Round early", "next_steps": None}
    export = {"query": "q", "observations": [seen], "sessions": [], "summaries": [summary]}
    note, episode = fields(json.dumps(export, indent=2))
    assert (note["title"], note["tags"]) == ("Rounding", ["tax", "bugfix"])
    assert note["text"] == "A cent off\n\nSums came first.\n\n- Round each line"
    assert episode["text"] == "Request: Fix totals\n\nLearned: Round early"


def test_a_beads_export_gives_its_memories_and_not_its_issues():
    rows = [
        {"id": "a-1", "title": "Fix", "description": "It", "status": "open", "issue_type": "bug"}
    ]
    rows += [{"_type": "memory", "key": "use-redis", "value": "Use Redis for the queue"}]
    rows += [{"_type": "memory", "key": "never-do", "value": "Force-push"}, {"type": "_aim"}]
    items = read("\n".join(map(json.dumps, rows)))
    assert texts(items) == ["Use Redis for the queue", "never-do: Force-push"]
    assert (bad_lines(items), "1 issue" in remarks(items)) == ([], True)


@pytest.mark.parametrize(
    "document",
    [
        '[\n  {"text": "A"},\n  {"text": "B"},\n]\n',
        '[\n  {"text": "A"}\n  {"text": "B"}\n]\n',
        '[\n  {\n    "text": "A",\n    "tags": NaN\n  },\n  "B"\n]\n',
        '{\n  "text": "A"\n},\n{\n  "text": "B",\n  "entities": ["Ann"]\n}\n',
        '{"results": [{"text": "A"}, {"text": "B"},]}',
        '{\n "results": ["A", "B"],\n "prompts": [],\n}',
        '{"results": [\n{"text": "A"},\n{"text": "B", "id": 123456789012345678901234}\n]}',
    ],
)
def test_json_as_people_and_scripts_leave_it(document):
    assert [each["text"] for each in fields(document, "a.json")] == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Płatność w ciągu 30 dni", "cp1250"),
        ("Оплата в течение 30 дней", "cp1251"),
        ("支払いは30日以内です", "shift_jis"),
        ("Płatność w ciągu 30 dni", "iso8859_2"),
        ("Оплата в течение 30 дней", "cp866"),
        ("支払いは30日以内です", "iso2022_jp"),
        ("Πληρωμή σε 30 ημέρες", "cp1253"),
        ("Ödeme 30 gün içinde yapılır", "cp1254"),
        ("不要在周五部署", "gbk"),
        ("Perché è così", "cp1252"),
        ("Wait 5 µs ± 2", "cp1252"),
        ("naïve cache", "cp1252"),
        ("Price £5", "cp1252"),
        ("Ask José about the naïve cache", "cp1252"),
    ],
)
def test_a_code_page_is_detected_and_named(text, encoding):
    items = read(text.encode(encoding))
    assert (texts(items), "--encoding" in remarks(items)) == ([text], True)


def test_a_named_encoding_is_obeyed_and_a_damaged_byte_changes_no_other_line():
    assert texts(read("Ł5".encode("cp1250"), encoding="cp1250")) == ["Ł5"]
    assert texts(read("Zoë → Kim\n".encode() + b"bad \xff\n"))[0] == "Zoë → Kim"
