"""What a user's type checker sees. mypy reads this file, and fails on a needless `ignore`."""

from typing import assert_type

from thyma_client import AsyncThyma, Briefing, Match, Thyma, Written


async def use(memory: Thyma, async_memory: AsyncThyma) -> None:
    assert_type(memory.learn("A fact", user_id="c-17", cues=["a task"]), Written)
    assert_type(memory.recall("a query")[0], Match)
    assert_type(await async_memory.context("a task"), Briefing)
    memory.learn("A fact", user="c-17")  # type: ignore[call-arg]
    memory.feedback("an ID", "great")  # type: ignore[arg-type]
    async_memory.learn("A fact")  # type: ignore[unused-coroutine]
