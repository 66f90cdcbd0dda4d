"""Grammar for requests to tidy a memory file: the recipient's own, or a named agent's."""

import re

from inbox.intent_parser.grammar import NAME, Phrase
from inbox.intent_parser.result import ParsedIntent
from inbox.intent_parser.words import COURTESY, DOUBT, NEGATION, ORDER, without_leads

LONG = """(
    long | longer | longest | lengthy | lengthier | big | bigger | biggest | large | larger
    | largest | huge | bulky | bulkier | verbose | wordy | detailed | oversized | overlong
    | overgrown | bloated | multi-?line | long-form | long-winded
)"""
QUALITIES = f"""[
    ({LONG} | own | full | whole | entire | old | older | local | current | really | very | overly)
    [,]
]*"""
FILE_NAME = r"""(
    (memory | auto-?memory | mem) (files? | index | md | doc) | memory-?files? | cursor rules
    | (instructions? | rules | context) file
    | (memory\.md | agents\.md | claude\.md | gemini\.md | copilot-instructions\.md) [file]
)"""
YOUR = "(your | ur | the | that | this)"
IT = f"([{YOUR}] {QUALITIES} {FILE_NAME} [of yours] | it | that | {YOUR} file | yours)"
PARTS = """(
    entries | entry | rules | notes | sections | items | lines | bullets | ones | memories | stuff
    | bits | parts | details | content | text | paragraphs
)"""
ENTRIES = f"""(
    [(all | some | any | each | most) [of]] [{YOUR} | those | these] {QUALITIES}
        [{FILE_NAME} | memory | memory file's] {PARTS}
    | them | those | (anything | everything | whatever is | what's) [too] {LONG}
)"""
POINTERS = """
    [a | the | some | short | one-line | one line | thyma | thyma-mem | memory]*
    (pointers? | links | references)
"""
THYMA = "[the | your | our] (thyma | thyma's) [memory | memories | notes | [memory] store]"
HOME = f"({POINTERS} [(to | into | in) {THYMA}] | {THYMA})"
FROM_IT = f"(out of | from | in | of | inside) ({IT} | your memory)"

UP = "[up | down | out]"
SHRINK = f"""(
    tidy | tidying | clean | cleaning | cleanup | trim | trimming | shrink | shrinking | slim
    | slimming | shorten | shortening | compact | compacting | condense | condensing | compress
    | de-?clutter | decluttering | thin | prune | pruning | pare | reduce | downsize | streamline
    | sort out | neaten | tighten | lighten | (reduce | cut [down] | shrink) the (size | length) of
    | (free [up] | make) [some | more] (space | room) in
) {UP}"""
MOVE = """(
    move | moving | migrate | migrating | offload | offloading | shift | transfer | relocate | put
    | push | store | save | stash | park | extract | pull | take | archive | convert | converting
    | get | turn | turning | replace | replacing | swap | swapping
) [out]"""
MOVING = f"""
    {MOVE} ({ENTRIES} | [(some | part | parts | most) of] {IT}) [{FROM_IT}] [out | over | off] [and]
    (into | to | in | with | for | as | behind) {HOME} [{FROM_IT}]
"""
A_TIDY = """
    [a | some] [quick | good | little | thyma] [memory [file]]
    (tidy | tidying | tidy-up | clean-?up | clean | cleaning | trim | trimming | shrinking
        | housekeeping) [up]
"""
TIDIED = f"(tidied | cleaned | trimmed | shrunk | shortened | slimmed | compacted) {UP}"
MEANS = f"""(
    (with | using | via | through | by using | into | and use) (thyma tidy | {HOME})
    | (by | and | [and] then) ({MOVING} | {SHRINK} {IT} {UP})
    | [and | by | but] [just] (leave | leaving | keep | keeping | add | adding)
        [behind | only | just] {POINTERS}
        [behind | instead | in (their | its) place | to them | {FROM_IT}]
)"""
PURPOSE = """(
    so | because | since | as | before
    | to (make | free | save | keep | get | stay | avoid | bring | fit | cut | reduce)
)"""
TIDY = Phrase(f"""
    [use {HOME} to] (
        {SHRINK} [and {SHRINK}] ({IT} | {ENTRIES} {FROM_IT}) {UP}
        | (tidy | tidying) [up] [[your | the] [own] memory | {ENTRIES}] [up]
        | {SHRINK} ([your | the] memory | {ENTRIES}) {UP} (with | using | into) {POINTERS}
        | {MOVING}
        | ({MOVE} {ENTRIES} out of | (move | offload | migrate) {ENTRIES} from) {IT}
        | (cut | bring) (down {IT} | {IT} down) [to size | in size]
        | (make | get | keep) {IT} (small | smaller | short | shorter | lean | leaner
            | fit | {TIDIED})
        | (get | bring) {IT} [back] (under | below | within) (the | its | your) [size] limit
        | (run | do | [it's] time for) {A_TIDY} [(on | of | over | for) {IT}]
        | give {IT} {A_TIDY}
        | {IT} (needs | could use | could do with | is due for) ({A_TIDY} | to be {TIDIED})
        | {IT} (should | must | has to) be {TIDIED}
    ) [[,] ({COURTESY} | {MEANS})]* [[,] {PURPOSE} <why>]
""")
# "Tidy it" and "save your notes in Thyma" refer to the memory file only alongside one of these.
ABOUT_THE_FILE = Phrase(f"""
    {FILE_NAME} | memory file's | memory entries | thyma tidy
    | (thyma | memory) pointers? | pointers (to | in) thyma
    | (tidy | tidying) [up] [your | the] [own] memory
    | {LONG} [memory] {PARTS} [<between>] (thyma | pointers)
    | (tidy | tidying | your memory) [<means>] pointers
""")
FULLNESS = Phrase(rf"""
    limits? | cap | capacity | max | maximum | budget | crowded | cluttered | heavy | filling up
    | full | {LONG} | size | grow\w* | fits? | room | space | truncat\w+ | cut off
    | dropp\w+ | load\w* | overflow\w* | mess\w* | unwieldy | out of hand | lines | \d+%
""")
A_REMARK = Phrase(f"""
    [i (see | noticed? | saw) [that] | [it] (looks | seems) like | since | as | because | and]
    ({IT} | it's | you | you're | [the | your | some] [last] {PARTS} | the (end | bottom))
""")
NOT_FULL = re.compile(r"(?i)(?:\bnot|n't|nowhere|no longer) (?!fit|load|get|be(?:ing)? load)")
SECOND_INSTRUCTION = Phrase(f"(and | then) {ORDER}")

