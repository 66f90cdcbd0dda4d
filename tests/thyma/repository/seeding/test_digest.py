import json
import re

from thyma.repository.seeding.digest import as_text, digest_of

WHY = "The audit trigger deadlocks with them, because it locks the parent row."
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def save(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in records) + '{"type":"user", "cut')


def claude_session(home, folder, *prompts, **fields):
    slug = re.sub("[^A-Za-z0-9]", "-", str(folder))
    sessions = home / ".claude/projects" / slug
    common = {"type": "user", "cwd": str(folder), "timestamp": "2026-03-01T10:00:00Z", **fields}
    records = (common | {"message": {"role": "user", "content": each}} for each in prompts)
    save(sessions / f"{len(list(sessions.glob('*')))}.jsonl", *records)


def codex_session(home, name, session, *prompts):
    def message(text):
        content = [{"type": "input_text", "text": text}]
        payload = {"type": "message", "role": "user", "content": content}
        return {"timestamp": "2026-04-01T10:00:00Z", "type": "response_item", "payload": payload}

    meta = {"type": "session_meta", "payload": session}
    save(home / f".codex/sessions/2026/04/01/rollout-{name}.jsonl", meta, *map(message, prompts))


def test_it_has_the_reverts_and_fixes_that_say_why(repo):
    repo.commit({"a.py": "1"}, f"Add batching\n\n{WHY}")
    repo.commit({"a.py": "2"}, f'Revert "Batch inserts"\n\nThis reverts commit abc123.\n\n{WHY}')
    repo.commit({"a.py": "3"}, 'Revert "Tidy"\n\nThis reverts commit abc124.')
    repo.commit({"a.py": "4"}, "Fix a typo\n\nSigned-off-by: A Person Who Must Sign <a@b.c>")
    repo.commit({"b.py": "5"}, f"Fix the deploy\n\nIt failed because the token {SECRET} expired.")
    revert, fix = digest_of(repo.root)["commits"]
    assert (revert["reason"], revert["files"]) == (WHY, "a.py")
    assert fix["subject"] == "Fix the deploy"
    assert "a1B2" not in fix["reason"]


def test_it_has_only_what_the_user_typed_in_this_repository(repo, tmp_path):
    home, other = tmp_path / "person", repo.clone("work-2").root
    never = "From now on never show this."
    claude_session(home, repo.root, "fix the test", f"From now on always deploy with {SECRET}.")
    claude_session(home, repo.root / "api", [{"type": "text", "text": "We never mock the DB."}])
    claude_session(home, repo.root, [{"type": "tool_result", "content": never}])
    claude_session(home, repo.root, never, isSidechain=True)
    claude_session(home, repo.root, never, isMeta=True)
    claude_session(home, repo.root, never, type="assistant")
    claude_session(home, other, never)
    here = {"cwd": str(repo.root)}
    injected = (f"# AGENTS.md instructions for x\n\n{never}", f"<skill>\n{never}\n</skill>")
    codex_session(home, "a", here, *injected, "We never mock the DB.")
    codex_session(home, "b", here | {"source": {"subagent": "review"}}, never)
    codex_session(home, "c", {"cwd": str(other)}, never)
    repeated, once = digest_of(repo.root)["said"]
    assert repeated == {
        "tool": "codex",
        "date": "2026-04-01",
        "text": "We never mock the DB.",
        "days": 2,
    }
    assert once["text"].startswith("From now on always deploy with [REDACTED")


def test_it_is_bounded_and_says_what_it_left_out(repo, tmp_path):
    for number in range(25):
        repo.commit({}, f"Fix bug {number}\x1b[2J\n\n{WHY * 50}")
    prompts = (f"From now on always check 数据 number {n}. {WHY * 9}" for n in range(200))
    claude_session(tmp_path / "person", repo.root, *prompts)
    digest = digest_of(repo.root)
    text = as_text(digest)
    assert len(text.encode()) < 15_000
    assert "\x1b" not in text
    assert len(digest["commits"]) + digest["commits_left_out"] == 25
    assert f"({200 - len(digest['said'])} more did not fit.)" in text
