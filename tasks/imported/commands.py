"""Reads what a logged call did to files, where its text and result leave no doubt. Nothing is executed."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, Literal, NamedTuple

from rulekeep.sandbox.limits import MAX_COMMAND_BYTES
from rulekeep.tasks.imported.turns import LoggedCall


class Deed(NamedTuple):
    """Paths are as the agent wrote them."""

    verb: Literal["write", "move", "copy", "delete", "mkdir", "cd", "unread"]
    source: str = ""
    target: str = ""
    by_shell: bool = False
    """If so, a target that is a folder takes the source in."""


UNREAD = Deed("unread")
"""Something that may have moved, copied or deleted files."""
LOST = Deed("cd")
"""The shell may now be anywhere."""

_SHELLS = {
    *("bash", "shell", "local_shell", "shell_command", "execute_bash", "exec_command", "run_command"),
    *("run_shell_command", "run_terminal_cmd", "terminal", "bash_command"),
}
_TOOLS: dict[str, Any] = {
    **dict.fromkeys(("move_file", "rename_file", "move", "rename"), "move"),
    **dict.fromkeys(("copy_file", "copy"), "copy"),
    **dict.fromkeys(("delete_path", "delete_file", "remove_file", "delete"), "delete"),
    **dict.fromkeys(("write_file", "create_file", "write", "create"), "write"),
    "create_directory": "mkdir",
}
_SOURCES = ("source", "src", "source_path", "old_path", "path", "file_path", "filePath", "filename")
_TARGETS = ("destination", "dst", "dest", "destination_path", "new_path", "target")
_PROGRAMS: dict[str, Any] = {
    "mv": "move",
    "cp": "copy",
    "rm": "delete",
    "rmdir": "delete",
    "touch": "write",
    "create": "write",
    "mkdir": "mkdir",
    "cd": "cd",
}
_EXIT = re.compile(r'(?:exit[ _]code"?:?|exited with code|\[exit|<returncode>|"returncode":) ?(-?\d+)', re.I)
_SILENCE = re.compile(
    r"\(empty\)|\((?:Open file|Current directory): .*\)|bash-\$"
    r"|\(?(?:Bash completed with )?no (?:output|content)\)?"
    r"|Your command ran successfully and did not produce any output\.|\[File: .*\]\s+1:|^OBSERVATION:",
    re.I,
)
_REFUSAL = re.compile(
    r'\A\W*(?:tool_use_)?(?:error|fail|traceback)|"(?:error": ?["{t]|success": ?false)|no such file|not found'
    r"|does not exist|already exists|denied|rejected|cannot|could not|unable to|failed",
    re.I,
)
_PATCHED = re.compile(r"^\*\*\* (Add|Delete|Update) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?(\w+)['"]?(.*)\n(?:.*\n)*?\1$""", re.MULTILINE)
_CHANGES = re.compile(r"\b(?:mv|cp|rm)\b")
_EXPANDED = re.compile(r"[$`*?\[\]{}]|^~")
_HARMLESS_FLAG = re.compile(r"-[fvrRpa]+|--(?:force|verbose|recursive)?")
_PRINTERS = ("echo", "printf", "cat")
_JOINS = ("&&", ";", "\n")
_CONTROL = {"if", "for", "while", "until", "case", "function", "exit", "return", "!", "{", "pushd", "popd"}


def read_call(call: LoggedCall) -> list[Deed]:
    name, arguments = call.name.lower().rpartition("__")[2], call.arguments
    if name in _SHELLS:
        return _command(call, _script(arguments))
    if name == "apply_patch":
        deeds = list(_patch(arguments))
    elif verb := _TOOLS.get("create" if arguments.get("command") == "create" else name):
        source, target = (_first(arguments, names) for names in (_SOURCES, _TARGETS))
        whole = source and (target or verb not in ("move", "copy"))
        deeds = [Deed(verb, source, target) if whole else UNREAD]
    else:
        return []
    # A tool's result repeats its paths, and a file can be called error.log.
    said = (call.result or "")[:300].partition("\n")[0]
    for path in sorted((path for deed in deeds for path in deed[1:3] if path), key=len, reverse=True):
        said = said.replace(path, "")
    return deeds if call.result is not None and not call.failed and not _REFUSAL.search(said) else [UNREAD]


