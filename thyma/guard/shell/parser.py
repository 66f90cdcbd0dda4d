"""Finding what a command line would execute, as opposed to what it only quotes."""

import re
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tree_sitter import Node

from thyma.guard.paths import alternatives, resolve
from thyma.guard.shell import syntax
from thyma.guard.shell.calls import Call
from thyma.guard.shell.wrappers import started_by

_T = TypeVar("_T")

# Past these limits the rest is only skimmed, and the verdict says so.
MAX_CALLS = 1000
MAX_WORDS = 1000
MAX_DEPTH = 12
_MAX_SKIMMED = 3000
_MAX_VALUE_LENGTH = 4096

_SCOPES = ("subshell", "command_substitution", "process_substitution")
_SEQUENCES = ("program", "subshell", "compound_statement", "do_group")
_MASKING = ("|", "|&", "||", "&")
_STATUS_LOST = (*_SCOPES[1:], "negated_command", "if_statement", "function_definition")
_PLAIN = ("word", "raw_string", "number", "comment", "simple_expansion", "heredoc_content")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?([?=-])(.*))?\}", re.DOTALL)
_CURRENT_FOLDER = re.compile(r"(?:\$\(|`)\s*(?:pwd|git rev-parse --show-toplevel)\s*[)`]")
_CAT_HEREDOC = re.compile(r"\$\(\s*cat\s*<<-?\s*['\"]?(\w+)['\"]?\n(.*)\n\s*\1\s*\)", re.DOTALL)


@dataclass
class Script:
    calls: list[Call] = field(default_factory=list)
    is_complete: bool = True
    # The names of the variables that it sets.
    variables: set[str] = field(default_factory=set)


@dataclass
class _Scope:
    folder: str = "."
    variables: dict[str, str] = field(default_factory=dict)
    fed_by: Call | None = None

    def inner(self) -> "_Scope":
        return replace(self, variables=dict(self.variables))

    def expand(self, text: str) -> str:
        if found := _VARIABLE.fullmatch(text):
            name = found[1] or found[2]
            known = {"HOME": "~", "PWD": self.folder, "TMPDIR": "/tmp"} | self.variables
            return known.get(name, found[4] if found[3] in ("-", "=") else f"${name}")
        if re.match(r"(?:\$\(|`)\s*mktemp\b", text):
            return "/tmp/mktemp"
        if printed := _CAT_HEREDOC.fullmatch(text):
            return printed[2]
        return self.folder if _CURRENT_FOLDER.fullmatch(text) else text


def parse_script(text: str, folder: str = ".") -> Script:
    """`folder` is the initial working folder, relative to the project's root."""
    script = Script()
    _Reader(script, text, syntax.Budget(), 0).read(_Scope(folder))
    return script


class _OverLimit(Exception):
    pass


