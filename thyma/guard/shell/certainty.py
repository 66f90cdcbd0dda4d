"""What the syntax guarantees about a call. The parser's guesses may deny, but must never allow."""

from collections.abc import Iterator

from tree_sitter import Node

from thyma.guard.shell.calls import Call

_UNCONDITIONAL = frozenset({"command", "list", "redirected_statement", "program"})
_RUN_ONCE = _UNCONDITIONAL | {
    *("pipeline", "negated_command", "subshell", "compound_statement"),
    *("if_statement", "elif_clause", "else_clause"),
}
_LITERAL = frozenset(
    {
        *("command", "command_name", "word", "number", "concatenation", "raw_string", "string"),
        *("string_content", "file_redirect", "file_descriptor"),
    }
)


def is_literal(call: Call) -> bool:
    """Whether this shell runs it at most once, in the foreground, with the words as written."""
    if call.node is None or call.wrapper or not _has_only_literals(call.node):
        return False
    for node in _lineage(call.node):
        is_background = node.next_sibling and node.next_sibling.type == "&"
        if node.type not in _RUN_ONCE or node.has_error or is_background:
            return False
        # Words after a redirection are arguments too.
        redirects = node.named_children[1:] if node.type == "redirected_statement" else []
        if not all(map(_has_only_literals, redirects)):
            return False
    return True


def always_runs(call: Call) -> bool:
    """Whether it runs in the outermost shell, whatever the calls before it return."""
    return call.node is not None and all(
        node.type in _UNCONDITIONAL
        and not (node.parent and node.parent.type == "list" and node.prev_sibling)
        for node in _lineage(call.node)
    )


def pipeline_end(call: Call) -> int:
    """The offset up to which other calls may start before this one has finished."""
    around = (node for node in _lineage(call.node) if node.type in ("command", "pipeline"))
    return max((node.end_byte for node in around), default=0)


def _lineage(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _has_only_literals(node: Node) -> bool:
    return node.type in _LITERAL and all(map(_has_only_literals, node.named_children))
