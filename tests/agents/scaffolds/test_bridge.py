"""A library's loop may send whatever it likes."""

from rulekeep.agents.models.providers import open_model
from rulekeep.agents.scaffolds.bridge import Bridge
from rulekeep.agents.session import Session
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.messages import Message
from support.scripted import Scripted, call, drafts, size
from support.server import Server

PROBLEM, _ = drafts(chores=60)


def session_on(model):
    sandbox = VirtualSandbox()
    sandbox.load(PROBLEM.tree)
    return Session(PROBLEM, model, sandbox)


def test_a_trimmed_history_and_a_rewritten_request_are_counted_as_sent():
    model = Scripted(call("list_directory", path="new"))
    bridge = Bridge(session_on(model))
    sent = [PROBLEM.prefix, *PROBLEM.history[-4:], Message("user", f"Task: {PROBLEM.request.content}")]
    reply = bridge.ask(sent, PROBLEM.tools)
    bridge.ask([*sent, reply, bridge.call(reply.tool_calls[0])], PROBLEM.tools)
    assert [request.tokens for request in model.requests] == [*map(size, model.requests)]
    assert model.requests[1].tokens < PROBLEM.tokens / 4
    assert [request.past for request in model.requests] == [5, 5]


def test_a_shortened_result_is_sent_as_it_is_and_signed_thinking_does_not_stop_it(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test")
    model = Scripted(*(call("list_directory", path="new") for _ in range(2)))
    with Server(model, thinking=True, takes_bare_calls=True) as host:
        session = session_on(open_model(host.settings("anthropic/claude-opus-5-5")))
        bridge, sent = Bridge(session), [PROBLEM.prefix, PROBLEM.request]
        for _ in range(2):
            reply = bridge.ask(sent, PROBLEM.tools)
            sent += [reply._replace(reasoning=None), bridge.call(reply.tool_calls[0])]
        sent[3] = sent[3]._replace(content="[cleared]")
        assert bridge.ask(sent, PROBLEM.tools).content == "Done."
    assert model.requests[-1].messages[3].content == "[cleared]"
    assert "a_draft.txt" in session.rollout.messages[1].content
