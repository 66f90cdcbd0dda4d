"""The command-line tools that Thyma knows by name, and which of them do the same job."""

import re

# Their arguments are text or paths to read, never commands.
_READ_ONLY = (
    "echo printf cat bat less more head tail grep egrep fgrep rg ag ack man info tldr which type "
    "whereis ls tree cd pushd find fd sed awk jq wc sort uniq cut tr diff stat file du mkdir touch "
    "test pgrep ps pwd true sleep date set : thyma"
)
READ_ONLY_PROGRAMS = frozenset(_READ_ONLY.split())
_TOOLS = (
    "npm npx yarn pnpm bun bunx deno node pip pip3 pipx uv uvx poetry pipenv pdm conda mamba "
    "micromamba python python3 make just task cmake bazel gradle mvn cargo go docker podman "
    "docker-compose kubectl helm terraform tofu git gh brew apt apt-get curl wget sudo rm cp mv"
)
# As an argument, such a word is usually a folder's or a target's name.
TOOLS = frozenset(_TOOLS.split()) | READ_ONLY_PROGRAMS
# A project uses one of each, so "always use pnpm" rules the others out.
_EXCLUSIVE_TOOLS = (
    ("npm", "yarn", "pnpm", "bun"),
    ("pip", "poetry", "pipenv", "pdm", "uv"),
    ("docker", "podman"),
    ("terraform", "tofu"),
    ("conda", "mamba", "micromamba"),
)
# These do the same job too, but may be used side by side.
_ALTERNATIVE_TOOLS = (
    *_EXCLUSIVE_TOOLS,
    ("npx", "bunx", "pnpx", "pnpm", "yarn", "bun"),
    ("pipx", "uvx", "uv"),
    ("pip", "pip3", "uv", "conda", "mamba", "micromamba", "pixi"),
    ("python", "python3"),
    ("docker-compose", "docker", "podman-compose"),
    ("terraform", "opentofu"),
    ("make", "just", "task"),
    ("mvn", "mvnw"),
    ("gradle", "gradlew"),
    ("jest", "vitest", "mocha"),
    ("pytest", "unittest", "nose"),
    ("eslint", "biome", "oxlint"),
    ("prettier", "biome"),
    ("ruff", "black", "yapf", "isort"),
    ("ruff", "flake8", "pylint"),
    ("mypy", "pyright"),
    ("webpack", "vite"),
    ("nvm", "fnm", "volta", "mise", "asdf"),
    ("grep", "rg", "ripgrep", "ag", "ack"),
    ("find", "fd"),
    ("awk", "gawk", "mawk"),
    ("curl", "wget"),
    ("kubectl", "oc"),
)
# Programs whose names can be taken for a command when they appear in an instruction.
_COMMANDS = (
    f"{_TOOLS} grep rg fd sed awk gawk mawk jq yq pytest jest vitest eslint prettier biome ruff "
    "flake8 pylint mypy pyright tsc rake rails alembic prisma aws gcloud az psql ssh rsync chmod "
    "gradlew mvnw dotnet composer"
).split()
_SUBCOMMAND = re.compile(
    "add|amend|apply|build|check|checkout|ci|clean|commit|compose|delete|deploy|destroy|dev|dlx|"
    "down|exec|fetch|fmt|format|freeze|get|init|install|link|lint|merge|migrate|pip|prune|publish|"
    "pull|push|rebase|remove|reset|restore|rm|run|start|stash|switch|sync|system|test|uninstall|"
    "up|update|upgrade",
    re.IGNORECASE,
)
# Any word may follow these, as the name of a task.
_TASK_RUNNERS = ("make", "just", "task", "rake", "run")
_FILLER = frozenset({"to", "the", "a", "an", "on", "in", "into", "with", "directly", "straight"})


def tools_excluded_by(tool: str) -> list[str]:
    """The tools that choosing this one rules out."""
    name = tool.casefold()
    return [each for tools in _EXCLUSIVE_TOOLS if name in tools for each in tools if each != name]


def are_alternatives(first: str, second: str) -> bool:
    return first != second and any(
        first in tools and second in tools for tools in _ALTERNATIVE_TOOLS
    )


def term_words(term: str) -> list[str]:
    words = [word if word.startswith("-") else word.casefold() for word in term.split()]
    return [word for word in words if word not in _FILLER] or words


def is_command(term: str, verb: str) -> bool:
    """Whether the term of "never VERB TERM" can only be a tool or a command line."""
    is_quoted = term.startswith("`") and term.endswith("`") and term.count("`") == 2
    program, *arguments = term.strip("`").split()
    if re.fullmatch(r"--[a-z][\w-]+", program):
        return not arguments
    is_script = program.startswith("./") or program.endswith(".sh")
    is_known = program.casefold() in _COMMANDS
    if is_quoted:
        return is_known or is_script or verb in ("run", "execute")
    if "`" in term or not (is_known or is_script):
        return False
    # "never use docker images from there" is English, and `docker compose down` is not.
    for before, word in zip([program.casefold(), *arguments], arguments, strict=False):
        if word.isalpha() and not _SUBCOMMAND.fullmatch(word) and before not in _TASK_RUNNERS:
            return False
    return True
