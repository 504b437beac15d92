"""The builder for scattered evidence. It draws the rules and the query just as for block evidence."""

from dataclasses import dataclass, replace
from math import ceil

from rulekeep.tasks.build.builder import LEEWAY, Builder, History, no_collection
from rulekeep.tasks.build.layout import Frame
from rulekeep.tasks.build.plot import Scene
from rulekeep.tasks.domain import Writer
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import R, U
from rulekeep.tasks.scattered.certify import Facts, certify, final_rules, gather_facts
from rulekeep.tasks.scattered.history import Draft, starts
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.tasks.scattered.script import LAST_JOB, draw_script
from rulekeep.tasks.scattered.wording import with_conventions
from rulekeep.tasks.seeds import stream

_SLACK = 2
"""Tokens kept free for each turn to come, since names and tickets differ in length."""


@dataclass(frozen=True)
class ScatteredHistory(History[R, U]):
    facts: Facts


class ScatteredBuilder(Builder[R, U]):
    def minimum_length(self) -> int:
        natural = self.frame.natural
        if self.spec.position is None and not self.capability.keeps_gap:
            return natural
        head = self.frame.prefix + sum(self._sizes[: self._script.anchor + 1])
        return max(ceil(head / self._last_job), ceil((natural - head) / (1 - self._last_job)))

    def _prefix(self, writer: Writer[U]) -> Message:
        noun = notation_for(self.plot.world.catalogue).noun
        return Message("system", with_conventions(writer.prefix().content, noun))

    def _frame(self, writer: Writer[U]) -> Frame:
        # Drawn without the settings, so that the gap does not depend on the number of edits.
        self._last_job = self.spec.position or stream("last job", self.seed, self.index).uniform(*LAST_JOB)
        self._script = draw_script(self.plot, self.spec, self._last_job)
        hidden = zip(self.plot.cues.asked, self._script.steady, strict=False)
        scenes = [Scene(name, version) for name, last in hidden for version in last.lineage()]
        self.plot = replace(self.plot, evidence=scenes, scenes=scenes)
        draft = Draft(self._script, writer, self._measure)
        self._sizes = [draft.write_due(place) for place in range(len(self._script.due))]
        request = self._measure(self._ask(writer, self.plot.first_query, 0).block)
        return Frame(draft.pieces, len(draft.pieces), self.prefix.tokens, request + LEEWAY)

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
            pieces, facts = gather_facts(
                self._script, [self.prefix, *draft.pieces], draft.recorder, self.tokenizer
            )
        return ScatteredHistory(writer, pieces, final_rules(draft.recorder), facts)

    def _draft(self, writer: Writer[U], length: int | None, room: int, slack: int) -> Draft[R, U]:
        script, hide = self._script, self.spec.depth if self.spec.condition == "zero-example" else 0
        draft = Draft(script, writer, self._measure, hide)
        if length is None:
            for place in range(len(script.due)):
                draft.write_due(place)
            return draft
        filler = self._filler(writer, self._distractor_stream(), draft.busy_block)
        ends = [due.share * length - self.frame.prefix for due in script.due]
        latest = starts(ends, [size + slack for size in self._sizes], room)
        for place, start in enumerate(latest):
            draft.fill(filler, start, exact=place == script.anchor)
            draft.write_due(place)
        draft.fill(filler, room, exact=True)
        return draft

    def _episode(self, history: History[R, U], query: int) -> Episode:
        assert isinstance(history, ScatteredHistory)
        episode = super()._episode(history, query)
        paths, question = self._query(history.writer, query)
        key = certify(episode.key, history.facts, self.plot, paths, question, episode.problem.tokens)
        return replace(episode, requests=(replace(episode.requests[0], key=key),))
