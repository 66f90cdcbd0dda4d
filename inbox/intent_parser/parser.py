"""Find the clause that makes a request, and check that the rest does not qualify or retract it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from inbox.intent_parser.grammar import Phrase
from inbox.intent_parser.memories import ID, ONLY_SHOW, WE_SAVED, parse_find, parse_open
from inbox.intent_parser.result import ParsedIntent
from inbox.intent_parser.tidy import TELL_IT, describes_the_file, parse_tidy
from inbox.intent_parser.words import DOUBT, LEADS, NEGATION, without_leads

# A longer message is unlikely to be only a request. The limits also bound the parsing time.
MAX_MESSAGE_LENGTH = 500
MAX_SENTENCES = 8
MAX_CLAUSE_BREAKS = 4

_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "`*\u200b\ufeff")
_QUOTED_OR_STRUCK = re.compile(r"^\s*(?:>|```)|~~", re.MULTILINE)
_SMILEY = re.compile(r"[\U0001f64f\U0001f642\U0001f60a\U0001f44d\U0001f9f9\ufe0f]|(?<!\S):-?\)")
_WRAPPED_ID = re.compile(rf"""["'<(\[]({ID})["'>)\]]""", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"(?<=[\n.?!])\s*(?i:thanks|thank you|cheers|best|(?:best |kind )?regards)"
    r"(?:[,!.]?\s*\n|, )[ -]*([A-Z][\w.-]*(?: [A-Z][\w.-]*)?)\s*$"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\s-{1,2}\s|[\u2013\u2014\n]")
_CLAUSE_BREAK = re.compile(r"[,:] | (?=so |please )", re.IGNORECASE)
# A question counts as a request only in these forms. "Tidy your memory file?" does not.
_POLITE = Phrase("(can | could | would | will | are) (you | u) | mind | any chance | please | pls")
_FULL_STOPS = ".!?; "


def parse_intent(text: str, *, addressee: str) -> ParsedIntent | None:
    if len(text) > MAX_MESSAGE_LENGTH or _QUOTED_OR_STRUCK.search(text):
        return None
    sentences = [
        _without_name(" ".join(words), addressee)
        for sentence in _SENTENCE_END.split(_normalise(text))
        if (words := sentence.split())
    ]
    if len(sentences) > MAX_SENTENCES:
        return None
    for index, sentence in enumerate(sentences):
        for opening, clause, closing in _clause_splits(sentence.rstrip(_FULL_STOPS)):
            before = [*sentences[:index], opening]
            if parsed := _parse_clause(clause, before, addressee):
                if parsed.intent == "tidy" and "?" in sentence and not _POLITE.occurs_in(sentence):
                    return None
                after = [closing, *sentences[index + 1 :]]
                return _in_context(parsed, clause, before, after, addressee)
    return None


def _normalise(text: str) -> str:
    """Strip typography, emoticons, brackets around IDs, and a closing signature."""
    plain = _SMILEY.sub("", unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS))
    plain = _WRAPPED_ID.sub(r"\1", plain).replace(" & ", " and ")
    signed = _SIGN_OFF.search(plain)
    if signed and not (DOUBT.occurs_in(signed[1]) or NEGATION.occurs_in(signed[1])):
        return plain[: signed.start()]
    return plain


def _parse_clause(clause: str, before: list[str], addressee: str) -> ParsedIntent | None:
    said = " ".join(before).strip()
    return parse_open(clause) or parse_find(clause, said) or parse_tidy(clause, said, addressee)


def _without_name(sentence: str, addressee: str) -> str:
    """Drop the "Hey lead," of a sentence, or its ", lead"."""
    name = rf"@?(?:{re.escape(addressee)}|coordinator|thyma)"
    greeting = rf"(?:hey|hi|hello|ok|thanks),? {name}[,:!.]?"
    call = rf"{name}[,:!]|@{name}|{name}(?= please| can you| could you)"
    return re.sub(rf"(?i)^(?:{greeting}|{call})(?: |$)|, {name}(?=[.!?]*$)", "", sentence)


def _clause_splits(sentence: str) -> Iterator[tuple[str, str, str]]:
    """Yield each split of the sentence into (opening, clause, closing), longest clause first."""
    breaks = list(_CLAUSE_BREAK.finditer(sentence))[:MAX_CLAUSE_BREAKS]
    for start in (0, *(clause_break.end() for clause_break in breaks)):
        for end in (len(sentence), *(clause_break.start() for clause_break in reversed(breaks))):
            for clause in without_leads(sentence[start:end]) if start < end else ():
                yield sentence[:start].strip(",: "), clause, sentence[end:].strip(",: ")


def _in_context(
    parsed: ParsedIntent, clause: str, before: list[str], after: list[str], addressee: str
) -> ParsedIntent | None:
    """Check the text around the request.

    Unrelated statements may precede it. Anything after it could retract it, so it must be harmless.
    """
    if not all(_is_harmless(each, parsed, addressee) for each in (before[-1], *after)):
        return None
    statements = {
        n: each for n, each in enumerate(before) if not _is_harmless(each, parsed, addressee)
    }
    if not statements:
        return parsed
    if any(
        DOUBT.occurs_in(s) or NEGATION.occurs_in(s) or s[-1] in ":?" for s in statements.values()
    ):
        return None
    # After an unrelated statement "it" is ambiguous, so the request must parse without that text.
    standalone = _parse_clause(clause, before[max(statements) + 1 :], addressee)
    return replace(standalone, is_whole_message=False) if standalone else None


def _is_harmless(sentence: str, parsed: ParsedIntent, addressee: str) -> bool:
    """Whether the sentence is only politeness, a reason for the request, or a repetition of it."""
    words = sentence.rstrip(_FULL_STOPS)
    if LEADS.matches(words):
        return True
    clauses = without_leads(words)
    if parsed.intent != "tidy":
        topics = [said["topic"] for said in map(WE_SAVED.parse, clauses) if said]
        return parsed.topic in topics or any(map(ONLY_SHOW.matches, clauses))
    for clause in clauses:
        if again := parse_tidy(clause, "memory file", addressee):
            return again.target in ("", parsed.target)
    if parsed.target and any(map(TELL_IT.matches, clauses)):
        return True
    reasons = [clause for clause in clauses if not DOUBT.occurs_in(clause)]
    return "?" not in sentence and any(map(describes_the_file, reasons))
