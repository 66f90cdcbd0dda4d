from django.db.models import F

from memories.models import Memory
from projects.prepared import AnyOf, Param, PreparedQuery
from tests.support.clients import ok


def state(instance):
    return instance and {name: value for name, value in vars(instance).items() if name != "_state"}


def test_it_loads_what_the_orm_does(team, api):
    api.learn("ada", "It's 100% true", tags=["a", "b c"])
    api.learn("bob", "Another", cues=["{why}"])
    ok(api.post("agents/ada/close", json={"title": "Done", "next": "Ship it"}))
    team.project.memories.filter(agent__name="bob").update(session=None)
    memories = Memory.objects.select_related("session", "agent").order_by("pk")
    expected = list(memories.filter(project=team.project))
    query = PreparedQuery(memories.filter(AnyOf(F("pk"), Param("ids")), version__gt=0))

    for _ in range(8):  # Postgres plans a statement anew after five runs.
        found = query.all(ids=[memory.pk for memory in expected])
    for one, other in zip(found, expected, strict=True):
        for part in (lambda m: m, lambda m: m.agent, lambda m: m.session):
            assert state(part(one)) == state(part(other))
    assert found[0].session.handoff == {"next": "Ship it"}
    assert query.first(ids=[]) is None
