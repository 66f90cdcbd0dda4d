"""No reply grows with the size of the store."""

from tests.support.clients import ok


def test_history_is_read_in_pages_that_cover_it_once(api, cli):
    fact = api.learn("ops", "take 1")
    for number in range(2, 6):
        api.edit(fact, text=f"take {number}")
    pages, query = [], {"limit": 2}
    while query.get("before", True):
        page = ok(api.get(f"memories/{fact['id']}/history", params=query))
        pages.append([revision["text"][-1] for revision in page["revisions"]])
        query["before"] = page["earlier"]
    assert pages == [["4", "5"], ["2", "3"], ["1"]]

    first, *latest = cli("history", fact["id"], "--limit", "2").splitlines()
    earlier = cli(*first.removeprefix("Earlier revisions: thyma ").split())
    assert ("take 4" in "".join(latest), "take 3" in earlier, "take 4" in earlier) == (
        True,
        True,
        False,
    )


def test_a_list_of_long_notes_ends_early(api, cli, monkeypatch):
    monkeypatch.setattr("memories.queries.PAGE_BYTES", 5000)
    text = "The minutes of the meeting. " * 100
    notes = [api.note("ops", f"Minutes {number}", text) for number in range(3)]
    for _ in range(3):
        api.note("ops", "Minutes 0", text)
    history = ok(api.get(f"memories/{notes[0]['id']}/history"))
    assert (len(history["revisions"]), bool(history["earlier"])) == (2, True)
    recalled = ok(api.post("recall", json={"agent": "ops", "query": "minutes"}))
    assert (len(recalled["memories"]), recalled["omitted"]) == (2, 1)
    assert "leaves out 1 weaker match." in cli("recall", "ops", "minutes")
    assert "leaves out" not in cli("recall", "ops", "minutes", "--limit", "2")
    for reply, count in [
        (ok(api.get(f"agents/ops/sessions/{notes[0]['session']}")), "memory_count"),
        (ok(api.post("agents/ops/wipe", json={})), "count"),
        (ok(api.get("agents/ops/trash")), "count"),
    ]:
        assert (len(reply["memories"]), reply[count]) == (2, 3)
    rest = ok(api.get("agents/ops/trash", params={"offset": 2}))["memories"]
    assert [note["id"] for note in rest] == [notes[0]["id"]]
