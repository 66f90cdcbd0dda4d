"""Saying which column is which: in the dashboard, the CLI and the API."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok, refusal
from tests.support.visitor import parsed, words

LESSONS = """\
Lesson,Owner,Area,Learned,Kind,Hidden,Note
Acme pays on <b>Net-30</b>,billing,"money, acme",2024-03-05,fact,no,from the retro
The deploy of March failed,ops,deploys,2025-11-30,episode,yes,
"""
CHOICES = {
    "Lesson": "text",
    "Owner": "agent",
    "Area": "tags",
    "Learned": "created_at",
    "Kind": "type",
    "Hidden": "private",
    "Note": "skip",
}


def assert_imported(api):
    fields = ("text", "type", "tags", "private")
    (fact,), (episode,) = api.export("billing"), api.export("ops")
    assert [fact[each] for each in fields] == [
        *("Acme pays on <b>Net-30</b>", "semantic", ["acme", "money"], False)
    ]
    assert [episode[each] for each in fields] == [
        *("The deploy of March failed", "episodic", ["deploys"], True)
    ]
    assert fact["created_at"].startswith("2024-03-05")


def rows():
    return list(csv.DictReader(io.StringIO(LESSONS)))


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_the_cli_reads_the_columns_as_chosen(cli, api, name):
    (cli.folder / name).write_text(LESSONS if name == "a.csv" else json.dumps(rows()))
    options = [f"--column={column.lower()}={field}" for column, field in CHOICES.items()]
    shown = cli("import", name, *options, "--dry-run")
    assert "Net-30</b>\n  billing · 2024-03-05 · acme, money\n" in shown
    assert "Columns read: Lesson as text, Owner as agent" in shown
    assert "not read" not in cli("import", name, *options)
    assert_imported(api)


def test_a_wrong_choice_is_named_and_imports_nothing(cli, api):
    (cli.folder / "a.csv").write_text(LESSONS)
    for choice, error in {
        "Hiden=private": "No column is named Hiden. Its columns: Lesson, Owner",
        "Owner=author": "cannot be read as 'author'. The choices are text,",
        "Note=text": "Only one of Note and Lesson",
    }.items():
        options = ["--agent=ops", "--text-column=Lesson", f"--column={choice}"]
        assert error in cli.fails("import", "a.csv", *options)
    assert ok(api.get("agents"))["agents"] == []


def test_the_api_reads_rows_as_chosen(api):
    bad = [rows()[0] | {"Learned": "soon"}, rows()[0] | {"archived": "yes"}]
    reply = ok(api.post("imports", json={"records": rows() + bad, "columns": CHOICES}))
    assert (reply["added"], reply["skipped"]) == (2, 1)
    assert [each["line"] for each in reply["problems"]] == [3]
    assert_imported(api)
    mistyped = api.post("imports", json={"records": rows(), "columns": {"Hiden": "private"}})
    assert refusal(mistyped)[0] == 422


def test_the_page_offers_the_columns_of_a_table_whose_names_are_all_unknown(web):
    def columns(name, status, **form):
        table = b"Our list, so far\n\nWho;What\nKim;Approves refunds, mostly\nLee;Deploys\n"
        reply = web.post("settings/data", data=form, files={"file": (name, table)})
        return [words(each) for each in parsed(reply, status).select("#outcome label")]

    chosen = {"column:What": "text", "column:Who": "agent", "chosen_for": "a.csv"}
    assert columns("a.csv", 422) == columns("a.csv", 200, **chosen) == ["Who", "What"]
    assert columns("another.csv", 422, **chosen) == ["Who", "What"]
    assert columns("a.csv", 422, **chosen | {"column:Who": "text"}) == ["What", "Who"]


def test_a_note_column_that_nobody_filled_in_is_still_in_the_header(web):
    table = b"Lesson,Note\nNever deploy on Fridays,\nAsk Kim about refunds,\n"
    page = parsed(web.post("settings/data", files={"file": ("a.csv", table)}), 422)
    assert "Is the text in Lesson or in Note?" in page.text


def test_a_person_previews_with_enter_chooses_columns_and_imports(team, api, browse):
    page = browse(team.user, "settings/data")
    page.get_by_text("The column names that are read").click()
    expect(page.get_by_text("tags, tag, categories")).to_be_visible()
    page.get_by_label("File").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": LESSONS.encode()}
    )
    page.locator("#id_agent").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Is the text in Lesson or in Note?")
    for column, field in CHOICES.items():
        page.get_by_label(column, exact=True).select_option(field)
        expect(page.get_by_label(column, exact=True).locator("[selected]")).to_have_count(1)
    expect(page.get_by_label("Would be added").locator("tbody tr").first).to_have_text(
        "2 Fact Acme pays on <b>Net-30</b> acme money billing Mar 5, 2024"
    )
    with page.expect_response("**/settings/data"):
        page.locator("#id_agent").press("Enter")
    assert ok(api.get("agents"))["agents"] == []
    page.set_viewport_size(PHONE)
    assert_accessible(page)

    page.get_by_role("button", name="Import").click()
    expect(page.locator("#outcome")).to_contain_text("Imported 2 memories")
    assert_imported(api)
