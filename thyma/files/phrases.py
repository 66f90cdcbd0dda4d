"""Text heuristics for finding the clause that says when a rule applies."""

import re
from itertools import pairwise

from thyma.files.document import CODE_SPAN
from thyma.files.pointers import MARKER, TRIGGER_LENGTH

_OPENING_LENGTH = 700
_VERBS = (
    "add|apply|ask|avoid|be|build|bump|call|check|confirm|consider|create|declare|define|delete|"
    "document|edit|ensure|fix|follow|give|implement|include|install|keep|leave|look|make|mark|"
    "pass|pin|prefer|put|read|regenerate|remember|remove|replace|rerun|re-run|restart|return|"
    "review|run|see|set|start|stop|take|tell|test|treat|try|update|use|validate|verify|wait|"
    "wrap|write"
)
_ABSOLUTES = r"always|never|do not|don['\u2019]t"
_COMMAND = re.compile(rf"(?i)(?:{_ABSOLUTES}|only|please|you|we|{_VERBS})\b(?![-/])")
_FINITE = re.compile(
    r"(?i)\b(?:is|are|was|were|has|have|does|do|can|cannot|must|should|may|will|never|always|not|"
    r"needs|requires|uses|means|stays?|lives?|goes|comes|owns|wins)\b|n['\u2019]t\b"
    r"|\w(?<!s)s (?:an?|the|no|only|every|its|nothing)\b|^`x+` \w+(?<!s)s\b"
)
_OPENERS = (
    r"when(?:ever)?|before|after|if|while(?= \w+ing\b)|once|during|(?:any|each|every) ?time|"
    r"prior to|upon|wenn|bevor|beim?|vor|falls|nach|avant|après|quand|lorsque|si|antes|"
    r"después|cuando|quando|перед|после|когда|если|при"
)
_OPENING_CLAUSE = re.compile(rf"(?i)(?:{_OPENERS})\b(?![-/']| to | upon )")
# "To add a queue" says when. "To keep the code clean" is a reason, and always applies.
_REASONS = "avoid|enhance|ensure|further|help|improve|keep|maintain|minimi[sz]e|prevent|reduce"
_PURPOSE = re.compile(
    rf"(?i)to (?!(?:{_REASONS})\b)(?=\w)|(?:for|on) (?:any|every|each|all|new)\b|for (?=\w+ing\b)"
)
_INNER_CLAUSE = re.compile(r"(?i)(?<=\s)(?:when(?:ever)?|before|after|while|(?:any|every) time) ")
_EXPLANATION = re.compile(r"(?i) (?:because|since|otherwise|which)\b|, (?:so|as|or else) |[;:] ")
_PAST_EVENT = re.compile(
    r"(?i)(?:we|you) (?:\w+(?<!e)ed|got|had|were|did|lost|found|saw|ran|broke)\b"
)
_OWN_ACTION = re.compile(r"(?i)\w+ (?:time )?(?:you\b|(?!\w*thing|string|being)\w{2,}ing\b)")
_CJK_CLAUSE = re.compile(
    r"[^\uff0c。\uff1a,:\uff1b、]{3,40}?(?:时|時|之前|之后|前|后|後|とき|場合|際|때|전에)[はに]?"
    r"(?=[\uff0c,、\uff1a]|必须|务必|请|先|需|要|应)|(?:如果|若)[^\uff0c。,]{3,40}(?=[\uff0c,])"
)
_CLAUSE_BREAK = re.compile(
    r"""[,;:!?](?=[\s"]|$)|\.(?=\s|$)|\s(?:[\u2013→]|--?|->)\s|[\u2014。\uff0c\uff1b\uff1a]"""
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?](?=\s|$)|[。\uff01]")
_ASIDE = re.compile(r"(?i)especially|such as|including|e\.g|for example")
_MAIN_CLAUSE = re.compile(
    rf"(?i) (?:{_ABSOLUTES}|then|make sure|please|(?:you|we) (?:must|should|need)|because|so that"
    r"|so|since|but|rather than|instead of|to (?:avoid|ensure|prevent|catch|keep|verify)"
    r"|(?<!\bto )(?<!\byou )(?<!\bthe )(?<!\ba )(?<!\bor )(?<!\band )(?:run|use) (?=the|`))\b"
)
_VAGUE = re.compile(
    r"(?i)\b(?:it|its|this|that|these|those|they|them|so|one|both|either|possible|needed|"
    r"necessary|applicable|appropriate|doubt|unsure|done|finished|proceeding|continuing)\b"
)
_QUOTED = re.compile(r'["\u201c][^"\u201d]*["\u201d]?')
# A clause that depends on an earlier sentence, or that applies to every task.
_NOT_A_TRIGGER = re.compile(
    r"(?i)^\w+ (?:its?|they|their|not|you are an?)\b|(?:to|in|on|with) th(?:is|e) (?:\S+ ){0,4}"
    r"(?:codebase|repo|repository|project)$"
)
_TRAILING_FILLER = re.compile(
    r"(?i)(?:\s+(?:an?|the|and|or|of|to|in|on|for|with|by|at|from|that|is|are|as|[&+/])|[\s,;:.])+$"
)
CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")


