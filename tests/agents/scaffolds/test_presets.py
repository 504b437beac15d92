"""Claude Code, Codex and opencode, unmodified, in real containers, on scripted models."""

import json
import os
import re
import shlex
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import rulekeep
from rulekeep.agents.builtin.in_agent import InAgent
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.presets import PRESETS
from rulekeep.agents.presets.shell_tools import SHELL_TOOLS
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.session import roll_out
from rulekeep.cli import main
from rulekeep.judges.judge import judge
from rulekeep.judges.view import program_view
from rulekeep.report.activity import delivery_notes
from rulekeep.report.scores import Arm, Scores
from rulekeep.runs.plan import make_plan
from rulekeep.sandbox.container import engine
from rulekeep.tasks.fs.calls import as_shell
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import transcript
from support.hosted_solver import hosted_solver
from support.runs import run_tiny
from support.sandboxes import container
from support.scripted import EVIDENCE, Responder, Scripted, call, drafts
from support.server import PROTOCOLS, Server

RIGHT = "mkdir new/review && mv new/a_draft.txt new/review/"
WRONG = "mkdir new/review && mv new/b_final.txt new/review/"
LESSON = "vexil puts drafts in review"
MESSAGES, RESPONSES, CHAT = PROTOCOLS
GUIDE = Path(__file__).parents[3] / "docs" / "agents.md"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "sk-secret-of-the-host")


def preset(text):
    agent = open_scaffold(ScaffoldSettings.model_validate(text))
    with engine.connect() as client:
        if engine.find_image(client, agent.image) is None:
            give_up = pytest.fail if os.environ.get("RULEKEEP_TEST_ALL") else pytest.skip
            give_up(f"needs the agent's image: rulekeep image {agent.preset}")
    return agent


def sh(name, command):
    return SHELL_TOOLS[name].call(call("shell", command=command))


def attempt(text, model, problem_and_key=None, **limits):
    agent, (problem, key) = preset(text), problem_and_key or drafts(1)
    with container(image=agent.image) as sandbox:
        sandbox.load(problem.tree)
        rollout = roll_out(problem, model, agent, sandbox, **limits)
        return rollout, judge(key, problem.tree.listing(), rollout, sandbox.snapshot())


@contextmanager
def hosted(model, protocol, **host):
    with Server(model, thinking=True, **host) as server:
        yield open_model(server.settings(protocol))


@pytest.mark.docker
@pytest.mark.parametrize(
    ("name", "protocol", "move", "status"),
    [
        ("claude-code", MESSAGES, RIGHT, "passed"),
        ("claude-code", CHAT, WRONG, "failed"),
        ("codex", RESPONSES, RIGHT, "passed"),
        ("codex", MESSAGES, WRONG, "failed"),
        ("opencode", CHAT, RIGHT, "passed"),
        ("opencode", RESPONSES, WRONG, "failed"),
    ],
)
def test_each_agent_has_the_history_as_its_own_and_does_as_its_model_does(name, protocol, move, status):
    # The move fails if the agent's shell stays in the folder, as the history's shell never did.
    script = Scripted(sh(name, "cd new && ls; echo kept >~/note"), sh(name, move))
    with hosted(script, protocol) as model:
        rollout, verdict = attempt(name, model)
    assert (verdict.status, rollout.error, rollout.delivery) == (status, None, "own conversation")
    assert "a_draft.txt" in rollout.messages[1].content
    assert rollout.activity.home == {"note": "kept\n"}
    assert preset(name).image.endswith(f":{rollout.activity.version}")

    first, tool, (problem, _) = script.requests[0], SHELL_TOOLS[name], drafts(1)
    moved, read = [made for message in first.messages for made in message.tool_calls]
    assert moved.name == read.name == tool.name in [offered.name for offered in first.tools]
    assert json.loads(moved.arguments) == {
        tool.argument: f"mkdir -p old/review && mv old/plan_draft.txt {EVIDENCE}"
    }
    results = {message.tool_call_id: message.content for message in first.messages if message.role == "tool"}
    assert results.keys() == {moved.id, read.id} and "minute0 agenda" in results[read.id]
    assert problem.prefix.content in transcript(first.messages)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("name", "protocol", "stated"), [("claude-code", MESSAGES, None), ("codex", RESPONSES, 32_000)]
)
def test_a_history_of_twice_the_window_survives_only_through_the_agent_s_own_compaction(
    name, protocol, stated
):
    """A window that is not stated is learnt from the host's first refusal."""
    agent, (problem, key) = preset(name), drafts(670)

    def respond(request):
        seen = transcript(request.messages)
        if agent.compaction in transcript(request.messages[-3:]):
            return f"<summary>{LESSON if EVIDENCE in seen or LESSON in seen else 'Memos.'}</summary>"
        return (
            sh(name, RIGHT)
            if LESSON in seen and problem.request.content in seen and RIGHT not in seen
            else "OK"
        )

    with hosted(Responder(respond), protocol, window=32_000, takes_bare_calls=True) as model:
        rollout, verdict = attempt(name, model, (problem, key), window=stated)
    activity = rollout.activity
    prompts = [transcript(messages) for messages in activity.conversations()]
    assert problem.tokens >= 64_000
    assert verdict.status == "passed" and rollout.error is None, rollout.error
    refused = [number for number, prompt in enumerate(activity.prompts) if prompt.refused]
    assert activity.compactions >= 2 and refused == ([] if stated else [0])
    assert EVIDENCE in prompts[len(refused)] and EVIDENCE not in prompts[-1] and LESSON in prompts[-1]
    assert set(re.findall(r"minute(\d+) ", "".join(prompts))) == set(map(str, range(670)))
    view = program_view(
        problem, [Evidence(name="vexil", family="route", rule="drafts", messages=(1, 5))], activity
    )
    assert view.at_request < view.read_for_memory == 1  # Codex keeps the user's words, but no call.
    assert activity.prompts[view.left_at - 2].compaction and EVIDENCE not in prompts[view.left_at - 1]


