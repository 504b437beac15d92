"""How the solver follows a trace with `search_history` or `grep_history`, as cleverly as we know.

A search for one path is of little use: it takes one for every move, and a pattern names no file. So it
asks for every job that mentions the top folder, pages through them, and carries notes from turn to turn
in its own messages. `grep_history` answers in order, so one pass is enough. `search_history` does not:
each pass keeps the earliest jobs that the notes can hold, and replays them at its end.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any
from urllib.parse import unquote

from rulekeep.agents.builtin.recall import EXCERPT, PAGE
from rulekeep.agents.scaffolds.with_memory import DEFAULT_LOOKUPS
from rulekeep.tasks.fs.journal import Operation
from rulekeep.tasks.messages import Message, ToolCall, parse_transcript
from rulekeep.tasks.trace.state import Delivery, Fact, State, one_word, read_facts
from rulekeep.tasks.trace.trajectory import ROOT, Ask

_LINE = re.compile(r"^history/(\d+)\.txt: (.*)$", re.MULTILINE)
_NOTES_PER_PAGE = 1.2
"""In characters. A page is a third of the view, and notes take more tokens a character."""


@dataclass
class _Notes:
    state: str = ""
    done: int = 0
    """The last job that the state covers."""
    waiting: list[tuple[int, int, str]] = field(default_factory=list)
    """Later jobs that this pass has seen: the job, the part and its facts."""
    horizon: int | None = None
    """The first job that there was no room for."""
    page: int = 0
    room: int = 0
    seen: int = 0
    """The characters that this pass would have needed so far."""
    turns: int = 0
    last_try: bool = False

    def replay(self, state: State) -> None:
        for job, _, facts in sorted(self.waiting):
            state.read([*[""] * (job != self.done), *map(_fact, facts.split(";"))])
            self.done = job
        self.waiting = []

    def trim(self) -> None:
        used = len(self.state)
        for job, _, facts in sorted(self.waiting):
            if (used := used + len(facts) + 16) > self.room and job > min(self.waiting)[0]:
                self.horizon = min(job, self.horizon or job)
                break
        self.waiting = [each for each in self.waiting if self.horizon is None or each[0] < self.horizon]


def look_up(tool: str, folders: Sequence[str], ask: Ask, turns: Sequence[Message]) -> Message | State:
    """The next look-ups or, when there is no more to be had, the state."""
    own = [place for place, message in enumerate(turns) if message.role == "assistant"]
    notes, ordered, pages = _Notes(), tool == "grep_history", 1
    if own:
        notes = _Notes(**json.loads(turns[own[-1]].content))
        notes.waiting = [(job, part, facts) for job, part, facts in notes.waiting]
        state = State(folders, notes.state)
        for page in (found for result in turns[own[-1] + 1 :] if (found := PAGE.fullmatch(result.content))):
            pages, notes.room = int(page[2]), max(notes.room, int(len(page[1]) * _NOTES_PER_PAGE))
            jobs = _lines(page[1], notes.page + len(notes.waiting)) if ordered else _excerpts(page[1])
            fresh = [job for job in jobs if (ordered or job[0] > notes.done) and job not in notes.waiting]
            notes.waiting += fresh
            notes.seen += sum(len(facts) for *_, facts in fresh)
        if ordered or notes.last_try or notes.page >= pages:
            if notes.horizon and not notes.last_try:
                notes.trim()
            notes.replay(state)
            if notes.last_try or (notes.page >= pages and notes.horizon is None):
                return state
            if notes.page >= pages:
                notes.page, notes.horizon, notes.seen = 0, None, 0
        notes.state = str(state)
        notes.trim()
    at_once = 2 if ordered else 1
    passes = 1 if ordered else max(1, ceil(notes.seen / (notes.room or 1)))
    # If even the fewest turns that could finish are too many, one search for the subject is all that is left.
    notes.last_try = notes.turns + (passes * pages - notes.page) / at_once > DEFAULT_LOOKUPS
    numbers = [1] if notes.last_try else range(notes.page + 1, min(notes.page + at_once, pages) + 1)
    asked = {"text" if ordered else "query": ask.subject if notes.last_try else f"{ROOT}/"}
    calls = [ToolCall(f"look_{notes.turns}_{n}", tool, json.dumps(asked | {"page": n})) for n in numbers]
    notes.page, notes.turns = numbers[-1], notes.turns + 1
    return Message("assistant", json.dumps(vars(notes), separators=(",", ":")), tuple(calls))


def _excerpts(page: str) -> Iterator[tuple[int, int, str]]:
    _, *fields = EXCERPT.split(page)
    for job, part, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if facts := _condensed(text):
            yield int(job), int(part), facts


def _lines(page: str, part: int) -> Iterator[tuple[int, int, str]]:
    jobs: dict[int, str] = defaultdict(lambda: "User: \n")
    for job, line in _LINE.findall(page):
        # A result is listed without those before it, and would be taken for that of another call.
        jobs[int(job)] += "" if line.startswith("Result: ") else line + "\n"
    return ((job, part, facts) for job, text in jobs.items() if (facts := _condensed(text)))


def _condensed(text: str) -> str:
    """The facts in a transcript, in few characters."""
    facts = (fact for fact in read_facts(parse_transcript(text)) if fact)
    return ";".join(map(_short, facts)).replace(f" {ROOT}/", " /")


def _short(fact: Fact) -> str:
    if isinstance(fact, Delivery):
        return " ".join(map(one_word, ["new", fact.label, fact.folder, *fact.names]))
    return fact if isinstance(fact, str) else " ".join(map(one_word, fact)).removesuffix(" all")


def _fact(short: str) -> Fact:
    words: list[Any] = [*map(unquote, short.replace(" /", f" {ROOT}/").split(" "))]
    if words[0] == "new":
        return Delivery(words[1], words[2], words[3:])
    return Operation(*words) if len(words) > 1 else short