def first_paragraph(entry: str) -> str:
    """An entry's first paragraph on one line, without its list marker, quote marks or links."""
    lines: list[str] = []
    for line in entry[:_OPENING_LENGTH].replace("\xa0", " ").split("\n"):
        line = line.lstrip("> \t")
        marker = MARKER.match(line)
        if lines and (marker or not line or line.startswith(("```", "~~~", "|"))):
            break
        lines.append(line[marker.end() :] if marker else line)
    text = re.sub(r"^\[(?:[ xX]|![A-Z]+)\]\s*", "", " ".join(" ".join(lines).split()))
    return re.sub(r"^[^\w`*\[\"'(@./<$~-]+", "", text)


def masked(text: str, *, asides: bool = True) -> str:
    """Blank out code and parentheses, keeping the length, so that their punctuation is ignored."""
    text = CODE_SPAN.sub(lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)
    if not asides:
        return text
    return re.sub(r"\([^()]*\)", lambda aside: f"({'x' * (len(aside[0]) - 2)})", text)


def plain(text: str) -> str:
    """Strip emphasis and links. Code keeps its backticks, and @words and tags get them."""
    spans: list[str] = []

    def hide(span: re.Match[str]) -> str:
        spans.append(span[0])
        return "\0"

    text = CODE_SPAN.sub(hide, text.replace("\0", ""))
    text = re.sub(r"!?\[([^\]]*)\]\([^)\0]*\)", r"\1", text)
    text = re.sub(r"\*\*|(?<!\w)(?:__?|\*)(?=[\w\0])|(?<=[\w\0.])(?:__?|\*)(?!\w)|`", "", text)
    text = re.sub(r"(?<!\w)(@[\w./-]*\w|<[^<>\0]*>)", r"`\1`", text.replace("<!--", ""))
    text = re.sub(r"^[^\w`\0\"'(./$~-]+", "", text)
    restored = iter(spans)
    return " ".join(re.sub("\0", lambda _: next(restored), text).split())


def without_asides(text: str) -> str:
    for aside in reversed(list(re.finditer(r" \(x*\)", masked(text)))):
        text = text[: aside.start()] + text[aside.end() :]
    return text


def first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(masked(text))
    return text[: end.start()] if end else text


def first_clause(text: str) -> str:
    boundary = _CLAUSE_BREAK.search(masked(text))
    return text[: boundary.start()].strip() if boundary else text


def word_count(text: str) -> int:
    """The number of words, where two CJK characters count as one."""
    return len(masked(text).split()) + len(CJK.findall(text)) // 2


