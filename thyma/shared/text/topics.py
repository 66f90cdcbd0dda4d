"""Whether a task says what it is about. "fix it" does not, so any match for it is chance."""

from thyma.shared.text.terms import terms

# Words for asking, agreeing and complaining, which suit any work.
_FILLER = frozenset(
    terms(
        """
        ah hi hello hey hmm oh ok okay oops pls sorry sure thank thx ugh wait yeah yep yes nope
        cool fine good great nice perfect right correct better best bad weird odd wrong
        actually already anything else everything instead like maybe much next nothing one rest
        really something still stuff thing way well yet first second last above back out up
        ahead carry continue done finish go going keep proceed resume start stop try
        check dig figure fix get got give handle happen help investigate look make need
        redo see seem show sort sound take tell think want went
        break broke broken fail failure green red work issue problem
        """
    )
)
# What every software project has. Enough for a strong match, but not for injecting one unasked.
_GENERAL_SUBJECTS = frozenset(terms("bug build change ci code error file job output pipeline test"))


def topic_terms(task: str) -> set[str]:
    return set(terms(task)) - _FILLER


def has_topic(task: str, *, unasked: bool = False) -> bool:
    return not is_general(task) if unasked else bool(topic_terms(task))


def is_general(task: str) -> bool:
    """Whether it names only what every project has, so that a weak match for it is chance."""
    return topic_terms(task) <= _GENERAL_SUBJECTS