AGENT = "[the | agent] <name> [agent]"
TELL = """(
    ask | asking | tell | telling | have | get | getting | remind | instruct | request | nudge
    | ping | prompt | make | message | direct | urge | see to it | ensure
)"""
TO = """(
    to | should | [that] (it | they | he | she) (should | must | needs? to | has to | have to)
    | [that] it's time to | and (ask | tell | have | get) (it | them) [to]
)"""
RELAYS = [
    Phrase(f"{TELL} [that | sure [that]] {AGENT} [,] [{TO}] <order>"),
    Phrase(f"(pass | forward | relay) [this | a message] [on] to {AGENT} [{TO}] <order>"),
    Phrase(f"let {AGENT} know {TO} <order>"),
    Phrase(f"(i | we | i'd | we'd | i would) (need | want | like) {AGENT} to <order>"),
    Phrase(f"{AGENT} (needs to | should | must | has to) <order>"),
    Phrase(f"(send | give) {AGENT} a tidy request [[,] {COURTESY}]*"),
    Phrase(f"(send | open | file | create) a tidy request (to | for) {AGENT} [[,] {COURTESY}]*"),
]
WITH_A_REASON = Phrase(f"[that] <reason> (and | so) ({TO} | needs to) <order>")
JUST_TIDY = Phrase(f"tidy [up] [[,] {COURTESY}]*")
TELL_IT = Phrase("let (it | them) know | (tell | ask | remind) (it | them) | pass (it | that) on")
PRONOUN = Phrase("it | them | him | her")
NOBODY = Phrase("""
    me | us | you | everyone | everybody | someone | somebody | anyone | anybody | nobody | all
    | each | every | the | your | my | our | sure | ready | yourself | this | that | who | what | i
    | we | they | he | she | time | going | around | back | not | to | how | why | one | agents?
""")

_POSSESSIVE = re.compile(
    rf"(?i)(?<!\S)@?(?!it's|thyma's|file's)({NAME})'s(?= (?:\w+ ){{0,2}}(?:memory|\w+\.md))"
)
_SUBJECT = re.compile(rf"@?({NAME}) (?:is|has) ")
_THEIRS = re.compile(r"(?i)\b(?:its|their|his|her|it's(?= mem))\b(?! (?:size )?limit| place)")
_THIRD_PERSON = re.compile(r"(?i)^(?:tidies|(clean|trim|shrink|move|run|shorten)s)\b")


def describes_the_file(clause: str) -> bool:
    """Whether the clause only gives a reason, such as "it is nearly full"."""
    clause = re.sub(r"(?i)(file|\.md)'s\b", r"\1 is", clause)
    is_remark = A_REMARK.starts(_POSSESSIVE.sub("your", clause)) or _SUBJECT.match(clause)
    return bool(is_remark) and FULLNESS.occurs_in(clause) and not NOT_FULL.search(clause)


def parse_tidy(clause: str, before: str, addressee: str) -> ParsedIntent | None:
    """`before` is the preceding text, used to resolve "it" and to find the file's owner."""
    earlier = _POSSESSIVE.search(before)
    if _is_instruction(_POSSESSIVE.sub("your", clause), before):
        owner = _POSSESSIVE.search(clause) or (None if "your" in clause.lower() else earlier)
        is_another = owner and owner[1].casefold() != addressee.casefold()
        return ParsedIntent("tidy", owner[1] if owner and is_another else "")
    for relay in RELAYS:
        found = relay.parse(clause)
        if found and ("order" not in found or _is_relayed_instruction(found["order"], before)):
            name = found["name"]
            if PRONOUN.matches(name):
                subject = earlier or _SUBJECT.match(before)
                name = subject[1] if subject else "nobody"
            if not (NOBODY.matches(name) or PRONOUN.matches(name)):
                return ParsedIntent("tidy", name)
    return None


def _is_relayed_instruction(order: str, before: str) -> bool:
    if (told := WITH_A_REASON.parse(order)) and describes_the_file(
        reason := _THEIRS.sub("your", told["reason"])
    ):
        return not DOUBT.occurs_in(reason) and _is_relayed_instruction(told["order"], reason)
    direct = (_THIRD_PERSON.sub(lambda verb: verb[1] or "tidy", o) for o in without_leads(order))
    return any(
        JUST_TIDY.matches(o) or _is_instruction(_THEIRS.sub("your", o), before) for o in direct
    )


def _is_instruction(clause: str, before: str) -> bool:
    found = TIDY.parse(clause)
    if found is None or not ABOUT_THE_FILE.occurs_in(f"{before} {clause}"):
        return False
    why = found["why"]
    if DOUBT.occurs_in(why) or SECOND_INSTRUCTION.occurs_in(why):
        return False
    # "…so that no rule is lost" is a reason, but "…because I say not to" is ambiguous.
    return not NEGATION.occurs_in(why) or FULLNESS.occurs_in(why) or " lost" in why
