import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyma.install import toml

KEYS = ("mcp_servers", "thyma")
ENTRY = {"command": "sh", "args": ["-c", "thyma mcp"]}
SECTIONS = [
    '[mcp_servers.docs]\ncommand = "d" # docs\n',
    '[mcp_servers."a b".env]\nX = 1\n\n\n',
    "  [ features ]  # odd\n  apps=false\n# The end of features\n",
    '[[skills]]\nname = "a"\n',
    '[[skills]]\nname = "b"\n\n',
    '[notes]\ntext = """\n[mcp_servers.thyma]\ncommand = "sh"\n"""\n',
    "# About lists\n[lists]\na = [\n  1,\n\n  # two\n  [2],\n]\n",
]


def installed(text):
    if "mcp_servers" in toml.parse(text):
        text = toml.add(text, KEYS[:1], "thyma", ENTRY)
    else:
        text = toml.add(text, (), "mcp_servers", {"thyma": ENTRY})
    return toml.add(text, KEYS, "mode", "approve")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.permutations(SECTIONS), st.integers(0, 7), st.sampled_from(["\n", "\r\n"]))
def test_every_other_byte_stays_whatever_is_written_before_and_after(sections, place, newline):
    before = ("# Ours\n" + "".join(sections[:place])).replace("\n", newline)
    after = "".join(sections[place:]).replace("\n", newline)
    text = installed(before)
    assert text.startswith(before)
    assert "\n" not in text.replace(newline, "")
    assert tomllib.loads(text + after)["mcp_servers"]["thyma"] == ENTRY | {"mode": "approve"}
    without_mode = toml.remove(text + after, (*KEYS, "mode"))
    assert toml.add(without_mode, KEYS, "mode", "approve") == text + after
    assert toml.remove(without_mode, KEYS) == before + after


@pytest.mark.parametrize(
    "ours",
    [
        '[mcp_servers."thyma"] # memory\ncommand = "sh"\n',
        '[mcp_servers.thyma]\nargs = [\n  "-c",\n]\n\n# why\ncommand = "sh"\n',
        '[mcp_servers.thyma]\ncommand = "sh"\n\n[mcp_servers.thyma.env]\nA = "b"\n',
    ],
)
def test_a_reformatted_table_is_edited_and_removed_without_the_comment_after_it(ours):
    after = "\n# About features\n[features]\napps = false\n"
    text = toml.add(f"a = 1\n\n{ours}{after}", KEYS, "mode", "approve")
    assert tomllib.loads(text)["mcp_servers"]["thyma"]["mode"] == "approve"
    assert toml.remove(text, KEYS) == f"a = 1\n{after}"


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { docs = { command = "d" } } # inline\n',
        'mcp_servers.docs.command = "d"\n',
        '[mcp_servers]\ndocs = { command = "d" }\n',
    ],
)
def test_other_ways_to_write_the_servers_are_kept(text):
    assert tomllib.loads(installed(text))["mcp_servers"]["thyma"] == ENTRY | {"mode": "approve"}
    assert toml.remove(installed(text), KEYS) == text
