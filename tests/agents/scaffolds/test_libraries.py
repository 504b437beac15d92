"""mem0 and LangGraph as they are published, over HTTP, with a real embedder."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from datetime import date

import pytest

import rulekeep
from rulekeep import InputError, Message, ModelError, Reply
from rulekeep.agents import memory
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.session import roll_out
from rulekeep.budget.ledger import spent_in
from support.scripted import EVIDENCE, Responder, Scripted, call, chore, drafts, job, make_problem, size
from support.server import PROTOCOLS, Server

PROBLEM, _ = drafts(chores=50)
MEM0, LANGGRAPH = pytest.mark.extra("mem0", "langchain"), pytest.mark.extra("langchain")
LIBRARIES = [pytest.param("mem0:4k", marks=MEM0), pytest.param("langgraph:4k", marks=LANGGRAPH)]
BOTH = pytest.mark.parametrize("name", LIBRARIES)
GRID = {"domain": "numeric", "length": "3k", "samples": 1, "seed": 1, "workers": 1, "report": False}


def opened(name):
    return open_scaffold(ScaffoldSettings.model_validate(name))


def read_by_library(messages):
    """The history in one of the libraries' own prompts, or None."""
    found = re.search(r"## New Messages\n(.*)\n## Observation|<messages>(.*)", messages[-1].content, re.S)
    return found and (found[1] or found[2])


def writer(keep, *turns):
    """Gives either library what `keep` makes of the history, and then plays its turns."""
    turns = iter(turns)

    def respond(request):
        if (read := read_by_library(request.messages)) is None:
            return next(turns, "Done.")
        if request.json_schema is None and "<messages>" in request.messages[-1].content:
            return "\n".join(keep(read))
        return json.dumps({"memory": [{"text": fact} for fact in keep(read)]})

    return respond


def evidence(read):
    memos = [f"The user read memo {number}." for number in re.findall(r"Read memo (\d+)", read)]
    return [f"Running vexil sends a draft to {EVIDENCE}"] * (EVIDENCE in read) + memos


@pytest.mark.weights
@BOTH
def test_what_the_model_wrote_is_recalled_and_the_whole_history_was_read(name):
    model = Responder(writer(evidence))
    rollout = roll_out(PROBLEM, model, opened(name))
    *building, final = model.requests
    assert rollout.ending == "finished" and len(building) > 1 and size(final) <= 4000
    assert EVIDENCE in final.messages[1].content and EVIDENCE in rollout.held
    assert EVIDENCE not in rulekeep.transcript(final.messages[2:])
    seen = "".join(read_by_library(one.messages) for one in building) + rulekeep.transcript(
        final.messages[2:]
    )
    assert all(f"Read memo {number}." in seen for number in range(50))
    assert not any(str(date.today()) in one.messages[-1].content for one in building)
    assert EVIDENCE not in roll_out(make_problem([], "Run vexil."), Scripted(), opened(name)).held


@pytest.mark.weights
@pytest.mark.parametrize(
    ("name", "tool"),
    [
        pytest.param("mem0", "search_memory", marks=MEM0),
        pytest.param("langgraph", "search_store", marks=LANGGRAPH),
        ("retrieval:search=embeddings", "search_history"),
        ("retrieval:search=hybrid", "search_history"),
    ],
)
def test_a_search_finds_by_meaning_and_takes_any_query(name, tool):
    told = ["The spaniel barked at the postman.", "Interest rates rose.", "The oven is too hot."]
    problem = make_problem([Message("user", text) for text in told], "Which?", max_turns=4)
    searches = [call(tool, query=query) for query in ("noisy dog", " ", "word " * 900)]
    rollout = roll_out(problem, Responder(writer(lambda read: told, *searches)), opened(name))
    assert rollout.ending == "finished"
    assert re.search("spaniel|rates|oven", rollout.messages[1].content)[0] == "spaniel"


@pytest.mark.weights
def test_a_hybrid_search_also_finds_a_word_that_the_encoder_misses():
    history = [message for number in range(60) for message in chore(number, words=9)]
    history += job("Plan the lunch. " + "We shall have soup, bread and cheese. " * 9 + "Code 4471.")

    def found(kind):
        model = Scripted(call("search_history", query="read the memo agenda 4471"))
        return (
            roll_out(make_problem(history, "?"), model, opened(f"retrieval:search={kind}"))
            .messages[1]
            .content
        )

    assert "4471" in found("hybrid") and "4471" not in found("embeddings")


@pytest.mark.weights
@LANGGRAPH
def test_langgraph_keeps_to_the_budget_with_a_long_passage_and_a_wordy_model():
    problem = make_problem([Message("user", 'It\'s <so> & "so" on. ' * 1500), *PROBLEM.history], "Which?")
    model = Responder(lambda request: "keep this " * 3000)
    assert roll_out(problem, model, opened("langgraph:4k")).error is None
    assert max(map(size, model.requests)) <= 4000


