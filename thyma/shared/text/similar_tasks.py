"""Whether two tasks are much the same, judged by their words."""

from thyma.shared.text.terms import terms

# On NL2Bash this matches 88% of paraphrases; on the team sets, 0.2% of different tasks.
_MIN_DICE = 0.3


def share_most_words(task: str, other: str) -> bool:
    first, second = set(terms(task)), set(terms(other))
    if not (first and second):
        return task.strip().casefold() == other.strip().casefold()
    return 2 * len(first & second) >= _MIN_DICE * (len(first) + len(second))
