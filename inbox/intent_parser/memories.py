"""Grammar for messages that ask to find memories or to open one by its ID."""

import re

from inbox.intent_parser.grammar import Phrase
from inbox.intent_parser.result import ParsedIntent
from inbox.intent_parser.words import COURTESY, ORDER
from thyma.shared.text import ids

MAX_OPENED = 10

# Looser than a real ID, so that a mistyped one gets an answer too.
ID = rf"{ids.MEMORY}\w{{1,22}}"
_ID = re.compile(rf"\b{ID}\b", re.IGNORECASE | re.ASCII)

I_WANT = "((can | could | may) i | let me | (i | we | i'd | i would) (need | want | like) [to])"
SHOW = """(
    open | opening | show | showing | read | print | display | expand | fetch | get | give | view
    | (pull | bring | look | call) up | paste | retrieve | resolve | see | find | load | send
    | quote | tell | look at
) [me | us] [up | out | back]"""
FULL = "[full | whole | entire | complete | exact | actual | original]"
THING = """(
    rules? | memory | memories | notes? | facts? | entry | entries | lessons? | conventions?
    | guidelines? | guidance | policy | decisions? | advice
)"""
TEXT = f"[all of] [the | its | their] {FULL} ({THING} [text] | text | contents? | details | body)"
THE_ID = f"[the | this | that] [thyma] [{THING} | pointer] [with id | id] {ID} [[,] [and] {ID}]*"
IT = f"""(
    it | them | both | the {FULL} (thing | wording) | {TEXT} [(of | behind | in) it]
    | what (it | they) (says? | contains?) | (what's | what is) in it | all of it
)"""
WHOLE = f"""[
    [,] (in (full | its entirety | thyma) | verbatim | up | out | back | here | to me | {COURTESY})
]*"""
OPEN = Phrase(f"""
    [{I_WANT} | thyma] (
        [{SHOW} | pull | bring | look]
            [{TEXT} [stored | saved] (of | for | in | as | behind | from | at | under)] {THE_ID}
        | [{SHOW}] (what's | whats | what is) [{TEXT}] [in | behind | of | for | under] {THE_ID}
        | [{SHOW}] what [does] {THE_ID} (says? | contains? | holds? | points? to | is)
    ) {WHOLE} [[,] [and] [then] {SHOW} [{IT}] {WHOLE}]
    [[,] so [that] (i | we) can (read | see | check) {IT}]
""")
ONLY_SHOW = Phrase(f"({SHOW} | {I_WANT} [see | read]) {IT} {WHOLE}")
# "Read this" may be an instruction to the recipient, so only these words make it a pure lookup.
FOR_THE_SENDER = Phrase("open | show | print | display | expand | me | i | what | what's | full")
POINTING = Phrase("see | look at")

