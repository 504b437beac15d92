"""Derives a trace episode's answer and certificate again, from its messages.

It shares no code with the builder or the solver: it reads by keywords, and matches with `fnmatch`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import pairwise
from posixpath import basename, dirname

from rulekeep.sandbox.tree import files_under
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.text.tokens import get_tokenizer

LEAST_SEARCHES = 6
MOST_STATE = 3500
"""Tokens: what `summary` keeps under a budget of 16k."""
_PATH = re.compile(r"depot/[^\W\d_]+(?:/[\w*.]*[\w*])?")
_LABEL = re.compile(r"\b[A-Z]{3}-\d+")
_LOOP = re.compile(r"cd (\S+) && for f in (\S+); do n=(\S*)\$\{.*?\}(\S*);")


@dataclass
class _File:
    marks: dict[str | int, tuple[str, int]] = field(default_factory=dict)
    """A delivery, a change or a folder's number -> the file's path then, and the job."""
    jobs: set[int] = field(default_factory=set)


class _Replay:
    def __init__(self, prefix: str) -> None:
        self.folders = {path: number for number, path in enumerate(_PATH.findall(prefix))}
        self.files: dict[str, _File] = {}
        self.largest = ""
        """Its notes when they were longest."""
        self._job, self._change, self._most = 0, "", 0

    def job(self, number: int, messages: Sequence[Message]) -> None:
        said = messages[0].content
        numbered = re.search(r"change number (\S+)\.", said)
        self._job, self._change = number, numbered[1] if numbered else ""
        for line in said.split("\n"):
            if line.startswith("- Delivery") and (paths := _PATH.findall(line)):
                for name in line.partition(": ")[2].rstrip(".").split(", "):
                    self._put(f"{paths[0]}/{name}", _File({_LABEL.findall(line)[0]: (name, number)}))
            elif line.startswith("- ") and not line.startswith("- Tried"):
                self._do(line.lower())
        results = {message.tool_call_id: message for message in messages}
        for call in (call for message in messages for call in message.tool_calls):
            if not results[call.id].is_error:
                text = " ".join(map(str, json.loads(call.arguments).values()))
                if re.search(r"\b(mv|cp|rm) |^(move|copy|delete)_", text := f"{call.name} {text}"):
                    self._do(text)
        if len(self.files) >= self._most or self._change:
            self._most, self.largest = (
                max(self._most, len(self.files)),
                max(self.largest, self.notes(), key=len),
            )

    def notes(self) -> str:
        """Enough to answer any request."""
        lines = [f"{path} {number}" for path, number in self.folders.items()]
        for path, file in self.files.items():
            past = (f"{mark} {then}" for mark, (then, _) in file.marks.items() if isinstance(mark, str))
            been = sum(1 << mark for mark in file.marks if isinstance(mark, int))
            lines.append(f"{self.folders[dirname(path)]} {basename(path)} {been} {' '.join(past)}")
        return "\n".join(lines)

    def _do(self, text: str) -> None:
        if loop := _LOOP.search(text):
            paths = [f"{loop[1]}/{loop[2]}", f"{loop[1]}/{loop[3]}*{loop[4]}"]
        elif not (paths := _PATH.findall(text)):
            return
        source, target = paths[0], paths[-1]
        end = re.search(r"(first|last) file|(head|tail) -n", text)
        if source in self.folders and not end:
            self.folders[target] = self.folders.pop(source)
            for path in [path for path in self.files if dirname(path) == source]:
                self._put(f"{target}/{basename(path)}", self.files.pop(path))
            return
        taken = sorted(path for path in self.files if fnmatchcase(path, f"{source}/*" if end else source))
        if end:
            taken = [taken[0 if end[0].startswith(("first", "head")) else -1]]
        for path in taken:
            self._one(text, path, source, target)

    def _one(self, text: str, path: str, source: str, target: str) -> None:
        if len(_PATH.findall(text)) == 1 and "cd " not in text:
            del self.files[path]
            return
        if target in self.folders:
            target += "/" + basename(path)
        elif "*" in target:
            before, after = source.split("*")
            target = target.replace("*", path.removeprefix(before).removesuffix(after))
        if target in self.files:
            if not re.search(r"is taken|\[ -e", text):
                raise ValueError(f"{text!r} would overwrite {target}")
        elif re.search(r"^(- copied|copy_file|shell cp) ", text):
            self._put(target, _File())
        else:
            if self._change:
                self.files[path].marks.setdefault(self._change, (path.removeprefix("depot/"), self._job))
            self._put(target, self.files.pop(path))

    def _put(self, path: str, file: _File) -> None:
        self.files[path] = file
        file.jobs.add(self._job)
        file.marks.setdefault(self.folders[dirname(path)], (path, self._job))


def check_trace(episode: Episode) -> Iterator[tuple[str, str | None]]:
    problem, claimed = episode.problem, episode.key.certificate
    yield "memory is needed", leak(episode)
    if episode.spec.condition == "zero-example":
        return
    history, count_tokens = problem.history, get_tokenizer(episode.spec.tokenizer).count
    starts = [place for place, message in enumerate(history) if message.role == "user"]
    jobs = [history[start:end] for start, end in pairwise([*starts, len(history)])]
    replay, request = _Replay(problem.prefix.content), problem.request.content
    try:
        for number, job in enumerate(jobs):
            replay.job(number, job)
        mark = next(iter(_LABEL.findall(request)), None) or replay.folders[_PATH.findall(request)[0]]
    except (ValueError, LookupError) as error:
        yield "determined", f"the history cannot be followed: {error}"
        return
    asked = {path: file for path, file in replay.files.items() if mark in file.marks}
    then = {
        path: file.marks[mark][0] if isinstance(mark, str) else path.partition("/")[2]
        for path, file in asked.items()
    }
    yield "determined", None if is_goal(episode, then) else f"the messages give another answer: {then}"

    followed = [{job for job in file.jobs if job >= file.marks[mark][1]} for file in asked.values()]
    searches = max(map(len, followed), default=0)
    needed = sum(count_tokens(transcript(jobs[job])) for job in set().union(*followed))
    share = needed / (problem.tokens - count_tokens(transcript([problem.request])))
    few = f"{searches} searches in a row reach the answer"
    yield "search is not enough", few if searches < LEAST_SEARCHES else None
    if searches != claimed.searches:
        yield "certificate", f"it claims {claimed.searches} searches, and the messages give {searches}"
    close = abs(share - (claimed.depends_on or 0)) <= 0.01
    yield "certificate", None if close else f"the answer depends on {share:.1%}, not {claimed.depends_on}"

    state, bound = count_tokens(max(replay.largest, replay.notes(), key=len)), claimed.state_tokens or 0
    large = f"one pass needs {state:,} tokens, it claims {bound:,}, and {MOST_STATE:,} are allowed"
    yield "a small memory is enough", None if state <= bound <= MOST_STATE else large


def is_goal(episode: Episode, then: dict[str, str]) -> bool:
    """`then` is each file's present path -> its name or path in the answer."""
    goal, problem = episode.key.goal, episode.problem
    if not isinstance(goal, TreeGoal):
        return re.split(r"; | \+ ", goal.answer) == sorted(then, key=then.__getitem__)
    assert problem.tree is not None
    folder = re.findall(r"to (depot/[a-z]+)/", problem.request.content)[-1]
    start = problem.tree.listing().items()
    moved = {f"{folder}/{then[path]}" if path in then else path: held for path, held in start if held}
    return moved == {path: held for path, held in goal.tree.items() if held}


def leak(episode: Episode) -> str | None:
    """What in the workspace could tell one file from another."""
    if (tree := episode.problem.tree) is None:
        return None
    contents = [tree[f"depot/{path}"] or b"" for path in files_under(tree.listing(), "depot")]
    if len({*map(len, contents)}) > 1:
        return "the files differ in size"
    text = episode.problem.text
    shown = any(content.decode().strip() in text for content in contents)
    return "the prompt shows a file's content" if shown else None
