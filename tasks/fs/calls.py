"""Tool calls as a history records them, with the file tools or with a shell, and back again."""

import json
import shlex
from collections.abc import Iterator, Sequence
from json.encoder import encode_basestring as _quote
from random import Random
from typing import Any, NamedTuple

from rulekeep.sandbox import outputs
from rulekeep.sandbox.paths import quoted
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.messages import Message, ToolCall

CHANGES = ("move_file", "copy_file", "delete_path")
_FILE_TOOLS = {tool.name for tool in FILE_TOOLS}
_LIST_FILES = "find . -type f | cut -c3- | sort"
_GUARD_FAILED = f"{outputs.EMPTY}\n[exit 1]"


class Act(NamedTuple):
    """A call to a file tool, with its output."""

    tool: str
    arguments: dict[str, Any]
    """Strings and whole numbers."""
    output: str = ""
    failed: bool = False
    guarded: bool = False
    """As a command, it first tests that its subject exists. The complaints of `mv` and the like differ from
    one image to another, so only a command that fails in this way replays on all of them."""

    @property
    def subject(self) -> str:
        """The path that it acts on."""
        return str(self.arguments.get("source", self.arguments.get("path", "")))


def missing(act: Act, path: str) -> Act:
    """The same call on a path that does not exist."""
    arguments = act.arguments | {"source" if "source" in act.arguments else "path": path}
    return Act(act.tool, arguments, f"Error: {outputs.absent(quoted(path))}", failed=True, guarded=True)


def move(source: str, destination: str) -> Act:
    return Act("move_file", {"source": source, "destination": destination}, outputs.MOVED)


def copy(source: str, destination: str) -> Act:
    return Act("copy_file", {"source": source, "destination": destination}, outputs.COPIED)


def delete(path: str) -> Act:
    return Act("delete_path", {"path": path}, outputs.DELETED)


def write(path: str, text: str) -> Act:
    return Act("write_file", {"path": path, "content": text}, outputs.written(len(text.encode())))


def rearrange(batch: str, before: Sequence[File], after: Sequence[File]) -> Iterator[Act]:
    """Calls that turn one state of a batch into another, in an order in which none overwrites."""
    wanted: dict[str, list[str]] = {file.origin: [] for file in before}
    for file in after:
        wanted[file.origin].append(f"{batch}/{file.path}")
    pending = {f"{batch}/{file.path}": wanted[file.origin] for file in before}
    pending = {path: goals for path, goals in pending.items() if goals != [path]}
    while pending:
        ready = [p for p, goals in pending.items() if not any(g in pending and g != p for g in goals)]
        if not ready:
            # The files wait for each other's places, so one steps aside.
            path = next(path for path in pending if any(path in goals for goals in pending.values()))
            pending[f"{path}.tmp"] = pending.pop(path)
            yield move(path, f"{path}.tmp")
        for path in ready:
            goals = pending.pop(path)
            others = [goal for goal in goals if goal != path]
            last = others.pop() if others and path not in goals else None
            yield from (copy(path, goal) for goal in others)
            if path not in goals:
                yield move(path, last) if last else delete(path)


def to_call(act: Act, shell: bool, call_id: str) -> ToolCall:
    if shell:
        guard = f"test -e {shlex.quote(act.subject)} && " if act.guarded else ""
        return ToolCall(call_id, "shell", json.dumps({"command": guard + _command(act)}, ensure_ascii=False))
    # What `json.dumps` would write, without its overhead. A long history holds many thousands.
    pairs = [f'"{key}": {_quote(v) if isinstance(v, str) else v}' for key, v in act.arguments.items()]
    return ToolCall(call_id, act.tool, f"{{{', '.join(pairs)}}}")


def turn(acts: Sequence[Act], shell: bool, rng: Random, remark: str = "") -> list[Message]:
    """One turn of the assistant, and the results. Ids are random, so that they mark no job as special."""
    calls = tuple(to_call(act, shell, f"call_{rng.getrandbits(64):016x}") for act in acts)
    results = [
        Message("tool", _printed(act) if shell else act.output, (), call.id, act.failed)
        for act, call in zip(acts, calls, strict=True)
    ]
    return [Message("assistant", remark, calls), *results] if calls else []