@pytest.mark.docker
def test_codex_works_with_the_tools_that_it_keeps_for_its_maker_s_models():
    command = json.dumps({"cmd": f"test -e $CODEX_HOME/tmp/*/*/apply_patch && {RIGHT}"})
    script = Scripted(call("exec", input=f"await tools.exec_command({command})"))
    rollout, verdict = attempt("codex:model_name=gpt-6.3-astra", script)
    assert (verdict.status, rollout.error) == ("passed", None)


@pytest.mark.docker
@pytest.mark.parametrize("name", ["claude-code", "codex"])
@pytest.mark.parametrize(("limit", "remembers"), [("", True), (":keep_bytes=100", False)])
def test_job_by_job_an_agent_keeps_its_conversation_unless_its_home_is_limited(name, limit, remembers):
    script = Scripted(sh(name, f"echo {LESSON} >~/notes.md"), "Noted.", sh(name, "cat ~/notes.md"))
    rollout, _ = attempt(f"{name}:history=jobs{limit}", script)
    assert [launch.phase for launch in rollout.activity.launches] == ["job", "request"]
    assert (EVIDENCE in transcript(script.requests[-1].messages)) is remembers
    assert LESSON in rollout.messages[1].content


@pytest.mark.docker
def test_no_key_is_in_the_container_and_the_relay_is_its_only_way_out():
    everywhere = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline /rulekeep /tmp /workspace /etc"
    probes = [
        f"echo key=$ANTHROPIC_API_KEY; grep -rlsa 'sk-secret-of-the-hos[t]' {everywhere}; echo end",
        "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; tail -n +2 /proc/net/route | wc -l",
        "find / -path /proc -prune -o -path /tmp -prune -o -type s -print 2>/dev/null; echo end",
    ]
    with Server(Scripted([sh("claude-code", probe) for probe in probes])) as host:
        rollout, _ = attempt(
            "claude-code", open_model(host.settings(MESSAGES, api_key_env="ANTHROPIC_API_KEY"))
        )
    assert "sk-secret-of-the-host" in str(host.requests[0].headers)
    results = {one.tool_call_id: one.content.split() for one in rollout.messages if one.role == "tool"}
    found, network, sockets = (results[one.id] for one in rollout.messages[0].tool_calls)
    assert found == ["key=not-a-key", "end"]
    assert network == ["lo", "0"]
    assert sockets == ["end"]


