import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyma.shared.transfer.reading import FORMATS, FileReader
from thyma.shared.transfer.records import BadFile, Problem, Record, Remark, Skipped

MEM0 = [
    {"id": "a1", "memory": "Zoë approves", "created_at": "2025-03-01T02:00:00-08:00", "hash": "x"},
    {"id": "a2", "memory": "Net-30", "user_id": "sam", "categories": ["billing"], "score": None},
]
SAMPLES = {
    "a.csv": 'text,date,tags\n"Zoë approves, always",2025-03-01,"a, b"\nNet-30,,\n',
    "a.txt": "Zoë approves\nWhen: deploying → Then: migrate\n",
    "a.md": "# Billing\n\n- Zoë approves\n  - always\n- Net-30\n",
    "table.md": "| Zoë | Terms |\n|---|---|\n| approves | Net-30 |\n\nNever:\n- guess\n",
    "facts.md": "# Facts of ops\n\n- Zoë approves\n  <!-- thyma-mem-23 2025-03-01 private #a -->\n",
    "mem0.json": json.dumps({"results": MEM0}, indent=2, ensure_ascii=False) + "\n",
    "mem0.md": "---\nid: a1\ncreated_at: 2025-03-01\n---\nZoë approves\n",
    "memory.jsonl": '{"type":"entity","name":"Zoë","entityType":"x","observations":["Approves"]}\n',
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows-1252": lambda text: text.replace("→", "->").encode("cp1252"),
}


def read(content, name="file", **options):
    raw = content.encode() if isinstance(content, str) else content
    return list(FileReader(io.BytesIO(raw), name, **options).items())


def fields(content, name="file", **options):
    items = read(content, name, **options)
    assert [item for item in items if isinstance(item, Problem)] == []
    return [item.fields for item in items if isinstance(item, Record)]


def texts(items):
    return [item.fields["text"] for item in items if isinstance(item, Record)]


def bad_lines(items):
    return [item.line for item in items if isinstance(item, Problem)]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved_or_named(name):
    clean = fields(SAMPLES[name], name)
    assert "Zoë" in clean[0]["text"]
    for way, save in SAVED.items():
        assert fields(save(SAMPLES[name]), name) == fields(save(SAMPLES[name])) == clean, way


@pytest.mark.parametrize(
    "table",
    [
        "Memory\n\nTEXT;Created At;Tags\n;;\nZoë approves, always;01.03.2025;a, b\nNet-30;N/A;\n",
        "sep=\t\ntags\t Fact \tdate\na|b\tZoë approves, always\tMarch 1, 2025\n\tNet-30\n",
        'Export,,\ncontent,date,tags,\n"Zoë approves, always",45717,"[""a"",""b""]",\nNet-30\n',
    ],
)
def test_a_table_reads_the_same_from_any_spreadsheet(table):
    assert fields(table, "a.csv") == fields(SAMPLES["a.csv"], "a.csv")
    assert fields(table, "a.csv")[0]["created_at"] == "2025-03-01T00:00:00+00:00"


def test_a_bad_row_is_named_by_its_line_and_the_rest_is_read():
    table = 'text,date\n"Two\nlines",\nUnclear,01/02/2025\nA,b,c\n'
    table += 'Never,soon\nClear,13/02/2025\n"Open\nEnd\n'
    items = read(table, "a.csv")
    assert (texts(items), bad_lines(items)) == (["Two\nlines", "Clear"], [4, 5, 6, 8])
    assert "--dates day-first" in items[1].message
    assert "Lines 8 to 9" in items[-1].message
    assert read(table, "a.csv", dates="day-first")[1].fields["created_at"].startswith("2025-02-01")


def test_markdown_keeps_what_belongs_together():
    page = (
        "Team\n====\n\n<!-- a\nremark -->\n1. One\n   two\n\n   ```\n- code\n   ```\n* [x] Done\n\n"
    )
    found = fields(page + "A wrapped\nparagraph\n\n---\n## Ops\n- When: late → Then: wait\n")
    assert [
        (each.get("when"), each.get("text") or each["then"], each["tags"]) for each in found
    ] == [
        (None, "Team: One\n   two\n\n   ```\n- code\n   ```", ["Team"]),
        (None, "Team: Done", ["Team"]),
        (None, "Team: A wrapped\nparagraph", ["Team"]),
        ("late", "Team > Ops: wait", ["Ops"]),
    ]