FIND = f"""(
    find | finding | (look | looking | pull | pulling | bring | dig) up | lookup | dig out | pull
    | (look | search | check) for | search | show | get | give | fetch | retrieve | recall | locate
    | list | track down | send | remind me [of | about] | tell me | open | (i'm | i am) looking for
    | {I_WANT} [see | find] | what's | where's | (what | where | which) (is | was | are | were)
    | (do | did) (we | you) have | have (we | you) got | (is | are | was) there
    | do you (remember | recall) | (have | take) a look for
) [me | us]"""
THE = """
    [(all | any) [of]] [the | that | those | our | your | a | an | any | my]
    [saved | stored | thyma | team | team's | old | existing | relevant | full | exact | shared]*
"""
ANYTHING = "(what | whatever | anything | everything | something)"
WE = "(we | you | i | thyma | we've | you've | i've)"
KEEP = """(
    saved? | stored? | (wrote | write | written | noted?) [down] | record | recorded | kept | keep
    | learn | learned | learnt | have | had | has | made | added | captured | logged | remember
    | remembered | knows? | got | decided? | agreed?
)"""
STORE = """
    [the | our | your | my | team | shared | saved]*
    (thyma [memory | memories] | memory | memories | notes | rules)
"""
WHEN = "[earlier | before | previously | yesterday | last (week | month | time) | a while ago]"
WHERE = f"[(in | to | from) {STORE}]"
KEPT = f"[[that | which] [{WE} | was | were | is | are] [have | had | has] {KEEP}] {WHEN} {WHERE}"
ABOUT = """(
    about | on | for | regarding | concerning | re:? | around | (related | relating) to | covering
    | mentioning | that (mentions? | covers?) | to do with
)"""
FINDS = [
    Phrase(form)
    for form in (
        f"({FIND} | any) {THE} {THING} {KEPT} {ABOUT} <topic>",
        f"({FIND} | check) {ANYTHING} [{WE} | is] [have | has] {KEEP} {WHERE} {ABOUT} <topic>",
        f"[{FIND}] {ANYTHING} ({KEEP} | in thyma) {ABOUT} <topic>",
        f"""(search [in | through] | check | query | look (in | through)) {STORE} (for | about | on)
            [{THE} ({THING} | {ANYTHING}) {KEPT} {ABOUT}] <topic>""",
        f"(what | which) [{THING}] (did | do | does | have) {WE} {KEEP} {KEPT} {ABOUT} <topic>",
        f"(which | what) {THING} (covers? | mentions? | (applies | apply) to | is about) <topic>",
        f"what (does | do | did) {THE} ({THING} | thyma) {KEPT} say {ABOUT} <topic>",
        f"(did | have) {WE} [ever] {KEEP} {THE} ({THING} | {ANYTHING}) {KEPT} {ABOUT} <topic>",
        f"{FIND} {THE} <topic> {THING} [that] {WE} [have] {KEEP} {WHEN}",
        f"{FIND} (our | that | [the | our | your] saved) <topic> (rules? | notes? | memories)",
        "((look | pull | dig) up | recall) the <topic> (rules? | notes? | memories)",
        f"(look | pull | dig) {THE} {THING} {KEPT} {ABOUT} <topic> up",
        f"{FIND} {THE} <topic> (in | from) (thyma [memory | memories] | (our | your) memories)",
    )
]
# "We saved a rule about X. Find it."
WE_SAVED = Phrase(f"[i think] {WE} [have] {KEEP} {THE} {THING} {KEPT} {ABOUT} <topic>")
FIND_IT = Phrase(
    f"({FIND} (it | them | that) | (look | pull | dig) (it | them) up) [[,] {COURTESY}]*"
)
CLOSING = Phrase(f"""
    [[,] ({COURTESY} | (in | from) thyma | and {SHOW} [it | them] [to me | here])]*
""")
NO_TOPIC = Phrase("it | that | this | them | me | you | us")
MORE_THAN_A_TOPIC = Phrase(f"""
    (and | then | but | ,) [then | please | don't | do not] {ORDER}
        (it | them | that | the | me | a | an | if | whether | your | this | to | with | sure)
    | (and | then) (tell | ask | send | let | email | explain | delete | remove | purge)
    | unless | only if | if you | but not | not now | later | tomorrow | never mind
    | , (but | or | if | maybe)
""")
# "The rule for tabs" may mean a linter's settings. Unless one of these phrases shows that a memory
# is meant, the message also goes to the agent.
FROM_THE_STORE = Phrase("""
    saved? | stored? | recorded | thyma | memory about | memories | (wrote | written | noted) down
    | (search | in) [your | our] memory
""")
# These verbs start a search only together with a FROM_THE_STORE phrase. Compare "send me your
# notes" and "we need a rule".
EVERYDAY = Phrase(f"get | give | send | check | open | {I_WANT} (a | an)")


def memory_ids_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found.lower() for found in _ID.findall(text)))[:MAX_OPENED]


def parse_open(clause: str) -> ParsedIntent | None:
    if OPEN.matches(clause.replace(": ", " ")) and not POINTING.starts(clause):
        return ParsedIntent("open", is_whole_message=FOR_THE_SENDER.occurs_in(clause))
    return None


def parse_find(clause: str, before: str) -> ParsedIntent | None:
    if _ID.search(clause):
        return None
    if FIND_IT.matches(clause) and (said := WE_SAVED.parse(before.rstrip(".;"))):
        return parse_find(f"find the saved rule about {said['topic']}", "")
    for form in FINDS:
        if found := form.parse(_without_closing(clause, keep="thyma")):
            topic = _without_closing(found["topic"])
            if NO_TOPIC.matches(topic) or MORE_THAN_A_TOPIC.occurs_in(topic):
                return None
            is_sure = FROM_THE_STORE.occurs_in(clause.replace(topic, ""))
            if not is_sure and EVERYDAY.starts(clause):
                return None
            return ParsedIntent("find", topic=topic.strip("\"' "), is_whole_message=is_sure)
    return None


def _without_closing(clause: str, keep: str | None = None) -> str:
    words = clause.split(" ")
    for end in range(max(1, len(words) - 12), len(words)):
        closing = " ".join(words[end:])
        if CLOSING.matches(closing) and not (keep and keep in closing.lower()):
            return " ".join(words[:end]).rstrip(",")
    return clause
