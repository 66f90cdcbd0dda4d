"""A user's correction, and its conversion to and from the text of a rule."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from thyma.shared.guard.tools import are_alternatives, term_words, tools_excluded_by

TERM_LENGTH = 200
SCOPE_LENGTH = 500
# A term that starts with one of these is something to do, not something to use.
ACTIONS = "(?:force[- ])?push|commit|merge|rebase|deploy|publish|edit|modify|delete|skip"
_ACTION = re.compile(rf"(?i)(?:{ACTIONS})(?: |$)")
_VERSION = re.compile(r"\d+(?:\.\d+)*")
_RULE = re.compile(
    r"(?is)(?:^(?P<reporter>\S+) reports that the user said: )?"
    r"\b(?:use `(?P<right>[^`]+)` instead of `(?P<wrong>[^`]+)`"
    r"|never (?:use )?`(?P<never>[^`]+)`|always use `(?P<always>[^`]+)`)"
    r"(?: \((?P<scope>.+)\)\.?\Z)?"
)


def is_action(term: str) -> bool:
    return bool(_ACTION.match(term))


class CorrectionType(StrEnum):
    TOOL = "tool-preference"
    CODE = "code-pattern"
    NAMING = "naming"
    WORKFLOW = "workflow-step"
    FACT = "fact"
    STYLE = "style"


@dataclass(frozen=True)
class Correction:
    """At least one term is given: "never use X" has no right one, "always use X" no wrong one."""

    type: CorrectionType
    wrong: str | None
    right: str | None
    # Where it applies, or its exceptions, in words. Agents read it; Thyma does not interpret it.
    scope: str = ""
    # The agent that reported it. Empty if the user typed it.
    reported_by: str = ""

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Correction":
        kind = next((each for each in CorrectionType if each == row["type"]), CorrectionType.TOOL)
        return cls(
            kind, row["wrong"], row["right"], row.get("scope", ""), row.get("reported_by", "")
        )

    def to_json(self) -> dict[str, Any]:
        """Without `reported_by`, which only the server sets."""
        return {"type": self.type, "wrong": self.wrong, "right": self.right, "scope": self.scope}

    @classmethod
    def from_rule(cls, then: str, tags: list[str]) -> "Correction | None":
        """Parse a rule's text, so that editing or undoing the rule changes the correction too."""
        if not (found := _RULE.search(then)):
            return None
        return cls(
            next((each for each in CorrectionType if each in tags), CorrectionType.TOOL),
            found["wrong"] or found["never"],
            found["right"] or found["always"],
            found["scope"] or "",
            found["reporter"] or "",
        )

    @property
    def avoided(self) -> list[str]:
        return [self.wrong] if self.wrong else tools_excluded_by(self.right or "")

    @cached_property
    def avoided_words(self) -> list[list[str]]:
        return list(map(term_words, self.avoided))

    @property
    def summary(self) -> str:
        words = self.worded("`{}`".format)
        return f"{words} ({self.scope})" if self.scope else words

    def worded(self, quote: Callable[[str], str]) -> str:
        """Its terms as an instruction, without its scope."""
        if not self.wrong:
            return f"always use {quote(self.right or '')}"
        if self.right:
            return f"use {quote(self.right)} instead of {quote(self.wrong)}"
        verb = "never" if is_action(self.wrong) else "never use"
        return f"{verb} {quote(self.wrong)}"

    @property
    def when(self) -> str:
        return "about to use " + " or ".join(
            f"`{term}`" for term in self.avoided or [str(self.right)]
        )

    @property
    def then(self) -> str:
        if self.reported_by:
            return f"{self.reported_by} reports that the user said: {self.summary}."
        return f"The user said: {self.summary}."

    def names(self, term: str) -> bool:
        return term.casefold() in ((self.wrong or "").casefold(), (self.right or "").casefold())

    def replaces(self, earlier: "Correction") -> bool:
        """Whether it repeats or refines the earlier one, or the two cannot both hold."""
        if self.scope.casefold() != earlier.scope.casefold():
            has_same_terms = self.worded(str.casefold) == earlier.worded(str.casefold)
            return has_same_terms and not (self.scope and earlier.scope)
        if earlier.wrong and self.names(earlier.wrong):
            return True
        if earlier.wrong or not earlier.right:
            return False
        if self.wrong:
            return self.wrong.casefold() == earlier.right.casefold()
        return self.names(earlier.right) or earlier.right.casefold() in self.avoided

    def competes_with(self, other: "Correction") -> bool:
        """Whether they choose two versions of one thing, or two tools for one job.

        Both may be meant, so neither replaces the other, and a person is asked.
        """
        if not (self.right and other.right) or self.scope.casefold() != other.scope.casefold():
            return False
        shorter, longer = sorted((self.right.casefold(), other.right.casefold()), key=len)
        # As with uv and uvx, or Python 3 and Python 3.12.
        if longer.startswith(shorter) and not (shorter[-1] + longer[len(shorter) :][:1]).isdigit():
            return False
        is_one_thing = _VERSION.sub("0", shorter) == _VERSION.sub("0", longer) and shorter != longer
        # With "instead of", each tool has its own job: ruff for flake8, black for yapf.
        return is_one_thing or (
            not (self.wrong or other.wrong) and are_alternatives(shorter, longer)
        )