@pytest.mark.parametrize("declared", ["globs: *.ts,db/**", 'paths:\n  - "*.ts"\n  - db/**'])
def test_a_rule_files_globs_become_paths(declared):
    rule = f"---\ndescription:\n{declared}\nalwaysApply: false\n---\n- Use strict mode\n"
    assert [each["paths"] for each in fields(rule, "a.mdc")] == [["*.ts", "db/**"]]


def test_a_lists_lead_in_stays_with_each_item_and_bare_markup_is_no_memory():
    page = "Never do these:\n\n- force-push\n- skip CI\n\n![map](a.png)\n\n<details>\n\n- Alone\n\n"
    assert texts(read(page + "Ends so:\n\n* * *\n**Tests:**\n1. Run `<p>`\n", "a.md")) == [
        "Never do these: force-push",
        "Never do these: skip CI",
        "Alone",
        "**Tests:** Run `<p>`",
    ]


@pytest.mark.parametrize(
    "written",
    [
        "March 4, 2025 10:00 AM (GMT+1)",
        "March 4, 2025 2:30 PM UTC+5:30",
        "4 March 2025 04:00 EST",
        "Tue Mar 04 2025 01:00:00 GMT-0800 (Pacific Standard Time)",
        "2025-03-04 14:30:00 +0530 IST",
        "Tue, 04 Mar 2025 09:00:00 GMT",
        "4 March 2025 9:00",
    ],
)
def test_a_written_time_keeps_its_zone(written):
    [record] = fields(json.dumps({"text": "A", "date": written}))
    assert record["created_at"] == "2025-03-04T09:00:00+00:00"


def test_a_zone_that_could_be_several_is_not_guessed():
    assert "IST is unclear" in read('{"text": "A", "date": "4 March 2025 9:00 IST"}')[0].message


def test_a_memory_with_a_list_of_its_own_is_no_wrapper():
    rows = [{"text": "One", "entities": ["Ann"]}, {"data": [1], "content": "Two"}]
    rows += [{"description": "An export", "facts": ["Three", "Four"]}]
    items = read("\n".join(map(json.dumps, rows)))
    assert (texts(items), bad_lines(items)) == (["One", "Two", "Three", "Four"], [])


def test_each_row_of_a_markdown_table_is_a_fact_that_names_its_columns():
    page = "| Service | Port |\n|:--|--:|\n| `a \\| b` | 80 |\n| | |\n| web | | late |\n\nAfter\n"
    items = read(page, "a.md")
    assert texts(items) == ["Service: `a | b`; Port: 80", "Service: web; late", "After"]
    assert [item.line for item in items] == [3, 5, 7]


def test_an_exported_memory_stays_private_in_a_file_that_was_edited():
    page = "# Mine \n \n- Secret \n  <!-- thyma-mem-2345234523 2025-03-01 private --> \n- Added\n"
    read_back = [(each["text"], each.get("private")) for each in fields(page, "a.md")]
    assert read_back == [("Secret", True), ("Added", None)]


def test_mem0s_listings_are_one_thing_in_any_wrapping():
    lines = "\n".join(map(json.dumps, MEM0))
    paged = json.dumps({"count": 2, "next": None, "results": MEM0, "previous": None})
    assert (
        fields(json.dumps(MEM0)) == fields(lines) == fields(paged) == fields(SAMPLES["mem0.json"])
    )
    first, second = fields(lines)
    assert (first["id"], first["source"]) == ("a1", "mem0")
    assert first["created_at"] == "2025-03-01T10:00:00+00:00"
    assert (second["tags"], second["user_id"]) == (["billing"], "sam")
    assert "top_k" in read(json.dumps(MEM0 * 10))[-1].message


