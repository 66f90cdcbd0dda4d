from memories.experience.models import (
    Failure,
    GuardSettings,
    Procedure,
    ProcedureRun,
    WarningCount,
    WarningLog,
)
from memories.models.former_id import FormerId
from memories.models.journal import Action, Change, Revision
from memories.models.memory import Memory, MemoryType
from memories.models.moved import MovedEntry
from memories.models.origin import Origin
from memories.models.purged import PurgedDigest
from memories.models.search import Chunk, IndexEntry, Passage, TermCount
from memories.models.seeded import SeededRepository
from memories.models.serving import BriefingLog, Serving
from memories.models.upkeep import ChangeNotice, Finding, Notice, NoticeKind, Problem, UpkeepPolicy

__all__ = [
    "Action",
    "BriefingLog",
    "Change",
    "ChangeNotice",
    "Chunk",
    "Failure",
    "Finding",
    "FormerId",
    "GuardSettings",
    "IndexEntry",
    "Memory",
    "MemoryType",
    "MovedEntry",
    "Notice",
    "NoticeKind",
    "Origin",
    "Passage",
    "Problem",
    "Procedure",
    "ProcedureRun",
    "PurgedDigest",
    "Revision",
    "SeededRepository",
    "Serving",
    "TermCount",
    "UpkeepPolicy",
    "WarningCount",
    "WarningLog",
]
