"""Classifying a prompt's instructions: save for the project, keep for the session, or ask."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from thyma.guard.corrections.instructions import (
    POLITENESS,
    Instruction,
    find_instructions,
    program_of,
)
from thyma.guard.corrections.prose import Prose
from thyma.guard.corrections.worth_remembering import is_worth_asking
from thyma.shared.guard.corrections import SCOPE_LENGTH, Correction, CorrectionType, is_action
from thyma.shared.guard.tools import is_command, tools_excluded_by
from thyma.shared.text.display import shorten
from thyma.shared.text.redaction import redact

MAX_PER_PROMPT = 10

_FROM_NOW_ON = re.compile(r"(?i)\b(?:from now on|going forward)\b")
_QUESTION = re.compile(r"(?i)(?<!\bok)(?<!\bokay)\?\W*$")
_REQUEST = re.compile(r"(?i)\b(?:can|could|would|will) you\b")
_DOUBT = re.compile(
    r"(?i)\b(?:maybe|perhaps|might|not sure|whether|suppose|imagine|says|said that|claim\w*|"
    r"suggest\w*|recommend\w*|according to|used to|they|someone)\b"
)
_ONE_OFF = re.compile(
    r"(?i)\b(?:for now|right now|(?:for|at) the moment|time being|(?:this|just|only) (?:time|once)|"
    r"one-off|temporar\w+|today|tonight|yet|until|till|while|meanwhile|meantime|experiment|"
    r"(?:and|to) see (?:if|whether|what|how)|is(?:n't| not) (?:installed|working|available)|"
    r"is (?:down|broken)|(?:in|for|on|during) (?:this|that|these|those|the next)\b)"
)
_EXCEPTION = re.compile(
    r"(?i)\b(?:except\w*|unless|only|outside|apart from|other than|as long as|without|"
    r"(?:an)?other (?:project|repo\w*)|"
    r"(?:fine|ok|okay|allowed) (?:in|for|on|when|if|there)|though|however)\b|§.*\bbut\b|^but\b"
)
_RETRACTION = re.compile(
    r"(?i)\b(?:(?:actually|wait),? (?:no|don'?t|keep)|no,? wait|never ?mind|just kidding|"
    r"(?:scratch|forget|ignore) (?:that|it))\b"
)
# `§` stands for the instruction. Words that continue its clause, or a clause that opens with a
# preposition, say where it applies.
_SCOPE = re.compile(
    r"(?i)§ (?!(?:because|since|and|or|so|then|but)\b)[\w«]"
    r"|(?:^|[,;:(-] ?|\band )(?:in|for|on|at|inside|within|under|when(?:ever)?|if|before|after|"
    r"during|with)\b"
)
_ALL_MY_PROJECTS = re.compile(
    r"(?i)\b(?:in|for|on|across|applies to) "
    r"(?:(?:all|any|each|every one) (?:of )?my|all|every|any) "
    r"(?:projects?|repos?|repositor(?:y|ies))\b"
    r"(?! (?:that|which|where|with|under|using|in|of|but|except|other)\b)"
)
# A sentence that only says where the one before it applies.
_THAT_GOES_FOR_ALL = re.compile(
    r"(?i)(?:and )?(?:(?:(?:do|remember) )?(?:this|that|it)(?: goes| holds| applies| is|'s)? )?"
    rf"{_ALL_MY_PROJECTS.pattern.removeprefix('(?i)')}(?:,? (?:please|too))?[.!]*"
)
# Words that do not narrow an instruction's scope.
_FILLER = re.compile(
    r"(?i)\b(?:(?:in|for|on|across) (?:this|our|the) (?:whole |entire )?(?:repo|repository|project|"
    r"codebase|team)|from now on|going forward|every time|everywhere|anywhere|anymore|always|ever|"
    r"again|instead(?! of)|either|please|pls|thanks|thx|now(?<!for now)(?<!right now)|"
    r"only(?= §)|ok(?:ay)?(?=\?))\b"
)
_WE_HERE = re.compile(r"(?i)\b(?:we|always|never)\b")


@dataclass
class PromptReading:
    # Saved for the whole project without asking.
    standing: list[Correction] = field(default_factory=list)
    # Those of `standing` that were given "for all my projects", and so are personal.
    personal: set[Correction] = field(default_factory=set)
    # In force for this session only.
    temporary: list[Correction] = field(default_factory=list)
    # Whether the agent should judge if something else in it is worth saving.
    should_ask_agent: bool = False
    # The writer's own sentences, without pasted text.
    text: str = ""


def read_prompt(prompt: str) -> PromptReading:
    prose = Prose(prompt)
    reading = PromptReading(text=prose.restore(" ".join(each.text for each in prose.sentences)))
    unsaved = [sentence.text for sentence in prose.sentences]
    for instruction in find_instructions(prose):
        words = " ".join(prose.sentences[number].text for number in instruction.spans)
        if (_QUESTION.search(words) and not _REQUEST.search(words)) or _DOUBT.search(words):
            continue
        for following in prose.sentences[max(instruction.spans) + 1 :][:1]:
            if following.is_typed and _THAT_GOES_FOR_ALL.fullmatch(following.text):
                words += f" {following.text}"
        rest = _rest_of(instruction, prose)
        scope = _scope_of(rest, instruction, prose)
        is_rule = instruction.swaps_alternatives or (
            _is_permanent(instruction, words)
            and all(is_command(term, instruction.verb) for term in instruction.terms)
        )
        if is_rule and not scope and _is_unmistakable(instruction, rest, prose):
            _add(reading.standing, _corrections(instruction, ""))
            if is_for_all_projects(words):
                reading.personal.update(_corrections(instruction, ""))
            for number, text in rest.items():
                unsaved[number] = text.replace("§", "") if _has_more(text) else ""
        else:
            is_lasting = is_rule or is_for_all_projects(words)
            reading.should_ask_agent |= is_lasting and not _ONE_OFF.search(scope)
            if instruction.wrong:
                _add(reading.temporary, _corrections(instruction, scope))
    reading.should_ask_agent |= is_worth_asking(unsaved)
    return reading


def parse_corrections(text: str) -> list[Correction]:
    """Parse text that was explicitly given as a correction, keeping its scope as text."""
    prose = Prose(text)
    found: list[Correction] = []
    for instruction in find_instructions(prose):
        if instruction.wrong or _is_permanent(instruction, text):
            scope = _scope_of(_rest_of(instruction, prose), instruction, prose)
            _add(found, _corrections(instruction, scope))
    return found


def is_for_all_projects(text: str) -> bool:
    return bool(_ALL_MY_PROJECTS.search(text))


def _is_permanent(instruction: Instruction, sentence: str) -> bool:
    is_lasting = _FROM_NOW_ON.search(sentence) or is_for_all_projects(sentence)
    return instruction.is_always or bool(is_lasting)


def _is_unmistakable(instruction: Instruction, rest: dict[int, str], prose: Prose) -> bool:
    own = [prose.sentences[number] for number in rest]
    later = [each.text for each in prose.sentences[max(rest) + 1 :]]
    after = rest[max(rest)].rpartition("§")[2]
    if not all(each.is_typed for each in own) or any(map(_RETRACTION.search, [after, *later])):
        return False
    if not any(map(_has_more, rest.values())):
        return True
    words = " ".join(each.text for each in own)
    # "We never run make clean, which is why it broke" may be a complaint and not a rule.
    if re.search(r"(?i)\bwe (?:never|always|don'?t)\b", words):
        return False
    # Beside a task, "use wget instead of curl" is about that task: a project may well use both.
    excluded = tools_excluded_by(program_of(instruction.right or ""))
    is_exclusive = all(program_of(term) in excluded for term in instruction.wrong)
    return is_exclusive or _is_permanent(instruction, words)


def _add(found: list[Correction], new: Iterator[Correction]) -> None:
    for correction in new:
        found[:] = [each for each in found if not correction.replaces(each)] + [correction]
    del found[:-MAX_PER_PROMPT]


def _has_more(rest: str) -> bool:
    return len(re.findall(r"\w+", re.sub(rf"(?i)\b(?:{POLITENESS})\b", "", rest))) > 3


def _rest_of(instruction: Instruction, prose: Prose) -> dict[int, str]:
    """Each of its sentences, with `§` in place of the instruction, and without filler words."""
    rest = {}
    for number, spans in instruction.spans.items():
        text = whole = prose.sentences[number].text.replace("§", " ")
        for span in sorted(spans, key=lambda span: -span.start):
            text = f"{text[: span.start]}§{text[span.stop :]}"
        # "We use uv here" means this project. "Use pip here" may mean this line.
        text = re.sub(r"(?i)\bhere\b", "", text) if _WE_HERE.search(whole) else text
        text = _ALL_MY_PROJECTS.sub("", text)
        rest[number] = re.sub(r" +(?=[ ,.;!?)]|$)", "", _FILLER.sub("", text)).strip()
    return rest


def _scope_of(rest: dict[int, str], instruction: Instruction, prose: Prose) -> str:
    """The words that limit the instruction, in its own sentences or in those beside them."""
    limits = [
        re.sub(rf"(?i)(?:\b(?:{POLITENESS}),? )*§", "§", text)
        for text in rest.values()
        if _SCOPE.search(text) or _EXCEPTION.search(text) or _ONE_OFF.search(text)
    ]
    for number in (min(instruction.spans) - 1, max(instruction.spans) + 1):
        if 0 <= number < len(prose.sentences):
            text = _FILLER.sub("", prose.sentences[number].text)
            is_introduction = text.endswith(":") and number < min(rest) and _SCOPE.search(text)
            if _EXCEPTION.search(text) or _ONE_OFF.search(text) or is_introduction:
                limits.append(text)
    pieces = (piece.strip(" ,;:.!()-") for limit in limits for piece in limit.split("§"))
    words = prose.restore(", ".join(filter(None, pieces)))
    return shorten(redact(words).text, SCOPE_LENGTH)


def _corrections(instruction: Instruction, scope: str) -> Iterator[Correction]:
    right = instruction.right.replace("`", "") if instruction.right else None
    for wrong in [term.replace("`", "") for term in instruction.wrong] or [""]:
        if wrong != right:
            yield Correction(_type_of(instruction), wrong or None, right, scope)


def _type_of(instruction: Instruction) -> CorrectionType:
    terms = " ".join(instruction.terms)
    if instruction.verb == "say" or re.search(r"(?i)\w_?case\b", terms):
        return CorrectionType.NAMING
    if re.search(r"(?i)\b(?:tabs|spaces|quotes|semicolons|emojis?|comments)\b", terms):
        return CorrectionType.STYLE
    if any(is_action(term) or program_of(term) == "git" for term in instruction.terms):
        return CorrectionType.WORKFLOW
    if instruction.swaps_alternatives or any(is_command(term, "use") for term in instruction.terms):
        is_step = " " in terms and not instruction.right
        return CorrectionType.WORKFLOW if is_step else CorrectionType.TOOL
    return CorrectionType.CODE