def test_what_mem0_had_deleted_stays_out():
    rows = [{"id": state, "content": state, "state": state} for state in ("active", "deleted")]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(
            "memories.jsonl.gz", gzip.compress("\n".join(map(json.dumps, rows)).encode())
        )
    items = read(packed.getvalue())
    assert (texts(items), items[1]) == (["active"], Skipped(2))
    events = [
        ("a", "Old", "ADD"),
        ("a", "New", "UPDATE"),
        ("b", "Gone", "ADD"),
        ("b", None, "DELETE"),
    ]
    history = [dict(zip(("memory_id", "new_memory", "event"), row, strict=True)) for row in events]
    assert texts(read(json.dumps(history))) == ["New"]


def test_a_ruler_inside_a_plugins_memory_is_text():
    first = "# Export\n---\nid: a\ncreated_at: 2025-01-01\n---\nOne\n---\nmore\n\n"
    assert texts(read(first + "---\nid: b\ncategories: x, y\n---\nTwo\n")) == [
        "One\n---\nmore",
        "Two",
    ]


def test_a_graph_with_two_objects_on_a_line_and_a_broken_one():
    entity = '{"type":"entity","name":"Acme","entityType":"firm","observations":["Pays late",7]}'
    relation = '{"type":"relation","from":"Ops","to":"Acme","relationType":"bills_to"}'
    items = read(f'{entity}{relation}\n{{"type":"entity","name":\n{relation}')
    assert texts(items) == ["Acme: Pays late", "Ops bills to Acme", "Ops bills to Acme"]
    assert bad_lines(items) == [1, 2]


