from datetime import timedelta

import pytest
from django.db.models import F

from memories.models import ChangeNotice
from memories.upkeep.change_notices import MAX_LISTED
from tests.memories.upkeep.conftest import NET_30, NET_45, UNRELATED, notice
from tests.support.clients import ok
from tests.support.storage import tables_containing
from thyma_web.operations.expiry import delete_expired


@pytest.fixture
def ops(team):
    return team.narrowed(agent="ops")


@pytest.fixture
def served(api, ops):
    fact = api.learn("billing", NET_30)
    assert ops.context("ops", NET_30)["memory_ids"] == [fact["id"]]
    return fact


def test_an_edit_is_told_once_with_the_new_text_and_so_is_the_next(team, api, ops, served):
    api.edit(served, text=NET_45)
    assert notice(ops) == (
        f"⚠ {served['id']}, which you were given, was corrected by {team.user}. "
        f"It now reads: {NET_45}"
    )
    assert notice(ops) == ""
    newer = api.learn("billing", "Acme pays\n## in advance", replaces=served["id"])
    assert notice(ops).endswith(
        f"by billing. It now reads (as {newer['id']}): Acme pays ## in advance"
    )
    ok(api.delete(f"memories/{newer['id']}"))
    assert f"{newer['id']}, which you were given, was deleted" in notice(ops)


def test_word_of_a_deletion_is_taken_back_when_the_memory_returns(team, api, ops, served):
    ok(api.delete(f"memories/{served['id']}"))
    api.undo()
    assert notice(ops) == ""
    ok(api.delete(f"memories/{served['id']}"))
    assert "Do not rely on it" in notice(ops)
    api.undo()
    assert notice(ops).endswith(f"was restored by {team.user}. It now reads: {NET_30}")
    assert notice(ops) == ""


def test_word_of_a_purge_holds_no_text(api, ops):
    fact = api.learn("billing", "The vault combination is kept by marrowby")
    ops.recall("ops", "vault combination")
    ok(api.post(f"memories/{fact['id']}/purge", json={}))
    assert tables_containing("marrowby") == []
    assert notice(ops).endswith("Do not rely on it.")


def test_words_that_became_private_are_not_passed_on(api, ops, served):
    api.edit(served, text="Acme is about to go bankrupt", private=True)
    assert notice(ops).endswith("Do not rely on it.")


def test_nothing_is_told_of_ones_own_change_a_pin_or_an_undone_edit(api, ops, served):
    api.edit(served, pinned=True)
    api.edit(served, text=NET_45)
    api.undo()
    assert notice(ops) == ""
    ops.learn("ops", NET_45, replaces=served["id"])
    assert notice(ops) == ""


def test_only_the_open_session_that_was_served_is_told(team, api, ops, served):
    parallel = team.narrowed(agent="ops")
    parallel.headers["Thyma-Session"] = "another window"
    api.edit(served, text=NET_45)
    assert notice(parallel) == notice(team.member("viewer")) == notice(api, "billing") == ""
    assert NET_45 in notice(ops)

    api.edit(served, text=NET_30)
    ok(ops.post("agents/ops/close", json={"title": "Done"}))
    assert notice(ops) == ""


def test_an_agent_that_has_only_ever_read_is_told_too(api):
    fact = api.learn("billing", NET_30)
    api.context("newcomer", NET_30)
    api.edit(fact, text=NET_45)
    assert NET_45 in notice(api, "Newcomer")
    assert notice(api, "newcomer") == ""


@pytest.mark.parametrize("role", ["viewer", "member"])
def test_a_reader_without_a_work_session_is_told_only_in_the_same_session(team, api, role):
    fact, reader = api.learn("billing", NET_30), team.member(role)
    reader.headers["Thyma-Session"] = "morning"
    reader.context("newcomer", NET_30)
    api.edit(fact, text=NET_45)
    reader.headers["Thyma-Session"] = "noon"
    assert notice(reader, "newcomer") == ""
    reader.headers["Thyma-Session"] = "morning"
    assert NET_45 in notice(reader, "newcomer")


def test_many_corrections_come_a_few_at_a_time_and_none_is_lost(api, ops):
    ids = api.learn_all("billing", UNRELATED, pinned=True)["ids"]
    notice(ops)
    ok(api.post("agents/billing/wipe", json={}))
    first, second = notice(ops), notice(ops)
    assert first.count("⚠") == MAX_LISTED
    assert [(first + second).count(each) for each in ids] == [1] * len(ids)


def test_untold_word_is_kept_for_as_long_as_its_session_is_open(team, api, ops, served):
    api.context("newcomer", NET_30)
    api.edit(served, text=NET_45)
    waiting = ChangeNotice.objects.filter(project=team.project)
    waiting.update(created_at=F("created_at") - timedelta(days=1))
    delete_expired()
    assert [each.session.agent.name for each in waiting] == ["ops"]
    assert NET_45 in notice(ops)
