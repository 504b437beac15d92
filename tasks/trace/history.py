"""Lays the jobs of a trajectory out along a prompt, among distractors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from rulekeep.sandbox.protocol import Arrival, ToolSpec
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.tasks.build.layout import Filler, Piece
from rulekeep.tasks.domain import Block
from rulekeep.tasks.fs.chores import Chores
from rulekeep.tasks.fs.slips import record_job
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.imported.excerpts import log_makers
from rulekeep.tasks.messages import Message, render, transcript
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.tasks.trace.trajectory import Job, Trajectory
from rulekeep.tasks.trace.wording import ground_rules
from rulekeep.tasks.trace.writer import write_job

TOOLS: dict[str, tuple[ToolSpec, ...]] = {"files": FILE_TOOLS, "shell": SHELL_TOOLS}


@dataclass(frozen=True)
class History:
    pieces: Sequence[Piece]
    """The prefix first. A piece's `evidence` is the number of its job."""
    first_tree: dict[str, bytes | None]
    tree: dict[str, bytes | None]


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
        return Piece(Block([message]), self.count(render([message], self.tools)))

    def add(self, job: Job, contents: Mapping[int, bytes]) -> int:
        """Write the next job of the trajectory, and return its length."""
        block = write_job(job, self._form, contents, self._rng)
        self.jobs.append(Piece(block, self.measure(block), len(self.jobs)))
        return self.jobs[-1].tokens

    def history(self, trajectory: Trajectory, length: int | None, spread: bool, rng: Random) -> History:
        """`length` leaves out the request. Distractors `spread` between the jobs, or else follow them."""
        pieces, jobs = [self.prefix(trajectory.folders)], self.jobs
        if self._spec.condition == "zero-example":
            # The workspace still ends as it would have, and nothing says how.
            files = {path: content for path, content in trajectory.tree.items() if content is not None}
            folders = sorted(trajectory.tree.keys() - files.keys())
            prefix, jobs = self.prefix(folders), []
            pieces = [Piece(Block(prefix.block.messages, [(1, Arrival(files))]), prefix.tokens)]
        else:
            folders = list(trajectory.folders)
        free = 0 if length is None else length - pieces[0].tokens - sum(piece.tokens for piece in jobs)
        filler = self._filler(rng)
        # A correction follows its job at once.
        weights = [rng.expovariate(1) if spread and not job.corrects else 0 for job in trajectory.jobs]
        share, owed = free / (sum(weights) + 1), 0.0
        for piece, weight in zip(jobs, weights, strict=False):
            owed += weight * share
            filling = filler.fill(int(owed)) if weight and owed >= 100 else []
            used = sum(each.tokens for each in filling)
            pieces += [*filling, piece]
            owed, free = owed - used, free - used
        pieces += filler.fill(free, exact=True) if free > 0 else []
        first_tree = self._furnished | dict.fromkeys(folders)
        return History(pieces, first_tree, self._chores.entries() | dict(trajectory.tree))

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
