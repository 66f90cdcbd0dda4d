import pytest

from tests.thyma.files.support import FILLER, RACE_RULE, lines_limit, tidy

MORE = f"{FILLER}, and {FILLER}."


@pytest.mark.parametrize(
    ("entry", "trigger"),
    [
        (RACE_RULE, "Before merging scheduler changes"),
        (
            f"- **Race detector.** Always run it before merging scheduler changes. Note: {MORE}",
            "Before merging scheduler changes",
        ),
        (f"- **Note:** when the cache is cold, {MORE}", "When the cache is cold"),
        (
            f"- When editing `a.py`, `b.py` or `c.py`, {MORE}",
            "When editing `a.py`, `b.py` or `c.py`",
        ),
        (f"- If `run(a, b)` fails twice, {MORE}", "If `run(a, b)` fails twice"),
        (f"- When [the docs](docs/a.html) go stale, {MORE}", "When the docs go stale"),
        (f"- Before committing, run the linter, since {MORE}", "Before committing: run the linter"),
        (f"To add a new queue, know that {MORE}", "When you need to add a new queue"),
        (f"- **Database migrations**: {MORE}", "When working on database migrations"),
        (f"-\xa0**Queue\xa0limits**: {MORE}", "When working on queue limits"),
        (f"- **Adding a migration.** Know {MORE}", "When adding a migration"),
        (f"## Billing\n\n- **Refunds**: {MORE}", "When working on billing: refunds"),
        (f"- `@param` tags: {MORE}", "When working with `@param` tags"),
        (f"- `@param` needs a type, since {MORE}", "When using `@param`, which needs a type"),
        (f"- When changing the @theme block, {MORE}", "When changing the `@theme` block"),
        (f"- **Nav button pattern**: {MORE}", "When working on nav button"),
        (f"- **Build hangs on exit?** Know {MORE}", "If build hangs on exit"),
        (f"- **Preferring maps over classes**: {MORE}", "When choosing maps or classes"),
        (
            f"- Before committing, please run the linter, since {MORE}",
            "Before committing: run the linter",
        ),
        (
            f"- **`Pool` / `Lease` are shared by all threads.** Know {MORE}",
            "When using `Pool` / `Lease`, which are shared by all threads",
        ),
        (
            f"- Only add a lock when you need counters, queues, or shared caches. Know {MORE}",
            "When you need counters, queues, or shared caches",
        ),
        (f"- 修改调度器代码时，{'先运行竞态检测' * 15}。", "修改调度器代码时"),
        (f'- When the user says "ship it", push, since {MORE}', 'When the user says "ship it"'),
        (f"- We need a lock before draining the queue, {MORE}", "Before draining the queue"),
        (f"- **Sharing a lease is unsupported.** Know {MORE}", "When sharing a lease"),
        (f"- Wenn der Build fehlschlägt, {MORE}", "Wenn der Build fehlschlägt"),
    ],
)
def test_a_trigger_says_when_the_rule_applies(entry, trigger):
    assert tidy(entry).triggers == [trigger]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"## Notes\n\n- Here {MORE}", "NO_TRIGGER"),
        (f"- If possible, remember that {MORE}", "NO_TRIGGER"),
        (f"- If it fails, remember that {MORE}", "NO_TRIGGER"),
        (f"- The cache empties when the disk fills, and {MORE}", "NO_TRIGGER"),
        (f"- To keep the code clean, know that {MORE}", "NO_TRIGGER"),
        (f"- **Q1 2026 status**: {MORE}", "NO_TRIGGER"),
        (f"## Queues\n\n- **Why it drains**: {MORE}", "NO_TRIGGER"),
        (f"- We switched queues after the old one lost jobs. Know {MORE}", "NO_TRIGGER"),
        (f"- Once upon a time the queue was small, and {MORE}", "NO_TRIGGER"),
        (f"## Queues\n\n- **Fixed 2026-01-12**: {MORE}", "NO_TRIGGER"),
        (f"- [Prefers terse replies](terse.md) — {MORE}", "STANDING"),
        (f"- **User is a senior Go developer**: {MORE}", "STANDING"),
        (f"When the queue drains, {MORE}\n- one\n- two", "CONTEXT"),
        (f"- Never push to main, since {MORE}", "STANDING"),
        (f"- **Never** push to main, since {MORE}", "STANDING"),
        (f"---\nalwaysApply: true\n---\n- **Queues**: {MORE}", "STANDING"),
        (f"# App\n\n## Golden rules\n\n### Details\n\n- **Queues**: {MORE}", "STANDING"),
        (f"1. When the queue drains, {MORE}", "STEP"),
        (f"- When the queue drains, do as described above: {MORE}", "CONTEXT"),
        (f"When the queue drains, {MORE} Do these:\n\n- one\n- two", "CONTEXT"),
        (f"- When the queue drains, read @docs/queue.md: {MORE}", "IMPORT"),
        (f"- When the queue drains, <!-- why? --> {MORE}", "HTML"),
        (f"- When the queue drains, \x1b[31m {MORE}", "UNSTORABLE"),
    ],
)
def test_a_long_entry_without_a_good_trigger_stays_and_the_reason_is_given(text, reason):
    tidied = tidy(text)
    assert tidied.text == text
    assert [why.name for _, why in tidied.plan.left()] == [reason]


