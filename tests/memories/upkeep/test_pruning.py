from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from memories.models import Serving, UpkeepPolicy
from memories.upkeep import pruning
from projects.models import AccountLink, IdempotencyKey, Throttle
from tests.memories.upkeep.conftest import NET_30, NET_45, UNRELATED, apply, configure
from tests.support.clients import ok, refusal
from tests.support.storage import make_older, tables_containing
from tests.support.visitor import sign_in_path
from thyma_web.operations.expiry import delete_expired


def wait_days(team, days):
    earlier = timedelta(days=days)
    team.project.memories.update(
        deleted_at=F("deleted_at") - earlier, reinforced_at=F("reinforced_at") - earlier
    )
    UpkeepPolicy.objects.filter(project=team.project).update(
        last_seen_free_at=F("last_seen_free_at") - earlier
    )
    pruning.prune_old_episodes()
    pruning.empty_the_trash()


def exists(api, memory):
    return api.get(f"memories/{memory['id']}").status_code == 200


def test_only_old_unpinned_episodes_go_and_an_undo_holds(team, api):
    old = api.observe("ops", "An old episode")
    api.observe("ops", "A pinned episode", pinned=True)
    api.learn("ops", "A fact")
    api.practice("ops", "it rains", "stay in")
    api.note("ops", "A note", "Its text")
    wait_days(team, 89)
    assert len(api.texts("ops")) == 5
    api.observe("ops", "A young episode")
    wait_days(team, 2)
    assert [each["id"] for each in ok(api.get("agents/ops/trash"))["memories"]] == [old["id"]]

    change = ok(api.get("changes"))["changes"][0]
    assert (change["action"], change["user"], change["memory_count"]) == ("prune", None, 1)
    api.undo(change=change["id"])
    wait_days(team, 0)
    assert len(api.texts("ops")) == 6


def test_retention_can_be_off_and_a_run_that_is_out_of_time_says_so(team, api, monkeypatch):
    api.observe("ops", "An old episode")
    configure(api, retention_days=None)
    wait_days(team, 9000)
    configure(api, retention_days=7)
    with monkeypatch.context() as patched:
        patched.setattr(pruning, "SECONDS_PER_RUN", 0)
        assert pruning.prune_old_episodes() is True
    assert api.texts("ops") == ["An old episode"]
    assert pruning.prune_old_episodes() is False
    assert api.texts("ops") == []


def test_the_trash_erases_every_copy_after_30_days_but_replaced_ids_keep_resolving(team, api):
    first = api.learn("ops", "The key is kept by thornquist")
    api.edit(first, text="The spare key is kept by thornquist")
    second = api.learn("ops", "Ask thornquist for the key", replaces=first["id"])
    ok(api.delete(f"memories/{second['id']}"))
    replaced = api.learn("ops", NET_30)
    successor = api.learn("ops", NET_45, replaces=replaced["id"])
    wait_days(team, 29)
    assert exists(api, second)
    wait_days(team, 2)
    assert tables_containing("thornquist") == []
    assert api.open(replaced)["id"] == successor["id"]


def test_a_deleted_original_waits_for_as_long_as_a_copy_is_in_use(team, api):
    original = api.learn("ops", "The safe is opened by vellacott")
    ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    alone = api.learn("ops", UNRELATED[0])
    ok(api.post("agents/ops/wipe", json={}))
    wait_days(team, 31)
    assert (api.texts("new"), exists(api, alone)) == ([original["text"]], False)
    ok(api.post("agents/new/wipe", json={}))
    wait_days(team, 29)
    assert ok(api.get("agents/new/trash"))["count"] == 1
    wait_days(team, 2)
    assert tables_containing("vellacott") == []


def test_on_free_both_pause_and_the_trash_gets_its_days_again(team, api):
    episode = api.observe("ops", "An old episode")
    fact = api.learn("ops", NET_30)
    ok(api.delete(f"memories/{fact['id']}"))
    team.downgrade()
    wait_days(team, 400)
    assert (api.open(episode)["status"], exists(api, fact)) == ("live", True)
    team.upgrade()
    wait_days(team, 1)
    assert (api.open(episode)["status"], exists(api, fact)) == ("trashed", True)
    wait_days(team, 30)
    assert not exists(api, fact)


def test_what_a_memory_file_points_at_is_never_pruned_dropped_or_erased(team, api, cli):
    episode, fact = api.observe("ops", "An old episode"), api.learn("ops", NET_30)
    (cli.folder / "MEMORY.md").write_text(f"- {episode['id']}\n- {fact['id']}\n")
    cli("tidy", "MEMORY.md", "--agent", "ops", "--check")
    steps = [{"action": "delete", "memories": [{"id": fact["id"], "version": fact["version"]}]}]
    dropping = {"thyma_compaction_plan": 1, "agent": "ops", "steps": steps}
    assert refusal(apply(api, dropping)) == (409, "pointed_at")
    ok(api.delete(f"memories/{fact['id']}", params={"force": True}))
    wait_days(team, 400)
    assert (api.open(episode)["status"], api.open(fact)["status"]) == ("live", "trashed")


def test_logs_keys_throttles_sessions_and_links_expire_and_fresh_ones_stay(team, api, web):
    fact = ok(
        api.post(
            "memories",
            json={"agent": "ops", "type": "semantic", "text": NET_30},
            headers={"Idempotency-Key": "one"},
        )
    )
    make_older(fact, days=400)
    api.recall("ops", NET_30)
    team.client("thyma_wrong").get("/whoami")
    sign_in_path(team.user)
    rows = {
        "served_at": Serving.objects.filter(memory__project=team.project),
        "created_at": IdempotencyKey.objects.filter(user=team.user),
        "resets_at": Throttle.objects.all(),
        "expire_date": Session.objects.all(),
        "expires_at": AccountLink.objects.filter(user=team.user),
    }
    delete_expired()
    assert [each.exists() for each in rows.values()] == [True] * 5
    for moment, each in rows.items():
        each.update(**{moment: timezone.now() - timedelta(days=91)})
    delete_expired()
    assert [each.exists() for each in rows.values()] == [False] * 5
    assert api.texts("ops") == [NET_30]
