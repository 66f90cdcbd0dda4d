"""A project's search also shows the personal and included memories that its agents are served."""

from memories import browsing
from tests.support.clients import ok
from tests.support.visitor import words

MINE = "I squash migrations before a release"
INCLUDED = "Database migrations must be reversible"


def elsewhere(visitor, q="migrations", **filters):
    """Each match outside the project, and where it leads."""
    found = visitor.page("memories", q=q, **filters).select("#elsewhere .memory-text")
    return {words(each): each.get("href") for each in found}


def test_each_reader_is_shown_the_matches_that_they_may_read(team, api, second, web, visit):
    mine = api.learn("ops", MINE, personal=True, tags=["git"])["id"]
    included = second.learn("ops", INCLUDED)["id"]
    second.learn("ops", "The migrations password is in the vault", private=True)
    second.observe("ops", "Ran the migrations twice")
    second.learn("ops", "Lunch is at noon")
    assert elsewhere(web) == {MINE: f"/m/{mine}"}

    ok(api.put("includes/conventions"))
    assert elsewhere(web) == {MINE: f"/m/{mine}", INCLUDED: f"/m/{included}"}
    assert "Nothing matches in this project" in web.text("memories", q="migrations")
    assert list(elsewhere(web, tag="git")) == [MINE]
    assert elsewhere(web, type="note") == elsewhere(web, q="kubernetes") == {}
    # The memory's own page is only for members of its project.
    teammate = visit(team.add_user("member"))
    assert elsewhere(teammate) == {INCLUDED: None}

    for pasted in (mine, included):
        assert web.get("memories", params={"q": pasted}).headers["Location"] == f"/m/{pasted}"
        assert teammate.get("memories", params={"q": pasted}).status_code == 200


def test_a_long_list_is_cut_and_leads_to_the_rest(api, second, web):
    count = browsing.MAX_MATCHES_ELSEWHERE + 1
    second.learn_all("ops", [f"Migrations of service{n} need a review" for n in range(count)])
    ok(api.put("includes/conventions"))
    card = web.page("memories", q="migrations").select_one("#elsewhere")
    assert f"The best {count - 1} " in words(card)
    assert len(web.page(card.select_one(".card-head a")["href"]).select(".memory")) == count
