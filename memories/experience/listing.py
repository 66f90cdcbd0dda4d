"""The output of `thyma experience`."""

from collections.abc import Iterator

from pydantic import BaseModel

from memories.experience.corrections import corrections_of
from memories.experience.failures import failures_of
from memories.experience.guard import settings_of, warning_counts_of
from memories.experience.procedures import procedures_of
from memories.experience.schemas import CorrectionOut, FailureOut, FiringOut, ProcedureWithHistory
from memories.transfer.paging import each_of
from projects.access import Actor
from thyma.shared.json_type import Json

LISTING_VERSION = 1


def listing(actor: Actor) -> Iterator[Json]:
    """One line for each setting, correction, procedure, failure and warning count in effect."""

    def line(kind: str, memory: str | None, shown: BaseModel | Json) -> Json:
        fields = shown.model_dump(mode="json") if isinstance(shown, BaseModel) else shown
        return {"version": LISTING_VERSION, "kind": kind, "memory": memory, **fields}

    for rule, mode in settings_of(actor.project).modes.items():
        yield line("setting", None, {"rule": rule, "mode": mode})
    for memory, correction in corrections_of(actor):
        yield line("correction", str(memory), CorrectionOut.of(actor, memory, correction))
    for each in procedures_of(actor):
        yield line("procedure", str(each.memory), ProcedureWithHistory.with_runs(each, None))
    for failure in each_of(failures_of(actor)):
        yield line("failure", str(failure.memory), FailureOut.of(failure))
    for count in warning_counts_of(actor):
        yield line("warning", count.name if count.memory else None, FiringOut.of(count))
