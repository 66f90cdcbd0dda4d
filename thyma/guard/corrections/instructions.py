"""Finding "use X", "don't use Y" and "X instead of Y" in a sentence.

This only finds the terms. `thyma.guard.corrections.prompts` decides how long an instruction holds.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from thyma.guard.corrections.prose import Prose
from thyma.shared.guard.corrections import ACTIONS, TERM_LENGTH, is_action
from thyma.shared.guard.tools import TOOLS, are_alternatives
from thyma.shared.text.redaction import redact

# Words that end a term.
_STOP = (
    "instead|rather|than|not|never|over|for|in|on|at|here|there|from|when|whenever|where|because|"
    "since|so|and|n?or|but|as|to|please|pls|ever|again|anymore|any|always|now|going|every|"
    "everywhere|with|without|unless|except|outside|inside|within|until|while|yet|today|if|which|"
    "that|this|these|those|them|it|it's|its|is|are|was|use|we|i|i'll|you|thanks|thx|ok|okay|"
    "across|against|via|through|directly|only|too|anywhere|by|then|under|before|after|during|a|an|"
    "the|of|my|your|manually|yourself|anything|something|don't|dont|will|can|should|either"
)
_WORD = rf"(?!(?:{_STOP})(?![\w./=-]*[\w=]|-))(?!-+ )[^ ,;!?()]*[^ ,;:.!?()](?:\(\))?"
_ARTICLE = "(?:(?:the|an?|our) )?"
_TERM = rf"{_WORD}(?: {_WORD}){{0,5}}(?![^ ,;:.!?()]|[.:]\w)"
_OR = "(?:,? n?or (?:use |run )?|, )"
_TERMS = rf"{_ARTICLE}{_TERM}(?:(?:, {_TERM}){{0,5}}(?:,? n?or (?:use |run )?{_TERM}){{1,5}})?"

# Words that may precede an instruction's verb without changing its meaning.
POLITENESS = (
    "no|nope|wrong|please|pls|plz|just|also|and|but|so|oh|ok|okay|hey|btw|actually|again|ugh|"
    "remember(?: to| that)?|(?:make|be) sure(?: to)?|let's|claude|codex|gemini|copilot|"
    "(?:can|could|would|will) you|i(?:'ve)? (?:already |just )?(?:told you|said)(?: to)?|"
    "i(?:'d| would)? (?:want|need|like) you to|i(?= prefer)|(?:we|you)(?: should| must)?|"
    "from now on|going forward"
)
_LEAD = rf"(?:(?:{POLITENESS}|always|only|(?:in|for|on)(?: \w+){{1,3}}) ){{0,6}}?"
_CLAUSE_START = r"(?:^|(?<=[,;:] )|(?<=\()|(?<= - )|(?<=\band )|(?<=\bbut )|(?<=\bso ))"
_NEGATION = (
    "never(?! ?mind)(?:,? ever)?|(?:don'?t|do not|(?:must|should)(?: not|n't))(?: ever)?|"
    "stop(?= \\w+ing)|quit(?= \\w+ing)|avoid|no more"
)
_VERB = "us(?:e|ing)|run(?:ning)?|call(?:ing)?|import(?:ing)?|execute|pass"
_CHOICE = (
    r"(?:run|install|build|test|format|lint)(?: \w+)? with|use|run|prefer|say|go with|"
    "stick (?:to|with)|switch to|be using|we(?:'re| are) (?:on|using)|"
    r"(?:this|the|our) (?:repo|repository|project|codebase|team) (?:uses|is on)"
)
_MENTION = re.compile(
    rf"(?i){_CLAUSE_START}(?P<lead>{_LEAD})(?:"
    rf"(?P<negation>{_NEGATION}) (?:(?P<action>(?:{ACTIONS})\b"
    rf"(?: (?:directly |straight )?(?:(?:to|on|into|with|the) )*{_TERM})?)"
    rf"|(?:(?P<verb>{_VERB}) )?(?P<rejected>{_TERMS}))"
    rf"|(?P<choice>{_CHOICE}) {_ARTICLE}(?P<chosen>{_TERM}))"
    rf"|\b(?P<contrast>instead of|rather than|in place of|not|over)"
    rf" (?:using |running )?(?P<contrasted>{_TERMS})"
)
_ALWAYS = re.compile(r"(?i)\b(?:always|n?ever)\b")
_BARE_CHOICE = re.compile(rf"(?i)(?:^|[,;:-] )(?:it's )?(?P<chosen>{_WORD}),? $")


@dataclass
class Instruction:
    wrong: list[str]
    right: str | None
    verb: str
    # The character ranges that it covers, by sentence number.
    spans: dict[int, list[range]] = field(default_factory=dict)
    # True for "never use X". False for a bare "instead of X", which needs a chosen term beside it.
    is_complete: bool = True
    # Whether its own clause says "always" or "never". "It never works, use X" does not.
    is_always: bool = False

    @property
    def terms(self) -> list[str]:
        return [*self.wrong, self.right] if self.right else self.wrong

    @property
    def swaps_alternatives(self) -> bool:
        right = program_of(self.right or "")
        return bool(self.wrong) and all(
            are_alternatives(program_of(each), right) for each in self.wrong
        )


def program_of(term: str) -> str:
    return term.strip("`").partition(" ")[0].removeprefix("./").casefold()


def find_instructions(prose: Prose) -> list[Instruction]:
    """A term that was quoted keeps its backticks."""
    found: list[Instruction] = []
    for number, sentence in enumerate(prose.sentences):
        for mention in _mentions(sentence.text, number, prose):
            if found and _are_one_swap(found[-1], mention, sentence.text):
                found[-1] = _joined(found[-1], mention)
            else:
                found.append(mention)
    return [each for each in found if each.is_complete]


def _mentions(text: str, number: int, prose: Prose) -> Iterator[Instruction]:
    end_of_last = 0
    for match in _MENTION.finditer(text):
        start = match.end("lead") if match["lead"] is not None else match.start()
        verb = (match["verb"] or match["choice"] or "").lower()
        listed = match["action"] or match["rejected"] or match["contrasted"]
        is_always = bool(_ALWAYS.search(f"{match['lead']} {match['negation']}"))
        if listed is None:
            if right := _cleaned(match["chosen"], prose):
                span = range(start, match.end())
                yield Instruction([], right, verb, {number: [span]}, is_always=is_always)
        else:
            # "bun, not npm" has no verb.
            bare = _BARE_CHOICE.search(text, 0, start) if not end_of_last else None
            if bare and bare["chosen"].lower() in TOOLS:
                span = range(bare.start("chosen"), bare.end("chosen"))
                yield Instruction([], bare["chosen"], "", {number: [span]})
            wrong, length = _listed_terms(listed, prose)
            span = range(start, match.end() - len(listed) + length)
            # "never mind" and "don't worry" forbid nothing.
            is_imperative = match["verb"] or match["action"] or _names_a_tool(wrong)
            if wrong:
                is_complete = bool(match["negation"] and is_imperative)
                yield Instruction(wrong, None, verb, {number: [span]}, is_complete, is_always)
        end_of_last = match.end()


def _names_a_tool(terms: list[str]) -> bool:
    return any(program_of(term) in TOOLS - {"make", "just", "go"} for term in terms)


def _listed_terms(listed: str, prose: Prose) -> tuple[list[str], int]:
    """The terms of "A, B or C", and how much of the text they take up."""
    first, *others = re.split(f"(?i)({_OR})", listed)
    length = len(first)
    if not (head := _cleaned(re.sub(f"(?i)^{_ARTICLE}", "", first), prose)):
        return [], 0
    terms = [head]
    for separator, raw in zip(others[::2], others[1::2], strict=True):
        term = _cleaned(raw, prose)
        # Other words after "or" may be a consequence: "or production breaks".
        if not term or raw == "else" or (" " in raw and not _starts_alike(term, head)):
            break
        is_option = term.startswith("-") and " " in head
        terms.append(f"{head.rpartition(' ')[0]} {term}".replace("`", "") if is_option else term)
        length += len(separator) + len(raw)
    return terms, length


def _starts_alike(term: str, first: str) -> bool:
    return program_of(term) in (*TOOLS, program_of(first)) or is_action(term)


def _cleaned(raw: str, prose: Prose) -> str:
    """The term, tidied and redacted, or "" if it is too long or is not a usable term."""
    raw = re.sub(
        r"(?<=\S) (?:flag|option|command|library|package|module|script|tool|helper)$", "", raw
    )
    term = " ".join(prose.restore(raw).split())
    term = re.sub(r" (?:\.\.\.|…)(?=`?$)", "", term)
    is_usable = len(term) <= TERM_LENGTH and term.isprintable() and re.search(r"[\w=]", term)
    return redact(term).text if is_usable else ""


def _are_one_swap(first: Instruction, second: Instruction, text: str) -> bool:
    """Whether one names what to use, the other what to avoid, and they form one instruction."""
    if (first.wrong and first.right) or bool(first.wrong) == bool(second.wrong):
        return False
    (last,), (number,) = first.spans, second.spans
    if number - last <= 1 and _joined(first, second).swaps_alternatives:
        return True
    if number != last:
        return False
    span = second.spans[number][0]
    between = text[first.spans[last][0].stop : span.start]
    if not (first.is_complete and second.is_complete):
        # In "use X but not in CI", or after "and", the other term is no alternative to it.
        is_contrast = not re.match("(?i)not|over", text[span.start :])
        return not re.search(r"\b(?:and|but|is|are)\b", between) and (
            is_contrast or bool(re.fullmatch(r"(?: here)?\W*", between)) or first.verb == "prefer"
        )
    # "Don't use X, use Y". Any other two instructions in a row may be unrelated.
    is_alternative = second.verb == "use" or text[span.stop :].startswith(" instead")
    return bool(first.wrong) and is_alternative and not re.search(r"\b(?:and|or)\b", between)


def _joined(first: Instruction, second: Instruction) -> Instruction:
    spans = {
        number: first.spans.get(number, []) + second.spans.get(number, [])
        for number in (*first.spans, *second.spans)
    }
    return Instruction(
        first.wrong or second.wrong,
        first.right or second.right,
        first.verb or second.verb,
        spans,
        is_always=first.is_always or second.is_always,
    )
