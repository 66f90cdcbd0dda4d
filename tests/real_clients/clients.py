"""How each real client is run headless against the scripted model, in a throwaway home."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

from tests.real_clients.model import Call
from tests.real_clients.packages import MODULES

# Only to end a hang. On a busy machine, one session can take minutes.
PATIENCE_SECONDS = 600


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Client:
    """`trusting` turns the client's own permissions and sandbox off. Else they are its defaults."""

    extra_options = ()

    def __init__(self, machine, model):
        self.machine = machine
        self.model = model
        self.home = machine.user_home
        self.folder = machine.folder
        (self.home / "tmp").mkdir(exist_ok=True)
        own = {"PWD": str(self.folder), "SHELL": "/bin/bash", "TMPDIR": str(self.home / "tmp")}
        self.variables = own | self.configure(model.url)

    def run(self, prompt, *script, trusting=True):
        """The requests that the model got."""
        self.model.script, self.model.requests = list(script), []
        self.execute(*self.command(prompt, trusting))
        assert self.model.script == []
        return self.model.requests

    def execute(self, *command):
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.machine.environment | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=PATIENCE_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            print(output.read().decode(errors="replace")[-3000:])
        assert process.wait() == 0

    def shell(self, command):
        return Call(self.shell_tool, {"command": command, "description": "a step"})

    def mcp(self, tool, **arguments):
        return Call(self.mcp_prefix + tool, arguments)


class ClaudeCode(Client):
    shell_tool = "Bash"
    mcp_prefix = "mcp__thyma__"
    memory_file = "CLAUDE.md"
    program = MODULES / "@anthropic-ai/claude-code-linux-x64/claude"

    def configure(self, url):
        # As after answering its question about trusting the folder.
        projects = {str(self.folder): {"hasTrustDialogAccepted": True}}
        write(self.home / ".claude.json", {"projects": projects})
        off = (
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_AUTOUPDATER",
            "DISABLE_TELEMETRY",
        )
        model = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        return model | dict.fromkeys(off, "1") | {"MCP_TIMEOUT": str(PATIENCE_SECONDS * 1000)}

    def command(self, prompt, trusting):
        allowed = ["--allowedTools", "Bash,Write,mcp__thyma"] if trusting else []
        return [self.program, "-p", prompt, "--permission-mode", "default", *allowed]

    def delegate(self, task):
        arguments = {"description": "a task", "prompt": task, "subagent_type": "general-purpose"}
        return Call("Agent", arguments)

    def read(self, name):
        return Call("Read", {"file_path": str(self.folder / name)})

    def write(self, name, text):
        return Call("Write", {"file_path": str(self.folder / name), "content": text})


class Codex(Client):
    memory_file = "AGENTS.md"

    def configure(self, url):
        write(
            self.home / ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "mock"
            check_for_update_on_startup = false
            # A real model takes longer over its first answer than MCP servers do to start.
            mcp_optional_startup_grace_ms = 60000
            # A real home is outside the sandbox, but this one is in /tmp.
            sandbox_workspace_write.exclude_slash_tmp = true
            analytics.enabled = false
            features = {{ plugins = false, apps = false }}
            projects."{self.folder}".trust_level = "trusted"
            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            """,
        )
        # Its shell is a login shell, whose PATH comes from the profile.
        write(self.home / ".profile", f"PATH={self.machine.environment['PATH']}\n")
        return {"MOCK_KEY": "dummy"}

    def command(self, prompt, trusting):
        program = MODULES / "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
        sandbox = ["-s", "danger-full-access"] if trusting else []
        # The flag stands in for a person's approval with /hooks.
        return [program, "exec", *sandbox, "--dangerously-bypass-hook-trust", prompt]

    def shell(self, command):
        return Call("exec_command", {"cmd": command})

    def delegate(self, task):
        return Call("spawn_agent", {"message": task}, "multi_agent_v1")

    def read(self, name):
        return self.shell(f"sed -n 1,200p {name}")

    def write(self, name, text):
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n{added}*** End Patch\n")

    def mcp(self, tool, **arguments):
        return Call(tool, arguments, "mcp__thyma")


class Copilot(Client):
    shell_tool = "bash"
    mcp_prefix = "thyma-"
    memory_file = "AGENTS.md"

    def configure(self, url):
        write(self.home / ".copilot/config.json", {"trustedFolders": [str(self.folder)]})
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "mock",
            "COPILOT_AUTO_UPDATE": "false",
        }

    def command(self, prompt, trusting):
        allowed = ["--allow-all-tools"] if trusting else self.extra_options
        return [MODULES / "@github/copilot-linux-x64/copilot", "-p", prompt, *allowed]

    def delegate(self, task):
        arguments = {"description": "a task", "prompt": task, "name": "helper", "mode": "sync"}
        return Call("task", arguments | {"agent_type": "general-purpose"})

    def read(self, name):
        return Call("view", {"path": str(self.folder / name)})

    def write(self, name, text):
        return Call("create", {"path": str(self.folder / name), "file_text": text})


class Gemini(Client):
    shell_tool = "run_shell_command"
    mcp_prefix = "mcp_thyma_"
    memory_file = "GEMINI.md"

    def configure(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        write(self.home / ".gemini/settings.json", settings)
        return {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def command(self, prompt, trusting):
        program = [shutil.which("node"), MODULES / "@google/gemini-cli/bundle/gemini.js"]
        mode = ["--approval-mode", "yolo"] if trusting else []
        return [*program, "-m", "gemini-2.5-flash", *mode, "-p", prompt]

    def delegate(self, task):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": task})

    def read(self, name):
        return Call("read_file", {"file_path": str(self.folder / name)})

    def write(self, name, text):
        return Call("write_file", {"file_path": str(self.folder / name), "content": text})


class Opencode(Client):
    shell_tool = "bash"
    mcp_prefix = "thyma_"
    settings_file = ".config/opencode/opencode.json"
    memory_file = "AGENTS.md"

    def configure(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"m": {}},
        }
        settings = {"model": "mock/m", "share": "disabled", "provider": {"mock": provider}}
        write(self.home / self.settings_file, settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}

    def command(self, prompt, trusting):
        return [MODULES / "opencode-linux-x64/bin/opencode", "run", prompt]

    def delegate(self, task):
        return Call("task", {"description": "a task", "prompt": task, "subagent_type": "general"})

    def read(self, name):
        return Call("read", {"filePath": str(self.folder / name)})

    def write(self, name, text):
        return Call("write", {"filePath": str(self.folder / name), "content": text})


CLIENTS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "copilot": Copilot,
    "gemini": Gemini,
    "opencode": Opencode,
}
