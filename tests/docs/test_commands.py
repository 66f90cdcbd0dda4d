"""Every `thyma` command that the manual, a skill, a page or a message advises is a real one."""

import re

import click
import pytest

from tests import ROOT
from tests.docs.pages import PAGES, README, examples
from thyma.cli.main import cli

SOURCES = [
    path
    for folder in ("thyma", "thyma_web", "inbox", "memories", "agents", "projects", "templates")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".py", ".md", ".html")
]


def mentions(path):
    yield from re.findall(r"(?:`|<code>)thyma ([^`<\n]+)", path.read_text())
    for lines, _ in examples(path):
        for line in lines:
            yield from re.findall(r"(?:^|[ (])thyma (?!>|http)([^#|)]+)", line)


def mistakes(mention):
    """The command and options that do not exist. Arguments are often left out, or stand-ins."""
    words = re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", mention).split()
    names = [] if words == ["--help", "all"] else [word for word in words if word != "--help"]
    command = cli
    while isinstance(command, click.Group) and names and re.fullmatch(r"[a-z][\w-]*", names[0]):
        if not (command := command.get_command(click.Context(command), names[0])):
            return names[:1]
        del names[0]
    known = {name for option in command.params for name in option.opts + option.secondary_opts}
    return [
        flag
        for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(names))
        if flag not in known
    ]


@pytest.mark.parametrize(
    ("mention", "expected"),
    [
        ("admin plan PROJECT pro [--until DATE]", []),
        ("guard 'git reset --hard'", []),
        ("remember AGENT TEXT", ["remember"]),
        ("token make", ["make"]),
        ("--help compress", ["compress"]),
        ("prune AGENT [--before 90d]", ["--before"]),
    ],
)
def test_a_misspelling_is_noticed(mention, expected):
    assert mistakes(mention) == expected


@pytest.mark.parametrize("paths", [[README, *PAGES], SOURCES], ids=["manual", "product"])
def test_every_advised_command_and_option_exists(paths):
    advised = [(path.name, mention) for path in paths for mention in mentions(path)]
    assert len(advised) > 100
    assert [each for each in advised if mistakes(each[1])] == []
