"""The MCP SDK's own client against `rulekeep serve`."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

import rulekeep
from rulekeep.adapters.pool import CALLS_PER_TURN, EpisodePool
from rulekeep.adapters.record import choose
from rulekeep.agents.model import Request
from rulekeep.cli import main
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.messages import Message, parse_transcript
from support.runs import fallible, solver

anyio = pytest.importorskip("anyio")
mcp = pytest.importorskip("mcp")
pytestmark = pytest.mark.extra("mcp")

GRID = {"condition": "zero-distance", "seed": 5, "workers": 1}


def arguments(out, **flags):
    given = GRID | {"out": out, "agent": "sdk"} | flags
    return ["-m", "rulekeep", "serve", *(f"--{name}={value}" for name, value in given.items())]


async def read_pages(client):
    text, page, last = "", 0, 1
    while page < last:
        page += 1
        head, _, body = (
            (await client.call_tool("read_prompt", {"page": page})).content[0].text.partition("\n")
        )
        text, last = text + body, int(head.split()[-1].rstrip("]"))
    return text


async def play(server, reply, *, mode="auto", paged=False):
    """An agent that knows nothing but what the server tells it."""
    async with mcp.Client(server, mode=mode) as client:
        listed = (await client.list_tools()).tools
        tools = [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in listed[1:-1]]
        text = (
            await read_pages(client)
            if paged
            else (await client.get_prompt("episode")).messages[0].content.text
        )
        messages = parse_transcript(text)
        while (message := reply(Request(messages, tools)).message).tool_calls:
            messages.append(message)
            for call in message.tool_calls:
                result = await client.call_tool(call.name, json.loads(call.arguments))
                messages.append(Message("tool", result.content[0].text, (), call.id, result.is_error))
        return (await client.call_tool("finish", {"answer": message.content})).content[0].text


async def delete_and_leave(server):
    async with mcp.Client(server) as client:
        listing = (await client.call_tool("directory_tree", {"path": "."})).content[0].text
        assert not (await client.call_tool("delete_path", {"path": listing.splitlines()[0]})).is_error


@contextmanager
def over_http(out, count, **flags):
    command = [sys.executable, *arguments(out, port=0, **flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, [process.stdout.readline().strip() for _ in range(count)]
        finally:
            process.kill()


@contextmanager
def in_process(out, **settings):
    from rulekeep.adapters.mcp_server import _Handlers

    with RunWriter(out) as writer:
        pool = EpisodePool(choose(None, GRID | {"samples": 1} | settings), writer, "sdk", lambda *_: None)
        yield pool, _Handlers(pool).server()


def statuses(out):
    return [(row.status, row.ending) for row in rulekeep.open_run(out).results()]


def test_on_stdio_each_launch_serves_the_next_episode_and_leaving_is_finishing(tmp_path):
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments(tmp_path, samples=2))
    assert anyio.run(play, server, solver().reply) == "Recorded. Stop here."
    anyio.run(delete_and_leave, server)
    first, second = rulekeep.open_run(tmp_path).results()
    assert (first.index, first.status, first.model, first.scaffold) == (0, "passed", "sdk", "mcp")
    assert (second.index, second.status) == (1, "failed")
    assert "left without calling finish" in second.error


def test_a_host_that_ends_its_server_with_a_signal_still_gets_a_verdict(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "prompts/get", "params": {"name": "episode"}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments(tmp_path, samples=1)], **pipes) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
            assert "id" not in message or "result" in json.loads(process.stdout.readline())
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert statuses(tmp_path) == [("failed", "finished")]


def test_on_http_clients_work_at_once_and_get_the_verdicts_of_a_run(tmp_path):
    reply = fallible()

    async def all_at_once(addresses):
        async with anyio.create_task_group() as group:
            for number, address in enumerate(addresses):
                group.start_soon(partial(play, address, reply, mode=("auto", "legacy")[number % 2]))

    with over_http(tmp_path / "served", 8, samples=8) as (process, addresses):
        assert all(address.startswith("http://127.0.0.1:") for address in addresses)
        anyio.run(all_at_once, addresses)
        assert process.wait() == 0
    plugin = rulekeep.Plugin(
        models={"same": lambda settings: type("Same", (), {"reply": staticmethod(reply)})}
    )
    rulekeep.run(out=tmp_path / "ran", report=False, model="plugin/same", plugins=[plugin], samples=8, **GRID)
    served, ran = (
        {row.episode: (row.status, row.credit, row.failure) for row in rulekeep.open_run(folder).results()}
        for folder in (tmp_path / "served", tmp_path / "ran")
    )
    assert served == ran
    assert {status for status, *_ in served.values()} == {"passed", "failed"}
    assert main(["compare", str(tmp_path / "served"), str(tmp_path / "ran")]) == 0


def test_on_http_a_silent_client_is_judged_as_it_left_things(tmp_path):
    with over_http(tmp_path, 1, samples=1, idle=0.1) as (process, [address]):

        async def read_and_leave():
            async with mcp.Client(address) as client:
                await client.get_prompt("episode")

        anyio.run(read_and_leave)
        assert process.wait() == 0
    assert statuses(tmp_path) == [("failed", "time_limit")]


def test_stopping_the_http_server_scores_nobody_and_the_episode_is_served_again(tmp_path):
    with over_http(tmp_path, 2, samples=2) as (process, addresses):
        anyio.run(delete_and_leave, addresses[0])
        with pytest.RaisesGroup(
            pytest.RaisesExc(mcp.MCPError, match="/mcp/1 to /mcp/2"),
            flatten_subgroups=True,
            allow_unwrapped=True,
        ):
            anyio.run(delete_and_leave, addresses[0] + "7")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
    assert statuses(tmp_path) == [("error", "error")]
    with in_process(tmp_path, samples=2) as (pool, _):
        assert list(pool.waiting) == [1, 2]


def test_a_long_text_episode_is_read_in_pages_and_answered_through_finish(tmp_path):
    with in_process(tmp_path, domain="numeric", condition="full", length="24k") as (pool, server):
        assert len(pool.begin(1).pages) > 1
        assert max(len(json.dumps(page)) for page in pool.begin(1).pages) < 9500
        assert "".join(pool.begin(1).pages) == pool.begin(1).prompt
        anyio.run(partial(play, server, solver("numeric").reply, paged=True))
    [result] = rulekeep.open_run(tmp_path).results()
    assert (result.status, result.strict, result.delivery) == ("passed", True, "pages")


def test_looking_in_uses_up_nothing_and_bad_calls_change_nothing(tmp_path):
    async def look(server):
        async with mcp.Client(server) as client:
            await client.list_tools()
            await client.list_prompts()

    async def blunder(server):
        async with mcp.Client(server) as client:
            for name, given in [
                ("shell", {"command": "ls"}),
                ("move_file", {"source": 3}),
                ("read_text_file", {"path": "../run.json"}),
                ("read_prompt", {"page": 99}),
                ("finish", {"answer": ["a"]}),
            ]:
                assert (await client.call_tool(name, given)).is_error, name
            assert not (await client.call_tool("finish")).is_error
            assert "over" in (await client.call_tool("delete_path", {"path": "a"})).content[0].text

    with in_process(tmp_path) as (pool, server):
        anyio.run(look, server)
        pool.finish_begun("finished", "left")
        assert statuses(tmp_path) == []
        anyio.run(blunder, server)
    assert [row.failure for row in rulekeep.open_run(tmp_path).rows()] == ["no_action"]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 6}, "another seed"), ({"domain": "numeric"}, "another grid"), ({"tools": "shell"}, "docker")],
)
def test_a_run_goes_on_only_with_the_same_episodes(tmp_path, change, message):
    with in_process(tmp_path):
        pass
    with pytest.raises(rulekeep.InputError, match=message), in_process(tmp_path, **change):
        pass


@pytest.mark.docker
def test_a_shell_episode_is_solved_in_a_container(tmp_path):
    with in_process(tmp_path, tools="shell", sandbox="docker") as (pool, server):
        anyio.run(play, server, solver().reply)
    assert statuses(tmp_path) == [("passed", "finished")]
    assert pool.run.manifest.images
    assert main(["replay", str(tmp_path), "--sandbox", "docker"]) == 0


def test_a_run_does_not_go_on_with_other_fitted_lengths(tmp_path):
    selection = choose(None, GRID | {"samples": 1})
    with RunWriter(tmp_path) as writer:
        EpisodePool(selection, writer, "sdk", print)
        with pytest.raises(rulekeep.InputError, match="another fitted length"):
            EpisodePool(replace(selection, fitted=dict.fromkeys(selection.cells, 6000)), writer, "sdk", print)


def test_the_suites_turn_limit_bounds_the_calls(tmp_path):
    with in_process(tmp_path, max_turns=1) as (pool, _):
        calls = [pool.begin(1).call("list_directory", '{"path": "."}') for _ in range(CALLS_PER_TURN + 1)]
        pool.finish(1, "")
    assert [call.is_error for call in calls] == [False] * CALLS_PER_TURN + [True]
    assert statuses(tmp_path) == [("failed", "turn_limit")]


def test_a_live_episode_goes_on_after_finish_and_a_client_that_leaves_fails_the_rest(tmp_path):
    async def converse(server):
        async def say(name, **arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        async with mcp.Client(server) as client:
            first, tools = await read_pages(client), pool.tools(1)
            assert "from page" in (following := await say("finish"))
            assert await say("finish") == following.replace("Recorded.", "Error: that request is over.")
            both = await read_pages(client)
            assert both.startswith(f"{first}User: Feedback: that was wrong. ")
            messages = parse_transcript(both)
            while (message := model.reply(Request(messages, tools)).message).tool_calls:
                messages.append(message)
                for call in message.tool_calls:
                    output = await say(call.name, **json.loads(call.arguments))
                    messages.append(Message("tool", output, (), call.id))
            await say("finish")

    model = solver()
    with in_process(tmp_path, requests=4, feedback="correction") as (pool, server):
        anyio.run(converse, server)
        assert statuses(tmp_path) == []
        pool.finish_begun("finished", "It left.")
    [row] = rulekeep.open_run(tmp_path).results()
    assert [one.status for one in row.requests] == ["failed", "passed", "failed", "failed"]
    assert main(["replay", str(tmp_path)]) == 0
