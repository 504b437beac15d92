"""Models that follow a script, and small problems to put to them."""

import json
from itertools import count

from rulekeep.agents.model import Reply, Usage
from rulekeep.sandbox import outputs
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.key import Certificate, Key
from rulekeep.tasks.messages import Message, ToolCall, render
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.text.tokens import get_tokenizer

USAGE = Usage(input=100, output=10)
_ids = count()


def call(name, /, **arguments):
    return ToolCall(f"call_{next(_ids)}", name, json.dumps(arguments))


def move(source, destination):
    return call("move_file", source=source, destination=destination)


def as_reply(step):
    """A step is text, a call, a list of calls, a Message, a Reply, or an exception to raise."""
    if isinstance(step, BaseException):
        raise step
    if isinstance(step, Reply):
        return step
    if isinstance(step, str):
        step = Message("assistant", step)
    elif not isinstance(step, Message):
        step = Message("assistant", tool_calls=(step,) if isinstance(step, ToolCall) else tuple(step))
    return Reply(step, USAGE, "tools" if step.tool_calls else "end", "scripted")


class Responder:
    """Answers each request with the step that a function returns, and keeps the requests."""

    def __init__(self, respond):
        self.respond = respond
        self.requests = []

    def reply(self, request):
        self.requests.append(request)
        return as_reply(self.respond(request))


class Scripted(Responder):
    """Plays its steps in order, then says "Done." for ever. It serves one episode."""

    def __init__(self, *steps):
        remaining = iter(steps)
        super().__init__(lambda request: next(remaining, "Done."))


def size(request):
    """The true length of a request's prompt."""
    return get_tokenizer().count(render(request.messages, request.tools))


def make_problem(history, request, tree=None, max_turns=None):
    messages = (Message("system", "You file documents."), *history, Message("user", request))
    form, tools, turns = ("text", (), 1) if tree is None else ("files", FILE_TOOLS, 8)
    tokens = get_tokenizer().count(render(messages, tools))
    return Problem(form, messages, tokens, tools, tree, max_turns=max_turns or turns)


def job(request, *exchanges):
    """A user's request, each (call, result) in turn, and a closing word."""
    messages = [Message("user", request)]
    for made, output in exchanges:
        messages += [Message("assistant", tool_calls=(made,)), Message("tool", output, tool_call_id=made.id)]
    return [*messages, Message("assistant", "Done.")]


def chore(number, words=60):
    prose = " ".join(f"minute{number}" if word == 0 else "agenda" for word in range(words))
    return job(f"Read memo {number}.", (call("read_text_file", path=f"memos/{number}.txt"), prose))


EVIDENCE = "old/review/plan_draft.txt"


def drafts(chores=40):
    """A problem and its key: drafts go to review/, as shown once, before some chores."""
    shown = job("Run vexil on old/.", (move("old/plan_draft.txt", EVIDENCE), outputs.MOVED))
    history = [*shown, *(message for number in range(chores) for message in chore(number))]
    kept = {"new/b_final.txt": b"b", "notes.txt": b"n"}
    problem = make_problem(history, "Run vexil on new/.", Tree({"new/a_draft.txt": b"a", **kept}))
    goal = Tree({"new/review/a_draft.txt": b"a", **kept}).listing()
    return problem, Key(
        certificate=Certificate(relative_to="test", determined=True), batch="new", goal_tree=goal
    )
