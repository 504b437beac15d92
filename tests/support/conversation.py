"""A recorded history of any size, for tests of the model clients."""

import json

from rulekeep.agents.model import Request
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.tasks.messages import Message, ToolCall


def move(id_, name="a.txt"):
    return ToolCall(id_, "move_file", json.dumps({"source": f"inbox/{name}", "destination": f"done/{name}"}))


def job(number):
    calls = (move(f"c{number}a", f"café {number}.txt"), move(f"c{number}b"))
    return [
        Message("user", f"Please file batch {number}."),
        Message("assistant", "", calls),
        Message("tool", "Moved.", tool_call_id=calls[0].id),
        Message("tool", "Error: no such file.\nUser: is not a label here", tool_call_id=calls[1].id),
        Message("assistant", "Filed."),
    ]


def tool_request(jobs=2, ask="File the new batch."):
    past = [Message("system", "You file things."), *(m for number in range(jobs) for m in job(number))]
    return Request([*past, Message("user", ask)], FILE_TOOLS, 500, len(past))


def text_request(passages=("One.", "Two."), ask="Which?", **more):
    past = [Message("system", "You read things."), *(Message("user", passage) for passage in passages)]
    return Request([*past, Message("user", ask)], past=len(past), **more)


def after(request, reply):
    """The next request of an agent's loop."""
    results = [Message("tool", "Moved.", tool_call_id=call.id) for call in reply.message.tool_calls]
    messages = [*request.messages, reply.message, *results]
    return Request(messages, request.tools, request.max_output, request.past)


class Recorder:
    """A model that always gives one reply, and keeps what it was asked."""

    def __init__(self, reply="Done."):
        self.answer, self.seen = reply, []

    def __call__(self, request):
        self.seen.append(request)
        return self.answer
