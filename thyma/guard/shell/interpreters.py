"""One-liners in Python, JavaScript, Ruby, Perl and PHP that shell out or remove a tree."""

import re
from collections.abc import Iterator

from thyma.guard.shell.calls import Call

_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|bun|deno|ruby|perl|php")
_CODE_OPTIONS = ("-c", "-e", "-E", "-r", "-p", "--eval", "eval")
_MAX_CODE_LENGTH = 100_000
_MAX_FOUND = 50
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
# Strings and comments come first, so that a call that they merely mention is stepped over.
_TOKEN = (
    rf"""(?s:\"\"\".*?\"\"\"|'''.*?''')|{_STRING}|(?:\#|//)[^\n]*+"""
    r"|\b(?P<removes>rmtree|rm_rf|rm_r|remove_tree|rmSync|rmdirSync|removeSync|rimraf)"
    rf"[ (]+(?P<home>(?:[\w.]+\()*)f?(?P<path>{_STRING})?"
    r"|\b(?:system|popen|execSync|exec|shell_exec|subprocess\.\w+)"
    rf"[ (]+(?:f?(?P<script>{_STRING})|\[(?P<words>(?:\s*{_STRING}\s*,?)++))"
)


def started_by_code(call: Call) -> Iterator[Call | str]:
    if not _INTERPRETER.fullmatch(call.program):
        return
    arguments = call.arguments
    given = (arguments[at] for at in range(1, len(arguments)) if arguments[at - 1] in _CODE_OPTIONS)
    reads_stdin = all(word.startswith("-") for word in arguments)
    code = next(given, call.input_text() if reads_stdin else "")[:_MAX_CODE_LENGTH]
    found = [token for token in re.finditer(_TOKEN, code) if token.lastgroup] if code else []
    for token in found[:_MAX_FOUND]:
        if token["removes"]:
            unknown = "~" if "home" in token["home"] else "$path"
            yield Call(["rm", "-r", token["path"][1:-1] if token["path"] else unknown], call.folder)
        elif token["script"]:
            yield re.sub(r"\\(['\"])", r"\1", token["script"][1:-1])
        else:
            yield Call([word[1:-1] for word in re.findall(_STRING, token["words"])], call.folder)
