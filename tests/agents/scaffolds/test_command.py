"""Agent programs inside real containers, driven by scripted models through the relay."""

import json
import os
import shlex
import time
import tomllib
from pathlib import Path

import pytest

from rulekeep.agents.model import FatalModelError, ModelError, Overflow
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.container import engine
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.virtual import VirtualSandbox
from support.sandboxes import container
from support.scripted import EVIDENCE, USAGE, Responder, Scripted, call, drafts

EXAMPLES = Path(__file__).parents[3] / "examples"
RIGHT = "mkdir new/review && mv new/a_draft.txt new/review/"
WRONG = "mkdir new/review && mv new/b_final.txt new/review/"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
ASK = "python3 -c " + shlex.quote(
    "import json, os, sys, urllib.request as web\n"
    "body = json.dumps({'messages': [{'role': 'user', 'content': sys.stdin.read() or 'Hello.'}]}).encode()\n"
    "answer = json.load(web.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', body))\n"
    "print(answer['content'][0]['text'])"
)
"""Sends its input to the model, and prints the reply."""


def example(suite, arm=0):
    table = tomllib.loads((EXAMPLES / suite).read_text())["scaffolds"][arm]
    return open_scaffold(ScaffoldSettings(**table))


def attempt(scaffold, model, chores=1, **limits):
    problem, key = drafts(chores)
    with container(**{"image": scaffold.image} if scaffold.image else {}) as sandbox:
        sandbox.load(problem.tree)
        rollout = roll_out(problem, model, scaffold, sandbox, **limits)
        return rollout, judge(key, problem.tree.listing(), rollout, sandbox.snapshot())


