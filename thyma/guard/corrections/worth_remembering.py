"""Patterns that suggest that a prompt holds a rule, a preference or a decision.

No pattern is right much more than half the time. That is enough to ask the agent, but not to save.
"""

import re
from collections.abc import Sequence

# In a long specification or document, the writer's own remarks come first or last.
_LONG_CHARACTERS = 1500
_END_SENTENCES = 3
_CLAUSE = r"(?:^|[,;:(-] ?|\b(?:and|but|also|please|pls|just|so) )"
_PATTERNS = (
    # Always or never, said of the agent or the team, and not of a program's behaviour.
    r"\b(?:you|we|i)(?:'\w+)?(?: \w+){0,2} (?:always|never)\b",
    rf"(?:{_CLAUSE}|\b(?:to|should|must) )(?:always|never)\b(?! ?mind)",
    # Always, never and remember in other languages.
    r"\b(?:siempre|nunca|sempre|jam[aá]s|toujours|jamais|immer|niemals|zawsze|nigdy|всегда)\b",
    r"\b(?:recuerda|lembre|ricorda|merk dir|(?:za)?pamiętaj|запомни)\b|记住|覚えて",
    # References to future work.
    r"\b(?:from (?:now|here) on|(?:going|moving) forward|next time|(?:for|in)(?: the)? future)\b",
    rf"{_CLAUSE}(?:when|before|after) you\b|\b(?:whenever|(?:every|each|any) ?time) (?:you|we)\b",
    r"\b(?:before|after) (?:each|every)\b",
    # Requests to remember something.
    r"\bremember\b(?! (?:the|when|how|what|me)\b)",
    r"\b(?:keep|bear) (?:\w+ )?in mind\b",
    r"\b(?:write|note) (?:that|this|it) (?:down|somewhere)|\b(?:update|to|your) memory\b",
    r"\b(?:don'?t forget|for the record|so you know|fyi|heads[- ]up|make a note)\b",
    r"\b(?:add|update|create|make|write|as|keep|new)(?: \S+){0,4} "
    r"(?:rules?|guidelines?|conventions?|principles?|instructions)\b",
    r"\b(?:rules?|convention):|\b(?:the|our) convention\b|\b(?:to|in) (?:AGENTS|CLAUDE)\.md",
    # A convention, a preference or a decision.
    r"\b(?:decision|decided|agreed|settled on|sticking (?:with|to)|standardi[sz]\w+ on)\b",
    r"\bwe(?:'ve| have)? (?:switched|moved|migrated|dropped|only|no longer)\b",
    r"\bwe (?:don'?t|do not|shouldn'?t|should not|must not) (?!need|have|know|see)",
    r"\b(?:we|(?:this|our) (?:repo|project|team)) (?:\w+ly )?uses?\b(?!.*\?)",
    r"\b(?:should|must|have to)(?: be)?(?: \w+ly)? (?:use|using)\b(?!.*\?)",
    r"\b(?:all|every|everything)\b[^,]{0,40}\b(?:should|must)\b",
    r"\bprefer\b(?!.*\?)|\bi (?:don'?t|do not) (?:want|like)\b|\bi (?:hate|dislike)\b",
    r"\b(?:our|the) (?:policy|standard|default \w+) is\b",
    r"\b(?:holds|applies|apply|goes) (?:to|for) (?:all|every|the (?:whole|entire))\b",
    # A prohibition that is not about one step.
    r"\b(?:don'?t|do not)\b[^,]{0,80}\b(?:again|any ?more|unless|without|outside|except)\b",
    r"(?:n't|\bnot)\b[^,]{0,80}\bever\b|\b(?:use only|only use)\b",
    r"(?-i:\bDO NOT\b)|\bavoid\b|\bno more\b|\b(?:don'?t|do not) (?:touch|switch)\b",
    r"\b(?:is|are) (?:banned|forbidden|off[- ]limits)\b",
    # A habit of the agent's, or work that the user keeps for themselves.
    r"\bstop (?:asking|adding|using|creating|making|doing|writing)\b|\byou keep \w+ing\b",
    r"\bi(?:'ve)? (?:already )?(?:told you|instructed)\b",
    r"\bleave \w+ to me\b|\bi'll (?:manage|handle)\b",
)
_ANY_PATTERN = re.compile("|".join(_PATTERNS), re.IGNORECASE)


def is_worth_asking(sentences: Sequence[str]) -> bool:
    if sum(map(len, sentences)) > _LONG_CHARACTERS:
        sentences = [*sentences[:_END_SENTENCES], *sentences[-_END_SENTENCES:]]
    return any(map(_ANY_PATTERN.search, sentences))
