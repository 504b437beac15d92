"""The OpenAI Agents SDK's `Runner` as a scaffold."""

from collections.abc import Iterator
from typing import Any, NoReturn

import agents
from agents.models.chatcmpl_converter import Converter
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.tool_context import ToolContext
from openai.types.chat import ChatCompletionMessage

from rulekeep.agents.scaffolds.bridge import Bridge
from rulekeep.agents.session import Session
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall, from_chat, to_chat
from rulekeep.tasks.record import Record


class OpenAIAgents(Record):
    """`Runner.run` is given the whole history as input items."""

    def run(self, session: Session) -> None:
        problem, bridge = session.problem, Bridge(session)
        session.rollout.delivery = "input items"
        agent = agents.Agent[None](
            name="rulekeep",
            instructions=problem.prefix.content,
            model=_Model(bridge),
            tools=[_tool(spec, bridge) for spec in problem.tools],
        )
        config = agents.RunConfig(
            # The SDK uploads traces by default, and they would hold the episode.
            tracing_disabled=True,
            tool_not_found_behavior="return_error_to_model",
            tool_execution=agents.ToolExecutionConfig(max_function_tool_concurrency=1),
        )
        items = [item for message in problem.messages[1:] for item in _items(message)]
        loop = agents.Runner.run(agent, items, max_turns=None, run_config=config)
        bridge.drive(loop, gives_up=agents.ModelBehaviorError)


class _Model(agents.Model):
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def get_response(
        self, system_instructions: str | None, input: Any, model_settings: Any, tools: Any, *_: Any, **__: Any
    ) -> agents.ModelResponse:
        messages = [Message("system", system_instructions or "")]
        messages += map(from_chat, Converter.items_to_messages(input))
        specs = [ToolSpec(tool.name, tool.description, tool.params_json_schema) for tool in tools]
        message = self._bridge.ask(messages, specs)._replace(reasoning=None)
        reply = ChatCompletionMessage.model_validate(to_chat(message))
        return agents.ModelResponse(Converter.message_to_output_items(reply), agents.Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("Runner.run does not stream.")


def _tool(spec: ToolSpec, bridge: Bridge) -> agents.FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        return bridge.call(ToolCall(context.tool_call_id, spec.name, arguments)).content

    return agents.FunctionTool(
        spec.name, spec.description, dict(spec.parameters), invoke, strict_json_schema=False
    )


def _items(message: Message) -> Iterator[Any]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
    elif message.role == "user":
        yield {"role": "user", "content": message.content}
    elif message.content:
        text = {"type": "output_text", "text": message.content, "annotations": []}
        yield {
            "type": "message",
            "role": "assistant",
            "id": FAKE_RESPONSES_ID,
            "status": "completed",
            "content": [text],
        }
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