def test_a_program_never_runs_on_the_host(tmp_path):
    with pytest.raises(InputError, match="Add --sandbox docker"):
        roll_out(drafts(0)[0], Scripted(), Command(command=f"touch {tmp_path}/ran"), VirtualSandbox())
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "settings", [{}, {"command": " "}, {"command": "a\0"}, {"command": "a", "history": "x"}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        open_scaffold(ScaffoldSettings(name="command", **settings))


@pytest.mark.docker
class TestPrograms:
    def test_the_minimal_agent_shows_the_model_the_problem_and_acts(self):
        model = Scripted(call("shell", command=f"{RIGHT}; echo private >$HOME/notes; echo moved"))
        rollout, verdict = attempt(example("minimal-agent.toml"), model)
        assert (verdict.status, rollout.delivery, rollout.calls) == ("passed", "one file", [USAGE] * 2)
        assert [message.content for message in rollout.messages] == ["", "moved", "Done."]
        first = model.requests[0]
        assert [message.content for message in first.messages] == [m.content for m in drafts(1)[0].messages]
        assert first.past == len(first.messages) - 1

    def test_jobs_come_in_order_with_a_lasting_home_and_no_sight_of_the_request(self):
        seen = "echo $RULEKEEP_PHASE; ls; cat ~/request.txt; head -1 ~/history.txt"
        command = (
            f"({seen}) 2>/dev/null >>~/log; touch litter-$RULEKEEP_PHASE; rm -f litter-request; {ASK} <~/log"
        )
        model = Scripted()
        rollout, verdict = attempt(Command(command=command, history="jobs"), model)
        assert model.requests[-1].messages[0].content.splitlines() == [
            *("job", "User: Run vexil on old/."),
            *("job", "litter-job", "User: Read memo 0."),
            *("request", "new", "notes.txt", "Run vexil on new/."),
        ]
        assert (rollout.delivery, len(rollout.memory), len(rollout.calls)) == ("job by job", 2, 3)
        assert not verdict.damage

    def test_several_jobs_share_a_launch_and_each_comes_once(self):
        command = Command(
            command="grep ^User ~/history.txt >>~/seen; true", history="jobs", launch_tokens=500
        )
        rollout, _ = attempt(command, Scripted(), chores=12)
        asked = ["User: Run vexil on old/.", *(f"User: Read memo {number}." for number in range(12))]
        assert rollout.activity.home["seen"].splitlines() == asked
        assert 3 <= len(rollout.activity.launches) <= 5

    def test_under_a_limit_only_small_notes_in_the_home_last(self):
        places = "~/copy /tmp/copy /dev/shm/copy /workspace/copy"
        command = (
            f"cat {places} 2>/dev/null | wc -c >>~/notes; ls ~ | grep -c hidden >>~/notes; "
            f"mkdir ~/hidden-in-a-name; for place in {places}; do cp ~/history.txt $place; done"
        )
        rollout, _ = attempt(Command(command=command, history="jobs", keep_bytes=50), Scripted())
        assert rollout.activity.home["notes"].split() == ["0"] * 6
        assert [launch.removed for launch in rollout.activity.launches] == [["copy"], ["copy"], []]

    def test_an_agent_that_is_cut_off_in_every_job_is_counted(self):
        command = f"[ $RULEKEEP_PHASE = request ] || while {ASK}; do :; done"
        rollout, _ = attempt(Command(command=command, history="jobs", turns_per_job=1), Scripted())
        assert (rollout.ending, rollout.memory_limits) == ("finished", {"turn_limit": 2})

    def test_an_agent_that_outgrows_its_window_after_some_jobs_has_failed(self):
        command = Command(command=f"cat ~/history.txt >>~/all; {ASK} <~/all", history="jobs")
        rollout, verdict = attempt(command, Scripted(), chores=5, window=300)
        assert (rollout.ending, verdict.status) == ("outgrew_window", "failed")

    @pytest.mark.parametrize(("then", "ending"), [("", "error"), ("; true", "finished")])
    def test_a_crash_on_a_route_that_the_relay_lacks_is_no_failure_of_the_model(self, then, ending):
        embed = ASK.replace("/v1/messages", "/v1/embeddings")
        rollout, _ = attempt(Command(command=f"echo | {ASK}; echo | {embed}{then}"), Scripted())
        assert (rollout.ending, len(rollout.calls)) == (ending, 1)

    def test_the_container_holds_no_key(self, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
        model = Scripted()
        attempt(Command(command=f"env | {ASK}"), model)
        assert "ANTHROPIC_API_KEY=not-a-key" in model.requests[0].messages[0].content
        assert "sk-secret" not in model.requests[0].messages[0].content

    def test_the_turn_limit_ends_it_before_it_can_act_on_an_error(self):
        command = f"{RIGHT}; while {ASK}; do :; done; touch too-late"
        rollout, verdict = attempt(Command(command=command), Scripted(), max_turns=2)
        assert (rollout.ending, len(rollout.calls), verdict.status) == ("turn_limit", 2, "passed")

    def test_requests_at_once_are_each_answered_and_metered(self):
        model = Responder(lambda request: f"re: {request.messages[0].content}")
        command = f"for n in 1 2 3; do printf $n | {ASK} >~/$n & done; wait; cat ~/? | {ASK}"
        rollout, _ = attempt(Command(command=command), model)
        assert rollout.answer == "re: re: 1\nre: 2\nre: 3\n"
        assert len(rollout.calls) == 4

    def test_the_time_limit_counts_the_agent_s_time_and_not_the_model_s(self):
        model = Responder(lambda request: time.sleep(4) or "Slowly.")
        rollout, verdict = attempt(Command(command=f"{ASK}; {RIGHT}; sleep 999", seconds=4), model)
        assert (rollout.ending, verdict.status) == ("time_limit", "passed")

    def test_a_crash_after_a_reply_is_scored_and_recorded(self):
        rollout, verdict = attempt(Command(command=f"{ASK}; echo boom >&2; exit 3"), Scripted())
        assert verdict.status == "failed"
        assert "status 3" in rollout.error
        assert "boom" in rollout.error

    def test_a_mistyped_command_is_an_error_and_not_a_score(self):
        rollout, verdict = attempt(Command(command="my-agnet"), Scripted())
        assert verdict.status == "error"
        assert "my-agnet: not found" in rollout.error

    @pytest.mark.parametrize(("error", "status"), [(ModelError("down"), "error"), (Overflow(), "overflow")])
    def test_a_provider_s_failure_counts_even_if_the_agent_swallows_it(self, error, status):
        assert attempt(Command(command=f"{ASK}; true"), Scripted(error))[1].status == status

    def test_a_bad_key_stops_the_run(self):
        with pytest.raises(FatalModelError):
            attempt(Command(command=ASK, history="jobs"), Scripted(FatalModelError("bad key")))


@pytest.mark.docker
class TestMiniSweAgent:
    SUITE = "mini-swe-agent/suite.toml"

    @pytest.fixture(autouse=True)
    def needs_its_image(self):
        with engine.connect() as client:
            if engine.find_image(client, example(self.SUITE).image) is None:
                give_up = pytest.fail if os.environ.get("RULEKEEP_TEST_ALL") else pytest.skip
                give_up("needs the example's image: run examples/mini-swe-agent/build-offline.sh")

    @pytest.mark.parametrize(("move", "status"), [(RIGHT, "passed"), (WRONG, "failed")])
    def test_it_passes_and_fails_as_its_model_does(self, move, status):
        model = Scripted(*(call("bash", command=command) for command in ("ls new", move, SUBMIT)))
        rollout, verdict = attempt(example(self.SUITE), model)
        assert (verdict.status, rollout.error, len(rollout.calls)) == (status, None, 3)
        assert EVIDENCE in model.requests[0].messages[1].content
        assert "a_draft.txt" in rollout.messages[1].content

    def test_its_notes_reach_the_request(self):
        commands = ("echo drafts go to review >>/rulekeep/notes.md", SUBMIT, RIGHT, SUBMIT)
        model = Scripted(*(call("bash", command=command) for command in commands))
        _, verdict = attempt(example(self.SUITE, 1), model, chores=0)
        prompt = json.dumps(model.requests[2].messages)
        assert verdict.status == "passed"
        assert "drafts go to review" in prompt
        assert EVIDENCE not in prompt
