"""Memory for a Pydantic AI agent."""

from collections.abc import Awaitable, Callable
from inspect import getdoc
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_ai import ModelRetry, RunContext, TextContent, Tool, ToolFailed
from pydantic_ai.capabilities import Capability

from thyma_client.clients import AsyncThyma
from thyma_client.end_users import UserId, resolve_user_id
from thyma_client.tools import MemoryTool, ToolError, briefing, memory_tools, require_async

Deps = TypeVar("Deps")


def memory_capability(
    memory: AsyncThyma, *, user_id: UserId[RunContext[Deps]]
) -> Callable[[RunContext[Deps]], Awaitable[Capability[Deps]]]:
    """Memory tools, and a briefing after the instructions. Put it in an agent's `capabilities`."""
    require_async(memory)

    async def for_run(run: RunContext[Deps]) -> Capability[Deps]:
        end_user = resolve_user_id(user_id, lambda: run)
        tools = memory_tools(for_end_user=end_user is not None)
        text = await briefing(memory, _latest_message(run), end_user)
        # A function, so that it goes after the instructions that the provider can cache.
        return Capability(
            instructions=lambda: text, tools=[_tool(tool, memory, end_user) for tool in tools]
        )

    return for_run


def _tool(tool: type[MemoryTool], memory: AsyncThyma, user_id: str | None) -> Tool[Any]:
    async def invoke(**arguments: Any) -> str:
        try:
            return await tool.model_validate(arguments).call(memory, user_id)
        except ValidationError as error:
            raise ModelRetry(str(error)) from error
        except ToolError as error:
            raise ToolFailed(str(error)) from error

    return Tool.from_schema(invoke, tool.name, getdoc(tool), tool.arguments_schema())


def _latest_message(run: RunContext[Any]) -> str:
    """The text of the run's prompt. A run from a chat UI has it in its history instead."""
    parts = (part for message in run.messages for part in message.parts)
    earlier = [part.content for part in parts if part.part_kind == "user-prompt"]
    prompt = run.prompt or (earlier[-1] if earlier else "")
    if isinstance(prompt, str):
        return prompt
    texts = (part.content if isinstance(part, TextContent) else part for part in prompt)
    return "\n".join(text for text in texts if isinstance(text, str))
