import pytest

from tests.thyma.files.support import RACE_RULE, lines_limit, tidy

OURS = RACE_RULE.replace("scheduler", "billing")


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("<tool-context>", "</tool-context>"),
        ('<tool_skills priority="1">', "</tool_skills>"),
        ("<Guidelines>Generated.", "That is all.</Guidelines>"),
        ("<!-- <tool> -->", "<!-- </tool> -->"),
        ("<!-- >>> tool >>> -->", "<!-- <<< tool <<< -->"),
        ("<!-- >>> front-end (managed) -->", "<!-- <<< front-end -->"),
        ("# >>> tool >>>", "# <<< tool <<<"),
        ("[//]: # (BEGIN tool)", "[//]: # (END tool)"),
        ("{/* tool:start */}", "{/* tool:end */}"),
        ("=== BEGIN tool ===", "=== END tool ==="),
    ],
)
def test_a_tools_block_stays_whole_and_what_follows_it_moves(start, end, gap):
    block = gap.join([start, "## Activity", RACE_RULE, end])
    text = f"# Shop\n\n{block}\n\n## Ours\n\n{OURS}\n"
    for tidied in (tidy(text), tidy(text, lines_limit(5))):
        assert block in tidied.text
        assert OURS not in tidied.text
        assert tidied.untidied() == text


@pytest.mark.parametrize("start", ["<tool-context>", "<!-- >>> tool >>> -->"])
def test_a_block_without_its_end_runs_to_the_end_of_the_file(start):
    text = tidy(f"{OURS}\n\n{start}\n\n{RACE_RULE}\n").text
    assert (OURS in text, RACE_RULE in text) == (False, True)


@pytest.mark.parametrize(
    "line",
    ["`<tool-context>`", "```\n<tool-context>\n```", "Name it <ticket-id>", "# START HERE", "<br>"],
)
def test_what_only_looks_like_a_start_protects_nothing(line):
    assert RACE_RULE not in tidy(f"{line}\n\n{RACE_RULE}\n").text


def test_a_rule_moves_out_of_plain_html_but_never_takes_a_tag_along():
    tidied = tidy(f"<details>\n\n{OURS}\n\n{RACE_RULE}\n  </details>\n")
    assert (OURS in tidied.text, "</details>" in tidied.text) == (False, True)