@pytest.mark.weights
@BOTH
@pytest.mark.parametrize("shape", [{"queries": 5}, {"requests": 3, "feedback": "verdict"}], ids=str)
def test_a_whole_run_pays_for_each_prompt_once(tmp_path, name, shape):
    numbers = iter(range(1000))
    with Server(writer(lambda read: [f"Operator note {next(numbers)}."]), faults=[None, "429"]) as host:
        arm = {"model": "compat/local", "base_url": host.url, "scaffold": name.replace("4k", "2k")}
        ended = rulekeep.run(out=tmp_path, **GRID | arm | shape)
    results, bodies = ended.results(), [request.body for request in host.requests if request.body]
    assert ended.complete and {result.status for result in results} == {"failed"}
    sent = Counter(json.dumps(body["messages"]) for body in bodies)
    assert sorted(sent.values())[-2:] == [1, 2], "Only the call that met the rate limit is sent again."
    billed = sum(usage.input + usage.output for usage in host.usages)
    assert sum(r.input_tokens + r.output_tokens for r in results) == billed == spent_in(tmp_path).tokens
    assert [bool(result.memory_tokens) for result in results].count(True) == 1
    turns = [body for body in bodies if body.get("tools")]
    turns = [turn for number, turn in enumerate(turns) if turn not in turns[:number]]
    assert len(turns) == shape.get("queries", shape.get("requests"))
    assert f"Operator note {next(numbers) - 1}." in json.dumps(turns[-1]["messages"])


@pytest.mark.weights
@BOTH
@pytest.mark.parametrize("model", PROTOCOLS[:2])
def test_the_vendors_protocols_take_their_prompts(tmp_path, monkeypatch, name, model):
    monkeypatch.setenv(f"{model.split('/')[0].upper()}_API_KEY", "dummy")
    with Server(writer(lambda read: ["A fact."])) as host:
        arm = {"model": model, "base_url": host.url, "scaffold": name.replace("4k", "2k")}
        [result] = rulekeep.run(out=tmp_path, **GRID | arm).results()
    assert result.status == "failed" and 0 < result.memory_cost < result.cost, result.error


@pytest.mark.weights
@BOTH
def test_a_fault_of_the_host_is_an_error_and_is_not_tried_again(name):
    model = Scripted(ModelError("down"))
    rollout = roll_out(PROBLEM, model, opened(name))
    assert (rollout.ending, rollout.error, len(model.requests)) == ("error", "down", 1)


@pytest.mark.weights
@BOTH
def test_a_reply_that_is_cut_off_or_no_json_is_the_models_own_doing(name):
    model = Scripted(Reply(Message("assistant", '{"memory": [{"te'), stop="length"))
    rollout = roll_out(PROBLEM, model, opened(name))
    assert (rollout.ending, rollout.memory_limits) == ("finished", {"output_limit": 1})


@pytest.mark.weights
@MEM0
def test_a_crash_of_mem0_is_an_error():
    rollout = roll_out(PROBLEM, Scripted('{"memory": ["no object"]}'), opened("mem0"))
    assert rollout.ending == "error" and "crashed in observe. AttributeError" in rollout.error


@pytest.mark.weights
@MEM0
def test_a_fault_of_the_embedder_that_mem0_swallows_is_an_error(monkeypatch):
    def failing(name, text, real=memory.vector):
        return 1 / 0 if text == "a fact" else real(name, text)

    monkeypatch.setattr(memory, "vector", failing)
    with pytest.raises(ZeroDivisionError):
        roll_out(PROBLEM, Responder(writer(lambda read: ["a fact"])), opened("mem0"))


@pytest.mark.slow
@pytest.mark.weights
@MEM0
@LANGGRAPH
def test_they_report_to_nobody_and_leave_nothing_behind(tmp_path):
    from huggingface_hub.constants import HF_HOME

    memory.vector(memory.DEFAULT_EMBEDDER, "")  # So that it is downloaded.
    home, scratch = tmp_path / "home", tmp_path / "tmp"
    home.mkdir(), scratch.mkdir()
    # Any address but the host's is refused before it is looked up, and is printed.
    guarded = """if True:
        import sys
        def guard(event, arguments):
            if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
                print("REACHED", arguments[0])
                raise OSError
        sys.addaudithook(guard)
        from rulekeep.cli import main
        sys.exit(main(sys.argv[1:]))"""
    with Server(writer(lambda read: ["A fact."])) as host, Server() as tracer:
        asked_for = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": tracer.url,
            "LANGSMITH_API_KEY": "dummy",
        }
        asked_for |= {"MEM0_TELEMETRY": "True", "MEM0_DIR": ""}
        places = {"HOME": str(home), "TMPDIR": str(scratch), "HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1"}
        flags = "run --domain numeric --length 2k --samples 1 --workers 1 --scaffold mem0:2k,langgraph:2k"
        arm = ["--model", "compat/local", "--base-url", host.url, "--out", str(tmp_path / "run")]
        command = [sys.executable, "-c", guarded, *flags.split(), *arm]
        ran = subprocess.run(command, env=os.environ | asked_for | places, capture_output=True, text=True)
    assert ran.returncode == 0 and "REACHED" not in ran.stdout and "spaCy" not in ran.stderr
    assert not tracer.requests and not [*home.iterdir()] and not [*scratch.glob("rulekeep*")]


@pytest.mark.parametrize("name", ["mem0", "langgraph"])
def test_a_missing_extra_gets_the_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "langsmith", None)
    monkeypatch.delitem(sys.modules, f"rulekeep.agents.scaffolds.{name}_memory", raising=False)
    with pytest.raises(InputError, match=re.escape(f"pip install '.[{name}]'")):
        opened(name)


def test_a_missing_embedder_is_refused_before_any_call(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with Server() as host, pytest.raises(InputError, match=re.escape("pip install '.[embeddings]'")):
        arm = {"model": "compat/local", "base_url": host.url}
        rulekeep.run(out=tmp_path, scaffold="retrieval:search=hybrid:embedder=other", **GRID | arm)
    assert not host.usages


def test_an_embedder_that_would_go_unused_is_refused():
    with pytest.raises(InputError, match="embedder: It needs search=embeddings"):
        opened("retrieval:embedder=other")
