"""Vocabulary shared by all intents. See `grammar` for the notation."""

import re

from inbox.intent_parser.grammar import Phrase

# Words that may precede an instruction without changing its meaning.
LEAD = """(
    kindly | just | also | so | and | then | next | right | alright | yo | let's | help me
    | go [ahead] and | go | try (to | and) | (can | could | would | will) (you | u) [be able to]
    | [would you | do you] mind | could you possibly | any chance you (can | could)
    | (i | we | i'd | we'd | i would) (need | want | like | love) you to | i'm asking you to
    | (it'd | it would) be (great | good | nice | helpful) if you [could | would]
    | (i'd | i would) appreciate it if you [could | would] | are you able to
    | (you | you'll) [really] (need to | have to | should | must | ought to | gotta)
    | you'd better | [it's | it is] time [for you] to | (make | be) sure (to | you) | remember to
    | (don't | do not) forget to | do me a favou?r and | take a (moment | minute) (to | and)
)"""
# Polite words that may precede or follow an instruction.
COURTESY = """(
    please | pls | plz | (thanks | thank you) [a lot | so much | in advance] | many thanks | thx
    | ty | cheers | for (me | us) | [right] now | right away | asap | today | soon | again | first
    | too | as well | a (bit | little) | quickly | real quick | immediately | at once
    | as soon as (you can | it can | possible) | when you can | at your convenience
    | (when | whenever | if) (you | it | they) (gets? | has | have) [a | the]
        (chance | moment | minute | sec | second | time)
    | when (you're | you are) (free | ready) | if you (don't mind | could | would | can)
    | (will | would | could | can) you | ok | okay | no (rush | hurry) | sorry
    | (hey | hi | hello) [there] | [good] (morning | afternoon | evening) | heads up | heads-up
    | fyi | btw | reminder | quick (one | question | favou?r | request | ask) | one more thing
    | before you (finish | go | continue | start | stop | wrap up | do anything else)
    | urgent | request | todo
    | [and] (let me know | tell me | report back | ping me)
        [(when | once) [it's | it is | you're | you are] (done | finished)]
)"""
# Verbs that start a second instruction, which only the recipient can carry out.
ORDER = """(
    delete | remove | purge | forget | update | edit | change | fix | rewrite | replace | apply
    | follow | send | tell | email | post | add | copy | put | write | check | explain | summarise
    | summarize | compare | use | make | run | let | ask | see | get | do | pin | share | review
    | correct | drop | move | merge | implement | verify
)"""

LEADS = Phrase(f"[({LEAD} | {COURTESY}) [,]]*")
# Conditions, hedges, hearsay and second thoughts.
DOUBT = Phrase(r"""
    if | unless | until | till | only | except | but | though | although | however | otherwise
    | or | instead | whether | provided | assuming | suppose | imagine | pretend | hypothetical\w*
    | maybe | perhaps | might | possibly | probably | wonder\w* | unsure | consider\w* | optional\w*
    | said | says? | saying | wrote | told | asked | suggest\w* | quot\w+ | examples? | e\.g
    | phrases? | commands? | templates? | translate | draft | kidding | jok\w+ | ignore | disregard
    | cancel\w* | forget | mistake | wait | hold | stop | later | tomorrow | tonight | someday
    | eventually | next (week | month | time | sprint) | in [the] future | from now on | yet
    | when | whenever | once | after | following | below | first | before
""")
NEGATION = Phrase(r"no | not | never | none | nor | nope | nah | cannot | dont | avoid | \w+n't")
# "Tidying the memory file" reports work; only "would you mind tidying it" asks for it.
# An agent's name may end the same way, as in "billing should tidy".
_ONGOING = re.compile(r"(?i)\w{3,}ing(?<!thing) (?!(?:agent|should|must|needs|has|is) )")
MIND = Phrase("mind")


def without_leads(clause: str) -> list[str]:
    """The clause itself, and each version of it with leading polite words removed."""
    words = clause.split(" ")
    starts = range(min(len(words), 16))
    openings = ((n, " ".join(words[:n]).replace(":", ",")) for n in starts)
    cuts = ((opening, " ".join(words[n:])) for n, opening in openings if LEADS.matches(opening))
    return [rest for opening, rest in cuts if not _reports_work(opening, rest)]


def _reports_work(opening: str, rest: str) -> bool:
    is_asked = MIND.occurs_in(opening) and not NEGATION.occurs_in(opening)
    return bool(_ONGOING.match(rest)) and not is_asked
