"""The environment, driven as a user drives it: with root names and OpenAI's chat shape."""

import json
from dataclasses import replace
from functools import cache

import pytest
from openai.types.chat import ChatCompletionMessage

import rulekeep
from rulekeep import Environment, InputError, SandboxError
from rulekeep.sandbox.errors import SandboxBroken
from rulekeep.sandbox.virtual import VirtualSandbox

BACKENDS = ["virtual", pytest.param("docker", marks=pytest.mark.docker)]
DONE = {"role": "assistant", "content": "Done."}


@cache
def episode(seed=1, **dials):
    dials = dials or {"family": "route"}
    return next(rulekeep.generate(condition="zero-distance", samples=1, seed=seed, workers=1, **dials))


def calling(*calls):
    made = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def right_calls(request):
    places = {held: path for path, held in request.key.goal.tree.items() if held}
    start = request.problem.tree.listing()
    moves = [(path, places[held]) for path, held in start.items() if held and places[held] != path]
    return calling(*(("move_file", {"source": old, "destination": new}) for old, new in moves))


LOOK = calling(("list_directory", {"path": "."}))


@pytest.mark.parametrize("sandbox", BACKENDS)
def test_right_calls_earn_1_and_none_earn_0(sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Environment(episode(), sandbox) as env:
        first = env.reset()
        assert [first.messages[0]["role"], first.messages[-1]["role"]] == ["system", "user"]
        assert "move_file" in [tool["function"]["name"] for tool in first.tools]
        step = env.step(message := right_calls(episode()))
        assert (step.done, step.reward, step.verdict) == (False, 0, None)
        assert [m["tool_call_id"] for m in step.messages] == [call["id"] for call in message["tool_calls"]]
        step = env.step(DONE)
        assert (step.done, step.reward, step.verdict.status, step.messages) == (True, 1, "passed", [])
        assert env.reset() == first
        step = env.step(DONE)
        assert (step.done, step.reward, step.verdict.failure) == (True, 0, "no_action")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Done.", "valid dictionary"),
        ({"content": "Done."}, "role: This setting is required"),
        ({"role": "user", "content": "Done."}, "role: Input should be 'assistant'"),
        ({"role": "assistant", "content": 5}, "content"),
        ({"role": "assistant", "function_call": {"name": "move_file"}}, "function_call"),
        ({"role": "assistant", "tool_calls": [{"name": "move_file"}]}, r"tool_calls\[1\]\.function"),
    ],
)
def test_a_malformed_message_is_named_and_changes_nothing(message, cause):
    with Environment(episode()) as env:
        env.reset()
        with pytest.raises(InputError, match=f"(?s)step\\(\\) takes .*{cause}"):
            env.step(message)
        env.step(right_calls(episode()))
        assert env.step(DONE).reward == 1


def test_a_bad_call_is_the_agents_own_and_gets_an_error_result():
    broken = calling(("rm", {}), ("move_file", {}))
    broken["tool_calls"][1]["function"]["arguments"] = '{"source": '
    with Environment(episode()) as env:
        env.reset()
        results = env.step(broken).messages
    assert [result["content"][:6] for result in results] == ["Error:"] * 2
    assert all(result.keys() == {"role", "content", "tool_call_id"} for result in results)


def test_messages_are_taken_as_sdks_and_trainers_give_them():
    parsed = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "list_directory", "arguments": {"path": "."}}}],
    }
    with Environment(episode()) as env:
        env.reset()
        results = [env.step(one).messages[0] for one in (LOOK, ChatCompletionMessage(**LOOK), parsed, parsed)]
    assert len({result["content"] for result in results}) == 1 and "[DIR]" in results[0]["content"]
    assert results[2]["tool_call_id"] != results[3]["tool_call_id"]


def test_steps_outside_an_episode_are_refused():
    env = Environment(episode())
    with pytest.raises(InputError, match="has not begun"):
        env.step(DONE)
    env.reset()
    env.step(DONE)
    with pytest.raises(InputError, match="is over"):
        env.step(DONE)


def test_the_last_turn_runs_its_calls_and_is_judged():
    with Environment(episode(), max_turns=2) as env:
        env.reset()
        assert not env.step(LOOK).done
        step = env.step(right_calls(episode()))
    assert (step.done, step.reward, env.rollout.ending) == (True, 1, "turn_limit")


@pytest.mark.parametrize(("method", "message"), [("load", None), ("call", LOOK), ("snapshot", DONE)])
def test_a_fault_of_the_sandbox_raises(method, message, monkeypatch):
    def fail(*arguments):
        raise SandboxError("The engine is gone.")

    env = Environment(episode())
    monkeypatch.setattr(VirtualSandbox, method, fail)
    with pytest.raises(SandboxError, match="engine is gone"):
        env.reset()
        env.step(message)


def test_an_agent_that_breaks_the_sandbox_fails(monkeypatch):
    def fail(*arguments):
        raise SandboxBroken("Out of memory.")

    with Environment(episode()) as env:
        env.reset()
        monkeypatch.setattr(VirtualSandbox, "call", fail)
        step = env.step(LOOK)
    assert (step.done, step.reward, step.verdict.failure) == (True, 0, "collateral_damage")


@pytest.mark.parametrize(
    ("reply", "reward"),
    [("【Answer】 {}", 1), ("{}", 1), ("【Answer】 {}.5", 0), ("【Answer】 {} or 7", 0), ("", 0)],
)
def test_a_text_answer_earns_the_strict_score(reply, reward):
    with Environment(asked := episode(domain="numeric")) as env:
        assert env.reset().tools == []
        step = env.step({"role": "assistant", "content": reply.format(asked.key.goal.answer)})
    assert (step.done, step.reward) == (True, reward)


@pytest.mark.parametrize(
    ("dials", "sandbox", "message"),
    [
        ({"tools": "shell"}, "virtual", "needs --sandbox docker"),
        ({"mode": "logprob"}, "virtual", "scores fixed options"),
        ({}, "doker", "Did you mean 'docker'"),
    ],
)
def test_what_cannot_be_driven_is_refused(dials, sandbox, message):
    with pytest.raises(InputError, match=message):
        Environment(episode(**dials), sandbox).reset()


def test_each_request_is_judged_by_itself_and_the_next_is_delivered():
    first, second = episode().requests[0], episode(seed=2).requests[0]
    with Environment(replace(episode(), requests=(first, second))) as env:
        env.reset()
        step = env.step(DONE)
        assert (step.done, step.reward, step.verdict.status) == (False, 0, "failed")
        assert step.messages[-1]["content"] == second.problem.request.content
        env.step(right_calls(second))
        assert env.step(DONE)[1:3] == (True, 1)


def test_a_driver_may_edit_what_it_is_handed_and_a_refusal_is_the_agents_own():
    with Environment(episode()) as env:
        env.reset().tools[0]["function"]["parameters"]["properties"].clear()
        assert env.reset().tools[0]["function"]["parameters"]["properties"]
        step = env.step({"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]})
    assert (step.done, step.reward) == (True, 0)
