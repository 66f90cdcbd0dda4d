"""Keyword search over the lines of a local copy. It reads them once and keeps no index."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from thyma.shared.json_type import Json
from thyma.shared.text.terms import fold, terms

_MAX_TERMS = 60
_CALIBRATED_SIZE = 100
# Matches that score less than this share of the best score are dropped.
_MIN_SHARE_OF_BEST = 0.6


def search(lines: Iterable[bytes], task: str, floor: float) -> tuple[list[Json], list[Json]]:
    """The matches, best first, and the pinned memories.

    A score is the share of the task's words that a memory holds, weighted by their rarity.
    """
    wanted = set(list(dict.fromkeys(terms(task)))[:_MAX_TERMS])
    # A stem's last letter may not be in the word: "retry" becomes "retri".
    prefixes = [term[:-1] if len(term) > 3 else term for term in wanted]
    has_prefix = re.compile("|".join(map(re.escape, prefixes))).search

    # Words repeat across memories, so tokenise each only once.
    @cache
    def wanted_in(word: str) -> set[str]:
        return wanted.intersection(terms(word)) if has_prefix(fold(word)) else set()

    total = 0
    pins = []
    candidates: list[tuple[set[str], bytes]] = []
    for line in lines:
        total += 1
        folded = fold(line.decode(errors="replace"))
        if '"pinned": true' not in folded and not any(prefix in folded for prefix in prefixes):
            continue
        try:
            memory = json.loads(line)
        except ValueError:
            continue
        if memory["pinned"]:
            pins.append(memory)
        texts = [memory["title"] or "", memory["when"] or "", memory["text"]]
        words = " ".join([*texts, *memory["tags"], *memory.get("cues", ())])
        if matched := set[str]().union(*map(wanted_in, words.split())):
            candidates.append((matched, line))

    frequencies = Counter(term for matched, _ in candidates for term in matched)
    # A word that appears in no memory is weighted as if it appeared in one.
    weights = {term: math.log(1 + (total + 1) / max(frequencies[term], 1)) for term in wanted}
    total_weight = sum(weights.values())
    scored = [
        (sum(weights[term] for term in matched) / total_weight, line)
        for matched, line in candidates
    ]
    scored.sort(key=lambda each: (-each[0], len(each[1])))
    # In a small store, a shared word is less likely to be chance.
    floor *= min(1, max(0.5, math.log(total + 1, _CALIBRATED_SIZE)))
    min_score = max(floor, scored[0][0] * _MIN_SHARE_OF_BEST) if scored else floor
    return [json.loads(line) for score, line in scored[:100] if score >= min_score], pins
