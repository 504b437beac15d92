"""The builder for scattered evidence. It draws the rules and the query just as for block evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import ceil

from rulekeep.tasks.build.builder import LEEWAY, Builder, History, Moment, no_collection
from rulekeep.tasks.build.layout import Frame, Piece, stretches
from rulekeep.tasks.build.plot import Plot, Scene
from rulekeep.tasks.build.queries import Path
from rulekeep.tasks.build.timeline import Timeline
from rulekeep.tasks.domain import Question, Writer
from rulekeep.tasks.episode import ScoredRequest
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.certify import Facts, certify, final_rules, gather_facts
from rulekeep.tasks.scattered.history import Draft, Pause, starts
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.tasks.scattered.script import LAST_JOB, draw_script
from rulekeep.tasks.scattered.wording import with_conventions
from rulekeep.tasks.seeds import stream

_SLACK = 2
"""Tokens kept free for each turn to come, since names and tickets differ in length."""


@dataclass(frozen=True)
class ScatteredMoment(Moment[R, U]):
    facts: Facts


class ScatteredBuilder(Builder[R, U]):
    def minimum_length(self) -> int:
        natural = self.frame.natural
        if self.live or (self.spec.position is None and not self.capability.keeps_gap):
            return natural
        head = self.frame.prefix + sum(self._sizes[: self._script.anchor + 1])
        return max(ceil(head / self._last_job), ceil((natural - head) / (1 - self._last_job)))

    def _prefix(self, writer: Writer[U]) -> Message:
        noun = notation_for(self.world.catalogue).noun
        return Message("system", with_conventions(writer.prefix().content, noun, self.live))

    def _frame(self, writer: Writer[U]) -> Frame:
        # Drawn without the settings, so that the gap does not depend on the number of edits.
        self._last_job = self.spec.position or stream("last job", self.seed, self.index).uniform(*LAST_JOB)
        self._script = draw_script(self.plots, self.spec, self._last_job)
        self.plots = [self._renamed(plot, number) for number, plot in enumerate(self.plots)]
        self._requests = [self._posed(self._ask(writer, number)) for number in range(len(self.plots))]
        draft = Draft(self._script, writer, self._measure, self._requests)
        self._sizes = [draft.write_due(place) for place in range(len(self._script.due))]
        return Frame(draft.pieces, len(draft.pieces), self.prefix.tokens, self._requests[-1].tokens + LEEWAY)

    def _renamed(self, plot: Plot[R, U], number: int) -> Plot[R, U]:
        """With its procedures under the names that they have at its request."""
        names = self._script.final_names[number]
        asked = {names[procedure]: version for procedure, version in self._script.asked(number).items()}
        scenes = [Scene(name, version) for name, last in asked.items() for version in last.lineage()]
        return replace(plot, cues=plot.cues._replace(asked=list(asked)), evidence=scenes, scenes=scenes)

    def _history(self, length: int | None) -> History[R, U]:
        room = (
            0 if length is None else max(length, self.frame.natural) - self.frame.prefix - self.frame.request
        )
        with no_collection():
            # With enough slack there are no distractors until the end, and the turns are as first measured.
            slack = _SLACK
            while True:
                writer = self._writer()
                draft = self._draft(writer, length, room, slack)
                if length is None or draft.tokens <= room or slack > room:
                    break
                slack *= 4
            pieces = [self.prefix, *draft.pieces]
            return History(pieces, [self._moment(n, pause, pieces) for n, pause in enumerate(draft.pauses)])

    def _moment(self, number: int, pause: Pause[U], pieces: Sequence[Piece]) -> ScatteredMoment[R, U]:
        asked = self._script.asked(number)
        facts = gather_facts(asked, pieces[: 1 + pause.pieces], pause.recorder, self.tokenizer)
        places = {version: jobs[-1].piece for version, jobs in enumerate(facts.jobs) if jobs}
        return ScatteredMoment(pause.writer, places, final_rules(pause.recorder), facts)

    def _draft(self, writer: Writer[U], length: int | None, room: int, slack: int) -> Draft[R, U]:
        script = self._script
        hide = len(script.cast.hidden) if self.spec.condition == "zero-example" else 0
        draft = Draft(script, writer, self._measure, self._requests, hide)
        if length is None:
            for place in range(len(script.due)):
                draft.write_due(place)
            return draft
        filler = self._filler(writer, self._distractor_stream(), draft.busy_block)
        latest = starts(self._ends(length), [size + slack for size in self._sizes], room)
        for place, start in enumerate(latest):
            draft.fill(filler, start, exact=place == script.anchor or script.due[place].turn is None)
            draft.write_due(place)
        draft.fill(filler, room, exact=True)
        return draft

    def _ends(self, length: int) -> list[float]:
        """When each turn is due, in tokens after the prefix."""
        sizes = stretches(length - self.frame.natural, len(self.plots), stream(self.label, "spacing"))
        sizes[0] += self.frame.prefix
        sizes[-1] += self.frame.request
        for due, size in zip(self._script.due, self._sizes, strict=True):
            sizes[due.stretch] += size
        before = [0, *accumulate(sizes)]
        return [before[n] + share * sizes[n] - self.frame.prefix for share, _, n in self._script.due]

    def _request(
        self,
        timeline: Timeline,
        number: int,
        moment: Moment[R, U],
        paths: Sequence[Path[U]],
        question: Question[U],
        query: int,
    ) -> ScoredRequest:
        assert isinstance(moment, ScatteredMoment)
        request = super()._request(timeline, number, moment, paths, question, query)
        key = certify(request.key, moment.facts, self.plots[number], paths, question, request.problem.tokens)
        return replace(request, key=key)
