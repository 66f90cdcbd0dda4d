"""Whether two tasks are much the same, judged by their words."""

from thyma.shared.text.terms import terms
from thyma.shared.text.topics import topic_terms

# On NL2Bash this matches 88% of paraphrases; on the team sets, 0.2% of different tasks.
_MIN_DICE = 0.3
# A long note has some word of almost any task, so only its opening counts.
_OPENING_LENGTH = 600


def share_most_words(task: str, other: str) -> bool:
    first, second = set(terms(task)), set(terms(other))
    if not (first and second):
        return task.strip().casefold() == other.strip().casefold()
    return 2 * len(first & second) >= _MIN_DICE * (len(first) + len(second))


def names_more_of(memory_text: str, task: str, other: str) -> bool:
    """Whether `task` has more of the memory's words than `other` does.

    "Invoice Acme" is much like "invoice Globex", except to a memory about Acme.
    """
    named = topic_terms(memory_text[:_OPENING_LENGTH])
    return len(named.intersection(terms(task))) > len(named.intersection(terms(other)))
