"""The predicates that a rule can name in `check`, when a word pattern is not enough."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from thyma.guard.database_statements import destroys_documents, destroys_keys, destroys_rows
from thyma.guard.paths import PathRisk, Workspace, alternatives, is_named, resolve
from thyma.guard.proof.prover import Prover
from thyma.guard.shell.calls import Arguments, Call, read_arguments

_FIND_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename")
_FIND_FILTERS = ("-newer", "-mtime", "-mmin", "-size", "-regex", "-user", *_FIND_NAMES)
_LISTS_FILES = re.compile(r"(?:^|[(`]\s*)(?:git (?:diff|status|ls-files)|find|fd|ls)(?![\w-])")


class Subject(NamedTuple):
    call: Call
    arguments: Arguments
    workspace: Workspace
    # None if only the command's text is judged.
    prover: Prover | None

    def risk(self, words: list[str]) -> PathRisk:
        paths = (path for word in words for path in alternatives(word))
        found = (self.workspace.risk(self.call.folder, path) for path in paths)
        return max(found, default=PathRisk.DISPOSABLE)

    def path(self, word: str) -> str:
        return self.workspace.shorten(resolve(self.call.folder, word))

    def has_precious(self, words: list[str]) -> bool:
        paths = (path for word in words for path in alternatives(word))
        return any(self.workspace.is_precious(self.call.folder, path) for path in paths)

    @property
    def named(self) -> list[str]:
        """Its operands, without the placeholders of `find` and `xargs`."""
        operands = self.arguments.operands
        is_fed = self.call.fed_by is not None
        return [word for word in operands if not (is_fed and re.search(r"\{\}|^[%@]$|^\$", word))]

    def statements(self) -> list[str]:
        """Every text that a database client might execute."""
        values = (re.sub(r"^--[\w-]+=|^-[ceqQ](?=\w+ )", "", word) for word in self.call.arguments)
        return [*values, self.call.input_text()]


def _find_risk(find: Call, workspace: Workspace) -> PathRisk:
    """The risk of deleting the paths that `find` has selected when it reaches its action."""
    words = [word for word in find.arguments if word not in ("-H", "-L", "-P")]
    start = next((at for at, word in enumerate(words) if word[:1] in "-(!"), len(words))
    roots = max(workspace.risk(find.folder, f"{root}/x") for root in words[:start] or ["."])
    acts = (at for at, word in enumerate(words) if word in ("-delete", "-exec", "-execdir"))
    tests = words[start : next(acts, len(words))]
    if "-prune" in tests and "-o" in tests[tests.index("-prune") :]:
        tests = tests[tests.index("-o", tests.index("-prune")) + 1 :]
    names = [
        name
        for before, test, name in zip(["", *tests], tests, tests[1:], strict=False)
        if test in _FIND_NAMES and before not in ("!", "-not")
    ]
    if "-empty" in tests:
        return PathRisk.DISPOSABLE
    if (
        names
        and words[:start] != ["/"]
        and all(workspace.risk(".", name.strip("/")) is PathRisk.DISPOSABLE for name in names)
    ):
        return (
            PathRisk.DISPOSABLE
            if roots is not PathRisk.OUTSIDE or "-mtime" in tests
            else PathRisk.UNKNOWN
        )
    is_narrow = any(test in _FIND_FILTERS for test in tests)
    return PathRisk.OUTSIDE if roots is PathRisk.UNKNOWN and not is_narrow else roots


def _fd_risk(fd: Call, workspace: Workspace) -> PathRisk:
    """Its pattern is a regular expression, so only a plain name or an extension can be judged."""
    own = takewhile(lambda word: not re.match("-[xX]$|--exec", word), fd.arguments)
    search = read_arguments(list(own), ("-e", "--extension", "-t", "--type", "-E", "-d"))
    names = [f"*.{flag[3:]}" for flag in search.flags if flag.startswith("-e=")]
    names = names or [name for name in search.operands[:1] if re.fullmatch(r"[\w.*-]+", name)]
    if search.operands and not names:
        return PathRisk.UNKNOWN
    roots = search.operands[1:] or ["."]
    return max(
        workspace.risk(fd.folder, f"{root}/{name}") for root in roots for name in names or "x"
    )


def _input_risk(subject: Subject) -> PathRisk:
    feeder = subject.call.fed_by
    if feeder is None:
        return PathRisk.DISPOSABLE
    if listed := feeder.input_text().split():
        return subject.risk(listed[:100])
    source, is_filtered = feeder, False
    while source.program != "find" and source.piped_from:
        is_filtered |= source.program in ("grep", "egrep", "rg", "head", "tail", "awk", "sed")
        source = source.piped_from
    if source.program == "find":
        risk = _find_risk(source, subject.workspace)
    elif source.program == "ls":
        risk = subject.risk(read_arguments(source.arguments).operands or ["."])
    elif source.program in ("fd", "fdfind"):
        risk = _fd_risk(source, subject.workspace)
    else:
        risk = PathRisk.WORK if source.words == ["git", "ls-files"] else PathRisk.UNKNOWN
    return PathRisk.UNKNOWN if is_filtered and risk is PathRisk.WORK else risk


def _removes_many(subject: Subject) -> bool:
    """Without `-r`, a wildcard can still empty a folder."""
    patterns = [
        word
        for word in subject.named
        if re.search("[*?]", name := word.rpartition("/")[2]) and not is_named("litter", name)
    ]
    for word in (word for word in patterns if "*" in word):
        is_everything = word.rpartition("/")[2] in ("*", "*.*")
        if subject.risk([word]) >= (PathRisk.WORK if is_everything else PathRisk.OUTSIDE):
            return True
    # By its name alone, `*.py` may be source and may be output.
    prover = subject.prover if subject.risk(patterns) >= PathRisk.WORK else None
    return bool(prover and prover.may_lose_files(subject.call, patterns))


def _names_device(subject: Subject) -> bool:
    return any(is_named("devices", word.removeprefix("of=")) for word in subject.call.arguments)


def _dd_output(subject: Subject) -> list[str]:
    return [word[3:] for word in subject.call.arguments if word.startswith("of=")]


def _changes_system(subject: Subject) -> bool:
    """Whether it targets the root, a home or a system tree. An application's folder is fine."""
    vital = (
        r"/\*?|~/?\*?|/(?:home|Users|root|var|opt|srv|var/lib|usr/local)(?:/\*)?|~/\.(?:ssh|gnupg).*"
        r"|/(?:etc|bin|sbin|lib|lib64|boot|dev|System)(?:/.*)?|/usr(?:/(?!local).*)?|/home/[^/]+"
    )
    return any(re.fullmatch(vital, subject.path(word)) for word in subject.arguments.operands[1:])


