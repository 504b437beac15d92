"""Lays the jobs of a trajectory out along a prompt, among distractors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeAlias

from rulekeep.sandbox.protocol import Arrival, Collection, ToolSpec
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.tasks.build.layout import Filler, Piece
from rulekeep.tasks.domain import Block
from rulekeep.tasks.fs.chores import Chores
from rulekeep.tasks.fs.slips import record_job
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.imported.excerpts import log_makers
from rulekeep.tasks.live import is_live
from rulekeep.tasks.live_wording import numbered, with_requests
from rulekeep.tasks.messages import Message, render, transcript
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.tasks.trace.questions import Question
from rulekeep.tasks.trace.trajectory import DESTINATIONS, ROOT, Ask, Job, Trajectory
from rulekeep.tasks.trace.wording import ground_rules, request
from rulekeep.tasks.trace.writer import write_job

TOOLS: dict[str, tuple[ToolSpec, ...]] = {"files": FILE_TOOLS, "shell": SHELL_TOOLS}
_PUT_BACK = "then its files go back to where they were, as if it had never been made"

Entries: TypeAlias = dict[str, bytes | None]


@dataclass(frozen=True)
class History:
    pieces: Sequence[Piece]
    """The prefix first. A piece's `evidence` is the number of its job."""
    first_tree: Entries
    tree: Entries
    earlier: Sequence["History"] = ()
    """In a live episode, the history as it stood at each request but the last."""


def request_for(ask: Ask, spec: Spec, number: int) -> Message:
    message = Message("user", request(ask, spec.form in TOOLS))
    return numbered(message, number, spec.form in TOOLS) if is_live(spec) else message


class Layout:
    """Writes and measures the pieces of one history."""

    def __init__(self, spec: Spec, theme: Theme, rng: Random) -> None:
        assert spec.form
        self._spec, self._form, self._theme, self._rng = spec, spec.form, theme, rng
        self.tools = TOOLS.get(spec.form, ())
        self.count = get_tokenizer(spec.tokenizer).count
        self._chores = Chores.furnish(theme, rng)
        self._furnished = self._chores.entries()
        self.jobs: list[Piece] = []

    def measure(self, block: Block) -> int:
        return self.count(transcript(block.messages))

    def prefix(self, folders: Sequence[str]) -> Piece:
        message = Message("system", ground_rules(self._theme.team, folders, bool(self.tools)))
        if is_live(self._spec):
            message = with_requests(message, _PUT_BACK if self.tools else None)
        return Piece(Block([message]), self.count(render([message], self.tools)))

    def add(self, job: Job, contents: Mapping[int, bytes]) -> int:
        """Write the next job of the trajectory, and return its length."""
        block = write_job(job, self._form, contents, self._rng)
        self.jobs.append(Piece(block, self.measure(block), len(self.jobs)))
        return self.jobs[-1].tokens

    def history(
        self,
        trajectory: Trajectory,
        length: int | None,
        spread: bool,
        rng: Random,
        earlier: Sequence[tuple[Trajectory, Question]] = (),
    ) -> History:
        """`length` leaves out the last request. Distractors `spread` between the jobs, or else follow them.

        `earlier` are the other requests, each with the trajectory up to it.
        """
        trees = [dict(each.tree) for each in (*(stood for stood, _ in earlier), trajectory)]
        pieces, jobs, folders = [self.prefix(trajectory.folders)], self.jobs, list(trajectory.folders)
        if hidden := self._spec.condition == "zero-example":
            # At each request the workspace is still as it would have been, and nothing says how.
            folders = sorted(trees[0].keys() - _files(trees[0]).keys())
            prefix, jobs = self.prefix(folders), []
            pieces = [Piece(Block(prefix.block.messages, [(1, Arrival(_files(trees[0])))]), prefix.tokens)]
            trees[1:] = (dict(_files(tree)) for tree in trees[1:])
        # A correction follows its job at once.
        weights = [rng.expovariate(1) if spread and not job.corrects else 0 for job in trajectory.jobs]
        coming = list(zip(jobs, weights, strict=False))
        for number, (stood, question) in enumerate(earlier):
            piece = self._request(number, question, trees[number], trees[number + 1] if hidden else None)
            weight = sum(weights) / len(trees) if hidden else spread * rng.expovariate(1)
            coming.insert(number + (0 if hidden else len(stood.jobs)), (piece, weight))
        free = 0 if length is None else length - pieces[0].tokens - sum(piece.tokens for piece, _ in coming)
        total = sum(weights) if hidden else sum(weight for _, weight in coming)
        filler, share, owed = self._filler(rng), free / (total + 1), 0.0
        first_tree, stops = self._furnished | dict.fromkeys(folders), list[History]()
        for piece, weight in coming:
            owed += weight * share
            filling = filler.fill(int(owed)) if weight and owed >= 100 else []
            used = sum(each.tokens for each in filling)
            pieces += filling
            if piece.asks:
                stops.append(History(list(pieces), first_tree, self._chores.entries() | trees[len(stops)]))
            pieces.append(piece)
            owed, free = owed - used, free - used
        pieces += filler.fill(free, exact=True) if free > 0 else []
        return History(pieces, first_tree, self._chores.entries() | trees[-1], stops)

    def _request(self, number: int, question: Question, tree: Entries, following: Entries | None) -> Piece:
        """After it, its files go back; or, where no job is shown, the tree becomes the `following` one."""
        gone, back = DESTINATIONS[question.ask.kind], {file.now: tree[file.now] for file in question.files}
        events = Collection(ROOT if following else gone), Arrival(_files(following or back))
        block = Block([request_for(question.ask, self._spec, number)], [(1, event) for event in events])
        return Piece(block, self.measure(block), asks=True)

    def _filler(self, rng: Random) -> Filler:
        haystack = open_haystack(self._spec.haystack)

        def chore() -> Block:
            chores = self._chores.copy()
            done = chores.work(rng)
            messages = record_job(done.request, done.turns, done.reply, self._form == "shell", rng)
            events = [(0, Arrival(done.arriving))] if done.arriving else []
            return Block(messages, events, lambda: setattr(self, "_chores", chores))

        def prose(text: str) -> Block:
            noted = [Message("assistant", "Noted.")] if self.tools else []
            return Block([Message("user", f"An aside: {text}".rstrip()), *noted])

        shares, makers = self._spec.distractors, log_makers(self._spec, rng)
        makers["chores"] = chore
        return Filler(shares, makers, prose, lambda n: haystack.passage(rng, n), self.measure, rng)


def _files(tree: Entries) -> dict[str, bytes]:
    return {path: content for path, content in tree.items() if content is not None}
