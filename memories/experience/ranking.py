"""Ranking for `context`: users' corrections come first, and importance breaks near ties."""

import re
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import Q
from django.utils import timezone

from memories.experience.models import CORRECTION, FAILURE, PROCEDURE
from memories.models import Memory
from thyma.shared.guard.corrections import Correction
from thyma.shared.guard.importance import NEUTRAL_SEVERITY, importance

# Added to the search score: enough to break near ties, too little to outweigh relevance.
IMPORTANCE_WEIGHT = 0.1


def relevant_corrections(
    found: Iterable[Memory], task: str, served: Sequence[Memory]
) -> Iterator[Memory]:
    """The corrections whose wrong term occurs in the task, or in a memory about to be served."""
    for rule in (memory for memory in found if memory.source == CORRECTION):
        correction = Correction.from_rule(rule.body, rule.tags)
        text = "\n".join([task, *(memory.text for memory in served if memory.source != CORRECTION)])
        for term in correction.avoided if correction else []:
            if re.search(rf"(?i)(?<![\w-]){re.escape(term)}(?![\w-])", text):
                yield rule


def _failures_and_disabled(memory_ids: Sequence[int]) -> dict[int, Memory]:
    wanted = Q(failure__isnull=False) | Q(procedure__disabled_at__isnull=False)
    return Memory.objects.filter(wanted).select_related("failure").in_bulk(memory_ids)


def importance_bonuses(memories: Sequence[Memory]) -> dict[Memory, float]:
    """Each memory's score bonus, in at most one query. Disabled procedures are left out."""
    counted = [memory.pk for memory in memories if memory.source in (FAILURE, PROCEDURE)]
    found = _failures_and_disabled(counted) if counted else {}
    now, result = timezone.now(), {}
    for memory in memories:
        if memory.source == CORRECTION:
            result[memory] = float("inf")
        elif memory.pk not in found:
            # In whole days, so that memories written on the same day tie.
            days = (now - max(memory.reinforced_at, memory.updated_at)).days
            weight = importance(
                severity=NEUTRAL_SEVERITY, repeats=memory.times_written, age_seconds=days * 86400
            )
            result[memory] = IMPORTANCE_WEIGHT * weight
        elif memory.source == FAILURE:
            failure = found[memory.pk].failure
            result[memory] = 0 if failure.is_retired else IMPORTANCE_WEIGHT * failure.importance
    return result
