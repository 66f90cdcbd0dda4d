"""English stop words, which search ignores."""

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren't as at be because been before being
    between both but by can can't cannot could did didn't do does doesn't doing don't during each
    for from further had has have having he her here him his how i i'd i'll i'm i've if in into is
    isn't it its itself just let me more most my no nor not now of on once only or other our own
    please same she should so some such than that the their them then there these they this those
    through to too until us very was wasn't we we'll we're we've were what when where which while
    who whom why will with won't would you you're your
    """.split()  # noqa: SIM905
)
