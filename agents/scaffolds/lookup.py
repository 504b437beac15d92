"""Two memories that keep the history out of view, and give the model tools to look things up in it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from rulekeep.agents.history import pack, pages, parts
from rulekeep.agents.memory import Memory, MemorySession
from rulekeep.agents.scaffolds.with_memory import DEFAULT_LOOKUPS, MemoryScaffold
from rulekeep.agents.session import Session
from rulekeep.agents.tool import ToolError
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.outputs import NO_MATCH
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.text.embedder import DEFAULT_EMBEDDER, check_embedder

PAGE_SHARE = 1 / 3
"""One result's share of what the budget leaves after the prefix and the tools."""
EXCERPT_TOKENS = 1000
EMBEDDED_TOKENS = 200
"""An encoder reads little at a time, so an excerpt is embedded in pieces, and found by its nearest."""
NEAREST = 20
MATCH_CHARS = 160
_HEADING_TOKENS = 24
_FUSION = 60
"""The usual constant of reciprocal rank fusion."""
_BY = {"bm25": "keywords", "embeddings": "meaning", "hybrid": "keywords and meaning"}


class Retrieval(MemoryScaffold):
    """Search over the history: BM25, embeddings, or both."""

    lookups: PositiveInt = DEFAULT_LOOKUPS
    """How many replies that only look things up are free of the turn limit."""
    # Left out of a manifest where they play no part, so that runs from before them still resume.
    search: Literal["bm25", "embeddings", "hybrid"] = Field("bm25", exclude_if=lambda kind: kind == "bm25")
    embedder: str = Field(DEFAULT_EMBEDDER, exclude_if=lambda name: name == DEFAULT_EMBEDDER)

    @field_validator("embedder")
    @classmethod
    def _is_used(cls, name: str, known: ValidationInfo) -> str:
        if known.data.get("search") == "bm25":
            raise PydanticCustomError("unused", "It needs search=embeddings or search=hybrid")
        return name

    def prepare(self) -> None:
        if self.search != "bm25":
            check_embedder(self.embedder)

    def open(self, session: MemorySession) -> Memory:
        return Index(session, self)

    def run(self, session: Session) -> None:
        self.work_from_memory(session, "search tool", recent=False, lookups=self.lookups)


class Files(MemoryScaffold):
    """The history as one text file a job, in a read-only folder that is no part of the workspace."""

    lookups: PositiveInt = DEFAULT_LOOKUPS

    def open(self, session: MemorySession) -> Memory:
        return Folder(session)

    def run(self, session: Session) -> None:
        self.work_from_memory(session, "history files", recent=False, lookups=self.lookups)


class Excerpt(NamedTuple):
    heading: str
    text: str
    request: str
    """That of its job, if it is a later part. The request names the procedure, and must find those too."""

    def __str__(self) -> str:
        return f"{self.heading}\n{self.text}\n"

    def pieces(self, session: MemorySession) -> Iterator[str]:
        """What is embedded."""
        yield from pages(self.text, EMBEDDED_TOKENS, session.count)
        yield from filter(None, [self.request])


def excerpts(session: MemorySession, number: int, job: Sequence[Message]) -> Iterator[Excerpt]:
    texts = list(parts(job, min(EXCERPT_TOKENS, _page_tokens(session) - _HEADING_TOKENS), session.count))
    for part, text in enumerate(texts, start=1):
        request = job[0].content if len(job) > 1 and part > 1 else ""
        yield Excerpt(f"[job {number}, part {part} of {len(texts)}]", text, request)


def page_of(session: MemorySession, found: Sequence[str], page: int) -> str:
    """One page of a search's results."""
    if not found:
        return NO_MATCH
    return _turn_to(page, list(pack(((text, session.count(text)) for text in found), _page_tokens(session))))