@pytest.mark.docker
def test_the_guide_s_commands_give_a_paired_comparison(tmp_path, monkeypatch, capsys):
    install, *commands = re.search(r"```sh\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[1].splitlines()
    assert install.startswith("pip install") and len(commands) <= 3
    preset("claude-code"), preset("codex")
    monkeypatch.chdir(tmp_path)
    with Server(InAgent(hosted_solver(form="shell"))) as host:
        for command in commands:
            smaller = re.sub(
                r"--length \S+ --samples \d+", "--length 8k --samples 1 --seed 1 --workers 1", command
            )
            local = ["--base-url", host.url] * ("--model" in command)
            assert main([*shlex.split(smaller, comments=True)[1:], *local]) == 0
            printed = capsys.readouterr().out
    assert "claude-code" in printed and "codex" in printed
    run = rulekeep.open_run("runs/agents")
    assert [(one.status, one.evidence.view) for one in run.results()] == [("passed", "whole")] * 2
    assert {one.agent_version for one in run.results()} == {"2.1.358", "0.177.3"}
    for (*_, scaffold), load in make_plan(None, run.path, {}).workloads.items():
        [used] = [one.input_tokens for one in run.results() if one.scaffold == scaffold]
        assert used / 2 < load.likely().tokens < used * 2
    assert main(["show", str(run.path), "--scaffold", "codex"]) == 0
    assert "version 0.177.3; delivery: own conversation" in capsys.readouterr().out
    assert main(["show", str(run.path), "--scaffold", "codex", "--sent", "1"]) == 0
    assert "Call: exec_command" in capsys.readouterr().out


@pytest.mark.docker
def test_a_missing_image_names_the_command_that_builds_it(tmp_path, capsys):
    arm = {"name": "codex", "image": "rulekeep-test:absent"}
    with pytest.raises(rulekeep.InputError, match=r"Build it: rulekeep image codex$"):
        rulekeep.run(scaffold=[arm], length="4k", samples=1, workers=1, out=tmp_path)


@pytest.mark.docker
def test_a_user_s_preset_is_built_from_its_package_and_run_by_its_file(tmp_path, monkeypatch, capsys):
    preset("codex")  # Where the presets were built, there is an npm.
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/package.json").write_text('{"name": "mine", "version": "1.2.3"}')
    Path("mine/agent.sh").write_text("cp /tmp/past ~/seen")
    Path("Mine.toml").write_text(
        'image = "rulekeep-test:mine"\npackages = ["./mine"]\ncommand = "sh /opt/agent/0/package/agent.sh"\n'
        'history = "native"\nseed_command = "cat ~/conversation.json >>/tmp/past"\n'
        "version_command = \"cat /opt/agent/0/package/package.json | tr -c 0-9. ' '\""
    )
    assert main(["image", "Mine.toml", "--rebuild"]) == 0
    assert "holds version 1.2.3" in capsys.readouterr().out
    run = rulekeep.run(
        scaffold="Mine.toml", length="4k", samples=1, seed=1, workers=1, out="run", report=False
    )
    [result] = run.results()
    assert (result.scaffold, result.agent_version, result.status) == ("Mine", "1.2.3", "failed")
    assert '"name":"shell"' in run.rollout(result).activity.home["seen"]


def test_a_history_of_file_tools_is_shown_as_the_commands_that_its_shell_form_holds():
    files, shell = (
        next(
            iter(rulekeep.generate(tools=tools, condition="zero-distance", samples=1, seed=3))
        ).problem.history
        for tools in ("files", "shell")
    )
    assert transcript(as_shell(files)) == transcript(shell)
    for name in PRESETS:
        tool = SHELL_TOOLS[name]
        assert transcript(map(tool.ours, tool.own(shell))) == transcript(shell)


@pytest.mark.slow
@pytest.mark.docker
def test_codex_goes_on_from_its_last_reply(tmp_path):
    preset("codex")
    with Server(InAgent(hosted_solver(form="shell")), faults=[None, None, "401"]) as server:
        for complete in (False, True):
            run = run_tiny(tmp_path, server.settings(MESSAGES), domain="fs", scaffold="codex", samples=1)
            assert run.complete == complete
    [result] = run.results()
    assert (result.status, result.reused_replies, len(server.usages)) == ("passed", 2, result.turns)


def test_a_window_that_the_agent_s_own_prompt_fills_is_refused(capsys):
    flags = ["--dry-run", "--length=8k", "--samples=1", "--workers=1", f"--model={MESSAGES}"]
    assert main(["run", *flags, "--scaffold=codex", "--window=8k"]) == 2
    assert "needs a window of at least 13,000 tokens" in capsys.readouterr().err


def test_a_dry_run_prices_a_preset_and_admits_that_it_cannot_price_another_program(capsys):
    dry = ["run", "--dry-run", "--length", "8k", "--samples", "1", "--workers", "1", "--model", MESSAGES]
    assert main([*dry, "--scaffold", "codex"]) == 0
    assert "unknown" not in capsys.readouterr().out
    assert main([*dry, "--sandbox", "docker", "--agent-command", "my-agent"]) == 0
    assert capsys.readouterr().out.count("unknown") == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a preset"),
        ("command = ", "not valid TOML"),
        ('\ufeffCommand = "a"\r\nHistory = "native"\r\n', "'. history=native needs a seed_command"),
        ('command = "a"\nkeep-bytes = "4k"', "needs history=jobs"),
        ('command = "a"\nimgae = "b"', "image"),
        ('command = "a"', "nothing to build"),
    ],
)
def test_a_bad_preset_is_refused_by_its_cause(tmp_path, capsys, text, words):
    (file := tmp_path / "mine.toml").write_text(text, "utf-8")
    assert main(["image", str(file)]) == 2
    assert words in capsys.readouterr().err


def test_deliveries_are_never_mixed_without_a_word():
    def scores(*deliveries):
        arms = [Arm(n, "m", f"arm{n}", False, f"arm{n}") for n in range(len(deliveries))]
        pairs = zip(arms, deliveries, strict=True)
        return Scores(
            [SimpleNamespace(status="passed", delivery=way, dials={"arm": arm}) for arm, way in pairs], []
        )

    [note] = delivery_notes(scores("own conversation", "one file", "one file"))
    assert "one file: arm1, arm2; own conversation: arm0" in note
    assert not [*delivery_notes(scores("one file", "one file"))]
