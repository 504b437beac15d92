"""`rulekeep run` over each protocol, with the solver or a real language model at the other end."""

import os
import sys
from itertools import repeat
from pathlib import Path

import pytest

import rulekeep
from rulekeep.agents.model import FatalModelError, Overflow, Request
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.cli import main
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.tasks.messages import Message, ToolCall
from support.conversation import Recorder, move, text_request
from support.hosted_solver import hosted_solver
from support.real_hosts import SMOLLM2, free_port, serving
from support.server import PROTOCOLS, Server


def run(folder, *models, **more):
    grid = {"condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1, **more}
    return rulekeep.run(model=list(models), out=folder / "run", report=False, **grid)


def test_the_solver_passes_over_every_protocol_and_form_through_faults(tmp_path):
    faults = ["429", "cut", None, "drop", None, "error_event", "500", None, "empty"]
    with Server(hosted_solver(), faults=faults, thinking=True) as server:
        models = [
            server.settings(name, label=f"{name} {history} {calls}", history=history, tool_calls=calls)
            for name in PROTOCOLS
            for history in ("native", "text")
            for calls in ("native", "prompted")
        ]
        results = run(tmp_path, *models).results()
    assert [result.status for result in results] == ["passed"] * 12
    assert len(server.injected) == 6


def test_endless_429s_are_an_error_and_malformed_arguments_are_the_models_failure(tmp_path):
    malformed = Recorder(Message("assistant", "", (ToolCall("x", "move_file", '{"source": '),)))
    with Server(faults=repeat("429")) as busy, Server(malformed) as clumsy:
        models = busy.settings(label="busy", max_retries=2), clumsy.settings(label="clumsy")
        results = run(tmp_path, *models, max_turns=2).results()
    assert {result.model: result.status for result in results} == {"busy": "error", "clumsy": "failed"}
    assert malformed.seen[-1].messages[-1].content.startswith("Error")


def test_the_queries_of_a_history_write_it_to_the_cache_once(tmp_path):
    with Server(hosted_solver()) as server:
        ended = run(tmp_path, server.settings(PROTOCOLS[0]), condition="full", length="8k", queries=4)
    first_turns = [ended.rollout(result).calls[0] for result in ended.results()]
    assert sorted(usage.cache_read > 0.95 * usage.input for usage in first_turns) == [False, True, True, True]


@pytest.fixture(scope="module")
def served():
    """SmolLM2 behind `transformers serve`."""
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOLLM2, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--dtype", "float32"]
    with serving(command, f"http://127.0.0.1:{port}/health", os.environ | {"OMP_NUM_THREADS": "1"}):
        yield ModelSettings(
            name=f"compat/{SMOLLM2}",
            base_url=f"http://127.0.0.1:{port}/v1",
            tool_calls="prompted",
            temperature=0,
            max_output=48,
        )


@pytest.mark.weights
def test_a_real_model_is_scored_on_real_episodes(served, tmp_path):
    ended = run(tmp_path, served, domain="fs,numeric,string", max_turns=1, concurrency=1)
    results = ended.results()
    assert ended.complete and len(results) == 3
    for result in results:
        assert result.status in ("passed", "failed")
        assert result.tokens < result.prompt_tokens < 2 * result.tokens
        assert result.output_tokens > 0 and result.served.startswith(SMOLLM2)
        assert ended.rollout(result).messages[0] != Message("assistant")


@pytest.mark.weights
def test_a_real_model_makes_a_prompted_call(served):
    past = [Message("system", "You file things.")]
    for name in ("a.txt", "b.txt", "c.txt"):
        past += [
            Message("user", f"File inbox/{name}."),
            Message("assistant", "", (move(name, name),)),
            Message("tool", "Moved.", tool_call_id=name),
        ]
    tools = [tool for tool in FILE_TOOLS if tool.name == "move_file"]
    reply = open_model(served).reply(Request([*past, Message("user", "File inbox/d.txt.")], tools))
    assert reply.message.tool_calls[0][1:] == move("", "d.txt")[1:]


@pytest.mark.weights
def test_a_real_servers_refusals_are_understood(served):
    with pytest.raises(Overflow):
        open_model(served).reply(text_request(["word " * 9000]))
    with pytest.raises(FatalModelError, match="echoes them for the prompt"):
        open_model(served).score("The sky is", [" blue", " green"])


@pytest.mark.weights
def test_doctor_finds_that_a_real_server_has_no_tool_api_for_this_model(served, capsys):
    flags = ["--base-url", served.base_url, "--temperature", "0", "--max-output", "48"]
    assert main(["doctor", "--model", served.name, *flags]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "ok key, address" in said and "ok usage" in said and "note context" in said
    assert "failed tools" in said and "With --tool-calls prompted it makes the call" in said
