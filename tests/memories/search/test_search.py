import pytest

from benchmarks.data import OWN_DATA, read
from tests.memories.search.conftest import BACKGROUND
from tests.support.clients import ok

AWKWARD = {
    "VAULT_ADDR": "Export VAULT_ADDR before running terraform",
    "getUserById": "getUserById returns null for suspended accounts",
    "client.ts": "Retries are configured in src/api/client.ts",
    "429": "The gateway answers HTTP429 under load",
    "E1101": "Pylint reports E1101 on lazy attributes",
    ":=": "Avoid := inside comprehensions",
    "rm -rf": "Never run rm -rf in the shared volume",
    "<script>": "<script> tags break the deploy",
    "C++": "The codec is written in C++",
    "C#": "The launcher is written in C#",
    "creme brulee": "Crème brûlée is the release cake",
    "ZÜRICH": "The Zurich office closes early",
    "限流": "支付网关的限流阈值是每秒一百次",
    "猫": "办公室的猫不能进机房",
    "резервная": "Резервная копия создаётся ночью",
    "9fceb02": "Fixed by 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "🚀": "Mark a release with 🚀",
}


@pytest.mark.parametrize("model", ["default", "none"])
def test_identifiers_symbols_and_other_scripts_find_their_memory(api, first, settings, model):
    if model == "none":
        settings.EMBEDDING_MODEL = "none"
    api.learn_all("ada", [*AWKWARD.values(), *BACKGROUND])
    assert {query: first(query) for query in AWKWARD} == AWKWARD
    for query, text in AWKWARD.items():
        assert len(api.context("ada", query)["memory_ids"]) >= 1, text


@pytest.mark.parametrize("model", ["default", "none"])
def test_recall_corrects_a_typo(api, first, settings, model):
    if model == "none":
        settings.EMBEDDING_MODEL = "none"
    wanted = "Kubernetes evicts pods that exceed their quota"
    api.learn_all("ada", [wanted, *BACKGROUND])
    for typed in ["kuberntes", "kubernetse", "kubbernetes", "kubernetis", "qouta", "kubrnetis"]:
        assert first(typed) == wanted, typed


def test_a_task_in_other_words_finds_its_memory(api, first):
    api.learn_all("ada", BACKGROUND)
    assert first("who signs off on giving money back to a customer?") == BACKGROUND[1]


def test_a_store_of_three_serves_what_applies_and_nothing_else(api):
    api.learn("ada", "Acme Corp payment terms are Net-30")
    episode = api.observe(
        "ada", "Stripe returned 429 on a batch of 847 invoices; 400 at a time worked"
    )
    rule = api.practice("ada", "stripe 429 rate limit error", "halve the batch, wait 2s, retry")
    served = api.context("ada", "send this month's invoices through Stripe")["memory_ids"]
    assert served == [episode["id"], rule["id"]]
    assert api.context("ada", "plan a birthday party")["has_context"] is False


def test_between_close_matches_an_agents_own_comes_first(api):
    for agent in ("ada", "bob"):
        api.learn(agent, BACKGROUND[1])
    for agent in ("ada", "bob"):
        found = api.recall(agent, "refund approval")
        assert [memory["agent"] == agent for memory in found] == [True, False]


def test_a_teams_rules_load_and_are_recalled(api):
    memories = [m for m in read(OWN_DATA, "shop.memories") if m["type"] == "procedural"]
    labels = [memory.pop("id") for memory in memories]
    ids = ok(api.post("memories/batch", json={"memories": memories}))["ids"]
    id_of = dict(zip(labels, ids, strict=True))
    answered = [
        id_of[label] in [memory["id"] for memory in api.recall("new-agent", task["task"], limit=5)]
        for task in read(OWN_DATA, "shop.tasks")[::3]
        for label in id_of.keys() & task["relevant"]
    ]
    assert len(answered) >= 10
    assert sum(answered) >= 0.75 * len(answered)


def test_a_rare_word_finds_a_memory_by_its_meaning(api, first):
    wanted = "Refunds need approval"
    api.learn_all("ada", [wanted, *AWKWARD.values()])
    assert first("reimbursement") == first("chargeback") == wanted
    assert api.recall("ada", "photosynthesis") == []


def test_gibberish_finds_nothing(api):
    api.learn_all("ada", [*AWKWARD.values(), *BACKGROUND])
    for query in ["xqzvbn wkrtp", "asdfghjkl", "zzzzqqq", "?!", "the of and", "明天天气", "погода"]:
        assert api.recall("ada", query) == [], query


def test_an_acronym_that_spells_a_stop_word_is_found(api):
    api.learn_all("ada", ["The IT team owns DNS", "Restart it after a GIT push"])
    assert [memory["text"] for memory in api.recall("bob", "IT")] == ["The IT team owns DNS"]


