"""Each library's real loop, with the model behind a real HTTP server."""

import pytest

from rulekeep.agents.models.providers import open_model
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.virtual import VirtualSandbox
from support.scripted import Scripted, drafts, move
from support.server import PROTOCOLS, Server

PROBLEM, KEY = drafts(chores=3)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("folder", "status"), [("review", "passed"), ("archive", "failed")])
@pytest.mark.parametrize(
    ("name", "delivery"),
    [
        pytest.param("openai-agents", "input items", marks=pytest.mark.extra("agents")),
        pytest.param("pydantic-ai", "message_history", marks=pytest.mark.extra("pydantic_ai")),
    ],
)
def test_an_episode_over_http(name, delivery, folder, status, protocol):
    sandbox = VirtualSandbox()
    sandbox.load(PROBLEM.tree)
    script = Scripted(move("new/a_draft.txt", f"new/{folder}/a_draft.txt"))
    with Server(script, thinking=True, faults=["429"]) as server:
        settings = server.settings(protocol, api_key_env="TEST_KEY")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TEST_KEY", "not-a-secret")
            rollout = roll_out(PROBLEM, open_model(settings), SCAFFOLDS[name](), sandbox)
    assert (rollout.ending, rollout.delivery) == ("finished", delivery)
    assert judge(KEY, PROBLEM.tree.listing(), rollout, sandbox.snapshot()).status == status
    assert [usage.input for usage in rollout.calls] == [usage.input for usage in server.usages]
    assert [m.content for m in script.requests[0].messages] == [m.content for m in PROBLEM.messages]


@pytest.mark.extra("agents")
def test_the_agents_sdk_records_no_trace(monkeypatch):
    import agents
    from agents.tracing import setup
    from agents.tracing.provider import DefaultTraceProvider

    class Recorder:
        def __getattr__(self, event):
            return lambda *_: events.append(event)

    # Tracing is on, as by default, with a recorder where the uploader would be.
    events, provider = [], DefaultTraceProvider()
    provider.set_processors([Recorder()])
    provider.set_disabled(False)
    monkeypatch.setattr(setup, "GLOBAL_TRACE_PROVIDER", provider)
    roll_out(PROBLEM, Scripted(), SCAFFOLDS["openai-agents"]())
    assert events == []
    with agents.trace("control"):
        assert events == ["on_trace_start"]


@pytest.mark.extra("pydantic_ai")
def test_pydantic_ai_shows_no_banner_and_so_checks_for_no_update():
    import pydantic_ai

    SCAFFOLDS["pydantic-ai"]()
    assert pydantic_ai.BANNER_ENABLED is False