def test_damage_in_a_list_costs_one_record_and_a_cut_is_reported():
    whole = json.dumps(
        [{"text": word, "tags": ["a"]} for word in ("One", "Two", "Three")], indent=1
    )
    items = read(whole.replace('"Two"', "Two"))
    assert (texts(items), bad_lines(items)) == (["One", "Three"], [8])
    assert "cut short" in read(whole[:-1])[-1].message


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b" \n", "a", "empty"),
        (bytes(range(32)) * 9, "a", "not a text file"),
        (gzip.compress(b"A fact\n" * 99)[:-9], "a", "cut short"),
        (b"PK\x03\x04 and no more", "a", "damaged"),
        (b"who,what\nme,this\n", "a.csv", "No row names a column"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "a.csv", "That is HTML"),
        (rb"{\rtf1\ansi Acme pays late}", "a.txt", "That is RTF"),
        (b'{"thyma_export": 3}', "a", "newer Thyma"),
        (gzip.compress(b"x" * 2**25, 1), "a", "Line 1 is over the limit of 4 MiB"),
        (gzip.compress(b'["' + b"x" * 2**25, 1), "a", "over the limit of 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_by_its_cause(content, name, cause):
    with pytest.raises(BadFile, match=cause):
        read(content, name)


WORDS = st.text(
    st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('",;\n'), max_size=30
)


@settings(max_examples=60)
@given(
    st.lists(WORDS.map(lambda text: f"a{text}z".replace("\ufeff", "")), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_csv_and_json(written, separator):
    csv.writer(table := io.StringIO(), delimiter=separator).writerows(
        [("id", "text"), *enumerate(written)]
    )
    assert texts(read(table.getvalue(), "a.csv")) == written
    assert texts(read(json.dumps({"memories": written}, ensure_ascii=False))) == written


@pytest.mark.parametrize("name", ["a.csv", "mem0.json", "memory.jsonl"])
def test_a_code_block_around_a_file_is_no_record(name):
    fenced = f"```{name.partition('.')[2]}\n{SAMPLES[name]}```\n"
    assert fields(fenced, name) == fields(SAMPLES[name], name)


@pytest.mark.parametrize(
    "table",
    [
        "type,agent\nfact,ops\nother,ops\n",
        "Acme pays late,fact\nZoë approves,note\n",
        "Acme pays late,fact\nZoë approves,gotcha\n",
        "Lesson,Kind,Owner\nUse the client,fact,qa\nSend UTF-8,gotcha,qa\nKeep it,rule,ops\n",
        "Lesson,Area\nFree the pool,memory\nRetry twice,network\nLog it,CI\nAsk,on call\n",
        "Lesson,Area\nRetry twice,network\nFree the pool,memory\n",
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(table):
    with pytest.raises(BadFile, match="No row names a column of text"):
        read(table, "a.csv")


@pytest.mark.parametrize("name", ["fact", "memory"])
@pytest.mark.parametrize("written", [["Acme pays late", "Zoë"], ["支払いは月末", "承認が必要"]])
def test_a_header_is_found_below_a_row_of_the_same_width(name, written):
    table = f"Exported,2026-01-05\n{name},owner\n" + "".join(f"{each},ops\n" for each in written)
    assert texts(read(table, "a.csv")) == written


@pytest.mark.parametrize(
    "table",
    [
        "when,then,note\nit times out,retry twice,urgent\nit is busy,wait a bit,todo\n",
        "Exported,today,ops\nwhen,then,description\nit fails,retry,urgent\nit hangs,wait,todo\n",
        "fact,agent\nPostgres,ops\nRedis,ops\n",
    ],
)
def test_a_header_is_found_above_values_of_one_word(table):
    assert len([each for each in read(table, "a.csv") if isinstance(each, Record)]) == 2


def test_a_column_of_short_comments_leaves_its_header_to_choose_from():
    with pytest.raises(BadFile, match="Lesson"):
        read("Lesson,Note\nUse the test client here,important\nSend it as UTF-8,todo\n", "a.csv")


def test_keywords_are_read_as_people_type_them_and_a_title_is_mentioned():
    remark, record = read("My list\ntext,type,pinned\nIt broke,Ｅpisode.,Yes.\n", "a.csv")
    assert "header is on line 2" in remark.message
    assert record.fields == {"text": "It broke", "type": "episodic", "pinned": True, "tags": []}


PIECES = [
    *'{}[]",:;\n\r\t-#`\\ 1',
    "---\n",
    "```",
    "<!--",
    "null",
    "1e999",
    "\x00",
    "é",
    '"memory"',
]


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAMPLES.items())),
    st.lists(
        st.tuples(st.integers(0, 300), st.integers(0, 9), st.sampled_from(PIECES)), max_size=6
    ),
    st.sampled_from([None, *FORMATS]),
)
def test_a_mangled_file_gives_records_problems_or_a_refusal(sample, edits, forced):
    name, text = sample
    for at, length, piece in edits:
        at %= len(text) + 1
        text = text[:at] + piece + text[at + length :]
    with suppress(BadFile):
        for item in read(text, name, format=forced):
            assert isinstance(item, Remark) or 1 <= item.line <= len(text.splitlines()) + 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "- open 1\n- Sam is <private>secret 1</private>\n- open 2\n"),
        ("a.md", "- open 1\n<private>\n- secret 1\n\nsecret 2\n</private>\n- open 2\n"),
        ("a.md", "open 1\n\n<PRIVATE>secret 1\n\nsecret 2\n\nsecret 3</PRIVATE>\n\nopen 2\n"),
        ("a.md", "- open 1\n\n<private>\n\n## secret\n</private>\n- pay\n## B\n- open 2\n"),
        ("a.md", "<private>\n- secret\n\nsecret list:\n</private>\n- pay\n# B\n- open\n"),
        ("a.md", "- open 1 uses `<private>`\n- open 2\n\n<private>\n- secret, never closed\n"),
        ("a.txt", "open 1\n<private>\nsecret 1\nsecret 2\n</private>\nopen 2\n"),
        ("a.csv", "text,tags\nopen 1,\n<private>secret</private>,\nopen 2,\n"),
        (
            "claude-mem.json",
            json.dumps(
                [
                    {"narrative": text, "facts": "[]"}
                    for text in ("open 1", "<private>secret</private>", "open 2")
                ]
            ),
        ),
    ],
)
def test_text_between_private_tags_is_private_and_the_rest_is_shared(name, content):
    memories = fields(content, name)
    assert any(memory.get("private") for memory in memories)
    for memory in memories:
        assert bool(memory.get("private")) == ("secret" in json.dumps(memory)), memory
    assert sum("open" in memory["text"] for memory in memories) == content.count("open")


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_private_tags_do_not_separate_a_list_from_its_label(name):
    content = "Never:\n- guess\n<private>\n- call Sam\n</private>\n- rush\n"
    found = [(each["text"][:6], "private" in each) for each in fields(content, name)]
    assert found == [("Never:", False), ("Never:", True), ("Never:", False)]
