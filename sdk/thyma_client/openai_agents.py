"""Memory for an agent of the OpenAI Agents SDK."""

from collections.abc import Iterable
from inspect import getdoc
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from agents import Agent, FunctionTool, RunContextWrapper
from pydantic import ValidationError

from thyma_client.clients import AsyncThyma
from thyma_client.end_users import UserId, resolve_user_id
from thyma_client.tools import MemoryTool, ToolError, briefing, memory_tools, require_async

Context = TypeVar("Context")


def with_memory(
    agent: Agent[Context], memory: AsyncThyma, *, user_id: UserId[RunContextWrapper[Context]]
) -> Agent[Context]:
    """A copy of the agent, with memory tools and a briefing after its instructions."""
    require_async(memory)
    # Instructions are computed before each model call. One briefing for a whole run saves requests,
    # and keeps the provider's prompt cache valid.
    briefings: WeakKeyDictionary[RunContextWrapper[Context], dict[tuple[str, str | None], str]]
    briefings = WeakKeyDictionary()

    async def instructions(run: RunContextWrapper[Context], _: Agent[Context]) -> str:
        asked = (_latest_message(run.turn_input), resolve_user_id(user_id, lambda: run))
        known = briefings.setdefault(run, {})
        if asked not in known:
            known[asked] = await briefing(memory, *asked)
        return "\n\n".join(filter(None, [await agent.get_system_prompt(run), known[asked]]))

    def function_tool(tool: type[MemoryTool]) -> FunctionTool:
        async def invoke(run: RunContextWrapper[Context], arguments: str) -> str:
            end_user = resolve_user_id(user_id, lambda: run)
            try:
                return await tool.model_validate_json(arguments).call(memory, end_user)
            except (ToolError, ValidationError) as error:
                return f"Error: {error}"

        return FunctionTool(tool.name, getdoc(tool) or "", tool.arguments_schema(), invoke)

    tools = map(function_tool, memory_tools(for_end_user=user_id is not None))
    return agent.clone(instructions=instructions, tools=[*agent.tools, *tools])


def _latest_message(items: Iterable[Any]) -> str:
    """The text of the user's latest message."""
    contents = [item["content"] for item in items if item.get("role") == "user"]
    content = contents[-1] if contents else ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "input_text")
