"""The episode builder: any capability, in every condition, over any domain."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random
from typing import Generic

from rulekeep.tasks.build.certify import write_key
from rulekeep.tasks.build.choices import draw_options
from rulekeep.tasks.build.layout import Filler, Frame, Piece, draw_position, gaps, lay_out, shortest
from rulekeep.tasks.build.lookalikes import Lookalikes
from rulekeep.tasks.build.plot import Scene, draw_plot
from rulekeep.tasks.build.queries import Path
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.domain import Block, Question, RuleDomain, Writer
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.goals import Option
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import Message, render_tools, transcript
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.rules import Family, R, U
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import DialValue, Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer

LEEWAY = 24
"""How many tokens a later query's request may differ from the first's. Every history leaves room for it."""
QUERY_TRIES = 3000
"""A long chain's operands vary in length, so few queries may come that near to an unusual first one."""
FRESH_TRIES = 80
"""After these, a further batch shares more and more files with the first."""
MOST_OUTPUT = 64_000


@dataclass(frozen=True)
class History(Generic[R, U]):
    writer: Writer[U]
    pieces: Sequence[Piece]
    """The prefix first."""
    lookalikes: Sequence[Scene[R, U]]


@contextmanager
def no_collection() -> Iterator[None]:
    """A history is a great many small objects with no cycles, which the collector would keep going over."""
    if collecting := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Builder(Generic[R, U]):
    """Builds the episodes of one history. `spec` is resolved, and `families` is its catalogue."""

    def __init__(
        self,
        domain: RuleDomain[R, U],
        capability: Capability,
        spec: Spec,
        families: Sequence[Family],
        seed: int,
        index: int,
    ) -> None:
        assert spec.form
        self.spec, self.form, self.seed, self.index = spec, spec.form, seed, index
        self.capability = capability
        self.position = spec.position
        if spec.position is None:
            self.position = draw_position(capability.position, seed, index)
        self.plot = draw_plot(domain, capability, spec, families, seed, index)
        self.tokenizer = get_tokenizer(spec.tokenizer)
        self.additive = self.tokenizer.additive and self.form != "completion"
        writer = self._writer()
        prefix = self._piece(Block([self._prefix(writer)]))
        self.prefix = replace(prefix, tokens=prefix.tokens + self.tokenizer.count(render_tools(writer.tools)))
        self.frame = self._frame(writer)

    def minimum_length(self) -> int:
        return shortest(self.frame, self.position if self.capability.keeps_gap else None)

    def build(self, queries: int) -> list[Episode]:
        length = self.spec.length
        if length is not None and length < self.minimum_length():
            raise TooShort(length, self.minimum_length())
        history = self._history(length) if self.additive or length is None else self._recounted(length)
        episodes = [self._episode(history, query) for query in range(queries)]
        if length and (longest := max(episode.problem.tokens for episode in episodes)) > length:
            raise TooShort(length, longest + LEEWAY)
        return episodes

    def _recounted(self, length: int) -> History[R, U]:
        """Where counts do not add up exactly, the whole prompt is counted and the fill corrected."""
        aim, slack = length, max(LEEWAY, length // 250)
        for _ in range(8):
            history = self._history(aim)
            over = self._episode(history, 0).problem.tokens + LEEWAY - length
            if -slack <= over <= 0:
                break
            aim -= over + slack // 2
        return history

    def _writer(self) -> Writer[U]:
        return self.plot.world.writer(self.form, stream(self.plot.label, "writer"))

    def _prefix(self, writer: Writer[U]) -> Message:
        return writer.prefix()

    def _measure(self, block: Block) -> int:
        if self.form == "completion":
            return self.tokenizer.count("".join(message.content for message in block.messages))
        return self.tokenizer.count(transcript(block.messages))

    def _piece(self, block: Block, evidence: int | None = None) -> Piece:
        return Piece(block, self._measure(block), evidence)

    def _frame(self, writer: Writer[U]) -> Frame:
        rng = stream(self.plot.label, "scenes")
        numbers = {id(scene): number for number, scene in enumerate(self.plot.evidence)}
        pieces = [
            self._piece(writer.showing(scene.version.showing(scene.name), rng), numbers.get(id(scene)))
            for scene in self.plot.scenes
        ]
        anchor = max(place for place, piece in enumerate(pieces, 1) if piece.evidence is not None)
        request = self._measure(self._ask(writer, self.plot.first_query, 0).block)
        return Frame(pieces, anchor, self.prefix.tokens, request + LEEWAY)

    def _history(self, length: int | None) -> History[R, U]:
        writer = self._writer()
        if length is None:
            return History(writer, [self.prefix, *self.frame.pieces], [])
        rng = self._distractor_stream()
        others = Lookalikes(self.plot, self.spec, rng)

        def lookalike() -> Block:
            scene = others.draw()
            block = writer.showing(scene.version.showing(scene.name), rng)
            return replace(block, keep=lambda: others.keep(scene))

        filler = self._filler(writer, rng, lookalike)
        spacing = stream(self.plot.label, "spacing")
        sizes = gaps(self.spec, self.frame, max(length, self.frame.natural), self.position, spacing)
        with no_collection():
            pieces = lay_out(self.frame, sizes, filler, show=self.spec.condition != "zero-example")
        return History(writer, [self.prefix, *pieces], others.kept)

    def _distractor_stream(self) -> Random:
        return stream(history_id(self.spec, self.seed, self.index), self.plot.label, "distractors")

    def _filler(self, writer: Writer[U], rng: Random, lookalike: Callable[[], Block]) -> Filler:
        haystack = open_haystack(self.spec.haystack)
        return Filler(
            self.spec.distractors,
            {"lookalikes": lookalike, "chores": lambda: writer.chore(rng)},
            lambda text: writer.prose(text, rng),
            lambda characters: haystack.passage(rng, characters),
            self._measure,
            rng,
        )

    def _ask(self, writer: Writer[U], paths: Sequence[Path[U]], query: int) -> Question[U]:
        units = [path.states[0] for path in paths]
        return writer.question(self.plot.cues.asked, units, stream(self.plot.label, "question", query))

    def _query(self, writer: Writer[U], query: int) -> tuple[Sequence[Path[U]], Question[U]]:
        rng, first = stream(self.plot.label, "query", query), self.plot.first_query
        setbacks = 0
        while setbacks < QUERY_TRIES:
            # The first query exists, so one that keeps enough of it does too, however rare it is.
            count = min(len(first) - 1, max(0, setbacks - FRESH_TRIES) // 10)
            kept = [path.states[0] for path in rng.sample(first, count)]
            try:
                paths = self.plot.sampler.draw(rng, kept) if query else first
            except SearchFailed:
                setbacks += FRESH_TRIES // 2
                continue
            question = self._ask(writer, paths, query)
            if abs(self._measure(question.block) + LEEWAY - self.frame.request) <= LEEWAY:
                return paths, question
            setbacks += 1
        raise SearchFailed("paired", f"no further query is within {LEEWAY} tokens of the first in length")

    def _episode(self, history: History[R, U], query: int) -> Episode:
        paths, question = self._query(history.writer, query)
        pieces = [*history.pieces, self._piece(question.block)]
        starts = [0, *accumulate(len(piece.block.messages) for piece in pieces)]
        offsets = [0, *accumulate(piece.tokens for piece in pieces)]
        work = question.steps * self.spec.depth
        options: tuple[Option, ...] = ()
        if self.form == "completion":
            rng = stream(self.plot.label, "options", query)
            options = draw_options(self.plot.sampler, self.capability.wrong_options, paths, question, rng)
        problem = Problem(
            form=self.form,
            messages=tuple(message for piece in pieces for message in piece.block.messages),
            tokens=offsets[-1],
            tools=history.writer.tools,
            tree=question.tree([path.states[0] for path in paths]) if question.tree else None,
            options=tuple(option.text for option in options),
            max_turns=10 + 2 * question.steps + work + self.spec.depth if history.writer.tools else 1,
            max_output=min(4096 + 40 * work, MOST_OUTPUT),
        )
        if not self.additive:
            problem = replace(problem, tokens=self.tokenizer.count(problem.text))
        places = {piece.evidence: at for at, piece in enumerate(pieces) if piece.evidence is not None}
        evidence = list(self._evidence(places, starts, offsets))
        end = offsets[max(places.values()) + 1] if places else None
        gap = None if end is None else round(1 - end / offsets[-1], 4)
        key = write_key(self.plot, self.spec, paths, question, options, evidence, history.lookalikes, gap)
        events = tuple(
            (start + place, event)
            for start, piece in zip(starts, pieces, strict=False)
            for place, event in piece.block.events
        )
        return Episode(
            id=episode_id(self.spec, self.seed, self.index, query),
            pair=pair_id(self.spec, self.seed, self.index, query),
            history=history_id(self.spec, self.seed, self.index),
            spec=self.spec,
            seed=self.seed,
            index=self.index,
            query=query,
            requests=[ScoredRequest(problem, key, events)],
            dials=self._dials() | {"gap": gap, "distance": None if end is None else offsets[-2] - end},
            first_tree=history.writer.first_tree,
        )

    def _evidence(
        self, places: dict[int, int], starts: Sequence[int], offsets: Sequence[int]
    ) -> Iterator[Evidence]:
        for number, scene in enumerate(self.plot.evidence):
            at, rule = places.get(number), scene.version.rule
            yield Evidence(
                name=scene.name,
                family=rule.family,
                rule=rule.describe(),
                change=scene.version.change,
                messages=None if at is None else (starts[at], starts[at + 1]),
                tokens=None if at is None else (offsets[at], offsets[at + 1]),
            )

    def _dials(self) -> dict[str, DialValue]:
        spec, stages = self.spec, self.plot.sampler.stages
        families = Counter(stage.rule.family for stage in stages)
        shares = ",".join(f"{kind}={share:g}" for kind, share in spec.distractors.items())
        return {
            "family": next(iter(families)) if len(families) == 1 else "mixed",
            "families": ",".join(sorted(families)),
            **self.plot.world.dials,
            "revision": stages[-1].change if spec.edits else None,
            "cue": spec.cue,
            "distractors": shares or None,
            "position": spec.position,
            "haystack": open_haystack(spec.haystack).label if spec.length else None,
            **spec.dials,
            **spec.layout_dials,
        }