def as_shell(history: Sequence[Message]) -> Iterator[Message]:
    """A history with commands in the place of its calls to the file tools."""
    results = {message.tool_call_id: message for message in history if message.role == "tool"}
    acts: dict[str | None, Act] = {}
    for message in history:
        for call in message.tool_calls:
            if call.name in _FILE_TOOLS and (result := results.get(call.id)):
                failed = result.is_error
                acts[call.id] = Act(call.name, json.loads(call.arguments), result.content, failed, failed)
        if act := acts.get(message.tool_call_id):
            yield message._replace(content=_printed(act))
        else:
            calls = (to_call(acts[c.id], True, c.id) if c.id in acts else c for c in message.tool_calls)
            yield message._replace(tool_calls=tuple(calls))


def _command(act: Act) -> str:
    words = {key: shlex.quote(str(value)) for key, value in act.arguments.items()}
    if act.tool in ("move_file", "copy_file"):
        old, new = (act.arguments[key].rpartition("/")[0] for key in ("source", "destination"))
        prepare = f"mkdir -p {shlex.quote(new)} && " if new != old and new else ""
        return (
            f"{prepare}{'mv' if act.tool == 'move_file' else 'cp'} {words['source']} {words['destination']}"
        )
    end = next((end for end in ("head", "tail") if end in words), None)
    return {
        "list_directory": "ls -p {path}",
        "directory_tree": "cd {path} && " + _LIST_FILES,
        "read_text_file": f"{end} -n {words[end]} {{path}}" if end else "cat {path}",
        "search_files": "find {path} -name {pattern} | sort",
        "get_file_info": "wc -c < {path}",
        "write_file": "printf %s {content} > {path}",
        "create_directory": "mkdir -p {path}",
        "delete_path": "rm -r {path}",
    }[act.tool].format(**words)


def _printed(act: Act) -> str:
    """What the command for `act` prints."""
    if act.failed:
        return _GUARD_FAILED
    if act.tool == "read_text_file":
        return act.output
    lines = [] if act.output in (outputs.EMPTY, outputs.NO_MATCH) else act.output.split("\n")
    if act.tool == "list_directory":
        lines = [line.partition(" ")[2] + "/" * line.startswith("[DIR]") for line in lines]
    elif act.tool == "get_file_info":
        lines = [act.output.split()[-2]]
    elif act.tool in ("directory_tree", "search_files"):
        lines = [line for line in lines if not line.endswith("/")]
    else:
        lines = []
    return "".join(line + "\n" for line in lines) or outputs.EMPTY


def read_acts(messages: Sequence[Message]) -> Iterator[Act]:
    """The calls among some messages that a job can hold, as file-tool calls, whichever tools made them.

    A call that failed changed nothing, so it has `failed` set if it is given at all.
    """
    results = {message.tool_call_id: message.content for message in messages if message.role == "tool"}
    for call in (call for message in messages for call in message.tool_calls):
        arguments, output = json.loads(call.arguments), results.get(call.id, "")
        if call.name != "shell":
            yield Act(call.name, arguments, output, failed=output.startswith("Error: "))
            continue
        words = shlex.split(arguments["command"])
        if words[:2] == ["test", "-e"]:
            words = [] if output.endswith(_GUARD_FAILED) else words[4:]
        match words:
            case ["cd", path, "&&", "find", *_]:
                yield Act("directory_tree", {"path": path}, output)
            case ["wc", "-c", "<", path]:
                yield Act("get_file_info", {"path": path}, output)
            case ["head", "-n", _, path] | ["cat", path]:
                yield Act("read_text_file", {"path": path}, output)
            case ["printf", "%s", text, ">", path]:
                yield write(path, text)
            case [*_, "mv", source, destination]:
                yield move(source, destination)
            case [*_, "cp", source, destination]:
                yield copy(source, destination)
            case ["rm", "-r", path]:
                yield delete(path)