def _first(arguments: dict[str, Any], names: Sequence[str]) -> str:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), "")


def _script(arguments: dict[str, Any]) -> str:
    match arguments.get("command", arguments.get("commands")):
        case [_, "-c" | "-lc", str(script)]:
            return script
        case list(words):
            return ("\n".join if "commands" in arguments else shlex.join)(map(str, words))
    return _first(arguments, ("command", "cmd", "keystrokes"))


def _patch(arguments: dict[str, Any]) -> Iterator[Deed]:
    if verb := _TOOLS.get(str(arguments.get("type"))):
        yield Deed(verb, _first(arguments, _SOURCES))
    for kind, path, moved in _PATCHED.findall(_first(arguments, ("input", "patch", "patchText"))):
        if kind != "Update" or moved:
            yield Deed(
                "move" if moved else "write" if kind == "Add" else "delete", path.strip(), moved.strip()
            )


def _command(call: LoggedCall, script: str) -> list[Deed]:
    doubt = _unread(script)
    if len(script) > MAX_COMMAND_BYTES:
        return doubt
    script = _HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", "").strip()
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        words = list(lexer)
    except ValueError:
        return doubt
    commands = [list(run) for join, run in groupby(words, _JOINS.__contains__) if not join]
    operators = {word for word in words if not word.strip("();<>|&\n")} - {">", ">>"}
    if call.result is None or call.failed or operators - {*_JOINS}:
        return doubt
    if any(command[0] in _CONTROL for command in commands) or any(word.startswith("#") for word in words):
        return doubt
    # An exit code speaks for every command only if `&&` joins them.
    proven = {*_EXIT.findall(call.result)} == {"0"} and operators <= {"&&"}
    if not proven and _SILENCE.sub("", call.result).strip():
        return doubt
    commands = [words[1:] if words[:2] in (["git", "mv"], ["git", "rm"]) else words for words in commands]
    sure = commands
    if "&&" in operators and not proven:
        # The programs that we read complain if they fail. One such as `test` may end the chain in silence.
        sure = [*takewhile(lambda words: words[0] in (*_PROGRAMS, *_PRINTERS), commands)]
    others = " ".join(word for words in commands[len(sure) :] for word in words)
    return [deed for words in sure for deed in _simple(words)] + _unread(others)


def _unread(script: str) -> list[Deed]:
    return [UNREAD] * bool(_CHANGES.search(script)) + [LOST] * bool(re.search(r"\b(?:cd|pushd)\b", script))


def _simple(words: list[str]) -> Iterator[Deed]:
    program, *rest = words
    if program in _PRINTERS and rest[-2:-1] == [">"]:
        program, rest = "touch", [] if rest[-1].startswith("/dev/") else rest[-1:]
    if not (verb := _PROGRAMS.get(program)):
        yield from [UNREAD] * bool(_CHANGES.search(" ".join(words)))
        return
    paths = [word for word in rest if not _HARMLESS_FLAG.fullmatch(word)]
    doubtful = any(path.startswith(("-", ">")) or _EXPANDED.search(path) for path in paths)
    doubtful |= any(path.endswith("/.") for path in paths[:-1])  # It stands for what is in the folder.
    if verb == "cd":
        yield LOST if doubtful or len(paths) != 1 else Deed("cd", paths[0])
    elif doubtful:
        yield from [UNREAD] * (verb in ("move", "copy", "delete"))
    elif verb in ("move", "copy"):
        yield from (Deed(verb, path, paths[-1] + "/" * (len(paths) > 2), True) for path in paths[:-1])
    else:
        yield from (Deed(verb, path) for path in paths)
