import pytest

from tests.memories.search.conftest import BACKGROUND

PAIRS = [
    ("Backups are encrypted with age", "We encrypt the backups using age", "duplicate"),
    ("Never rebase the main branch", "Don't rebase the main branch", "duplicate"),
    ("Sessions last for 14 days", "Sessions last for two weeks", "duplicate"),
    ("Acme Corp payment terms are Net-30", "Acme Corp payment terms are Net-45", "conflict"),
    ("The sandbox can send email", "The sandbox can't send email", "conflict"),
    ("Tracing is enabled on the gateway", "Tracing is disabled on the gateway", "conflict"),
    ("The wiki is hosted on Notion", "The wiki is hosted on Confluence", "conflict"),
    ("Lint the code before committing", "Lint the code after committing", "conflict"),
    ("Acme Corp payment terms are Net-30", "Globex payment terms are Net-45", None),
    ("The billing queue has 4 workers", "The email queue has 4 workers", None),
    ("Invoice 1001 was paid on time", "Invoice 1002 was paid on time", None),
    ("Shard 3 holds 120 tenants", "Shard 4 holds 95 tenants", None),
    ("Orders over $50 are insured", "Orders over $80 are insured", "conflict"),
    ("Postgres 15 is used in staging", "Postgres 16 is used in staging", "conflict"),
    ("Retry 3 times, 2 seconds apart", "Retry 5 times, 4 seconds apart", "conflict"),
    ("Prices are in cents, never floats", "Prices are in cents and never floats", "duplicate"),
    ("A team has at most 9 seats", "A team has no more than 9 seats", "duplicate"),
    (
        "PayPal refunds work within 180 days of capture; later the API answers with an error",
        "Refunds take 5 business days to appear on a card and 2 on PayPal; store credit is instant",
        None,
    ),
    ("Orders > $50 are insured", "Orders > $80 are insured", "conflict"),
    ("Policy: gifts over $50 are declared", "Update: gifts over $75 are declared", "conflict"),
    ("Gifts over $50 are declared", "Gifts above $50.00 are declared", "duplicate"),
    ("Uploads are capped at 10MB", "Uploads are capped at 10 MB", "duplicate"),
    ("The petty cash limit is $200", "The petty cash limit is €200", "conflict"),
    ("Use tabs instead of spaces", "Use spaces instead of tabs", "conflict"),
    ("Use tabs instead of spaces", "Use tabs, not spaces", "duplicate"),
    ("The new checkout is on", "The new checkout is off", "conflict"),
    ("A PIN has at least 6 digits", "A PIN has at most 6 digits", "conflict"),
    ("A PIN has at least 4 digits", "A PIN has at most 8 digits", None),
    ("Do not edit generated files", "Do not edit vendored files", None),
    ("Add tests in tests/api/test_orders.py", "Add tests in tests/cli/test_orders.py", None),
    ("`list_files` - Lists the files of a folder", "`list_links` - Lists a folder's links", None),
    ("Release with the script; never tag by hand", "The script tags the release", None),
    ("Сервер перезапускается ночью", "Отчёты отправляются клиентам", None),
]


@pytest.mark.parametrize(("older", "newer", "relation"), PAIRS)
def test_a_write_names_what_it_repeats_or_contradicts(api, older, newer, relation):
    older_id = api.learn_all("ada", [older, *BACKGROUND])["ids"][0]
    similar = [(each["id"], each["relation"]) for each in api.learn("bob", newer)["similar"]]
    assert similar == ([(older_id, relation)] if relation else [])


@pytest.mark.parametrize(
    ("older", "newer", "then", "relations"),
    [
        ("a payout is over $500", "a payout is over $750", "ask a manager", ["conflict"]),
        ("a payout is over $500", "a payout is over $5,000", "ask the board", []),
        ("the API answers 429", "the API answers 503", "ask a manager", []),
    ],
)
def test_a_rule_with_another_threshold_conflicts(api, older, newer, then, relations):
    api.practice("ada", older, "ask a manager")
    assert [each["relation"] for each in api.practice("ada", newer, then)["similar"]] == relations


def test_conflicts_are_named_without_a_model_too(api, settings):
    settings.EMBEDDING_MODEL = "none"
    api.learn_all("ada", [f"The upload limit is {size} MB" for size in range(1, 6)])
    similar = api.learn("ada", "The upload limit is 9 MB")["similar"]
    assert [each["relation"] for each in similar] == ["conflict"] * 3


def test_two_events_that_differ_are_no_conflict(api):
    api.observe("ada", "The import took 40 minutes")
    assert api.observe("ada", "The import took 55 minutes")["similar"] == []
    api.learn("bob", "The export takes 40 minutes")
    assert api.learn("bob", "The export takes 55 minutes")["similar"] != []
