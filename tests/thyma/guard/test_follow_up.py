"""Whether an agent changed its command after a warning. No command named here is ever run."""

from uuid import uuid4

from tests.support.clients import ok, wait_for
from tests.support.reporting import correct

RESET = "git reset --hard"
PUSH = "git push --force origin main"
# The commands of one session, and whether they count as a change after the first.
SESSIONS = [
    (["npm install", "bun install"], True),
    (["npm install", "ls", "git status", "cd web && bun add x"], True),
    (["npm install", "npm test", "bun test"], False),
    (["npm install", "echo bun", "make"], False),
    (["npm install", "a", "b", "c", "d", "e", "bun install"], False),
    ([RESET, "git status", "git stash push -u"], True),
    ([RESET, "git stash"], True),
    ([RESET, "git stash list"], False),
    ([RESET, "git log", "git commit -m x"], False),
    ([RESET, f"{RESET} HEAD~1"], False),
    ([PUSH, "git push --force-with-lease"], True),
    (["rm -rf src", "ls src"], False),
]


def test_only_another_attempt_that_draws_no_warning_counts_as_a_change(machine, api):
    correct(api, "npm", "bun")
    (machine.folder / "src").mkdir()
    (machine.folder / "src/work.py").write_text("work")
    wait_for(lambda: machine.told("before-command", command="npm i", session_id=str(uuid4())))
    for number, (commands, _) in enumerate([*SESSIONS, ([RESET], False)]):
        agent = ok(api.post("agents", json={"name": f"agent-{number}"}))["name"]
        session = str(uuid4())
        for command in commands:
            payload = machine.payload("before-command", command=command, session_id=session)
            machine.run_hook("claude-code", "before-command", payload, THYMA_AGENT=agent)

    def changed():
        agents = ok(api.get("report"))["agents"]
        return {each["agent"]: bool(each["changed_commands"]) for each in agents}

    # Reports arrive in order, so the last session's denial comes after all the rest.
    wait_for(lambda: f"agent-{len(SESSIONS)}" in changed())
    found = changed()
    assert [(c, found[f"agent-{n}"]) for n, (c, _) in enumerate(SESSIONS)] == SESSIONS
    assert machine.files_containing("force-with-lease") == []