class _Reader:
    def __init__(self, script: Script, text: str, budget: syntax.Budget, depth: int) -> None:
        self._script, self._budget, self._depth = script, budget, depth
        self._source = text.replace("\r\n", "\n").encode(errors="replace")
        self._position = 0
        self._redirects: dict[int, list[Node]] = {}
        self._last: Call | None = None
        self._pipe: Call | None = None

    def read(self, scope: _Scope) -> None:
        root, parsed = syntax.parse(self._source, self._budget)
        try:
            self._visit(root, scope)
        except (_OverLimit, RecursionError):
            parsed = min(parsed, self._position)
        if parsed < len(self._source):
            self._script.is_complete = False
            self._skim(self._source[max(0, parsed - 200) :].decode(errors="replace"), scope)

    def _skim(self, text: str, scope: _Scope) -> None:
        """Split at separators and ignore quotes, so quoted text may be mistaken for a command."""
        pieces = list(dict.fromkeys(re.split(r"[;&|\n()`]+", re.sub("[\"']", "", text))))
        room = max(0, _MAX_SKIMMED + MAX_CALLS - len(self._script.calls)) // 2
        for piece in pieces[:room] + pieces[max(room, len(pieces) - room) :]:
            if words := _abridged(piece.split()):
                self._add(Call(words, scope.folder), scope, MAX_DEPTH - 2, scripts=False)

    def _word(self, node: Node, scope: _Scope) -> str:
        return syntax.unquote(node, self._source, scope.expand)

    def _visit(self, node: Node, scope: _Scope) -> None:
        kind = node.type
        if kind in _PLAIN:
            return
        self._position = max(self._position, node.start_byte)
        # Walking the tree gets as much time again as parsing did.
        is_late = len(self._source) > 4096 and self._budget.is_spent(times=2)
        if is_late or len(self._script.calls) > MAX_CALLS:
            raise _OverLimit
        if kind == "command":
            self._command(node, scope)
        elif kind == "redirected_statement":
            self._redirected(node, scope)
        elif kind == "heredoc_body":
            self._heredoc_body(node, scope)
        else:
            self._visit_parts(node, scope.inner() if kind in _SCOPES else scope)

    def _visit_parts(self, node: Node, scope: _Scope) -> None:
        looped = node.child_by_field_name("variable") if node.type == "for_statement" else None
        if looped and (values := node.children_by_field_name("value")):
            self._assign(looped, values, scope)
        calls = self._script.calls
        unmasked = len(calls)
        for child in node.children:
            is_next_statement = node.type in _SEQUENCES and child.is_named
            if child.type in _MASKING or (is_next_statement and child.type != "comment"):
                _mask(calls[unmasked:])
                unmasked = len(calls)
            if child.type in ("|", "|&"):
                self._pipe = self._last
            elif child.is_named:
                self._visit(child, scope)
        if node.type in _STATUS_LOST:
            _mask(calls[unmasked:])
        if node.type == "test_command":
            calls.append(Call(["test"], scope.folder))
        if node.type == "variable_assignment" and node.named_child_count == 2:
            self._assign(node.named_children[0], node.named_children[1:], scope)

    def _assign(self, name: Node, values: list[Node], scope: _Scope) -> None:
        """A loop's values are stored as `{a,b}`, which `alternatives` expands again."""
        self._script.variables.add(variable := syntax.text_of(name, self._source))
        if len(scope.variables) < MAX_WORDS:
            words = [self._word(value, scope) for value in _abridged(values)]
            word = words[0] if len(words) == 1 else f"{{{','.join(words)}}}"
            scope.variables[variable] = word[:_MAX_VALUE_LENGTH]

    def _redirected(self, node: Node, scope: _Scope) -> None:
        redirects = [child for child in node.named_children if child.type.endswith("_redirect")]
        redirects += [
            inner for outer in redirects for inner in outer.children_by_field_name("redirect")
        ]
        # The grammar attaches redirections to a whole chain, but they belong to its last command.
        owner = body = node.child_by_field_name("body")
        while owner and owner.type in ("list", "pipeline", "negated_command"):
            owner = owner.named_children[-1]
        if owner and owner.type == "command":
            self._redirects[owner.id] = redirects
        elif body is None:
            self._add(self._with_redirects(Call([":"], scope.folder), redirects, scope), scope, 0)
        self._visit_parts(node, scope)

    def _heredoc_body(self, node: Node, scope: _Scope) -> None:
        """Only substitutions run, and the grammar finds none under a quoted delimiter."""
        self._visit_parts(node, scope)
        start = node.parent and next(
            (part for part in node.parent.children if part.type == "heredoc_start"), None
        )
        if start and not re.search(r"['\"\\]", syntax.text_of(start, self._source)):
            body = syntax.text_of(node, self._source)
            for quoted in re.findall(r"(?<![\\`])`([^`\n]{1,1000})`", body)[:MAX_CALLS]:
                self._read_inner(quoted, scope.inner(), self._depth)

    def _command(self, node: Node, scope: _Scope) -> None:
        pipe, self._pipe = self._pipe, None
        parts = node.named_children
        if len(parts) > MAX_WORDS:
            self._script.is_complete, parts = False, _abridged(parts)
        redirects = self._redirects.pop(node.id, [])
        call = Call([], scope.folder, piped_from=pipe, fed_by=scope.fed_by)
        call.node = None if self._depth else node
        for part in parts:
            # `A=1 cmd $A` does not see the new value, and nor does anything after it.
            self._visit(part, scope.inner() if part.type == "variable_assignment" else scope)
            if part.type.endswith("_redirect"):
                redirects.append(part)
            elif part.type == "variable_assignment":
                call.assignments.append(syntax.text_of(part, self._source))
            else:
                word = self._word(part, scope)
                inner = part.children[0] if part.type == "command_name" else part
                is_split = inner.type in ("simple_expansion", "expansion")
                call.words += word.split() if is_split else [word]
        self._add(self._with_redirects(call, redirects, scope), scope, self._depth)
        self._last = call
        if call.program in ("cd", "pushd"):
            operands = [word for word in call.arguments if word not in ("--", "-P", "-L")]
            destination = alternatives(operands[0])[0] if operands else "~"
            scope.folder = "." if destination == "-" else resolve(scope.folder, destination)
        elif call.program == "popd":
            scope.folder = "."

    def _with_redirects(self, call: Call, redirects: list[Node], scope: _Scope) -> Call:
        for redirect in redirects:
            if redirect.type == "file_redirect":
                # The grammar parses arguments after a redirection as further destinations.
                nodes = _abridged(redirect.children_by_field_name("destination"))
                words = [self._word(each, scope) for each in nodes]
                call.words += words[1:]
                if any(child.type in (">", "&>", ">|") for child in redirect.children):
                    call.overwrites += words[:1]
                elif any(child.type in (">>", "&>>") for child in redirect.children):
                    call.appends += words[:1]
            elif redirect.type == "herestring_redirect":
                call.stdin = self._word(redirect.named_children[-1], scope)
            else:
                arguments = _abridged(redirect.children_by_field_name("argument"))
                call.words += [self._word(each, scope) for each in arguments]
                bodies = (each for each in redirect.children if each.type == "heredoc_body")
                call.stdin = "".join(syntax.text_of(each, self._source) for each in bodies)
        return call

    def _add(self, call: Call, scope: _Scope, depth: int, *, scripts: bool = True) -> None:
        if not call.words:
            return
        self._script.calls.append(call)
        for started in started_by(call):
            if depth >= MAX_DEPTH:
                self._script.is_complete = False
            elif isinstance(started, Call):
                self._add(started, scope, depth + 1, scripts=scripts)
            elif scripts:
                inner = replace(scope.inner(), folder=call.folder, fed_by=call.fed_by)
                self._read_inner(started, inner, depth)

    def _read_inner(self, text: str, scope: _Scope, depth: int) -> None:
        if depth >= MAX_DEPTH or len(self._script.calls) > MAX_CALLS:
            self._script.is_complete = False
        else:
            _Reader(self._script, text, self._budget, depth + 1).read(scope)


def _mask(calls: list[Call]) -> None:
    for call in calls:
        call.is_masked = True


def _abridged(items: list[_T]) -> list[_T]:
    half = MAX_WORDS // 2
    return items if len(items) <= MAX_WORDS else items[:half] + items[-half:]
