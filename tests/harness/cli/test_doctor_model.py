"""`rulekeep doctor --model`, against hosts with one fault each."""

import pytest

from rulekeep.cli import main
from rulekeep.tasks.messages import Message
from support.conversation import move
from support.dialects import Refused
from support.server import PROTOCOLS, Server

WRITTEN = '<tool_call>{"name": "move_file", "arguments": {}}</tool_call>'


def filer(request):
    if request.messages[-1].content.endswith("File inbox/d.txt."):
        return Message("assistant", "", (move("x"),)) if request.tools else WRITTEN
    return "Done."


@pytest.fixture
def doctor(capsys):
    def doctor(server, name="compat/local", *flags):
        status = main(["doctor", "--model", name, "--base-url", server.url, *flags])
        return status, " ".join(capsys.readouterr().out.split())

    return doctor


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_sound_host_passes_every_check(doctor, name):
    with Server(filer, thinking=True, window=50_000) as server:
        status, said = doctor(server, name)
    assert status == 0
    for subject in (
        "key, address",
        "usage",
        "context 50,000",
        "history",
        "tools",
        "thinking It thinks",
        "caching",
    ):
        assert f"ok {subject}" in said
    assert f"5 calls answered, {sum(usage.input + usage.output for usage in server.usages):,} tokens" in said


def test_the_price_comes_before_any_call(doctor):
    with Server(filer) as server:
        status, said = doctor(server, PROTOCOLS[0], "--dry-run")
    assert (status, server.requests) == (0, []) and "about $0." in said


@pytest.mark.parametrize(
    ("host", "flags", "finding", "fix"),
    [
        ({"key": "another"}, [], "failed key", "COMPAT_API_KEY"),
        ({"max_messages": 5}, [], "failed history", "With --history text it makes the call"),
        (
            {"faults": [None, Refused("This model does not support tools")]},
            [],
            "failed history",
            "With --tool-calls prompted it makes the call",
        ),
        ({"model": lambda request: "[TOOL_CALLS]move_file"}, [], "failed tools", "Mistral markup"),
        ({"faults": [None, None, Refused("No signature")]}, [], "failed tools", "refuses its own call back"),
        ({}, ["--thinking", "on"], "failed thinking", "--thinking high"),
        ({"thinking": True}, ["--thinking", "off"], "failed thinking", "Leave --thinking out"),
        ({"count": lambda text: 0}, [], "failed usage", "--window"),
    ],
)
def test_each_fault_is_found_and_its_fix_named(doctor, host, flags, finding, fix):
    with Server(**{"model": filer, **host}) as server:
        status, said = doctor(server, "compat/local", *flags)
    assert (status, said.count("failed ")) == (1, 1) and finding in said and fix in said


def test_what_is_only_worth_knowing_is_no_failure(doctor):
    with Server(filer, ollama=True, window=4096, counts_cached=False) as server:
        status, said = doctor(server, "ollama/local")
    assert status == 0 and "note context The server cuts a prompt to 4,096" in said
    assert "note caching It counts only what is not cached" in said


@pytest.mark.parametrize("flags", [["--thinking", "on"], ["--model", "builtin/solver"], ["--model", "gpt"]])
def test_bad_usage_is_refused(flags, capsys):
    assert main(["doctor", *flags]) == 2 and "Error: " in capsys.readouterr().err
