"""The manual's pages, and the examples in them."""

import re

from tests import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page, *languages):
    """Each fenced block in one of these languages, with its continued lines joined."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), flags=re.S | re.M)
    return [(kind, text.replace("\\\n", "")) for kind, text in found if kind in languages]


def examples(page):
    """Each example's commands, and the output that the page shows for them, if it does."""
    for kind, text in blocks(page, "sh", "console"):
        lines = text.splitlines()
        if kind == "sh":
            yield lines, None
        else:
            shown = "".join(f"{line}\n" for line in lines if not line.startswith("$ "))
            yield [line[2:] for line in lines if line.startswith("$ ")], shown
