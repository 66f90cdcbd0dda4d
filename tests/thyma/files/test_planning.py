import pytest

from tests.thyma.files.support import FILLER, RACE_RULE, bytes_limit, lines_limit, tidy
from thyma.files.pointers import HINT
from thyma.shared.text.limits import NOTE_BYTES


def bullets(count, words="Service {} listens on its own port"):
    return "".join(f"- {words.format(n)}\n" for n in range(count))


def test_a_long_rule_becomes_one_line_and_the_file_gains_one_hint():
    tidied = tidy(f"# Rules\n\n- Be brief.\n{RACE_RULE}\n- Be kind.\n")
    (memory_id,) = tidied.targets
    assert tidied.text == (
        f"# Rules\n\n{HINT}\n\n- Be brief.\n"
        f"- 🔴 Before merging scheduler changes → {memory_id}\n- Be kind.\n"
    )
    assert tidy(f"{tidied.text}{RACE_RULE}!\n").text.count(HINT) == 1


def test_a_full_file_comes_down_to_four_fifths_and_no_further():
    assert tidy(bullets(160), lines_limit(200)).plan.moves == []
    for count in (161, 201, 900, 4000):
        assert len(tidy(bullets(count), lines_limit(200)).text.splitlines()) in range(154, 161)
    assert len(tidy(bullets(2000), bytes_limit(10_000)).file.data) in range(7700, 8001)


def test_standing_rules_go_last():
    rules = bullets(100, "Never restart service {} by hand")
    assert rules in tidy(f"## Rules\n\n{rules}\n## Ports\n\n{bullets(110)}", lines_limit(200)).text
    crowded = tidy(rules * 3, lines_limit(200))
    assert len(crowded.text.splitlines()) <= 160
    assert crowded.triggers[0].startswith("Before any task, for rules on ")


def test_many_small_sections_share_a_pointer():
    text = "".join(f"## Service {n}x\n\nIt has a port.\n\n" for n in range(150))
    assert len(tidy(text, lines_limit(200)).text.splitlines()) <= 160


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("BACKLOG.MD GUIDELINES START", "BACKLOG.MD GUIDELINES END"),
        ("GSD:stack-start source:codebase/STACK.md", "GSD:stack-end"),
        ("BEGIN BEADS INTEGRATION v:1", "END BEADS INTEGRATION"),
        ("gitnexus:start", "gitnexus:end"),
        ("generated", "/generated"),
    ],
)
def test_only_the_real_managed_block_is_protected(start, end):
    block = f"<!-- {start} -->\n\n{RACE_RULE}\n\n{bullets(30)}<!-- {end} -->\n"
    quoted = f"The tool writes after `<!-- {start} -->`.\n\n```\n<!-- {start} -->\n```\n"
    tidied = tidy(f"{quoted}\n{RACE_RULE}\n\n{block}\n{RACE_RULE}\n")
    assert [move.start for move in tidied.plan.moves] == [6, 52]
    assert block in tidy(tidied.text, lines_limit(10)).text


def test_a_rule_takes_its_example_along():
    rule = f"When a lease expires, {FILLER}:\n\n```sh\nrenew\n\n# twice\n```"
    assert [target.text for target in tidy(f"{rule}\n\nNext.\n").targets.values()] == [rule]


def test_an_entry_too_large_for_one_note_is_split():
    text = f"- When a lease expires, read on.\n{f'  {FILLER}{chr(10)}' * 2000}"
    tidied = tidy(text)
    assert tidied.triggers == [f"When a lease expires (part {n} of 2)" for n in (1, 2)]
    assert all(len(target.text) <= NOTE_BYTES for target in tidied.targets.values())
    assert tidied.untidied() == text


def test_the_hint_never_pushes_a_file_over_its_limit():
    pointers = bullets(199, "🔴 Before step {} → thyma-mem-23456789ab")
    text = f"{pointers}- When a lease expires, {FILLER}, {FILLER}\n"
    assert tidy(text, lines_limit(200)).text == text


def test_text_comes_back_where_its_pointer_now_stands():
    tidied = tidy(f"- Merging\n{RACE_RULE}\n")
    edited = tidied.text.replace("- 🔴 Before", "  * Just before").replace("\n", "\r\n")
    nested = "".join(f"  {line}\r\n" for line in RACE_RULE.splitlines())
    assert tidied.untidied(edited) == f"- Merging\r\n{nested}"
