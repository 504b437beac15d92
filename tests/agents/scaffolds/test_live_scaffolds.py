"""Every scaffold and agent program carries one attempt through all the requests of a live episode."""

import shlex

import pytest

import rulekeep
from rulekeep import Environment
from rulekeep.agents.activity import joined
from rulekeep.agents.builtin.in_agent import InAgent
from rulekeep.agents.scaffolds.command import Command
from rulekeep.cli import main
from rulekeep.tasks.feedback import OPENING
from rulekeep.tasks.messages import transcript
from support.live import GRID, live, solver_but
from support.runs import offering
from support.scripted import Responder, Scripted, call

ASK = "python3 -c " + shlex.quote(
    "import json, os, sys, urllib.request as web\n"
    "body = json.dumps({'messages': [{'role': 'user', 'content': sys.stdin.read()}]}).encode()\n"
    "web.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', body)"
)


@pytest.mark.parametrize(
    "scaffold",
    [
        pytest.param("openai-agents", marks=[pytest.mark.extra("agents"), pytest.mark.slow]),
        pytest.param("pydantic-ai", marks=[pytest.mark.extra("pydantic_ai"), pytest.mark.slow]),
    ],
)
def test_a_librarys_loop_goes_on_after_a_failure(tmp_path, scaffold):
    model = solver_but(live(feedback="correction"), {2: "No."})
    settings = GRID | {"feedback": "correction", "plugins": [offering(test=model)], "report": False}
    [row] = rulekeep.run(model="plugin/test", scaffold=scaffold, out=tmp_path, **settings).results()
    assert [one.status for one in row.requests] == ["passed", "failed", "passed"]


@pytest.mark.docker
@pytest.mark.parametrize(
    ("settings", "resumed"),
    [({}, True), ({"history": "jobs"}, True), ({"history": "jobs", "keep_bytes": 50}, False)],
)
def test_a_program_keeps_its_home_and_is_told_what_is_new(settings, resumed):
    episode = live(feedback="verdict")
    count = 'echo "r$RULEKEEP_RESUME" >>~/asked; printf %099d 0 >>~/long'
    agent = Command(command=f'[ "$RULEKEEP_PHASE" = job ] || {{ {count}; }}; {ASK} <~/prompt.txt', **settings)
    with Environment(episode, "docker") as environment:
        environment.play(model := Scripted(), agent)
    last = environment.rollout.activity
    assert last.home["asked"].split()[1:] == ["r1" if resumed else "r"] * 2
    assert len(last.home["long"]) == (3 * 99 if resumed else 99)
    prompts = [transcript(request.messages) for request in model.requests]
    assert sum(f"{OPENING}that was wrong" in prompt for prompt in prompts) == 2
    if "history" in settings:
        first_job = episode.problem.history[0].content
        assert sum(first_job in prompt for prompt in prompts) == 1
    saved = joined([work.rollout.activity for work in environment.work])
    assert [*map(transcript, saved.conversations())] == prompts


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_an_agent_keeps_its_own_conversation_past_a_request_that_was_cut_off(tmp_path, capsys, name):
    grid = GRID | {"condition": "full", "length": "6k", "feedback": "correction", "max_turns": 8}
    episode = next(rulekeep.generate(**{k: v for k, v in grid.items() if k != "max_turns"}))
    dawdle = call("shell", command="echo dawdling")
    model = Responder(InAgent(solver_but(episode, {2: dawdle})).reply)
    settings = {"plugins": [offering(test=model)], "sandbox": "docker", "report": False}
    [row] = rulekeep.run(model="plugin/test", scaffold=name, out=tmp_path, **grid, **settings).results()
    assert [(one.status, one.ending) for one in row.requests] == [
        ("passed", "finished"),
        ("failed", "turn_limit"),
        ("passed", "finished"),
    ]
    assert [one.evidence.view for one in row.requests] == ["whole"] * 3
    last = transcript(model.requests[-1].messages)
    assert [last.count(one.problem.request.content) for one in episode.requests] == [1, 1, 1]
    assert "dawdling" in last and last.count(episode.requests[1].correction) == 1
    assert main(["show", str(tmp_path), "--sent", str(len(model.requests))]) == 0
    assert "dawdling" in capsys.readouterr().out
