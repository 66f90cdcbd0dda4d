"""Recognising SQL, MongoDB and Redis statements that destroy data."""

import re

from thyma.guard.shell.calls import Call

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_SQL_INERT = re.compile(rf"{_QUOTED}|--[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?", re.DOTALL)
_SQL_CUE = re.compile(r"(?i)drop|truncate|delete|update")
_DROPS = re.compile(
    r"(?i)drop (?:database|schema|table|keyspace|owned|tablespace)\b|truncate \S|match "
    r"\(\w+\) detach delete"
    r"|alter table .*\bdrop (?!constraint|index|key|foreign|primary|default|not null|check)"
)
_CHANGES_ROWS = re.compile(r"(?i)delete from \S|update \S+ (?:\S+ ){0,2}set ")
_NARROWED = re.compile(r"(?i)\bwhere\b(?! (?:1 ?= ?1|true|1)$)|\blimit \d")
_WIPES_DOCUMENTS = re.compile(
    r"\.(?:dropDatabase|drop)\(|\.(?:deleteMany|remove)\(\s*(?:\{\s*\}\s*)?[,)]"
    r"|\.updateMany\(\s*\{\s*\}\s*,\s*\{\s*\$unset"
)


def destroys_rows(sql: str) -> bool:
    if not _SQL_CUE.search(sql):
        return False
    bare = _SQL_INERT.sub(lambda found: "x" if found[0][0] in "'\"" else " ", sql)
    # psql's own commands, such as `\c shop`, end at the line's end.
    bare = re.sub(r"(?m)^[ \t]*+[\\.][a-z].*", ";", bare)
    statements = [" ".join(each.split()) for each in dict.fromkeys(bare.split(";"))]
    words = [each.lower() for each in statements if each]
    if words[:1] == ["begin"] and words[-1] == "rollback" and "commit" not in words:
        return False
    return any(
        _DROPS.match(each) or (_CHANGES_ROWS.match(each) and not _NARROWED.search(each))
        for each in statements
    )


def destroys_documents(script: str) -> bool:
    return bool(_WIPES_DOCUMENTS.search(re.sub(_QUOTED, "x", script)))


def destroys_keys(call: Call, operands: list[str]) -> bool:
    verbs = [line.split()[0] for line in call.input_text().splitlines() if line.strip()]
    return any(verb.lower() in ("flushall", "flushdb") for verb in [*operands[:1], *verbs])
