"""Reads a file-system episode back from its messages, as the solver and the shortcuts do."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.corrections import OPENING, opens_job
from rulekeep.tasks.fs.calls import CHANGES, Act, read_acts, to_call
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.effects import ISSUED, Enacted, Line, Past, blank, enact, subject_of, with_lines
from rulekeep.tasks.fs.files import DATE, NO_TEXT, File, Group, into_groups, read_head
from rulekeep.tasks.fs.journal import Journal
from rulekeep.tasks.fs.part import Part
from rulekeep.tasks.fs.text_form import ASKED, DELETED, GAINS, SHOWN, STAYS, spell_answer
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.fs.tool_form import changes, look_ups
from rulekeep.tasks.fs.wording import mentioned, read_prefix
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import read_notice
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Example, Showing

Work = Callable[[Sequence[Group]], Sequence[Group]]

_PASSAGE = re.compile(rf"^({'|'.join(SHOWN)}|{ASKED})(.*)((?:\n- .*)+(?:\n{OPENING}.*)?)", re.MULTILINE)
_FACTS = r"(?:(\d+) bytes)?(?:, )?(?:status ([^,)\n]+))?(?:, note “(.*)”)?"
_ENTRY = re.compile(rf"^- (?![^\n(]*{GAINS})(.+?)(?: \({_FACTS}\))?(?: -> (.*))?$", re.MULTILINE)
_GAIN = re.compile(rf"^- ([^\n(]*?){GAINS}(.*)$", re.MULTILINE)
_CORRECTION = re.compile(rf"^{OPENING}(.+?) -> (.*)$", re.MULTILINE)


@lru_cache(maxsize=32)
def _catalogue(theme: Theme, parts: tuple[Part, ...], complexity: int) -> FileCatalogue:
    return FileCatalogue(theme, parts, complexity)  # Without the table of meanings.


def read(
    messages: Sequence[Message], tools: Sequence[ToolSpec], parts: Sequence[Part], themes: Sequence[Theme]
) -> "FileReading":
    theme, complexity = read_prefix(messages[0].content, themes)
    catalogue = _catalogue(theme, tuple(parts), complexity)
    if any(tool.name in ("shell", "move_file") for tool in tools):
        return ToolReading(messages, catalogue, shell=not any(tool.name == "move_file" for tool in tools))
    return TextReading(messages, catalogue)


class Record(NamedTuple):
    """A job just as the history gives it, numbers and all."""

    request: str
    before: Sequence[File]
    done: Enacted

    @property
    def numbers(self) -> set[int]:
        texts = [file.path for file in self.done.files]
        texts += [line for lines in self.done.lines.values() for line in lines]
        return {int(number) for text in texts for number in ISSUED.findall(text)}


class FileReading(ABC):
    catalogue: FileCatalogue
    names: Sequence[str]
    shown: Sequence[str]
    _pasts: Sequence[Past] | None = None

    @abstractmethod
    def record(self, number: int) -> Record:
        """The job at that place in `shown`."""

    @abstractmethod
    def respond(self, work: Work) -> Message: ...

    def showing(self, number: int) -> Showing[Group]:
        request, before, (after, logs) = record = self.record(number)
        counter = max(record.numbers, default=None) if self.catalogue.counts else None
        lines = [
            Line(0, file.origin, log, self._blanked(text))
            for log, texts in logs.items()
            for text in texts
            if (file := subject_of(text, before))
        ]
        examples = []
        for group in into_groups(before):
            origins = {file.origin for file in group}
            files = (new._replace(path=self._blanked(new.path)) for new in after if new.origin in origins)
            own = (line for line in lines if line.origin in origins)
            examples.append(Example(group, with_lines(tuple(sorted(files)), own), counter))
        return Showing(mentioned(request)[0], examples, *read_notice(request))

    def _blanked(self, text: str) -> str:
        return ISSUED.sub(blank(0), text) if self.catalogue.counts else text

    def resumed(self, pasts: Sequence[Past]) -> Self:
        """For a reader that has the examples from memory, and not from these messages."""
        reading = copy(self)
        reading._pasts = pasts
        return reading

    def journal(self) -> Journal:
        """With each stage's counter at the highest number that its procedure is seen to give."""
        journal = Journal()
        for stage, name in enumerate(self.names if self.catalogue.counts else ()):
            seen = (self.showing(at).examples for at, shown in enumerate(self.shown) if shown == name)
            jobs = seen if self._pasts is None else self._pasts[stage]
            journal.counters[str(stage)] = max((e.counter or 0 for job in jobs for e in job), default=0)
        return journal


