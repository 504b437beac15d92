"""A pool's episodes over MCP: their prompt and tools, on stdio or on HTTP at a loopback port."""

import json
import signal
import socket
from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any, TypeAlias

import anyio
import uvicorn
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from rulekeep.adapters.pool import EpisodePool, OpenAttempt
from rulekeep.environment import OVER
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import ToolResult, ToolSpec

Context: TypeAlias = ServerRequestContext[Any]

HOST = "127.0.0.1"
PROMPT_NAME = "episode"
READ_PROMPT = ToolSpec(
    "read_prompt",
    "Read the conversation so far, which ends with the request. Start at page 1, and read every page.",
    {"type": "object", "properties": {"page": {"type": "integer", "minimum": 1}}},
)
FINISH = ToolSpec(
    "finish",
    "End the request, once the work is done. If the request asks for an answer, give your whole reply.",
    {"type": "object", "properties": {"answer": {"type": "string"}}},
)
_TASK = f"You are the assistant in a conversation. Carry out its last request, and then call {FINISH.name}."
_INSTRUCTIONS = f"{_TASK} Read it with {READ_PROMPT.name}, unless you have it already."
_LEFT = f"The client left without calling {FINISH.name}."
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TICK_SECONDS = 0.1
_PARTING_SECONDS = 1
"""A client may list the tools after its last call, to check the result."""


class _Handlers:
    def __init__(self, pool: EpisodePool) -> None:
        self._pool, self._first = pool, min(pool.waiting)
        self._in_turn: dict[int, anyio.Lock] = {}

    def server(self) -> Server[Any]:
        return Server(
            "rulekeep",
            version=version("rulekeep"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            on_list_prompts=self.list_prompts,
            on_get_prompt=self.get_prompt,
        )

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        specs = (READ_PROMPT, *self._pool.tools(self._number(context)), FINISH)
        tools = [
            types.Tool(name=name, description=text, input_schema={**schema}) for name, text, schema in specs
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        number = self._number(context)
        # Calls that a host sends together run in the order in which they came, as a model's would.
        async with self._in_turn.setdefault(number, anyio.Lock()):
            output, is_error = await run_sync(self._call, number, params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=output)], is_error=is_error)

    async def list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[types.Prompt(name=PROMPT_NAME, description=_TASK)])

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if params.name != PROMPT_NAME:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {PROMPT_NAME!r}.")
        if (begun := await run_sync(self._find, self._number(context))) is None:
            raise MCPError(types.INVALID_REQUEST, "This episode is over.")
        begun.environment.rollout.delivery = "one prompt"
        begun.unread = range(0)
        content = types.TextContent(text=f"{_TASK}\n\n{begun.prompt}")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    def _number(self, context: Context) -> int:
        """HTTP has no sessions to tell clients apart, so each episode has an address of its own."""
        given = context.request.path_params["number"].strip("/") if context.request else ""
        if given and not (given.isdecimal() and len(given) < 12 and 1 <= int(given) <= self._pool.total):
            raise MCPError(types.INVALID_REQUEST, f"The episodes are at /mcp/1 to /mcp/{self._pool.total}.")
        return int(given or self._first)

    def _find(self, number: int) -> OpenAttempt | None:
        try:
            return self._pool.begin(number)
        except InputError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    def _call(self, number: int, name: str, arguments: dict[str, Any]) -> ToolResult:
        if (begun := self._find(number)) is None:
            return OVER
        if name == READ_PROMPT.name:
            return _page(begun, arguments.get("page", 1))
        if begun.unread:  # Such as a second `finish`, which would give up a request unseen.
            return ToolResult(f"Error: that request is over. {_read_on(begun)}", is_error=True)
        if name != FINISH.name:
            return begun.call(name, json.dumps(arguments, ensure_ascii=False))
        answer = arguments.get("answer") or ""
        if not isinstance(answer, str) or not (answer or begun.environment.episode.problem.tools):
            return ToolResult("Error: give your reply as text, in the argument `answer`.", is_error=True)
        self._pool.finish(number, answer)
        if begun.unread:
            return ToolResult(f"Recorded. {_read_on(begun)}")
        # The verdict is kept back: other episodes of the suite may share this one's answer.
        return ToolResult("Recorded. Stop here.")


def _read_on(begun: OpenAttempt) -> str:
    return (
        f"The conversation goes on. Read it with {READ_PROMPT.name}, from page {begun.unread[0]} to page "
        f"{begun.unread[-1]}. Carry out its last request, and then call {FINISH.name} again."
    )


def _page(begun: OpenAttempt, page: object) -> ToolResult:
    last = len(begun.pages)
    if type(page) is not int or not 1 <= page <= last:
        return ToolResult(f"Error: page must be a number from 1 to {last}.", is_error=True)
    begun.environment.rollout.delivery = "pages"
    if page == last:
        begun.unread = range(0)
    return ToolResult(f"[Page {page} of {last}]\n{begun.pages[page - 1]}")


def serve_stdio(pool: EpisodePool) -> None:
    """The first episode that is waiting. However the client leaves, what it has begun is judged."""

    async def until_signal() -> None:
        with anyio.open_signal_receiver(*_STOPS) as signals:
            number = await anext(signals)
            await run_sync(pool.finish_begun, "finished", _LEFT)
        # The thread that reads stdin cannot be cancelled, so the signal must end the process.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    async def serve() -> None:
        server = _Handlers(pool).server()
        async with anyio.create_task_group() as group:
            group.start_soon(until_signal)
            try:
                async with stdio_server() as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
            finally:
                pool.finish_begun("finished", _LEFT)
            group.cancel_scope.cancel()

    anyio.run(serve)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Give another, or 0.") from error


class _Http(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()  # uvicorn would raise the signal again, and end us before the table is printed.


def serve_http(pool: EpisodePool, listener: socket.socket, idle: float, ready: Callable[[], None]) -> None:
    """Every episode that is waiting, until each has ended or a signal comes."""
    application = (
        _Handlers(pool)
        .server()
        .streamable_http_app(
            streamable_http_path="/mcp{number:path}", json_response=True, stateless_http=True
        )
    )
    http = _Http(uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=5))

    async def until_signal() -> None:
        with anyio.open_signal_receiver(*_STOPS) as signals:
            ready()
            async for _ in signals:
                http.should_exit = True

    async def until_done() -> None:
        while pool.waiting:
            await anyio.sleep(_TICK_SECONDS)
            await run_sync(pool.finish_begun, "time_limit", f"The client was silent for {idle:g} s.", idle)
        await anyio.sleep(_PARTING_SECONDS)
        http.should_exit = True

    async def serve() -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(until_signal)
            group.start_soon(until_done)
            await http.serve([listener])
            group.cancel_scope.cancel()

    try:
        anyio.run(serve)
    finally:
        # The client may have been at work, so this says nothing about it.
        pool.finish_begun("error", "The server was stopped before the client finished.")
