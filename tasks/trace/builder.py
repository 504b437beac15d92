"""Builds the episodes of one trace history: it draws trajectories until one can be certified."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, get_args

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.build.builder import no_collection
from rulekeep.tasks.domain import Block
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.fs.themes import NAMED_THEMES, THEMES
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.messages import Message
from rulekeep.tasks.seeds import label_hash, stream
from rulekeep.tasks.spec import DialValue, Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.trace import wording
from rulekeep.tasks.trace.certify import Certifier
from rulekeep.tasks.trace.dials import ASK, MOVES, STEPS, USUAL_STEPS
from rulekeep.tasks.trace.draw import EACH_KIND, Drawer
from rulekeep.tasks.trace.history import Layout
from rulekeep.tasks.trace.questions import Question, Survey
from rulekeep.tasks.trace.trajectory import Ask, Kind, Trajectory

_TRIES = 2000
_SMALL_JOB = 250
"""More tokens than a job of one operation takes."""
_LONGEST_SUBJECT = "depot/overflow-00000"


class Drawn(NamedTuple):
    trajectory: Trajectory
    survey: Survey
    questions: list[Question]
    layout: Layout


def most_queries(spec: Spec) -> int:
    return EACH_KIND * len(_kinds(spec))


def _kinds(spec: Spec) -> list[Kind]:
    return [kind for kind in get_args(Kind) if ASK.of(spec) in (kind, "mixed")]


class TraceBuilder:
    """`spec` is resolved."""

    def __init__(self, spec: Spec, seed: int, index: int) -> None:
        self.spec, self.seed, self.index = spec, seed, index
        self.steps: int | None = STEPS.of(spec)
        self.history = history_id(spec, seed, index)
        self.label = pair_id(spec, seed, index) if self.steps else self.history
        name = spec.theme or stream(self.label, "theme").choice(sorted(THEMES))
        self.theme = next(theme for theme in NAMED_THEMES if theme.name == name)

    def minimum_length(self) -> int:
        if not self.steps:
            usual = STEPS.set(self.spec, USUAL_STEPS)
            return TraceBuilder(usual, self.seed, self.index).minimum_length()
        return self._natural_length(self._draw(None))

    def build(self, queries: int) -> list[Episode]:
        length = self.spec.length
        if length and not self.steps and length < (least := self.minimum_length()):
            raise TooShort(length, least)
        aim = length
        with no_collection():
            # Where counts do not add up exactly, the whole prompt is counted and the aim corrected.
            for _ in range(8):
                episodes = list(self._episodes(aim, queries))
                over = episodes[0].problem.tokens - (length or 0)
                if not aim or not length or -max(80, length // 200) <= over <= 0:
                    break
                aim -= over + max(40, length // 400)
        if length and (longest := max(episode.problem.tokens for episode in episodes)) > length:
            raise TooShort(length, longest)
        return episodes

    def _natural_length(self, drawn: Drawn) -> int:
        layout = drawn.layout
        jobs = sum(piece.tokens for piece in layout.jobs)
        return layout.prefix(drawn.trajectory.folders).tokens + jobs + self._request_tokens(layout)

    def _request_tokens(self, layout: Layout) -> int:
        """Room for any request, so that one history serves them all."""
        texts = (wording.request(Ask(kind, _LONGEST_SUBJECT), bool(layout.tools)) for kind in get_args(Kind))
        return max(layout.measure(Block([Message("user", text)])) for text in texts)

    def _draw(self, length: int | None) -> Drawn:
        """Without `--steps`, the trajectory goes on until it fills `length`."""
        for attempt in range(_TRIES):
            drawer = Drawer(self.theme, MOVES.of(self.spec), stream(self.label, "trajectory", attempt))
            layout = Layout(self.spec, self.theme, stream(self.label, "wording"))
            if self.steps:
                while (left := self.steps - drawer.steps) > 0:
                    drawer.job(drawer.steps / self.steps, left)
                fits = left == 0
            else:
                assert length
                left = room = (
                    length - layout.prefix(drawer.first_folders).tokens - self._request_tokens(layout)
                )
                while left > _SMALL_JOB:
                    left -= layout.add(drawer.job(1 - left / room, left // _SMALL_JOB), drawer.journal.made)
                fits = left >= 0
            survey = Survey(trajectory := drawer.trajectory())
            if fits and (questions := self._choose(survey)):
                for job in trajectory.jobs[len(layout.jobs) :]:
                    layout.add(job, drawer.journal.made)
                return Drawn(trajectory, survey, questions, layout)
        raise InputError("No trajectory this short has requests that search cannot answer. Raise --steps.")

    def _choose(self, survey: Survey) -> list[Question] | None:
        """A question for every query that could be asked, so that the first is the same for any number."""
        rng, kinds, offered = stream(self.label, "questions"), _kinds(self.spec), list(survey.questions())
        rng.shuffle(kinds)
        rng.shuffle(offered)
        by_kind = [[one for one in offered if one.ask.kind == kind][:EACH_KIND] for kind in kinds]
        if any(len(questions) < EACH_KIND for questions in by_kind):
            return None
        return list(chain(*zip(*by_kind, strict=True)))

    def _episodes(self, length: int | None, queries: int) -> Iterator[Episode]:
        spec, seed, index = self.spec, self.seed, self.index
        trajectory, survey, questions, layout = drawn = self._draw(length)
        if spec.length and self.steps and spec.length < (least := self._natural_length(drawn)):
            raise TooShort(spec.length, least)
        room = length and length - self._request_tokens(layout)
        history = layout.history(trajectory, room, bool(self.steps), stream(self.history, "distractors"))
        certifier = Certifier(spec, trajectory, survey, history)
        for query, question in enumerate(questions[:queries]):
            request = certifier.pose(question)
            yield Episode(
                id=episode_id(spec, seed, index, query),
                # Without --steps the label is this history's own, so no other length shares the pair.
                pair=label_hash("pair", self.label, query)[:16],
                history=self.history,
                spec=spec,
                seed=seed,
                index=index,
                query=query,
                requests=[request],
                dials=self._dials(question, survey) | {"gap": request.key.certificate.gap},
                first_tree=certifier.first_tree,
            )

    def _dials(self, question: Question, survey: Survey) -> dict[str, DialValue]:
        spec = self.spec
        shares = ",".join(f"{kind}={share:g}" for kind, share in spec.distractors.items())
        return {
            **spec.dials,
            "ask": question.ask.kind,
            "theme": self.theme.name,
            "operations": survey.operations,
            "distractors": shares if self.steps and shares else None,
            "haystack": open_haystack(spec.haystack).label if spec.length else None,
        }
