"""Changes and Home show what each change wrote, and offer only what can be undone."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memories.change_summaries import summarise
from memories.writes.undo import undoable_changes
from projects.access import Caller, access_project
from tests.support.clients import ok
from tests.support.visitor import words


def lines(web, path="changes/"):
    return [words(each) for each in web.page(path).select(".change > .grow")]


def test_each_change_shows_the_text_that_it_wrote(team, api, web, cli):
    memory = api.learn("ops", "Terms are Net-30")
    api.edit(memory, text="Terms are Net-45")
    web.act("memories/pin", id=memory["id"])
    api.edit(memory, text="Terms are Net-60")

    for path in ("changes/", ""):
        assert [line.split(" ", 1)[1] for line in lines(web, path)] == [
            "edited Terms are Net-60",
            "pinned Terms are Net-45",
            "edited Terms are Net-45",
            "wrote Terms are Net-30",
        ]
    assert "Terms are Net-30 edited since" in web.text(f"changes/{memory['change']}")
    assert "Net-30" in cli("changes").splitlines()[-1]


@pytest.mark.parametrize("action", ["merge", "rewrite"])
def test_a_review_decision_shows_the_text_that_won(team, api, web, action):
    old, new = (api.learn("ops", f"Terms are Net-{days}") for days in (30, 45))
    web.act(
        f"review/{action}",
        problem="conflict",
        memory=[f"{each['id']}:1:1" for each in (old, new)],
        **{"survivor": new["id"]} if action == "merge" else {"text": "Terms vary"},
    )
    api.edit(api.open(old), text="Terms are secret")

    decided = {
        "merge": "kept Terms are Net-45 in place of Terms are Net-30",
        "rewrite": "wrote Terms vary in place of 2 memories",
    }
    assert lines(web)[1] == f"{team.user} {decided[action]}"


def test_a_write_that_replaces_is_not_two_writes(api, web):
    api.learn("ops", "Terms are Net-45", replaces=api.learn("ops", "Terms are Net-30")["id"])
    assert lines(web)[0] == "ops wrote Terms are Net-45 in place of Terms are Net-30"


def test_text_from_when_a_memory_was_private_stays_private(team, api, web, visit):
    memory = api.learn("ops", "The door code is zq-wombat", private=True)
    api.edit(memory, text="Ask for the door code", private=False)
    member = visit(team.add_user("member"))

    for path in ("", "changes/", f"changes/{memory['change']}"):
        assert "zq-wombat" in web.text(path)
        assert "zq-wombat" not in member.text(path)


def test_purged_text_stays_gone_and_cannot_be_undone(api, web, cli):
    original = api.learn("ops", "The door code is zq-wombat")
    copied = ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    (copy,) = api.export("new")
    api.edit(copy, text="Ask for the door code")
    web.act(f"/m/{original['id']}/purge")

    for path in ("", "changes/", f"changes/{copied['change']}", f"changes/{original['change']}"):
        assert "zq-wombat" not in web.text(path)
    assert "zq-wombat" not in cli("changes")
    assert "copied a text that was erased" in lines(web)[2]
    written = web.page("changes/").select(".change")[-1]
    assert ("erased since" in words(written), written.select("button")) == (True, [])

    refused = web.submit(f"changes/{original['change']}/undo")
    assert (refused.status_code, refused.text) == (
        409,
        "Nothing was undone. Its memories are gone.",
    )
    assert len(lines(web)) == 4
    assert "Nothing is left to undo" in cli("undo", original["change"])


def test_more_changes_cost_no_more_queries(team, api):
    actor = access_project(Caller(user=team.user), team.project.public_id)

    def queries_after(numbers):
        for number in numbers:
            memory = api.learn("ops", f"First {number}")
            api.edit(memory, text=f"Second {number}")
            api.learn("ops", f"Third {number}", replaces=memory["id"])
        with CaptureQueriesContext(connection) as queries:
            assert all(each.sample.content for each in summarise(actor, undoable_changes(actor)))
        return len(queries)

    assert queries_after([0]) == queries_after([1, 2, 3])
