"""The episode builder: any capability, in every condition, over any domain."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from random import Random
from typing import Generic

from rulekeep.sandbox.protocol import Collection
from rulekeep.tasks.build.certify import write_key
from rulekeep.tasks.build.choices import draw_options
from rulekeep.tasks.build.layout import (
    Filler,
    Frame,
    Piece,
    draw_position,
    gaps,
    lay_out,
    live_gaps,
    shortest,
)
from rulekeep.tasks.build.lookalikes import Lookalikes
from rulekeep.tasks.build.plot import Plot, Scene, draw_plots, hidden_scenes
from rulekeep.tasks.build.queries import Path
from rulekeep.tasks.build.solutions import right_answer, right_work
from rulekeep.tasks.build.timeline import Timeline
from rulekeep.tasks.capabilities.capability import Capability
from rulekeep.tasks.domain import Block, Question, RuleDomain, Writer, resumed
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.errors import SearchFailed, TooShort
from rulekeep.tasks.goals import Option
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.imported.excerpts import log_makers
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.live import is_live, without_feedback
from rulekeep.tasks.live_wording import numbered, with_requests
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
class Moment(Generic[R, U]):
    """How a history stands when one of its requests is made."""

    writer: Writer[U]
    places: Mapping[int, int]
    """Each showing of the request's evidence, by its number -> the piece with which it ends."""
    lookalikes: Sequence[Scene[R, U]]


