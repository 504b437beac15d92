"""Reads a file-system episode back from its messages, as the solver and the shortcuts do."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.corrections import OPENING, opens_job
from rulekeep.tasks.fs.calls import CHANGES, Act, read_acts, rearrange, to_call
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.fs.files import File, Group, all_files, into_groups
from rulekeep.tasks.fs.text_form import ASKED, DELETED, SHOWN, STAYS, spell_answer
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.fs.tool_form import BATCH, look_ups
from rulekeep.tasks.fs.wording import mentioned, read_prefix
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import read_notice
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Example, Showing

Work = Callable[[Sequence[Group]], Sequence[Group]]

_PASSAGE = re.compile(rf"^({'|'.join(SHOWN)}|{ASKED})(.*)((?:\n- .*)+(?:\n{OPENING}.*)?)", re.MULTILINE)
_ENTRY = re.compile(r"^- (\S+)(?: \((?:(\d+) bytes)?(?:, )?(?:status (\S+))?\))?(?: -> (.*))?$", re.MULTILINE)
_CORRECTION = re.compile(rf"^{OPENING}(\S+) -> (.*)$", re.MULTILINE)


@lru_cache(maxsize=32)
def _catalogue(theme: Theme, families: tuple[FileFamily, ...], complexity: int) -> FileCatalogue:
    return FileCatalogue(theme, families, complexity)  # Without the table of meanings.


def read(
    messages: Sequence[Message], tools: Sequence[ToolSpec], families: Sequence[FileFamily]
) -> "ToolReading | TextReading":
    theme, complexity = read_prefix(messages[0].content)
    catalogue = _catalogue(theme, tuple(families), complexity)
    if any(tool.name in ("shell", "move_file") for tool in tools):
        return ToolReading(messages, catalogue, shell=not any(tool.name == "move_file" for tool in tools))
    return TextReading(messages, catalogue)


def _showing(request: str, before: Iterable[File], after: Sequence[File]) -> Showing[Group]:
    examples = [
        Example(group, tuple(sorted(new for new in after if any(new.origin == old.origin for old in group))))
        for group in into_groups(before)
    ]
    return Showing(mentioned(request)[0], examples, *read_notice(request))


class ToolReading:
    def __init__(self, messages: Sequence[Message], catalogue: FileCatalogue, shell: bool) -> None:
        self.catalogue, self._shell = catalogue, shell
        starts = [number for number, message in enumerate(messages) if opens_job(message)]
        jobs = [messages[a:b] for a, b in pairwise([*starts, len(messages)]) if _is_job(messages[a].content)]
        self._jobs, self._current = jobs[:-1], jobs[-1] if jobs else ()
        self.names = mentioned(self._current[0].content) if jobs else []
        self.shown = [mentioned(job[0].content)[0] for job in self._jobs]

    def showing(self, number: int) -> Showing[Group]:
        job = self._jobs[number]
        batch, acts = _batch(job), list(read_acts(job))
        before = _files(batch, acts)
        now = {f"{batch}/{file.path}": file for file in before}
        for act in acts:
            if act.tool in CHANGES and not act.failed and act.subject in now:
                file = now[act.subject] if act.tool == "copy_file" else now.pop(act.subject)
                if destination := act.arguments.get("destination"):
                    now[destination] = file._replace(path=destination.removeprefix(batch + "/"))
        return _showing(job[0].content, before, list(now.values()))

    def respond(self, work: Work) -> Message:
        acts = self._next_acts(work) if self._current else []
        turn = len(self._current)
        calls = tuple(to_call(act, self._shell, f"call_{turn}_{number}") for number, act in enumerate(acts))
        return Message("assistant", "" if calls else "Done.", calls)

    def _next_acts(self, work: Work) -> list[Act]:
        batch, done = _batch(self._current), list(read_acts(self._current))
        tools = {act.tool for act in done if act.subject.startswith(batch)}
        if not tools.isdisjoint(CHANGES):
            return []
        if "directory_tree" not in tools:
            return [Act("directory_tree", {"path": batch})]
        files = _files(batch, done)
        if "get_file_info" not in tools:
            return look_ups(batch, files, size=True, status=True)
        return list(rearrange(batch, files, all_files(work(into_groups(files)))))


def _is_job(request: str) -> bool:
    return "/lot-" in request and "\n" not in request and bool(BATCH.search(request) and mentioned(request))


def _batch(job: Sequence[Message]) -> str:
    return str(BATCH.findall(job[0].content)[0])


def _files(batch: str, acts: Sequence[Act]) -> list[File]:
    """The batch as it arrived, with whatever the job looked up."""
    outputs = {(act.tool, act.arguments.get("path")): act.output for act in acts}
    files = []
    for path in outputs.get(("directory_tree", batch), "").splitlines():
        size = re.search(r"\d+", outputs.get(("get_file_info", f"{batch}/{path}"), ""))
        status = re.match(r"Status: (\S+)", outputs.get(("read_text_file", f"{batch}/{path}"), ""))
        if " " not in path:  # Or else a scaffold's note stands in place of the listing.
            files.append(File(path, path, int(size[0]) if size else None, status[1] if status else None))
    return files


class TextReading:
    def __init__(self, messages: Sequence[Message], catalogue: FileCatalogue) -> None:
        self.catalogue = catalogue
        passages = [found for message in messages for found in _PASSAGE.findall(message.content)]
        self._passages = [(head, lines) for kind, head, lines in passages if kind in SHOWN]
        asked = [(head, lines) for kind, head, lines in passages if kind == ASKED]
        head, lines = asked[-1] if asked else ("", "")
        self._query = into_groups(_entries(lines))
        self.names = mentioned(head)
        self.shown = [mentioned(head)[0] for head, _ in self._passages]

    def showing(self, number: int) -> Showing[Group]:
        head, lines = self._passages[number]
        fates = _entries(lines)
        after = [
            file._replace(path=file.path if path == STAYS else path)
            for file, fate in fates.items()
            for path in fate.split(" + ")
            if path != DELETED
        ]
        return _showing(head, fates, after)

    def respond(self, work: Work) -> Message:
        return Message("assistant", f"{ANSWER_MARKER} {spell_answer(self._query, work(self._query))}")


def _entries(lines: str) -> dict[File, str]:
    corrected = dict(_CORRECTION.findall(lines))
    return {
        File(path, path, int(size) if size else None, status or None): corrected.get(path, fate)
        for path, size, status, fate in _ENTRY.findall(lines)
    }
