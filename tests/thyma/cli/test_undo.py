def test_a_bare_undo_takes_back_the_tools_own_write(api, laptop):
    laptop("install", "claude-code", "codex")
    laptop.fire("claude-code", "session-start")
    laptop.fire("codex", "session-start", session_id="thread")
    laptop("learn", "ops", "From Claude Code", CLAUDE_CODE_SESSION_ID=laptop.session)
    laptop("learn", "ops", "From Codex", CODEX_THREAD_ID="thread")
    laptop("undo", CLAUDE_CODE_SESSION_ID=laptop.session)
    assert api.texts("ops") == ["From Codex"]