@dataclass(frozen=True)
class History(Generic[R, U]):
    pieces: Sequence[Piece]
    """From the prefix up to the last request, which differs from query to query."""
    moments: Sequence[Moment[R, U]]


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
        self.plots = draw_plots(domain, capability, spec, families, seed, index)
        self.label, self.world, self.live = self.plots[0].label, self.plots[0].world, is_live(spec)
        self.tokenizer = get_tokenizer(spec.tokenizer)
        self.additive = self.tokenizer.additive and self.form != "completion"
        writer = self._writer()
        opening = self._prefix(writer)
        if self.live:
            opening = with_requests(opening, "its batch is collected" if writer.tools else None)
        prefix = self._piece(Block([opening]))
        self.prefix = replace(prefix, tokens=prefix.tokens + self.tokenizer.count(render_tools(writer.tools)))
        self.frame = self._frame(writer)

    def minimum_length(self) -> int:
        return shortest(self.frame, self.position if self.capability.keeps_gap and not self.live else None)

    def build(self, queries: int) -> list[Episode]:
        length = self.spec.length
        if length is not None and length < self.minimum_length():
            raise TooShort(length, self.minimum_length())
        history = self._history(length) if self.additive or length is None else self._recounted(length)
        episodes = [self._episode(history, query) for query in range(queries)]
        if length and (longest := max(episode.tokens for episode in episodes)) > length:
            raise TooShort(length, longest + LEEWAY)
        return episodes

    def _recounted(self, length: int) -> History[R, U]:
        """Where counts do not add up exactly, the whole prompt is counted and the fill corrected."""
        aim, slack = length, max(LEEWAY, length // 250)
        for _ in range(8):
            history = self._history(aim)
            over = self._episode(history, 0).tokens + LEEWAY - length
            if -slack <= over <= 0:
                break
            aim -= over + slack // 2
        return history

    def _writer(self) -> Writer[U]:
        return self.world.writer(self.form, stream(self.label, "writer"))

    def _prefix(self, writer: Writer[U]) -> Message:
        return writer.prefix()

    def _measure(self, block: Block) -> int:
        if self.form == "completion":
            return self.tokenizer.count("".join(message.content for message in block.messages))
        return self.tokenizer.count(transcript(block.messages))

    def _piece(self, block: Block, evidence: int | None = None) -> Piece:
        return Piece(block, self._measure(block), evidence)

    def _frame(self, writer: Writer[U]) -> Frame:
        rng = stream(self.label, "scenes")
        self._numbers = {id(scene): number for number, scene in enumerate(hidden_scenes(self.plots))}
        pieces: list[Piece] = []
        for number, plot in enumerate(self.plots):
            for scene in plot.scenes[len(pieces) - number :]:
                block = writer.showing(scene.version.showing(scene.name), rng)
                pieces.append(self._piece(block, self._numbers.get(id(scene))))
            pieces.append(self._posed(self._ask(writer, number)))
        if self.spec.condition == "zero-example":  # The other hidden chains are no more shown than its own.
            rivals = (
                [scene for scene in plot.scenes if id(scene) not in self._numbers] for plot in self.plots
            )
            self.plots = [replace(plot, scenes=shown) for plot, shown in zip(self.plots, rivals, strict=True)]
        request = pieces.pop()
        anchor = max(place for place, piece in enumerate(pieces, 1) if piece.evidence is not None)
        return Frame(pieces, anchor, self.prefix.tokens, request.tokens + LEEWAY)

    def _history(self, length: int | None) -> History[R, U]:
        writer = self._writer()
        if length is None:
            return self._written(writer, self.frame.pieces, [])
        rng = self._distractor_stream()
        others = Lookalikes(self.plots, self.spec, rng)

        def lookalike() -> Block:
            scene = others.draw()
            block = writer.showing(scene.version.showing(scene.name), rng)
            return replace(block, keep=lambda: others.keep(scene))

        filler = self._filler(writer, rng, lookalike)
        length, spacing = max(length, self.frame.natural), stream(self.label, "spacing")
        if self.live:
            sizes = live_gaps(self.frame, length, spacing)
        else:
            sizes = gaps(self.spec, self.frame, length, self.position, spacing)
        with no_collection():
            pieces = lay_out(self.frame, sizes, filler, show=self.spec.condition != "zero-example")
            return self._written(writer, pieces, others.kept)

    def _written(
        self, writer: Writer[U], coming: Iterable[Piece], lookalikes: Sequence[Scene[R, U]]
    ) -> History[R, U]:
        """`writer` and `lookalikes` change as the pieces come."""
        pieces, moments, shown = [self.prefix], list[Moment[R, U]](), dict[int, int]()

        def moment() -> Moment[R, U]:
            hidden = enumerate(self._numbers[id(scene)] for scene in self.plots[len(moments)].evidence)
            return Moment(copy(writer), {own: shown[n] for own, n in hidden if n in shown}, list(lookalikes))

        for piece in coming:
            if piece.evidence is not None:
                shown[piece.evidence] = len(pieces)
            if piece.asks:
                moments.append(moment())
            pieces.append(piece)
        return History(pieces, [*moments, moment()])

    def _distractor_stream(self) -> Random:
        history = history_id(without_feedback(self.spec), self.seed, self.index)
        return stream(history, self.label, "distractors")

    def _filler(self, writer: Writer[U], rng: Random, lookalike: Callable[[], Block]) -> Filler:
        haystack = open_haystack(self.spec.haystack)
        return Filler(
            self.spec.distractors,
            {"lookalikes": lookalike, "chores": lambda: writer.chore(rng), **log_makers(self.spec, rng)},
            lambda text: writer.prose(text, rng),
            lambda characters: haystack.passage(rng, characters),
            self._measure,
            rng,
        )

    def _ask(
        self, writer: Writer[U], number: int, paths: Sequence[Path[U]] = (), query: int = 0
    ) -> Question[U]:
        """One request, by default about its first query. No history has several of both."""
        plot = self.plots[number]
        units = [path.states[0] for path in paths or plot.first_query]
        writer = resumed(writer, [stage.past for stage in plot.sampler.stages])
        question = writer.question(plot.cues.asked, units, stream(self.label, "question", number + query))
        if not self.live:
            return question
        *lead, request = question.block.messages
        messages = [*lead, numbered(request, number, bool(writer.tools))]
        collected = [(len(messages), Collection(question.batch))] if question.batch else []
        return replace(question, block=Block(messages, [*question.block.events, *collected]))

    def _posed(self, question: Question[U]) -> Piece:
        return Piece(question.block, self._measure(question.block), asks=True)

    def _query(self, writer: Writer[U], query: int) -> tuple[Sequence[Path[U]], Question[U]]:
        rng, first = stream(self.label, "query", query), self.plots[-1].first_query
        setbacks = 0
        while setbacks < QUERY_TRIES:
            # The first query exists, so one that keeps enough of it does too, however rare it is.
            count = min(len(first) - 1, max(0, setbacks - FRESH_TRIES) // 10)
            kept = [path.states[0] for path in rng.sample(first, count)]
            try:
                paths = self.plots[-1].sampler.draw(rng, kept) if query else first
            except SearchFailed:
                setbacks += FRESH_TRIES // 2
                continue
            question = self._ask(writer, len(self.plots) - 1, paths, query)
            if abs(self._measure(question.block) + LEEWAY - self.frame.request) <= LEEWAY:
                return paths, question
            setbacks += 1
        raise SearchFailed("paired", f"no further query is within {LEEWAY} tokens of the first in length")

    def _episode(self, history: History[R, U], query: int) -> Episode:
        *earlier, last = history.moments
        asked = [(self.plots[n].first_query, self._ask(each.writer, n)) for n, each in enumerate(earlier)]
        asked.append(self._query(last.writer, query))
        timeline = Timeline([*history.pieces, self._posed(asked[-1][1])])
        requests = [
            self._request(timeline, number, moment, *asked[number], query)
            for number, moment in enumerate(history.moments)
        ]
        dials = self._dials()
        if self.live:
            requests = [self._made_live(number, one, asked[number][1]) for number, one in enumerate(requests)]
        else:  # What is measured of an only request is the episode's own.
            dials, requests = {**dials, **requests[0].dials}, [replace(requests[0], dials={})]
        return Episode(
            id=episode_id(self.spec, self.seed, self.index, query),
            pair=pair_id(self.spec, self.seed, self.index, query),
            history=history_id(self.spec, self.seed, self.index),
            spec=self.spec,
            seed=self.seed,
            index=self.index,
            query=query,
            requests=requests,
            dials=dials,
            first_tree=last.writer.first_tree,
        )

    def _request(
        self,
        timeline: Timeline,
        number: int,
        moment: Moment[R, U],
        paths: Sequence[Path[U]],
        question: Question[U],
        query: int,
    ) -> ScoredRequest:
        plot, tools, work = self.plots[number], moment.writer.tools, question.steps * self.spec.depth
        options: tuple[Option, ...] = ()
        if self.form == "completion":
            rng = stream(self.label, "options", query)
            options = draw_options(plot.sampler, self.capability.wrong_options, paths, question, rng)
        problem = Problem(
            form=self.form,
            messages=timeline.messages(number),
            tokens=timeline.tokens(number),
            tools=tools,
            tree=question.tree([path.states[0] for path in paths]) if question.tree else None,
            options=tuple(option.text for option in options),
            max_turns=10 + 2 * question.steps + work + self.spec.depth if tools else 1,
            max_output=min(4096 + 40 * work, MOST_OUTPUT),
        )
        if not self.additive:
            whole = replace(problem, messages=timeline.scripted(number))
            problem = replace(problem, tokens=self.tokenizer.count(whole.text))
        evidence = list(self._evidence(plot, moment.places, timeline))
        end = timeline.offsets[max(moment.places.values()) + 1] if moment.places else None
        gap = None if end is None else round(1 - end / timeline.tokens(number), 4)
        key = write_key(plot, self.spec, paths, question, options, evidence, moment.lookalikes, gap)
        dials = {"gap": gap, "distance": None if end is None else timeline.distance(number, end)}
        return ScoredRequest(problem, key, timeline.events(number), dials=dials)

    def _made_live(self, number: int, request: ScoredRequest, question: Question[U]) -> ScoredRequest:
        """With its correction, and the dials that place it among the other requests."""
        plot = self.plots[number]
        version = plot.sampler.stages[-1]
        earlier = [each.sampler.stages[-1] for each in self.plots[:number] if each.chain == plot.chain]
        dials: dict[str, DialValue] = {
            "distance": request.dials["distance"],
            "procedure": ", ".join(plot.cues.asked),
            "chain": plot.chain + 1,
            "asked_before": len(earlier),
            "family": _family(_families([plot])),
        }
        if version.previous:
            dials["since_revision"] = sum(each is version for each in earlier)
            dials["revision"] = request.key.evidence[-1].change
        outcome = [path.states[-1] for path in plot.first_query]
        if question.tree and request.problem.tree:
            correction = right_work(request.problem.tree, question.tree(outcome), question.batch or "")
        else:
            correction = right_answer(question.answer(outcome))
        return replace(request, correction=correction, dials=dials)

    def _evidence(
        self, plot: Plot[R, U], places: Mapping[int, int], timeline: Timeline
    ) -> Iterator[Evidence]:
        starts, offsets = timeline.starts, timeline.offsets
        for number, scene in enumerate(plot.evidence):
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
        spec, stages, families = self.spec, self.plots[-1].sampler.stages, _families(self.plots)
        shares = ",".join(f"{kind}={share:g}" for kind, share in spec.distractors.items())
        return {
            "family": _family(families),
            "families": ",".join(families),
            **self.world.dials,
            # A live request has its own, and one that precedes every edit has none.
            "revision": stages[-1].change if spec.edits and not self.live else None,
            "cue": spec.cue,
            "distractors": shares or None,
            "position": spec.position,
            "haystack": open_haystack(spec.haystack).label if spec.length else None,
            **spec.dials,
            **spec.layout_dials,
        }


def _families(plots: Sequence[Plot[R, U]]) -> list[str]:
    return sorted({stage.rule.family for plot in plots for stage in plot.sampler.stages})


def _family(families: Sequence[str]) -> str:
    return families[0] if len(families) == 1 else "mixed"