def test_texts_that_the_model_cannot_read_are_not_alike(api, first):
    unreadable = ["x" * 16384, "é" * 8192, "𓀀 𓀁 𓀂", "支付网关的限流阈值"]
    for text in unreadable:
        assert api.learn("ada", text)["similar"] == []
    api.learn_all("ada", BACKGROUND)
    for query in ["y" * 16384, "ü" * 150, "𓃰 𓃱", "what is this unknown thing?"]:
        assert api.recall("ada", query) == [], query[:20]
    assert first("限流") == unreadable[-1]


def test_a_tag_is_a_keyword_and_follows_an_edit(api, first):
    memory = api.learn("ada", BACKGROUND[0], tags=["zanzibar"])
    assert first("zanzibar") == BACKGROUND[0]
    api.edit(memory, tags=["oslo"])
    assert (first("zanzibar"), first("oslo")) == (None, BACKGROUND[0])


def test_the_one_sentence_that_matters_is_found_in_the_longest_task(api):
    wanted = api.learn("ada", "PgBouncer drops prepared statements in transaction mode")
    api.learn_all("ada", BACKGROUND)
    chatter = [f"Visitor {n} admired the garden and left before lunch." for n in range(290)]
    chatter.insert(200, "Prepared statements vanish behind PgBouncer.")
    assert api.context("ada", " ".join(chatter))["memory_ids"] == [wanted["id"]]


def test_a_word_at_the_end_of_the_largest_note_is_found(api, settings):
    settings.EMBEDDING_MODEL = "none"
    filler = "\n\n".join(f"Step {n} of the routine is to look at dial {n}." for n in range(5000))
    note = api.note("ada", "Runbook", f"{filler}\n\nLast of all, unset QUUX_FLAG.")
    api.learn_all("ada", BACKGROUND)
    assert api.context("ada", "QUUX_FLAG")["memory_ids"] == [note["id"]]


def test_a_note_is_found_by_the_meaning_of_a_later_paragraph(api):
    opening = "The building opens at eight and the lifts are slow. " * 12
    note = api.note("ada", "Office", f"{opening}\n\nDogs are welcome if they stay on a leash.")
    api.learn_all("ada", BACKGROUND)
    assert api.recall("ada", "may I bring my puppy?")[0]["id"] == note["id"]


@pytest.mark.parametrize("query", ["invoices", "bills owed by clients"], ids=["words", "meaning"])
def test_a_narrow_filter_finds_what_many_better_matches_hide(api, monkeypatch, settings, query):
    monkeypatch.setattr("memories.search.keywords.MAX_PASSAGES_READ", 5)
    if query == "invoices":
        settings.EMBEDDING_MODEL = "none"
    own = api.learn("ada", "Overdue invoices are chased by the accountant on Mondays")
    api.learn_all("bob", [f"Invoices: bills owed by clients, part {n}" for n in range(120)])
    assert [memory["id"] for memory in api.recall("ada", query, own=True)] == [own["id"]]


def test_a_rare_word_outweighs_one_that_thousands_hold(api, first, settings):
    settings.EMBEDDING_MODEL = "none"
    api.learn("ada", "The heron nests by the pond")
    for start in (0, 1000):
        api.learn_all("ada", [f"deploy number {start + n}" for n in range(1000)])
    assert first("deploy heron") == "The heron nests by the pond"
    assert first("deploy") == "deploy number 1999"
    assert first("deploy 7") == "deploy number 7"


def test_forget_takes_only_what_holds_every_word_as_typed(api, settings):
    settings.EMBEDDING_MODEL = "none"
    cases = {
        "not ready": (["The cache is NOT ready"], ["The cache is ready", "Nothing is ready"]),
        "C++": (["We use C++."], ["We use C", "We use C#"]),
        "use C": (["We use C"], []),
        "Net-30": (["Terms: net-30, firm"], ["Terms: Net-300", "Net 30", "Net-30.5"]),
        "1.2": (["Pinned to 1.2."], ["Pinned to 1.2.3", "Pinned to 0.1.2", "Pinned to 152"]),
        "cafe": (["The Café's menu"], ["The cafeteria"]),
        "can": (["It can fly"], ["It can't fly"]),
        "==": (["Prefer a==b"], ["Prefer a===b"]),
        "限流": (["网关的限流阈值"], ["流量有限"]),
        "100%": (["Aim at 100%"], ["Aim at 100 tests"]),
        ".*": (["Match .* lazily"], []),
    }
    api.learn_all("ada", [text for taken, left in cases.values() for text in taken + left])
    for query, (taken, _) in cases.items():
        found = ok(api.post("agents/ada/forget", json={"query": query, "dry_run": True}))
        assert [memory["text"] for memory in found["memories"]] == taken, query