class ToolReading(FileReading):
    def __init__(self, messages: Sequence[Message], catalogue: FileCatalogue, shell: bool) -> None:
        self.catalogue, self._shell = catalogue, shell
        self._batch = re.compile(rf"(?:{re.escape(catalogue.theme.inbox)}|\b[a-z]+)/lot-[b-z]{{5}}\b")
        starts = [number for number, message in enumerate(messages) if opens_job(message)]
        jobs = [
            messages[a:b] for a, b in pairwise([*starts, len(messages)]) if self._is_job(messages[a].content)
        ]
        self._jobs, self._current = jobs[:-1], jobs[-1] if jobs else ()
        self.names = mentioned(self._current[0].content) if jobs else []
        self.shown = [mentioned(job[0].content)[0] for job in self._jobs]

    def _is_job(self, request: str) -> bool:
        return (
            "/lot-" in request
            and "\n" not in request
            and bool(self._batch.search(request) and mentioned(request))
        )

    def record(self, number: int) -> Record:
        job = self._jobs[number]
        batch, acts = self._batch.findall(job[0].content)[0], list(read_acts(job))
        before, logs, lines = _files(batch, acts), self._logs(batch, acts), {}
        now = {f"{batch}/{file.path}": file for file in before}
        for act in acts:
            if act.tool in CHANGES and not act.failed and act.subject in now:
                file = now[act.subject] if act.tool == "copy_file" else now.pop(act.subject)
                if destination := act.arguments.get("destination"):
                    now[destination] = file._replace(path=destination.removeprefix(batch + "/"))
            elif act.tool == "write_file" and not act.failed:
                log = act.subject.removeprefix(batch + "/")
                lines[log] = act.arguments["content"].removeprefix(logs.get(log, "")).splitlines()
        return Record(job[0].content, before, Enacted(list(now.values()), lines))

    def _logs(self, batch: str, acts: Sequence[Act]) -> Mapping[str, str]:
        """Those that arrived, if the job read them."""
        read = {act.subject: act.output for act in reversed(acts) if act.tool == "read_text_file"}
        return {log: read[f"{batch}/{log}"] for log in self.catalogue.logs if f"{batch}/{log}" in read}

    def respond(self, work: Work) -> Message:
        acts = self._next_acts(work) if self._current else []
        turn = len(self._current)
        calls = tuple(to_call(act, self._shell, f"call_{turn}_{number}") for number, act in enumerate(acts))
        return Message("assistant", "" if calls else "Done.", calls)

    def _next_acts(self, work: Work) -> list[Act]:
        batch, done = self._batch.findall(self._current[0].content)[0], list(read_acts(self._current))
        tools = {act.tool for act in done if act.subject.startswith(batch)}
        if not tools.isdisjoint([*CHANGES, "write_file"]):
            return []
        if "directory_tree" not in tools:
            return [Act("directory_tree", {"path": batch})]
        files = _files(batch, done)
        if "get_file_info" not in tools:
            logs = (f"{batch}/{log}" for log, heading in self.catalogue.logs.items() if heading)
            reads = [Act("read_text_file", {"path": log}) for log in logs]
            return [*look_ups(batch, files, size=True, lines=1 + self.catalogue.has_text), *reads]
        return changes(batch, files, self._logs(batch, done), enact(work(into_groups(files)), self.journal()))


def _files(batch: str, acts: Sequence[Act]) -> list[File]:
    """The batch as it arrived, with whatever the job looked up."""
    outputs = {(act.tool, act.arguments.get("path")): act.output for act in acts}
    files = []
    for path in outputs.get(("directory_tree", batch), "").splitlines():
        size = re.search(r"\d+", outputs.get(("get_file_info", f"{batch}/{path}"), ""))
        status, text = read_head(outputs.get(("read_text_file", f"{batch}/{path}"), ""))
        if DATE.search(path):  # Or else it is a log, or a scaffold's note in place of the listing.
            files.append(File(path, path, int(size[0]) if size else None, status, text))
    return files


class TextReading(FileReading):
    def __init__(self, messages: Sequence[Message], catalogue: FileCatalogue) -> None:
        self.catalogue = catalogue
        # A look-up may quote an earlier request, and gives its jobs in no order.
        texts = (message.content for message in messages if message.role != "tool")
        passages = [found for text in texts for found in _PASSAGE.findall(text)]
        self._passages = [(head, lines) for kind, head, lines in passages if kind in SHOWN]
        asked = [(head, lines) for kind, head, lines in passages if kind == ASKED]
        head, lines = asked[-1] if asked else ("", "")
        self._query = into_groups(_entries(lines))
        self.names = mentioned(head)
        self.shown = [mentioned(head)[0] for head, _ in self._passages]

    def record(self, number: int) -> Record:
        head, lines = self._passages[number]
        fates = _entries(lines)
        after = [
            file._replace(path=file.path if path == STAYS else path)
            for file, fate in fates.items()
            for path in fate.split(" + ")
            if path != DELETED
        ]
        logs: dict[str, list[str]] = {}
        for log, line in _GAIN.findall(lines):
            logs.setdefault(log, []).append(line)
        return Record(head, list(fates), Enacted(after, logs))

    def respond(self, work: Work) -> Message:
        answer = spell_answer(self._query, work(self._query), self.journal())
        return Message("assistant", f"{ANSWER_MARKER} {answer}")


def _entries(lines: str) -> dict[File, str]:
    corrected, entries = dict(_CORRECTION.findall(lines)), {}
    for path, size, status, note, fate in _ENTRY.findall(lines):
        text = "" if note == NO_TEXT else note or None
        entries[File(path, path, int(size) if size else None, status or None, text)] = corrected.get(
            path, fate
        )
    return entries