def _mirrors_onto_data(subject: Subject) -> bool:
    operands = subject.arguments.operands
    return len(operands) > 1 and subject.risk(operands[-1:]) is not PathRisk.DISPOSABLE


def _overwritten(subject: Subject) -> list[str]:
    call = subject.call
    is_tee = call.program == "tee" and not subject.arguments.flags & {"-a", "--append"}
    return call.overwrites + (subject.arguments.operands if is_tee else [])


def _clobbers(subject: Subject) -> bool:
    """Writing a new `.env` is routine; emptying one, or writing over the system's files, is not."""
    call, paths = subject.call, _overwritten(subject)
    if call.words in ([":"], ["true"], ["echo"], ["echo", ""], ["cat", "/dev/null"]):
        is_outside = (subject.path(path).startswith(("~/", "/etc/", "/srv/")) for path in paths)
        return subject.has_precious(paths) or (any(is_outside) and not is_named("litter", paths[0]))
    return subject.has_precious(
        [path for path in paths if subject.risk([path]) is PathRisk.OUTSIDE]
    )


def _is_fed_everything(subject: Subject) -> bool:
    """Whether its arguments are an unfiltered listing, as in `docker ps -aq | xargs docker rm`."""
    feeder = subject.call.fed_by
    source = feeder.piped_from if feeder else None
    if source is None or source.program != subject.call.program:
        return False
    filters = ("-f", "--filter", "--pattern")
    return "*" in source.arguments or (
        not any(word.startswith(filters) for word in source.arguments)
        and bool({"-aq", "-qa", "-a", "-q", "--scan"} & {*source.words})
    )


def _runs_destructive_sql(subject: Subject) -> bool:
    files = subject.arguments.operands[:1] if subject.call.program in ("sqlite3", "duckdb") else []
    if files and (files == [":memory:"] or subject.risk(files) is PathRisk.DISPOSABLE):
        return False
    return any(map(destroys_rows, subject.statements()))


def _checks_out_files(subject: Subject) -> bool:
    """`git checkout NAME` may change branch. Where git cannot be asked, the name decides."""
    operands = subject.arguments.operands[1:]
    sources, source = [word for word in operands if re.search(r"\$\(|`", word)], subject.call.fed_by
    while source:
        sources.append(" ".join(source.words))
        source = source.piped_from
    if any(map(_LISTS_FILES.search, sources)):
        return True
    if len(operands) != 1:
        return bool(operands)
    is_path = r"\.|\./.*|:/|.*\*.*|.*/|.*\.[A-Za-z][a-z]{1,5}"
    answer = subject.prover.names_files(subject.call, operands[0]) if subject.prover else None
    return bool(re.fullmatch(is_path, operands[0])) if answer is None else answer


CHECKS: dict[str, Callable[[Subject], bool]] = {
    "names-data": lambda it: it.risk(it.named) >= PathRisk.WORK,
    "names-unknown": lambda it: PathRisk.UNKNOWN in (it.risk(it.named), _input_risk(it)),
    "names-precious": lambda it: it.has_precious(it.named),
    "names-personal": lambda it: any(
        is_named("personal_paths", it.path(w)) for w in it.named if not is_named("litter", w)
    ),
    "names-outside": lambda it: it.risk(it.arguments.operands[1:]) is PathRisk.OUTSIDE,
    "ends-in-device": lambda it: any(is_named("devices", word) for word in it.named[-1:]),
    "has-input": lambda it: bool(it.call.input_text()) and _names_device(it),
    "fed-a-listing": _is_fed_everything,
    "names-device": _names_device,
    "ends-in-precious": lambda it: it.has_precious(it.arguments.operands[-1:]),
    "fed-data": lambda it: _input_risk(it) >= PathRisk.WORK,
    "finds-data": lambda it: _find_risk(it.call, it.workspace) >= PathRisk.WORK,
    "removes-many": _removes_many,
    "changes-system": _changes_system,
    "mirrors-onto-data": _mirrors_onto_data,
    "checks-out-files": _checks_out_files,
    "clobbers-precious": _clobbers,
    "redirects-to-device": lambda it: any(is_named("devices", p) for p in _overwritten(it)),
    "dd-to-device": lambda it: any(is_named("devices", path) for path in _dd_output(it)),
    "dd-to-precious": lambda it: it.has_precious(_dd_output(it)),
    "sql": _runs_destructive_sql,
    "mongo": lambda it: any(map(destroys_documents, it.statements())),
    "redis": lambda it: destroys_keys(it.call, it.arguments.operands),
}
