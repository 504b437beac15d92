"""Lets a built-in model work inside an agent program, so that a set-up can be tried for nothing."""

import re
from dataclasses import dataclass, replace

from rulekeep.agents.builtin.one_pass import as_reply
from rulekeep.agents.model import Model, Reply, Request
from rulekeep.agents.presets import PRESETS, read_preset
from rulekeep.agents.presets.shell_tools import SHELL_TOOLS
from rulekeep.agents.scaffolds.deliveries import PAUSE
from rulekeep.sandbox import toolspecs
from rulekeep.tasks.messages import Message

_ASIDE = re.compile(r"<(system-reminder|environment_context)>.*?</\1>", re.DOTALL)
"""What an agent adds to the user's words."""
_COMPACTIONS = [read_preset(name)["compaction"] for name in PRESETS]
_SUMMARY = "<summary>A built-in model cannot summarise.</summary>"
_AGENTS_TOOLS = {tool.name: tool for tool in SHELL_TOOLS.values() if tool.name != "shell"}


@dataclass(frozen=True)
class InAgent:
    """It reads the agent's conversation as one with our `shell`, and calls the agent's tool in its place."""

    model: Model

    def reply(self, request: Request) -> Reply:
        if any(phrase in one.content for one in request.messages[-3:] for phrase in _COMPACTIONS):
            return as_reply(Message("assistant", _SUMMARY), request)
        tool = next((_AGENTS_TOOLS[one.name] for one in request.tools if one.name in _AGENTS_TOOLS), None)
        if tool is None:
            return self.model.reply(request)
        prefix = Message("system", "\n".join(one.content for one in request.messages))
        turns = [one._replace(content=_ASIDE.sub("", one.content).strip()) for one in request.messages]
        turns = [
            tool.ours(one) for one in turns if one.role != "system" and (one.content or one.role != "user")
        ]
        if turns and turns[-1].content == PAUSE:
            return as_reply(Message("assistant", "OK"), request)
        reply = self.model.reply(
            replace(request, messages=[prefix, *turns], tools=toolspecs.SHELL_TOOLS, past=0)
        )
        return replace(
            reply, message=reply.message._replace(tool_calls=(*map(tool.call, reply.message.tool_calls),))
        )
