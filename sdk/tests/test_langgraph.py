import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

from thyma_client import ConfigurationError, Invalid, Thyma, Unavailable, langgraph
from thyma_client.langgraph import ThymaStore

CREDIT = {"text": "Prefers refunds as store credit"}
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def store(memory):
    return ThymaStore(memory, user_id="c-17")


def contents(items):
    return sorted((item.namespace, item.key, item.value) for item in items)


def test_it_answers_as_langgraphs_own_store_does(store, monkeypatch):
    monkeypatch.setattr(langgraph, "PAGE", 2)
    reference = InMemoryStore()
    for each in (store, reference):
        each.put(("a", "b"), "one", {"n": 1, "kind": {"x": "y"}})
        each.put(("a", "b"), "two", {"n": 1, "kind": {"x": "y"}})
        each.put(("a", "b"), "One", {"n": 2})
        each.put(("a", "B"), "one", {"n": 3})
        each.put(("ab",), "one", {"n": 4})
        each.put(("a", "b", "c"), "one", {"n": 5})
        each.put(("a", "b"), "two", {"n": 6})
        each.put(("z",), "back", {"n": 7})
        each.delete(("z",), "back")
        each.put(("z",), "back", {"n": 7})
        each.put(("z",), "gone", {"n": 8})
        each.delete(("z",), "gone")
        each.delete(("z",), "never there")

    for prefix in [(), ("a",), ("a", "b"), ("b",), ("z",)]:
        for where in [None, {"n": {"$gt": 2}}, {"kind": {"x": "y"}}]:
            ours, theirs = (each.search(prefix, filter=where) for each in (store, reference))
            assert contents(ours) == contents(theirs)
    for where in [{}, {"prefix": ("a", "*")}, {"suffix": ("c",)}, {"max_depth": 1, "offset": 1}]:
        assert store.list_namespaces(**where) == reference.list_namespaces(**where)
    assert store.get(("z",), "gone") is None
    pages = [store.search(("a",), limit=2, offset=offset) for offset in (0, 2, 4)]
    assert contents(item for page in pages for item in page) == contents(store.search(("a",)))


labels = st.text(st.characters(codec="utf-8", exclude_characters=".\0"), min_size=1, max_size=5)
scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=10)
values = st.dictionaries(st.just("text") | labels, scalars | st.lists(scalars), max_size=2)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(namespace=st.tuples(labels, labels), key=st.text(max_size=5), value=values)
@example(namespace=("a/b", " %41  "), key="", value={})
@example(namespace=("a",), key="b\n", value={"text": '{"text": "inner"}'})
@example(namespace=("a",), key="b", value={"text": " two\r\nlines \n"})
def test_an_item_comes_back_as_it_was_put(memory, namespace, key, value):
    store = ThymaStore(memory, user_id=uuid.uuid4().hex)
    store.put(namespace, key, value)
    assert contents([store.get(namespace, key)]) == [(namespace, key, value)]


def test_a_put_is_never_lost_as_a_repeat_of_similar_text(store):
    for key in ("key", "Key", "key."):
        for text in ("yes", "Yes", "Yes."):
            store.put(("a",), key, {"text": text})
            assert contents([store.get(("a",), key)]) == [(("a",), key, {"text": text})]
    store.delete(("a",), "key")
    store.put(("a",), "key", {"text": "YES."})
    assert store.get(("a",), "key").value == {"text": "YES."}
    assert len(store.search(("a",))) == 3


def test_a_query_ranks_the_namespace_and_the_briefing_serves_it(store, memory):
    store.put(("preferences",), "food", {"text": "Is allergic to peanuts", "source": "chat"})
    store.put(("preferences",), "money", CREDIT)
    store.put(("orders",), "812", {"text": "Asked for a refund"})
    ThymaStore(memory, user_id=None).put(("preferences",), "all", {"text": "Refunds take a week"})
    found = store.search(("preferences",), query="how should we refund them?")
    assert (found[0].value, found[0].score > 0) == (CREDIT, True)
    assert {item.key for item in found} <= {"money", "food"}
    filtered = store.search((), query="refunds peanuts", filter={"source": "chat"}, limit=1)
    assert [item.key for item in filtered] == ["food"]
    assert CREDIT["text"] in memory.context("refunds as store credit", user_id="c-17").prompt_block


def test_a_graph_reaches_only_its_runs_user(memory):
    async def swap(state, runtime):
        store = runtime.store
        before = [item.value for item in await store.asearch(())]
        await store.aput(("users", "c-17"), "name", state)
        return {"before": before}

    store = ThymaStore(memory, user_id=lambda runtime: runtime.context)
    graph = StateGraph(dict).add_node(swap).add_edge(START, "swap").compile(store=store)

    def run(customer, name):
        return asyncio.run(graph.ainvoke({"name": name}, context=customer))["before"]

    assert run("c-17", "Dana") == []
    assert run("c-18", "Eve") == []
    assert run("c-17", "Dana Lee") == [{"name": "Dana"}]
    with pytest.raises(ConfigurationError, match="user_id"):
        run(None, "Nobody")
    with pytest.raises(ConfigurationError, match="running graph"):
        store.search(())
    memory.erase("c-17")
    assert run("c-17", "Dana") == []
    assert run("c-18", "Eve") == [{"name": "Eve"}]


def test_puts_and_deletes_at_the_same_time_leave_one_item(store):
    with ThreadPoolExecutor(4) as pool:
        for _ in ("create", "update"):
            list(pool.map(lambda n: store.put(("a",), "key", {"n": n}), range(4)))
            [item] = store.search(())
            assert store.get(("a",), "key").value == item.value
        list(pool.map(lambda _: store.delete(("a",), "key"), range(4)))
    assert store.search(()) == []


def test_an_item_expires_unless_it_is_put_again(store):
    store.put(("a",), "kept", CREDIT, ttl=60)
    store.put(("a",), "kept", CREDIT)
    store.put(("a",), "brief", CREDIT, ttl=2 / 60)
    time.sleep(2)
    assert [item.key for item in store.search(())] == ["kept"]
    store.put(("a",), "brief", CREDIT)
    assert store.get(("a",), "brief").value == CREDIT


def test_secrets_are_redacted_from_a_value_and_refused_in_a_key(store, caplog):
    store.put(("a",), "login", {"token": SECRET, "n": 1})
    value = store.get(("a",), "login").value
    assert (value["token"].startswith("[REDACTED"), value["n"]) == (True, 1)
    assert "Redacted" in caplog.text
    with pytest.raises(Invalid, match="secret"):
        store.put(("a",), SECRET, CREDIT)
    assert [item.key for item in store.search(())] == ["login"]


def test_an_outage_is_not_an_empty_store(dead_url):
    store = ThymaStore(Thyma("support", url=dead_url, retries=0), user_id="c-17")
    for read in (lambda: store.get(("a",), "b"), lambda: store.search(()), store.list_namespaces):
        with pytest.raises(Unavailable):
            read()
