"""Pydantic AI's `Agent` as a scaffold."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pydantic_ai as pai
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_core import SchemaValidator, core_schema

from rulekeep.agents.scaffolds.bridge import Bridge
from rulekeep.agents.session import Session
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.record import Record

# Showing the banner also starts a check for updates over the network.
pai.BANNER_ENABLED = False


class PydanticAI(Record):
    """`Agent.run` is given the whole history as `message_history`."""

    def run(self, session: Session) -> None:
        problem, bridge = session.problem, Bridge(session)
        session.rollout.delivery = "message_history"

        async def respond(history: list[pai.ModelMessage], info: AgentInfo) -> pai.ModelResponse:
            messages = [Message("system", info.instructions or ""), *_ours(history)]
            tools = [
                ToolSpec(t.name, t.description or "", t.parameters_json_schema) for t in info.function_tools
            ]
            return _response(bridge.ask(messages, tools))

        agent = pai.Agent(
            FunctionModel(respond),
            instructions=problem.prefix.content,
            tools=[_tool(spec, bridge) for spec in problem.tools],
            # The session's turn limit is the only one, as under every scaffold.
            retries=session.max_turns + 1,
        )
        agent.instrument = False
        loop = agent.run(
            problem.request.content,
            message_history=list(_theirs(problem.history)),
            usage_limits=pai.UsageLimits(request_limit=None),
        )
        bridge.drive(loop, gives_up=pai.UnexpectedModelBehavior)


def _tool(spec: ToolSpec, bridge: Bridge) -> pai.Tool[Any]:
    async def invoke(context: pai.RunContext[Any], /, **arguments: Any) -> str:
        result = bridge.call(ToolCall(context.tool_call_id or "", spec.name, json.dumps(arguments)))
        if result.is_error:
            raise pai.ToolFailed(result.content)
        return result.content

    schema = dict(spec.parameters)
    tool = pai.Tool.from_schema(invoke, spec.name, spec.description, schema, takes_ctx=True, sequential=True)
    # Left unchecked, arguments that are not an object would crash the library's loop.
    tool.function_schema.validator = SchemaValidator(core_schema.dict_schema())
    return tool


def _response(message: Message) -> pai.ModelResponse:
    text = [pai.TextPart(message.content)] if message.content else []
    calls = [pai.ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls]
    # The session has the true usage. Given none, the library would estimate it from the whole history.
    return pai.ModelResponse([*text, *calls], usage=pai.RequestUsage(input_tokens=1))


def _theirs(history: Sequence[Message]) -> Iterator[pai.ModelMessage]:
    names = {call.id: call.name for message in history for call in message.tool_calls}
    for message in history:
        if message.role == "assistant":
            yield _response(message)
        elif (call_id := message.tool_call_id) is not None:
            yield pai.ModelRequest([pai.ToolReturnPart(names[call_id], message.content, call_id)])
        else:
            yield pai.ModelRequest([pai.UserPromptPart(message.content)])


def _ours(history: Sequence[pai.ModelMessage]) -> Iterator[Message]:
    for message in history:
        if isinstance(message, pai.ModelResponse):
            calls = (ToolCall(c.tool_call_id, c.tool_name, str(c.args)) for c in message.tool_calls)
            yield Message("assistant", message.text or "", tuple(calls))
            continue
        for part in message.parts:
            if isinstance(part, pai.ToolReturnPart):
                text = part.model_response_str(wrap_if_error=False)
                yield Message(
                    "tool", text, tool_call_id=part.tool_call_id, is_error=part.outcome != "success"
                )
            elif isinstance(part, pai.UserPromptPart | pai.SystemPromptPart):
                yield Message("user", str(part.content))
