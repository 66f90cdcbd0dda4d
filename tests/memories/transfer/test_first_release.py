"""Memories that release 0.1 imported from Markdown, with their heading only as a tag."""

import json
from functools import cache
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from memories.models import IndexEntry, Memory
from tests.support.clients import ok

MIGRATION = "0016_restore_imported_headings"
PAGE = "# Git\n## Never\n- Force-push\n- Skip review\n- Amend\n"
ITEMS = [{"text": text, "tags": ["Never"]} for text in ("Force-push", "Skip review", "Amend")]


def import_as_before(api, records=ITEMS):
    """That release's reader sent just this."""
    return ok(api.post("imports", json={"agent": "ops", "records": records}))["change"]


@cache
def historical_models():
    return MigrationLoader(connection).project_state().apps


@pytest.fixture
def upgrade(team, settings):
    """The migration, for this project alone: other tests share the database."""
    settings.EMBEDDING_MODEL = "none"

    def run():
        apps = historical_models()
        changes = apps.get_model("memories", "Change").objects
        for batch in list(changes.filter(project=team.project.pk, action="import").order_by("pk")):
            import_module(f"memories.migrations.{MIGRATION}").restore_batch(apps, batch)

    return run


def test_the_upgrade_restores_headings_and_one_undo_still_takes_the_import_back(api, upgrade):
    change = import_as_before(api)
    cursor = ok(api.get("sync"))["cursor"]
    upgrade()
    expected = ["Never: Force-push", "Never: Skip review", "Never: Amend"]
    assert api.texts("ops") == expected
    synced = ok(api.get("sync", params={"cursor": cursor}))["memories"]
    assert [memory["text"] for memory in synced] == expected
    [found] = api.recall("ops", "amend")
    memory = Memory.objects.get(public_id=found["id"])
    assert IndexEntry.objects.get(pk=memory.pk).content_hash == memory.content.hash
    words = memory.revisions.order_by("pk").values_list("content__body", flat=True)
    assert list(words) == ["Amend", "Never: Amend"]
    assert len(api.undo(change=change)["ids"]) == 3


def test_later_changes_stay_and_can_be_undone(api, upgrade):
    import_as_before(api)
    ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    api.edit(api.export("ops")[0], text="Never force-push")
    wipe = ok(api.post("agents/ops/wipe", json={}))["change"]
    upgrade()
    api.undo(change=wipe)
    expected = ["Never force-push", "Never: Skip review", "Never: Amend"]
    assert api.texts("ops") == api.texts("new") == expected


@pytest.mark.parametrize(
    "other",
    [
        {"text": "B", "tags": ["a", "b"]},
        {"text": "B", "tags": []},
        {"text": "B", "tags": ["a"], "id": "7"},
        {"text": "B", "tags": ["a"], "created_at": "2020-01-01T00:00:00Z"},
    ],
)
def test_what_did_not_come_from_markdown_is_left_alone(api, upgrade, other):
    import_as_before(api, [{"text": "A", "tags": ["billing"]}, other])
    api.learn("ops", "C", tags=["never"])
    upgrade()
    assert sorted(api.texts("ops")) == ["A", "B", "C"]


def test_rows_that_named_their_agent_are_left_alone(api, new_team, bring, upgrade):
    ok(api.post("imports", json={"records": [{"text": "A", "tags": ["billing"], "agent": "ops"}]}))
    rows = [json.loads(line) for line in api.get("export").text.splitlines()]
    del rows[0]["keeps_headings"]
    other = new_team().owner
    bring(other, "\n".join(map(json.dumps, rows)))
    upgrade()
    assert api.texts("ops") == other.texts("ops") == ["A"]


def test_importing_the_file_again_adds_no_duplicate_and_completes_the_headings(api, upgrade, bring):
    import_as_before(api)
    api.edit(api.export("ops")[0], text="Never force-push")
    upgrade()
    page = f"{PAGE}## Always\n- Amend\n"
    assert [bring(api, page, "a.md", agent="ops").added for _ in range(2)] == [1, 0]
    assert api.texts("ops") == [
        "Never force-push",
        "Git > Never: Skip review",
        "Git > Never: Amend",
        "Git > Always: Amend",
    ]


@pytest.mark.parametrize(("is_old", "prefix"), [(True, "Never: "), (False, "")])
def test_only_an_export_of_that_release_gets_headings(api, new_team, bring, is_old, prefix):
    import_as_before(api)
    api.edit(api.export("ops")[0], text="Never force-push")
    rows = [json.loads(line) for line in api.get("export").text.splitlines()]
    if is_old:
        del rows[0]["keeps_headings"]
    other = new_team().owner
    assert bring(other, "\n".join(map(json.dumps, rows))).failed == 0
    assert other.texts("ops") == ["Never force-push", f"{prefix}Skip review", f"{prefix}Amend"]
