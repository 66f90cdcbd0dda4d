"""Extracting the subject of an entry or heading from its text."""

import re
from collections.abc import Iterator

from thyma.files import phrases
from thyma.files.document import CODE_SPAN
from thyma.files.phrases import first_clause, first_sentence, plain, word_count

_SUBJECT_LENGTH = 40


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that label a text without saying what it is about.
_GENERIC = word_set(
    """a about acceptable additional advanced advisory agent agents ai always and apply assistant
    background bad basic basics best bug case cause caution caveat caveats claude code common
    context convention conventions copilot core correct critical current decision decisions
    description detail details directives do don't e.g essential example examples exception fact
    facts faq feedback fix for gemini general goal good gotcha gotchas guidance guide guideline
    guidelines guiding hint how impact important in index info information insight insights
    instruction instructions introduction issue issues it item items key known learned learning
    learnings lesson lessons list major mandatory matters means memories memory minor misc
    milestone version dos don'ts also added fixed resolved update updated
    miscellaneous more must nb never new note notes objective objectives of other overview pattern
    patterns pitfall pitfalls practice practices preferences primary principle principles problem
    project purpose quick rationale reason recent recommended reference remember reminder repo
    repository required requirement requirements result role root rule rules scope section solution
    specific standards status step stuff summary the things this tip tips to todo topic topics
    usage use user warning what why they exist open wrong 注意 说明 备注 其他 规则 重要"""
)
COMMON = _GENERIC | word_set(
    """after all also any are because been before being both but can does done each every first
    from has have here instead into its just like make many may most need needs not one only over
    same see should some such than that their them then there these they those three two under
    used uses using very was were when where which while will with without would you your"""
)
_LEAD = re.compile(r"(\*\*|__)(.{2,300}?)\1|\[([^\]]{2,200})\]\([^)]*\)(?= ?[-:\u2013\u2014]|$)")
_LABEL = re.compile(r"([^:\uff1a.,;]{2,60}?)(?:: |\uff1a| [\u2013\u2014] )")
_TAG = re.compile(
    r"(?:(?i:step|phase) \d+[.:]|\d+(?:\.\d+)*[.)]|\d\.\d(?= \D)|Q:) +|([A-Z][A-Za-z]+)(?::| -) +"
)

_FILLER = re.compile(
    r"(?i)^general |(?:铁律|规则|规范)$|(?<!and)(?<!&)(?<!of)(?<!the) (?:best practices|conventions"
    r"|facts|gotchas?|guidelines|issues|notes|pattern|requirements|rules|tips)$"
)


def is_generic(label: str) -> bool:
    words = re.findall(r"[^\W\d][\w.']*\w", phrases.without_asides(f" {label}").lower())
    return all(word in _GENERIC or re.fullmatch(r"[vq][\d.]+", word) for word in words)


def without_filler(subject: str) -> str:
    """Drop a generic word: "Nav Button Pattern" becomes "Nav Button"."""
    bare = _FILLER.sub("", subject)
    return subject if is_generic(bare) else bare


def is_descriptive(heading: str) -> bool:
    is_title = re.search(r"(?i)\.md\b|memory$|instructions|\bagents? (?:guide|rules)", heading)
    is_about_itself = re.match(r"(?i)(?:rules|things|lessons) (?:the|that|we|you|to) ", heading)
    return not (is_title or is_about_itself or is_generic(heading))


def heading_label(heading: str) -> str:
    return phrases.without_asides(_untagged(plain(heading[:300])))


def _untagged(label: str) -> str:
    """Strip a prefix such as "Step 2:" or "WARNING:", and trailing punctuation."""
    tag = _TAG.match(label)
    if tag and is_generic(tag[1] or ""):
        label = label[tag.end() :]
    return label.rstrip(":.\uff1a。 ")


def split_lead(entry: str) -> tuple[str, str]:
    """Split an entry into its bold, linked or labelled lead-in and the rest. "Note:" is skipped."""
    text = phrases.first_paragraph(entry)
    while True:
        mask = phrases.masked(text, asides=False)
        if lead := _LEAD.match(mask):
            label = plain(text[slice(*lead.span(lead.lastindex or 0))])
        elif (lead := _LABEL.match(phrases.masked(text))) and _is_label(plain(lead[1])):
            label = plain(text[: lead.end(1)])
        else:
            return "", plain(text)
        rest = text[lead.end() :]
        continues = (
            lead[1] in ("**", "__") and label[-1:] not in ":.?" and re.match(r",| \w| `", rest)
        )
        # Bold for emphasis, as in "**Never** commit…", is only the start of the lead-in.
        if continues and (phrases.is_command(label) or phrases.opens_clause(label)):
            return first_clause(plain(text)), plain(text)
        text = rest.lstrip(" :.-\u2013\u2014\uff1a")
        if not is_generic(label):
            return _untagged(label), plain(text)


def is_name(label: str) -> bool:
    """Whether a label is a short name, and not a sentence. Up to two words always are a name."""
    return word_count(label) <= 2 or (word_count(label) <= 5 and not phrases.is_statement(label))


def _is_label(words: str) -> bool:
    return is_name(words) and not phrases.is_command(words)


def subjects_of(entry: str, *, guess: bool) -> Iterator[str]:
    """Short names for an entry, best first. With `guess`, also words picked from its prose."""
    if entry.startswith("#"):
        lead, rest = heading_label(entry.lstrip("# ")), ""
    elif entry.startswith(("```", "~~~")):
        return
    elif entry.startswith("|"):
        yield from _row_names(entry)
        return
    else:
        lead, rest = split_lead(entry)
    sentence = f"{lead}, {first_sentence(rest)}"
    found = [phrases.without_asides(lead)] if lead and _is_label(lead) else []
    found += [span[0] for span in CODE_SPAN.finditer(sentence)]
    found += _noun_runs(sentence) if guess else []
    yield from (subject for subject in found if len(subject) <= _SUBJECT_LENGTH)


def _row_names(table: str) -> list[str]:
    """The first cell with words in it, of each of the first rows."""
    rows = [map(plain, row[:300].split("|")) for row in table.split("\n", 12)[2:12]]
    names = [next((cell for cell in row if not is_generic(cell)), "") for row in rows]
    return [name for name in names if 0 < len(name) <= _SUBJECT_LENGTH]


def _noun_runs(sentence: str) -> list[str]:
    """Runs of two or three uncommon words, then single ones."""
    runs: list[list[str]] = [[]]
    prose = re.sub(r"`x*`|\(x*\)", ",", phrases.masked(sentence))
    for word in re.findall(r"\w[\w./-]*\w|\S", prose):
        is_common = len(word) < 3 or word.lower() in COMMON or phrases.is_command(word)
        if not is_common and not word.endswith(("ly", "ed")) and re.search(r"[^\W\d]", word):
            runs[-1].append(word[:20])
        elif runs[-1]:
            runs.append([])
    return [" ".join(run[:3]) for run in sorted(filter(None, runs), key=lambda run: len(run) < 2)]
