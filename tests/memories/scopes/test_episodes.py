EPISODE = "The staging deploy hung on a stale lock"


def found(client, agent, **fields):
    return [each["id"] for each in client.recall(agent, "stale lock", **fields)]


def test_a_persons_agents_recall_each_others_episodes_but_are_not_briefed_with_them(team, api):
    episode = team.narrowed(with_personal=True).observe("claude-code", EPISODE)
    api.observe("claude-code", f"{EPISODE}, privately", private=True)
    assert found(api, "codex") == found(team.narrowed(), "codex") == [episode["id"]]
    assert api.context("codex", EPISODE)["memory_ids"] == []


def test_nobody_else_recalls_them(team, api):
    api.observe("claude-code", EPISODE)
    assert found(team.member("owner"), "codex") == []
    assert found(team.narrowed(agent="codex"), "codex") == []
    assert found(api, "codex", user_id="c-17") == found(api, "codex", own=True) == []
