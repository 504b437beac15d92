"""Two scaffolds that keep the history out of view, and give the model tools to look things up in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import PositiveInt

from rulekeep.agents.context import spare
from rulekeep.agents.history import jobs, pack, pages, parts
from rulekeep.agents.loop import work
from rulekeep.agents.scaffold import DEFAULT_BUDGET, Budget
from rulekeep.agents.session import Session
from rulekeep.agents.tool import ToolError
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.outputs import NO_MATCH
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.record import Record

DEFAULT_LOOKUPS = 100
PAGE_SHARE = 1 / 3
"""One result's share of what the budget leaves after the prefix and the tools."""
EXCERPT_TOKENS = 1000
MATCH_CHARS = 160
_HEADING_TOKENS = 24


class Retrieval(Record):
    """BM25 search over the history."""

    budget: Budget = DEFAULT_BUDGET
    lookups: PositiveInt = DEFAULT_LOOKUPS
    """How many replies that only look things up are free of the turn limit."""

    def run(self, session: Session) -> None:
        session.rollout.delivery = "search tool"
        session.offer(Index(session, self.budget).search_history, free_turns=self.lookups)
        memory = "The conversation so far is not in view. Look up what you need with search_history."
        work(session, memory=memory, history=(), budget=self.budget)


class Files(Record):
    """The history as one text file a job, in a read-only folder that is no part of the workspace."""

    budget: Budget = DEFAULT_BUDGET
    lookups: PositiveInt = DEFAULT_LOOKUPS

    def run(self, session: Session) -> None:
        session.rollout.delivery = "history files"
        with _saved(session.problem.history) as files:
            folder = Folder(files, session, self.budget)
            session.offer(folder.grep_history, folder.read_history, free_turns=self.lookups)
            memory = (
                "The conversation so far is not in view. It is saved outside the workspace, "
                f"{folder.contents}. Look up what you need with grep_history and read_history."
            )
            work(session, memory=memory, history=(), budget=self.budget)


class Index:
    def __init__(self, session: Session, budget: int) -> None:
        self._session = session
        self._page_tokens = _page_tokens(session, budget)

    def search_history(self, query: str, page: PositiveInt = 1) -> str:
        """Search the earlier conversation by keywords, best match first. A higher job number is later."""
        terms = _terms(query)
        hits = [n for n, (_, words) in enumerate(self._excerpts) if not set(terms).isdisjoint(words)]
        if not hits:
            return NO_MATCH
        scores = self._bm25.get_scores(terms)
        ranked = [self._excerpts[n][0] for n in sorted(hits, key=lambda n: (-scores[n], -n))]
        sized = ((text, self._session.count(text)) for text in ranked)
        return _turn_to(page, list(pack(sized, self._page_tokens)))

    @cached_property
    def _excerpts(self) -> list[tuple[str, list[str]]]:
        """Each excerpt, and the words that find it."""
        excerpts = []
        limit = min(EXCERPT_TOKENS, self._page_tokens - _HEADING_TOKENS)
        for number, job in enumerate(jobs(self._session.problem.history), start=1):
            texts = list(parts(job, limit, self._session.count))
            # The request names the procedure, and must find the later parts of its job too.
            request = _terms(job[0].content) if len(job) > 1 else []
            for part, text in enumerate(texts, start=1):
                heading = f"[job {number}, part {part} of {len(texts)}]"
                excerpts.append((f"{heading}\n{text}\n", _terms(text) + (request if part > 1 else [])))
        return excerpts

    @cached_property
    def _bm25(self) -> Any:
        # In the plain variant, a word that half of a short history holds counts against a match.
        from rank_bm25 import BM25Plus

        return BM25Plus([words for _, words in self._excerpts])


@contextmanager
def _saved(history: Sequence[Message]) -> Iterator[dict[str, Path]]:
    """The path that the model is told -> where that job is on disk, until the attempt ends."""
    with _disk():
        folder = TemporaryDirectory(prefix="rulekeep-", ignore_cleanup_errors=True)
    with folder as root:
        files = {}
        with _disk():
            for number, job in enumerate(jobs(history), start=1):
                file = files[f"history/{number:05}.txt"] = Path(root, f"{number:05}.txt")
                file.write_bytes(transcript(job).encode(errors="surrogatepass"))
        yield files


@contextmanager
def _disk() -> Iterator[None]:
    """A full or failing disk is not the model's doing, so the attempt becomes an error, to be redone."""
    try:
        yield
    except OSError as error:
        raise SandboxError(f"Cannot keep the history files under TMPDIR: {error.strerror}.") from error


def _read(file: Path) -> str:
    with _disk():
        return file.read_bytes().decode(errors="surrogatepass")


class Folder:
    def __init__(self, files: Mapping[str, Path], session: Session, budget: int) -> None:
        self._files = files
        self._count = session.count
        self._page_tokens = _page_tokens(session, budget)

    @property
    def contents(self) -> str:
        if not self._files:
            return "in history/, which is empty"
        return f"one file for each job, from {min(self._files)} to {max(self._files)} in order"

    def grep_history(self, text: str, page: PositiveInt = 1) -> str:
        """List the lines of the history files that hold a plain text (no patterns), in any letter case."""
        wanted = re.compile(re.escape(text), re.IGNORECASE)
        found = "".join(
            f"{path}: {line[max(match.start() - MATCH_CHARS, 0) : match.end() + MATCH_CHARS]}\n"
            for path, content in zip(self._files, map(_read, self._files.values()), strict=True)
            if wanted.search(content)
            for line in content.splitlines()
            if (match := wanted.search(line))
        )
        return self._page(found, page) if found else NO_MATCH

    def read_history(self, path: str, page: PositiveInt = 1) -> str:
        """Read one history file."""
        file = self._files.get(f"history/{path.rpartition('/')[2]}")
        if file is None:
            raise ToolError(f"no such file. The history is saved {self.contents}.")
        return self._page(_read(file), page)

    def _page(self, text: str, page: int) -> str:
        return _turn_to(page, list(pages(text, self._page_tokens, self._count)))


def _terms(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _page_tokens(session: Session, budget: int) -> int:
    return int(spare(session, budget) * PAGE_SHARE)


def _turn_to(page: int, texts: Sequence[str]) -> str:
    if page > len(texts):
        raise ToolError(f"the last page is {len(texts)}.")
    return f"{texts[page - 1]}\n[page {page} of {len(texts)}]"