def test_a_trigger_is_never_cut_inside_code():
    (trigger,) = tidy(f"- When touching {'`some/long path.py` and ' * 9}more, {MORE}").triggers
    assert trigger.endswith("path.py`…")


def test_a_section_is_known_by_its_heading_and_a_vague_heading_by_its_entries():
    tokens = "".join(f"- **Shade {n}**: blue\n" for n in range(9))
    notes = "".join(f"- `module{n}.py` is slow\n" for n in range(9))
    text = f"# App\n\n## Colour tokens\n\n{tokens}\n## Notes\n\n{notes}"
    first, second = tidy(text, lines_limit(15)).triggers
    assert first.startswith("When working on colour tokens: Shade 0, ")
    assert second.startswith("When working on `module0.py`, `module")


def test_a_diary_moves_as_runs_of_its_oldest_days_and_preferences_stay():
    head = "# Memory\n\n## User preferences\n- Tabs\n- Spanish\n- Fish shell\n\n## Log\n"
    days = [f"2026-{month:02}-{day:02}" for month in (1, 2, 3) for day in range(1, 21)]
    log = "".join(f"\n### {day}\n- Fixed #{n}\n- Ran it\n- Shipped\n" for n, day in enumerate(days))
    tidied = tidy(head + log, lines_limit(200))
    assert tidied.triggers == [
        "When looking back at 2026-01-01 to 2026-01-20: Log",
        "When looking back at 2026-02-01 to 2026-02-11: Log",
    ]


def test_a_table_is_known_by_its_rows():
    rows = "".join(f"| {n} | {name} |\n" for n, name in enumerate(["billing", "search"] * 9))
    (trigger,) = tidy(f"| No | What |\n|---|---|\n{rows}", lines_limit(15)).triggers
    assert trigger == "When working on billing, search"


def test_lines_without_bullets_move_one_by_one_even_straight_after_a_pointer():
    facts = "".join(f"Queue {n} is slow\n" for n in range(25))
    first = tidy(facts, lines_limit(25))
    assert first.text.count("\n") == 20
    assert tidy(first.text, lines_limit(25)).text == first.text
    assert first.untidied() == facts
    appended = f"- 🔴 When it rains → thyma-mem-7k2mq9xw4d\nWhen the queue drains, {MORE}\n"
    assert tidy(appended + f"If the disk fills, {MORE}").triggers == [
        "When the queue drains",
        "If the disk fills",
    ]


def test_a_wrapped_paragraph_moves_whole():
    (move,) = tidy("When the queue drains, ask\n" + "Bob, and then\nask\n" * 20).plan.moves
    assert (move.start, move.end) == (0, 41)
