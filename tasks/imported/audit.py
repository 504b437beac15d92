"""Derives an imported episode's answer and certificate again, from its messages.

It shares no code with the importer or the solver. Every operation of a real history names its files.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from posixpath import basename, dirname

from rulekeep.tasks.episode import Episode
from rulekeep.tasks.imported import dials
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.tasks.trace.audit import is_goal, leak

_VERBS = {"Copied": "copy", "Deleted": "delete", "Removed": "delete", "cp": "copy", "rm": "delete"}


@dataclass
class _File:
    marks: dict[str, tuple[str, int]] = field(default_factory=dict)
    """A delivery, a change or a folder -> the file's name or path then, and the job."""
    jobs: set[int] = field(default_factory=set)
    tokens: int = 0
    """Of its line in a reader's notes."""


class _Replay:
    def __init__(self, count: Callable[[str], int]) -> None:
        self.files: dict[str, _File] = {}
        self.most_tokens = 0
        self._count, self._tokens, self._job, self._change = count, 0, 0, ""

    def job(self, number: int, messages: Sequence[Message]) -> None:
        self._job, self._change = number, ""
        for line in messages[0].content.split("\n"):
            if line.startswith("This job in depot/"):
                self._change = _words(line)[-1]
            elif line.startswith("- Delivery") and "depot/" in line:
                _, _, label, _, _, folder, *names = _words(line)
                for name in names:
                    self._put(f"{folder}/{name}", _File({label: (name, number)}))
            elif line.startswith("- "):
                self._do(_VERBS.get(line.split()[1], "move"), _words(line))
        for call in (
            call for message in messages for call in message.tool_calls if "depot/" in call.arguments
        ):
            arguments = json.loads(call.arguments)
            if call.name != "shell":
                self._do(call.name.partition("_")[0], [*arguments.values()])
                continue
            words = shlex.split(arguments["command"])
            program, *paths = words[words.index("&&") + 1 :] if "&&" in words else words
            self._do(_VERBS.get(program, "move"), paths)

    def _do(self, verb: str, words: Sequence[str]) -> None:
        if not (paths := [word for word in words if word.startswith("depot/")]):
            return
        file = self.files[paths[0]]
        if verb == "copy":
            self._put(paths[1], _File())
            return
        self._tokens -= self.files.pop(paths[0]).tokens
        if verb == "move":
            if self._change:
                file.marks.setdefault(self._change, (paths[0].removeprefix("depot/"), self._job))
            self._put(paths[1], file)

    def _put(self, path: str, file: _File) -> None:
        if self.files.setdefault(path, file) is not file:
            raise ValueError(f"{path} would be overwritten")
        file.jobs.add(self._job)
        file.marks.setdefault(dirname(path), (basename(path), self._job))
        past = (mark if "/" in mark else f"{mark} {then}" for mark, (then, _) in file.marks.items())
        file.tokens = self._count(f" {path} {' '.join(past)}\n")
        self._tokens += file.tokens
        self.most_tokens = max(self.most_tokens, self._tokens)


def _words(sentence: str) -> list[str]:
    return [
        quoted or plain for quoted, plain in re.findall(r'"([^"]*)"|([^ ,:]+)', sentence.removesuffix("."))
    ]


def check_imported(episode: Episode) -> Iterator[tuple[str, str | None]]:
    """A real history is as hard as it is, so its figures are held to the certificate and to `--searches`."""
    problem, claimed, spec = episode.problem, episode.key.certificate, episode.spec
    if dials.CONTENTS not in spec.dials:
        yield "memory is needed", leak(episode)
    history, count = problem.history, get_tokenizer(spec.tokenizer).count
    starts = [place for place, message in enumerate(history) if message.role == "user"]
    jobs = [history[start:end] for start, end in pairwise([*starts, len(history)])]
    replay = _Replay(count)
    try:
        for number, job in enumerate(jobs):
            replay.job(number, job)
        subjects = (word.removesuffix(".") for word in _words(problem.request.content))
        mark = next(word for word in subjects if re.match(r"(DEL|CHG)-\d|depot/", word))
        mark += "." * (f'"{mark}."' in problem.request.content)
    except (ValueError, LookupError, StopIteration) as error:
        yield "determined", f"the history cannot be followed: {error}"
        return
    asked = {path: file for path, file in replay.files.items() if mark in file.marks}
    then = {at: at.removeprefix("depot/") if "/" in mark else f.marks[mark][0] for at, f in asked.items()}
    yield "determined", None if is_goal(episode, then) else f"the messages give another answer: {then}"

    followed = [{job for job in file.jobs if job >= file.marks[mark][1]} for file in asked.values()]
    searches = max(map(len, followed), default=0)
    if searches != claimed.searches or searches < int(spec.dials[dials.SEARCHES] or 0):
        yield "certificate", f"it claims {claimed.searches} searches, and the messages give {searches}"
    needed = sum(count(transcript(jobs[job])) for job in set().union(*followed))
    share = needed / (problem.tokens - count(transcript([problem.request])))
    if abs(share - (claimed.depends_on or 0)) > 0.01:
        yield "certificate", f"the answer depends on {share:.1%}, not {claimed.depends_on}"
    large = f"one pass needs {replay.most_tokens:,} tokens, and it claims {claimed.state_tokens}"
    yield "certificate", None if replay.most_tokens <= (claimed.state_tokens or 0) else large
