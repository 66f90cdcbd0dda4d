"""Derive a pointer's trigger, and its memory's title, from the file's text.

A trigger is good when the entry itself names a situation or a subject. A heading is too often just
"Notes", so it only gives context to a subject, or is the last resort for a full file.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from thyma.files import phrases
from thyma.files.document import CODE_SPAN, Document
from thyma.files.phrases import (
    first_clause,
    first_sentence,
    plain,
    shorten,
    when_clause,
    word_count,
)
from thyma.files.pointers import TRIGGER_LENGTH
from thyma.files.subjects import (
    COMMON,
    heading_label,
    is_descriptive,
    is_name,
    split_lead,
    subjects_of,
    without_filler,
    word_set,
)
from thyma.files.topics import Topic

TITLE_LENGTH = 100

_ABSOLUTE = re.compile(r"(?i)\b(?:never|must|always|do not|don['\u2019]t)\b|禁止|必须|不要|严禁")
_INSTRUCTION = re.compile(
    r"(?m)(?:^|[.!:*-] |\*\*)(?:Never|Always|Do not|Don't)\b|NEVER|ALWAYS|MUST|DO NOT|禁止|严禁"
    r"|\b(?:[Yy]ou|[Ww]e) (?:must|(?:should )?(?:never|always))"
)
_NOUNS_IN_ING = word_set("string during spring logging tooling routing styling naming coding")
_HOW_TO_APPLY = re.compile(r"(?is)\*\*how to apply:?\*\*:?\s*(.+)")
_PREAMBLE = re.compile(r"(?i)^(?:please|it is \w+ to|(?:make|be) sure to|you (?:must|should)) ")
_ADVICE = re.compile(r"(?i)(?:prefer(?:ring)?|avoid(?:ing)?|embrac(?:e|ing)|favou?r(?:ing)?) (.+)")
# "`a`", "`a` / `b`" or "`a` and `b`", in masked text.
_NAMES = re.compile(r"`x*`(?:(?: ?/ ?|, | and | or )`x*`)*")
_QUESTION_WORDS = "who|what|when|where|why|how|which|is|are|do|does|can|should|will"
_ABOUT_THE_USER = re.compile(
    r"(?i)\W*(?:(?:the )?user (?:is an?|prefers|likes|dislikes|wants)|prefers|dislikes|I prefer) "
)
_DATED = re.compile(r"\W*(\d{4}-\d\d-\d\d)")
_LISTED = 8


@dataclass(frozen=True)
class Wording:
    trigger: str
    title: str
    # The entry itself says when it applies.
    is_explicit: bool = False


def is_absolute(entry: str) -> bool:
    """Whether an entry says never, must or always. In a long one, it must be an instruction."""
    if len(entry) <= 300:
        return bool(_ABSOLUTE.search(entry))
    return bool(_INSTRUCTION.search(entry) or " must " in first_sentence(entry[:300]))


def is_about_the_user(entry: str) -> bool:
    return bool(_ABOUT_THE_USER.match(entry))


class TriggerWriter:
    def __init__(self, document: Document) -> None:
        prose = "\n".join(line for line in document.prose if not line.startswith("#"))
        # A word that is mostly capitalised in mid-sentence is a name, and keeps its capital.
        self._mid_sentence = Counter(re.findall(r"(?<=[a-z,] )[A-Za-z][a-z]+(?![\w./])", prose))
        headings = [block for block in document.blocks if block.kind == "heading"]
        is_titled = len(headings) > 1 and [h for h in headings if h.level == 1] == headings[:1]
        # The file's title applies to every line, so it is useless as context.
        self._title = headings[0].title if is_titled else None
        self._heading_contexts: dict[Sequence[str], str | None] = {}
        # Each pass of the planner groups the same entries anew.
        self._subjects = cache(lambda entry, guess: list(subjects_of(entry, guess=guess)))

    def for_entry(
        self, entry: str, headings: Sequence[str], topic: Topic | None = None
    ) -> Wording | None:
        """A good trigger, if the entry offers one."""
        lead, rest = split_lead(entry)
        title = shorten(lead or first_sentence(rest), TITLE_LENGTH)
        sources = [lead, rest]
        if topic:
            advice = _HOW_TO_APPLY.search(topic.body)
            sources += [
                plain(phrases.first_paragraph(text))
                for text in (topic.description, advice[1] if advice else "")
            ]
        for source in sources:
            if when := when_clause(source):
                subject = lead if lead and not when_clause(lead) else ""
                return Wording(self._with_subject(when, subject, source, topic), title, True)
        trigger = self._from_topic(lead, topic) if topic else self._from_lead(lead, headings)
        if not (trigger or lead) and entry.startswith(("- `", "* `", "+ `")):
            trigger = self._from_claim(first_clause(rest))
        return Wording(trigger, title) if trigger else None

    def for_group(
        self, headings: Sequence[str], entries: Sequence[str], *, is_whole: bool, is_standing: bool
    ) -> Wording:
        """The wording of one pointer for several entries or subsections."""
        label = heading_label(headings[-1]) if headings else ""
        context = self._heading_context(headings)
        heading_suffices = is_whole and is_descriptive(label) and context is not None
        days = sorted(dated[1] for entry in entries if (dated := _DATED.match(entry)))
        if len(days) == len(entries) and len(set(days)) > 1:
            span = f"{days[0]} to {days[-1]}"
            title = shorten(f"{span}: {label}" if label else span, TITLE_LENGTH)
            return Wording(shorten(f"When looking back at {title}"), title)
        if context is None:
            prefix = "Before any task, for rules on " if is_standing else "When working on "
        else:
            context = shorten(context, TRIGGER_LENGTH if heading_suffices else 70)
            prefix = f"{context}: "
        listing = self._listing(entries, prefix, guess=not heading_suffices)
        if listing is None and context is None:
            start = first_sentence(plain(phrases.first_paragraph(entries[0].lstrip("#`~| "))))
            listing = shorten(start, 60) or "this project"
        title = label if heading_suffices else ": ".join(filter(None, (label, listing)))
        trigger = prefix + listing if listing else context or ""
        return Wording(trigger, shorten(title or trigger, TITLE_LENGTH))

    def _with_subject(self, when: str, lead: str, source: str, topic: Topic | None) -> str:
        """Add the subject to a vague clause, such as "before committing", that fits many rules."""
        is_bare = word_count(when) < 3 or re.search(r"(?i)ing (?:any )?(?:code|changes)$", when)
        if not (topic or is_bare):
            return when
        rest = re.sub(rf"(?i)\s*{re.escape(when)}[,:]?", "", first_sentence(source)).strip()
        subject = lead or ("" if topic else first_clause(_PREAMBLE.sub("", rest)))
        both = f"{when}: {self._in_sentence(subject)}"
        return shorten(both) if subject and len(when) < TRIGGER_LENGTH / 2 else when

    def _from_topic(self, lead: str, topic: Topic) -> str | None:
        detail = first_clause(plain(topic.description[:300]))
        if lead and detail and word_count(lead) < 3:
            return shorten(f"{self._when_phrase(lead)}: {self._in_sentence(detail)}")
        return shorten(self._when_phrase(lead or detail)) if lead or detail else None

    def _from_lead(self, lead: str, headings: Sequence[str]) -> str | None:
        if (
            not lead
            or _INSTRUCTION.search(lead)
            or re.match(r"(?i)no\b|why\b|this|that|these|\w+ \w$", lead)
        ):
            return None
        context = self._heading_context(headings)
        if (
            _starts_with_gerund(lead)
            or lead.endswith("?")
            or (context and lead.lower() in context.lower())
        ):
            return shorten(self._when_phrase(lead))
        code = CODE_SPAN.search(lead)
        # If both do not fit, an identifier is better context than the heading.
        if context and not (code and len(context + lead) > TRIGGER_LENGTH):
            context = context if len(context) <= 60 else shorten(first_clause(context), 60)
            return shorten(f"{context}: {self._in_sentence(lead)}")
        if is_name(lead) and not _is_instruction(lead):
            return shorten(self._when_phrase(lead))
        return self._from_claim(lead) if code else None

    def _from_claim(self, claim: str) -> str | None:
        """A statement about an identifier applies when that identifier is used."""
        names = _NAMES.search(phrases.masked(claim, asides=False))
        if names is None:
            return None
        when = f"When using {claim[names.start() : names.end()]}"
        rest = phrases.without_asides(claim[names.end() :]).strip()
        if not rest and names.start() == 0:
            both = when
        elif names.start() > 0:
            both = f"{when}: {self._in_sentence(claim)}"
        elif re.match(
            r"(?:is|are|has|have|can|must|always|never|\w+s (?:an?|the|that|on|to)) ", rest
        ):
            both = f"{when}, which {rest}"
        else:
            both = f"{when}: {rest}"
        return shorten(both)

    def _heading_context(self, headings: Sequence[str]) -> str | None:
        """The "when" phrase for the nearest descriptive heading."""
        if headings not in self._heading_contexts:
            labels = [heading_label(heading) for heading in headings if heading != self._title]
            self._heading_contexts[headings] = self._nearest(
                [each for each in labels if is_descriptive(each)]
            )
        return self._heading_contexts[headings]

    def _nearest(self, labels: list[str]) -> str | None:
        if not labels:
            return None
        label = labels[-1]
        if when := when_clause(label):
            return when
        # A heading that is itself a rule takes its "when" from the heading above.
        is_rule = (
            _is_instruction(label) or _ABSOLUTE.match(label) or label.lower().startswith("no ")
        )
        if is_rule and (above := self._nearest(labels[:-1])):
            return f"{above}: {self._in_sentence(label)}"
        return self._when_phrase(label)

    def _when_phrase(self, subject: str) -> str:
        """Turn a subject into a "when" phrase."""
        subject = without_filler(subject)
        if re.search("[\u4e00-\u9fff]", subject) and not re.search("[\u3040-\u30ff]", subject):
            return subject if subject.endswith("时") else f"涉及{subject}时"
        if subject.endswith("?"):
            is_question = re.match(rf"(?i)(?:{_QUESTION_WORDS})\b", subject)
            return (
                f"When you wonder: {subject}"
                if is_question
                else f"If {self._in_sentence(subject[:-1])}"
            )
        if advice := _ADVICE.match(subject):
            choice = re.sub(r" over ", " or ", advice[1])
            return f"When {'working with' if choice == advice[1] else 'choosing'} {choice}"
        if _starts_with_gerund(subject):
            # For "Sharing a value is unsupported", keep only "sharing a value".
            if verdict := re.search(r"(?<=\S) is (?!\w+ing\b)", phrases.masked(subject)):
                is_nested = re.search(r" (?:that|which|what|when|if)\b", subject[: verdict.start()])
                subject = subject if is_nested else subject[: verdict.start()]
            return f"When {subject.lower() if subject.isupper() else _lower_first(subject)}"
        if re.match(r"(?i)(?:what|where|how|which|whether|when to) ", subject):
            return f"When deciding {_lower_first(subject)}"
        if _ABSOLUTE.match(subject) or subject.lower().startswith("no "):
            return f"At all times: {_lower_first(subject)}"
        if re.match(
            r"(?:\S+ ){1,4}(?:is|are|needs|must|\w+s (?:all|every|no)) ", phrases.masked(subject)
        ):
            return f"When it matters that {self._in_sentence(subject)}"
        if _is_instruction(subject):
            return f"Before you {_lower_first(subject)}"
        return f"When working {'with' if subject[0] == '`' else 'on'} {self._in_sentence(subject)}"

    def _in_sentence(self, phrase: str) -> str:
        """Lower-case a phrase for use in mid-sentence, unless it is a name or in Title Case."""
        first = re.match(
            r"(?:[A-Z][a-z]+|A(?= ))(?![\w./])(?!(?:,? (?:\W |and |for )?|-)[A-Z]| \d)", phrase
        )
        if first is None:
            return phrase
        word = first[0]
        is_proper = self._mid_sentence[word] > self._mid_sentence[word.lower()]
        return phrase if is_proper and word.lower() not in COMMON else _lower_first(phrase)

    def _listing(self, entries: Sequence[str], prefix: str, *, guess: bool) -> str | None:
        """As many of the entries' subjects as fit, sampled evenly across the group."""
        sample = entries[:: -(-len(entries) // _LISTED)]
        found = [self._subjects(entry, guess) for entry in sample]
        rounds = 1 if len(sample) > 2 else 3
        seen = set(re.findall(r"\w+", prefix.lower())) | COMMON
        room = TRIGGER_LENGTH - len(prefix) - len(", etc.")
        listed: list[str] = []
        for subjects in chain.from_iterable([found] * rounds):
            for subject in subjects:
                words = set(re.findall(r"\w+", subject.lower()))
                if words - seen and len(", ".join([*listed, subject])) <= room:
                    listed.append(self._in_sentence(subject))
                    seen |= words
                    break
        if not listed:
            return None
        return ", ".join(listed) + (", etc." if len(listed) < len(entries) else "")


def _lower_first(phrase: str) -> str:
    return phrase[0].lower() + phrase[1:]


def _is_instruction(phrase: str) -> bool:
    """True of "Use the cache", but not of "Build commands"."""
    takes_object = re.match(r"\S+ (?:an?|the|all|every|only|against|not|your|with|`)", phrase)
    is_no_noun = re.match(r"(?i)(?:use|keep|ensure|follow|put|verify) ", phrase)
    return phrases.is_command(phrase) and any((takes_object, is_no_noun, _ABSOLUTE.match(phrase)))


def _starts_with_gerund(phrase: str) -> bool:
    """True of "Adding a benchmark" and "Writing tests", but not of "Testing strategy"."""
    match = re.match(r"([a-z]{2,}ing) (.+)", phrase.lower())
    if match is None or match[1] in _NOUNS_IN_ING or match[1].endswith("thing"):
        return False
    if re.match(r"(?:an?|the|new|with|to|for|in|on|from|code)\b|`", match[2]):
        return True
    last = match[2].split()[-1]
    return last.endswith("s") and last not in COMMON and " and " not in phrase
