"""The root command, which knows each command's module and imports it on demand."""

import io
import sys
from difflib import get_close_matches
from importlib import import_module

import click

from thyma import __version__

# Heading, then each command's name and "module:function".
SECTIONS: dict[str, dict[str, str]] = {
    "Write": {
        "learn": "write:learn",
        "observe": "write:observe",
        "practice": "write:practice",
        "note": "write:note",
        "edit": "write:edit",
    },
    "Recall": {
        "context": "retrieval:context",
        "recall": "retrieval:recall",
        "open": "retrieval:open_memory",
        "history": "retrieval:history",
        "feedback": "feedback:feedback",
    },
    "Import and export": {
        "seed": "seed:seed",
        "import": "transfer:import_files",
        "export": "transfer:export",
    },
    "Remove and undo": {
        "delete": "remove:delete",
        "forget": "remove:forget",
        "prune": "remove:prune",
        "wipe-type": "remove:wipe_type",
        "wipe": "remove:wipe",
        "purge": "remove:purge",
        "erase": "remove:erase",
        "trash": "undo:trash",
        "restore": "undo:restore",
        "changes": "undo:changes",
        "undo": "undo:undo",
    },
    "Memory files": {
        "tidy": "tidy:tidy",
        "untidy": "tidy:untidy",
    },
    "Upkeep": {
        "compact": "compact:compact",
        "cues": "cues:cues",
        "replace": "compact:replace",
        "verify": "verify:verify",
        "upkeep": "upkeep:upkeep",
    },
    "Agents and their sessions": {
        "agents": "agents:agents",
        "stats": "agents:stats",
        "bootstrap": "agents:bootstrap",
        "close": "sessions:close",
        "sessions": "sessions:sessions",
        "resume": "sessions:resume",
    },
    "Messages and requests": {
        "inbox": "inbox:inbox",
        "send": "inbox:send",
        "reply": "inbox:reply",
        "ask": "inbox:ask",
        "thread": "inbox:thread",
        "requests": "inbox:requests",
    },
    "Learning from commands": {
        "guard": "guard:guard",
        "allow": "guard:allow",
        "corrections": "corrections:corrections",
        "failures": "failures:failures",
        "vocabulary": "guard:vocabulary",
        "procedure": "procedures:procedure",
        "experience": "experience_export:experience",
    },
    "The dashboard": {
        "dashboard": "dashboard:dashboard",
        "report": "report:report",
        "demo": "dashboard:demo",
        "reset-password": "dashboard:reset_password",
    },
    "Projects and access": {
        "init": "projects:init",
        "project": "projects:project",
        "move": "scopes:move",
        "token": "tokens:token",
        "invite": "invitations:invite",
        "join": "invitations:join",
        "login": "login:login",
        "pair": "pairing:pair",
        "machine": "pairing:machine",
        "plan": "plans:plan",
        "admin": "admin:admin",
        "whoami": "login:whoami",
    },
    "Coding tools": {
        "install": "install:install",
        "uninstall": "install:uninstall",
        "doctor": "doctor:doctor",
        "pause": "tools:pause",
        "mcp": "tools:mcp",
        "spool": "spool:show_spool",
        "daemon": "tools:daemon",
    },
    "This machine": {
        "up": "stack:up",
        "down": "stack:down",
        "status": "stack:status",
        "backup": "backup:backup",
        "recover": "backup:recover",
        "completion": "completion:completion",
    },
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}
EVERYDAY = {
    "Set up": ("up", "install", "invite", "doctor"),
    "Every day": ("learn", "practice", "context", "recall", "tidy", "delete", "undo", "dashboard"),
}
# The `ctx.meta` key that makes the help list every command.
HELP_ALL = "thyma.help_all"
# Common wrong guesses, and the command to suggest.
SYNONYMS = {
    "add": "learn",
    "remember": "learn",
    "search": "recall",
    "find": "recall",
    "show": "open",
    "rm": "delete",
    "remove": "delete",
    "start": "up",
    "stop": "down",
}


def _with_shared_options_last(args: list[str]) -> list[str]:
    """`--json` and `--project` belong to the commands, but people also type them first."""
    start = 0
    while start < len(args) and args[start].partition("=")[0] in ("--json", "--project"):
        start += 2 if args[start] == "--project" else 1
    return [*args[start:], *args[:start]]


class RootGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, function = COMMANDS[cmd_name].partition(":")
        found: click.Command = getattr(import_module(f"thyma.cli.{module}"), function)
        return found

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"] or (len(args) > 1 and args[0] in ctx.help_option_names):
            ctx.meta[HELP_ALL] = args[1:] == ["all"]
            args = ["--help"] if ctx.meta[HELP_ALL] else [*args[1:], "--help"]
        elif "--" not in args:
            args = _with_shared_options_last(args)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not ctx.resilient_parsing:
            if name in SYNONYMS:
                ctx.fail(f"No such command {name!r}. Did you mean {SYNONYMS[name]!r}?")
            nearest = get_close_matches(name, COMMANDS, 1)
            raise click.exceptions.NoSuchCommand(name, possibilities=nearest, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = SECTIONS if ctx.meta.get(HELP_ALL) else EVERYDAY
        width = max(len(name) for names in sections.values() for name in names)
        for heading, names in sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(width), found.get_short_help_str(limit=80))
                        for name in names
                        if (found := self.get_command(ctx, name))
                    ]
                )
        if sections is EVERYDAY:
            formatter.write_paragraph()
            formatter.write_text(f"`thyma --help all` lists all {len(COMMANDS)} commands.")


@click.group(
    "thyma",
    cls=RootGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 refused or failed, 2 usage, 3 server unreachable.",
)
@click.version_option(__version__, message="thyma %(version)s")
def cli() -> None:
    """The shared memory of a team of AI agents.

    Every command takes --json, and `-` in place of a text reads standard input.

    \b
    Examples:
      thyma up --detach
      thyma learn billing-agent "Acme Corp payment terms are Net-30"
      thyma context billing-agent "send this month's invoice to Acme"
      thyma --help learn
    """


def run() -> None:
    # Memories are UTF-8, whatever locale a hook or a cron job runs in.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="thyma")