class Index(Memory):
    """It indexes nothing until it is searched."""

    def __init__(self, session: MemorySession, settings: Retrieval) -> None:
        super().__init__(session)
        self._search, self._embedder = settings.search, settings.embedder
        self._jobs: list[Sequence[Message]] = []
        self._indexed = 0
        self._excerpts: list[Excerpt] = []
        self._words: list[list[str]] = []
        self._vectors: list[Any] = []
        self._bm25: Any = None

    def __str__(self) -> str:
        return f"Jobs 1 to {len(self._jobs)}, word for word." if self._jobs else "Nothing."

    def observe(self, job: Sequence[Message]) -> None:
        self._jobs.append(job)

    def recall(self, request: Message) -> str:
        return "The conversation so far is not in view. Look up what you need with search_history."

    def tools(self) -> Sequence[Callable[..., str]]:
        def search_history(query: str, page: PositiveInt = 1) -> str:
            return page_of(self.session, [str(self._excerpts[n]) for n in self._ranked(query)], page)

        search_history.__doc__ = (
            f"Search the earlier conversation by {_BY[self._search]}, best match first. "
            "A higher job number is later."
        )
        return [search_history]

    def _ranked(self, query: str) -> list[int]:
        self._index()
        rankings = [self._by_keywords(query)] if self._search != "embeddings" else []
        rankings += [self._by_meaning(query)] if self._search != "bm25" else []
        fused: dict[int, float] = defaultdict(float)
        for ranking in rankings:
            for rank, excerpt in enumerate(ranking, start=1):
                fused[excerpt] += 1 / (_FUSION + rank)
        return sorted(fused, key=lambda n: (-fused[n], -n))

    def _index(self) -> None:
        for number, job in enumerate(self._jobs[self._indexed :], start=self._indexed + 1):
            self._excerpts += excerpts(self.session, number, job)
            self._indexed, self._bm25 = number, None

    def _by_keywords(self, query: str) -> list[int]:
        # In the plain variant, a word that half of a short history holds counts against a match.
        from rank_bm25 import BM25Plus

        self._words += [_terms(one.text) + _terms(one.request) for one in self._excerpts[len(self._words) :]]
        terms = _terms(query)
        if not (hits := [n for n, words in enumerate(self._words) if not set(terms).isdisjoint(words)]):
            return []
        self._bm25 = self._bm25 or BM25Plus(self._words)
        scores = self._bm25.get_scores(terms)
        return sorted(hits, key=lambda n: (-scores[n], -n))

    def _by_meaning(self, query: str) -> list[int]:
        import numpy as np

        for excerpt in self._excerpts[len(self._vectors) :]:
            pieces = excerpt.pieces(self.session)
            self._vectors.append(np.stack([self.session.embed(piece, self._embedder) for piece in pieces]))
        wanted = self.session.embed(query, self._embedder)
        scores = [(pieces @ wanted).max() for pieces in self._vectors]
        return sorted(range(len(scores)), key=lambda n: (-scores[n], -n))[:NEAREST]


class Folder(Memory):
    def __init__(self, session: MemorySession) -> None:
        super().__init__(session)
        self._files: dict[str, Path] = {}
        """The path that the model is told -> where that job is on disk."""
        with _disk():
            self._folder = TemporaryDirectory(prefix="rulekeep-", ignore_cleanup_errors=True)

    def observe(self, job: Sequence[Message]) -> None:
        name = f"{len(self._files) + 1:05}.txt"
        file = self._files[f"history/{name}"] = Path(self._folder.name, name)
        with _disk():
            file.write_bytes(transcript(job).encode(errors="surrogatepass"))

    def recall(self, request: Message) -> str:
        return (
            "The conversation so far is not in view. It is saved outside the workspace, "
            f"{self._contents}. Look up what you need with grep_history and read_history."
        )

    def tools(self) -> Sequence[Callable[..., str]]:
        return [self.grep_history, self.read_history]

    def close(self) -> None:
        self._folder.cleanup()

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
            raise ToolError(f"no such file. The history is saved {self._contents}.")
        return self._page(_read(file), page)

    @property
    def _contents(self) -> str:
        if not self._files:
            return "in history/, which is empty"
        return f"one file for each job, from {min(self._files)} to {max(self._files)} in order"

    def _page(self, text: str, page: int) -> str:
        return _turn_to(page, list(pages(text, _page_tokens(self.session), self.session.count)))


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


def _terms(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _page_tokens(session: MemorySession) -> int:
    return int(session.spare * PAGE_SHARE)


def _turn_to(page: int, texts: Sequence[str]) -> str:
    if page > len(texts):
        raise ToolError(f"the last page is {len(texts)}.")
    return f"{texts[page - 1]}\n[page {page} of {len(texts)}]"