def is_command(text: str) -> bool:
    return bool(_COMMAND.match(text))


def opens_clause(text: str) -> bool:
    return bool(_OPENING_CLAUSE.match(text))


def is_statement(text: str) -> bool:
    return bool(_FINITE.search(masked(text))) or word_count(text) > 8


def shorten(text: str, length: int = TRIGGER_LENGTH) -> str:
    """Drop asides, then the last clauses or words. Never cuts inside code."""
    if len(text) > length:
        text = without_asides(text)
    if len(text) <= length:
        return text
    mask = masked(text)[:length]
    boundaries = [
        boundary.start()
        for boundary in _CLAUSE_BREAK.finditer(mask)
        if boundary.start() > length * 0.6
    ]
    if boundaries:
        return text[: boundaries[-1]].rstrip()
    space = mask.rfind(" ", length // 3, length - 1)
    kept = text[:space] if space > 0 else text[: length - 1].replace("`", "").replace("@", "")
    return _TRAILING_FILLER.sub("", kept) + "…"


def when_clause(text: str) -> str | None:
    """The clause of the first sentence that says when: "Before merging scheduler changes"."""
    sentence = first_sentence(text)
    mask = masked(sentence)
    if CJK.search(mask) and (clause := _CJK_CLAUSE.match(mask)):
        return sentence[: clause.end()]
    if _OPENING_CLAUSE.match(mask):
        return _clause(sentence)
    if _PURPOSE.match(mask) and _CLAUSE_BREAK.search(mask) and (purpose := _clause(sentence)):
        return re.sub(r"(?i)^to ", "When you need to ", purpose)
    if _PAST_EVENT.match(mask):  # It describes a past event.
        return None
    # In a description, "when" says what the code does. In an instruction, it says when it applies.
    is_instruction = is_command(sentence) or re.search(r"(?i)\b(?:must|should)\b", mask)
    # What follows "because" explains the instruction, and does not limit it.
    explanation = _EXPLANATION.search(mask)
    for inner in _INNER_CLAUSE.finditer(mask, 0, explanation.start() if explanation else len(mask)):
        rest = sentence[inner.start() :]
        is_early = _CLAUSE_BREAK.search(mask, 0, inner.start()) is None or is_command(sentence)
        if is_instruction and is_early and (is_command(sentence) or _OWN_ACTION.match(rest)):
            return _clause(rest)
    return None


def _clause(text: str) -> str | None:
    mask = masked(text)
    end = _clause_end(mask)
    third_word = re.match(r"\S+ \S+", mask)
    if third_word and (main := _MAIN_CLAUSE.search(mask, third_word.end(), end)):
        end = main.start()
    clause = without_asides(text[:end]).strip()
    words = word_count(clause)
    is_vague = words < 7 and _VAGUE.search(_QUOTED.sub("", masked(clause)))
    if words < 2 or is_vague or _NOT_A_TRIGGER.search(clause):
        return None
    if words == 2 and not re.search(r"ing$|`$|s$", clause):
        return None
    if clause.count('"') % 2:
        clause += '"'
    return shorten(clause[0].upper() + clause[1:])


def _clause_end(mask: str) -> int:
    """The first clause break, skipping commas inside a list: "When editing A, B or C, run…"."""
    boundaries = [*(boundary.start() for boundary in _CLAUSE_BREAK.finditer(mask)), len(mask)]
    for start, end in pairwise(boundaries):
        part = mask[start + 1 : end].strip()
        if mask[start] != "," or _ASIDE.match(part) or is_command(part) or _FINITE.search(part):
            break
        is_last_item = re.match(r"(?:\S+ ){0,3}(?:or|and) ", part)
        ends_sentence = end == len(mask) and start != boundaries[0] and word_count(part) <= 5
        if is_last_item and (mask[end : end + 1] in (",", ":") or ends_sentence):
            return end
        if word_count(part) > 3:
            break
    return boundaries[0]
