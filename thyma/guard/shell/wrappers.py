"""Unwrapping programs that run other programs, such as `sudo`, `xargs` and `bash -c`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from thyma.guard.shell.calls import Call
from thyma.guard.shell.interpreters import started_by_code
from thyma.guard.shell.windows import WINDOWS_SHELLS, started_by_windows_shell


class _Wrapper(NamedTuple):
    # Its options that take a value, and how many operands come before the command.
    value_options: str = ""
    operands: int = 0
    # Its options whose value is the command, as one text.
    script_options: str = ""


_CONTAINER = "-e --env -u --user -w --workdir --env-file"
_RUN = f"{_CONTAINER} -v --volume --name -p --publish --network --entrypoint --mount --platform"
_COMPOSE = "-f --file -p --project-name --profile --env-file"
_KUBECTL = "-n --namespace -c --container --context --kubeconfig"
_FLY = "-a --app -c --config -u --user -r --region --machine -g"
_UV = "--with --python -p --project --directory --group --extra --env-file --from --package"
_WRAPPERS = {
    "sudo": _Wrapper("-u --user -g --group -h -p -C -D -R -T -U"),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u --unset -C --chdir"),
    "exec": _Wrapper("-a"),
    "time": _Wrapper("-f -o"),
    "timeout": _Wrapper("-s --signal -k --kill-after", 1),
    "nice": _Wrapper("-n"),
    "ionice": _Wrapper("-c -n"),
    "stdbuf": _Wrapper("-i -o -e"),
    "flock": _Wrapper("-w -E", 1),
    "chroot": _Wrapper("", 1),
    "taskset": _Wrapper("", 1),
    "strace": _Wrapper("-e -o -s"),
    "sshpass": _Wrapper("-p -f"),
    "watch": _Wrapper("-n --interval"),
    "ssh": _Wrapper("-p -i -l -o -F -J -L -R -D -b -c -E -S -W", 1),
    "xargs": _Wrapper("-I -n -P -d -L -s -E -a"),
    "parallel": _Wrapper("-j --jobs -n -N -I"),
    "npx": _Wrapper("-p --package"),
    "uvx": _Wrapper(_UV),
    "uv run": _Wrapper(_UV),
    "pnpm exec": _Wrapper("-F --filter -C --dir"),
    "npm exec": _Wrapper("-w --workspace --prefix --package", 0, "-c --call"),
    "conda run": _Wrapper("-n -p"),
    "aws-vault exec": _Wrapper("", 1),
    "direnv exec": _Wrapper("", 1),
    "dotenv": _Wrapper("-e -f"),
    "heroku run": _Wrapper("-a --app"),
    "railway run": _Wrapper("-s --service -e --environment"),
    "infisical run": _Wrapper("-e --env --path --projectId --token --domain -t", 0, "-c --command"),
    "doppler run": _Wrapper("-p --project -c --config", 0, "--command"),
    "dotenvx run": _Wrapper("-f --env-file -e --env"),
    "wsl": _Wrapper("-d --distribution -u --user --cd"),
    "vagrant ssh": _Wrapper("", 1, "-c --command"),
    "gcloud compute ssh": _Wrapper("--zone --project", 1, "--command"),
    **dict.fromkeys(("fly ssh console", "flyctl ssh console"), _Wrapper(_FLY, 1, "-C --command")),
    # These run a container's program by its bare name, or any command after a verb.
    **dict.fromkeys(("ddev exec", "ddev ."), _Wrapper("-s --service -d --dir")),
    "lando ssh": _Wrapper("-s --service -u --user", 1, "-c --command"),
    **dict.fromkeys(("lando exec", "sail exec"), _Wrapper("-u --user", 1)),
    **dict.fromkeys(("sail run", "sail bin", "sail", "ddev", "lando"), _Wrapper()),
    "kubectl exec": _Wrapper(_KUBECTL, 1),
    "oc exec": _Wrapper(_KUBECTL, 1),
    **dict.fromkeys(("docker exec", "podman exec"), _Wrapper(_CONTAINER, 1)),
    **dict.fromkeys(("docker run", "podman run"), _Wrapper(_RUN, 1)),
    **dict.fromkeys(
        (
            f"{tool} {verb}"
            for tool in ("docker compose", "docker-compose")
            for verb in ("exec", "run")
        ),
        _Wrapper(f"{_COMPOSE} {_RUN}", 1),
    ),
    **dict.fromkeys(
        (
            *("command", "builtin", "nohup", "setsid", "busybox", "coproc", "caffeinate", "pkexec"),
            *("unbuffer", "bunx", "bun x", "pnpx", "pnpm dlx", "yarn exec"),
            *("yarn dlx", "bundle exec", "poetry run", "pipenv run", "pdm run", "hatch run"),
            *("pipx run", "pixi run", "op run", "mise exec", "cross-env", "devbox run"),
        ),
        _Wrapper(),
    ),
}
_BY_PROGRAM: dict[str, list[tuple[list[str], _Wrapper]]] = {}
for _name, _wrapper in _WRAPPERS.items():
    _BY_PROGRAM.setdefault(_name.split()[0], []).append((_name.split()[1:], _wrapper))

# Not a container's program, although these tools run any other word as one.
_OWN_COMMANDS = {
    ("lando", "destroy"),
    *(("ddev", verb) for verb in ("delete", "stop", "rm", "remove")),
}
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su", "runuser"})
# These join their arguments and hand them to a shell, as does `ddev exec`.
_JOINING = frozenset({"ssh", "watch", "parallel"})
_FEEDING = frozenset({"xargs", "parallel"})
_LAUNCHED_SCRIPTS = frozenset({"manage.py", "artisan", "console"})
# pnpm, yarn and bun start a package's program by its bare name. These are the ones with rules.
_PACKAGED = re.compile(
    r"prisma|rimraf|cdk|cdktf|sst|sls|serverless|wrangler|supabase|firebase|vercel|netlify|knex|"
    r"typeorm|sequelize(?:-cli)?|drizzle-kit"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
PYTHON = re.compile(r"python[\d.]*|pypy3?")


def started_by(call: Call) -> Iterator[Call | str]:
    """Yield what the call starts: calls, and script texts that a shell would parse."""
    program, arguments = call.program, call.arguments
    if program in _SHELLS or program == "eval":
        yield from _as_wrapper(call, " ".join(arguments) if program == "eval" else _script(call))
    elif program in WINDOWS_SHELLS:
        for inner in started_by_windows_shell(call):
            yield from _as_wrapper(call, inner)
    elif program == "trap":
        yield from arguments[:1]
    elif program == "find":
        yield from _run_by_find(call)
    elif program in ("fd", "fdfind"):
        starts = (at for at, word in enumerate(arguments, 1) if re.match("-[xX]$|--exec", word))
        if start := next(starts, None):
            yield Call(arguments[start:], call.folder, fed_by=call)
    elif program.startswith("git-") and program != "git-lfs":
        yield from _as_wrapper(call, replace(call, words=["git", program[4:], *arguments]))
    elif program == "git" and "foreach" in arguments[:2]:
        yield " ".join(_command_of(arguments, ["submodule", "foreach"], _Wrapper()))
    elif PYTHON.fullmatch(program) and "-m" in arguments[:2]:
        yield from _as_wrapper(call, replace(call, words=arguments[arguments.index("-m") + 1 :]))
    elif (PYTHON.fullmatch(program) or program == "php") and (script := _launched(arguments)):
        yield from _as_wrapper(call, replace(call, words=script))
    elif program in ("pnpm", "yarn", "bun") and (packaged := _packaged(arguments)):
        yield from _as_wrapper(call, replace(call, words=packaged))
    elif (program, *arguments[:1]) in _OWN_COMMANDS:
        return
    elif program == "sail" and arguments[:1] == ["down"]:
        yield from _as_wrapper(call, replace(call, words=["docker", "compose", *arguments]))
    elif program in _BY_PROGRAM:
        yield from _wrapped(call)
    else:
        yield from started_by_code(call)


def _launched(arguments: list[str]) -> list[str]:
    words = _command_of(arguments, [], _Wrapper("-W -X -d"))
    return words if words and words[0].rpartition("/")[2] in _LAUNCHED_SCRIPTS else []


def _packaged(arguments: list[str]) -> list[str]:
    words = _command_of(arguments, [], _Wrapper("-F --filter -C --dir --cwd"))
    if words[:1] == ["workspace"]:
        words = words[2:]
        if words[:1] == ["exec"]:
            return words[1:]
    words = words[1:] if words[:1] == ["run"] else words
    return words if words and _PACKAGED.fullmatch(words[0]) else []


def _as_wrapper(call: Call, inner: Call | str) -> Iterator[Call | str]:
    if inner:
        call.is_wrapper = True
        if isinstance(inner, Call):
            inner.wrapper = call
        yield inner


def _script(call: Call) -> str:
    remaining = iter(call.arguments)
    for word in remaining:
        if re.fullmatch(r"-[a-z]*c[a-z]*|--command", word):
            script = next((each for each in remaining if not each.startswith("-")), "")
            for number, value in enumerate(list(remaining)[:10]):
                script = re.sub(rf"\${number}\b", value.replace("\\", "\\\\"), script)
            return script
        if re.fullmatch(r"[-+][a-z]*[oO]", word):
            next(remaining, None)
        elif word == "-n":
            return ""  # It only checks the syntax.
        elif word == "-s":
            break
        elif not word.startswith("-") and call.program not in ("su", "runuser"):
            return ""
    return call.input_text()


def _run_by_find(call: Call) -> Iterator[Call]:
    words: list[str] | None = None
    for word in [*call.arguments, ";"]:
        if words is None:
            words = [] if word in ("-exec", "-execdir") else None
        elif word in (";", "+"):
            yield Call(words, call.folder, fed_by=call)
            words = None
        else:
            words.append(word)


def _wrapped(call: Call) -> Iterator[Call | str]:
    program = call.program
    if program == "command" and call.arguments[:1] in (["-v"], ["-V"]):
        return
    for verbs, wrapper in _BY_PROGRAM[program]:
        if words := _command_of(call.arguments, verbs, wrapper):
            break
    else:
        if program == "ssh":
            yield from _as_wrapper(call, call.input_text())
        return
    inner = replace(call, words=words, overwrites=[], appends=[])
    if program in _FEEDING:
        call.fed_by = call
        inner = replace(inner, fed_by=call, piped_from=None, stdin="")
    if program in ("npx", "bunx", "pnpx", "uvx"):
        words[0] = re.sub(r"(?<=\w)@.*", "", words[0])
    joins = program in _JOINING or (program == "ddev" and verbs)
    if joins and any(re.search(r"[\s;|&]|:::", word) for word in words):
        yield from _as_wrapper(call, " ".join(words).partition(" :::")[0])
    elif program in ("env", "flock") and " " in words[0]:
        yield from _as_wrapper(call, words[0])
    else:
        yield from _as_wrapper(call, inner)


def _command_of(arguments: list[str], verbs: list[str], wrapper: _Wrapper) -> list[str]:
    value_options = wrapper.value_options.split()
    awaited: list[str | None] = [*verbs, *[None] * wrapper.operands]
    remaining = iter(arguments)
    for word in remaining:
        option, _, attached = word.partition("=")
        if option in wrapper.script_options.split() and not any(awaited):
            return ["sh", "-c", attached or next(remaining, "")]
        if word in value_options:
            next(remaining, None)
        elif word.startswith("-") or (_ASSIGNMENT.match(word) and not awaited):
            continue
        elif not awaited:
            return [word, *remaining]
        elif awaited.pop(0) not in (None, word):
            break
    return []
