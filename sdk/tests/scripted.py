"""Each framework's real agent, run with a model that makes the tool calls that it is given."""

from dataclasses import dataclass

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic_ai.models.function import FunctionModel

from thyma_client.openai_agents import with_memory
from thyma_client.pydantic_ai import memory_capability


@dataclass
class Seen:
    """What the model was given by its last turn."""

    instructions: str
    schemas: dict
    results: list


def openai_model(*calls):
    steps = [[function_call(*call, call_id=str(number))] for number, call in enumerate(calls)]
    return ScriptedModel([*steps, [assistant_message("Done")]])


class OpenAIAgents:
    def __init__(self, memory, user_id=lambda run: run.context):
        agent = agents.Agent(name="Support", instructions="Be brief.")
        self.agent = with_memory(agent, memory, user_id=user_id)

    async def run(self, customer, message, *calls, earlier=None):
        model = openai_model(*calls)
        if earlier:
            parts = [{"type": "input_text", "text": message}]
            message = [{"role": "user", "content": each} for each in (earlier, parts)]
        config = agents.RunConfig(model=model)
        await agents.Runner.run(self.agent, message, context=customer, run_config=config)
        last = model.last_call
        return Seen(
            last.system_instructions,
            {tool.name: tool.params_json_schema for tool in last.tools},
            [item["output"] for item in last.input if "output" in item],
        )


class PydanticModel(FunctionModel):
    def __init__(self, *calls):
        steps = iter([*(pydantic_ai.ToolCallPart(*call) for call in calls)])

        def respond(messages, info):
            parts = [part for message in messages for part in message.parts]
            self.seen = Seen(
                info.instructions,
                {tool.name: tool.parameters_json_schema for tool in info.function_tools},
                [p.content for p in parts if p.part_kind in ("tool-return", "retry-prompt")],
            )
            return pydantic_ai.ModelResponse([next(steps, pydantic_ai.TextPart("Done"))])

        super().__init__(respond)


class PydanticAI:
    def __init__(self, memory, user_id=lambda run: run.deps):
        capability = memory_capability(memory, user_id=user_id)
        self.agent = pydantic_ai.Agent(instructions="Be brief.", capabilities=[capability])

    async def run(self, customer, message, *calls, earlier=None):
        model, history = PydanticModel(*calls), None
        if earlier:
            parts = [pydantic_ai.UserPromptPart(each) for each in (earlier, [message])]
            message, history = None, [pydantic_ai.ModelRequest(parts)]
        await self.agent.run(message, model=model, deps=customer, message_history=history)
        return model.seen
