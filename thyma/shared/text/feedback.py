"""The names of feedback, which the server and its clients share."""

from enum import StrEnum

# The mark on a briefing's line.
DISPUTED = "disputed"


class Verdict(StrEnum):
    HELPED = "helped"
    IRRELEVANT = "irrelevant"
    WRONG = "wrong"
