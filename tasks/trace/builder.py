"""Builds the episodes of one trace history: it draws trajectories until one can be certified."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, get_args

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.build.builder import no_collection
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.domain import Block
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.fs.themes import NAMED_THEMES, THEMES
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.live import without_feedback
from rulekeep.tasks.seeds import label_hash, stream
from rulekeep.tasks.spec import DialValue, Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.trace.certify import Certifier
from rulekeep.tasks.trace.dials import ASK, MOVES, STEPS, USUAL_STEPS, further_steps
from rulekeep.tasks.trace.draw import EACH_KIND, Drawer
from rulekeep.tasks.trace.history import Layout, request_for
from rulekeep.tasks.trace.pacing import Pacing, next_question
from rulekeep.tasks.trace.questions import Question, Survey
from rulekeep.tasks.trace.trajectory import Ask, Kind, Trajectory

_TRIES = 2000
_SMALL_JOB = 250
"""More tokens than a job of one operation takes."""
_LONGEST_SUBJECT = "depot/overflow-00000"


class Stop(NamedTuple):
    """A trajectory up to a request, with a question for each query."""

    trajectory: Trajectory
    survey: Survey
    questions: list[Question]


class Drawn(NamedTuple):
    stops: list[Stop]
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
        self.requests: int = REQUESTS.of(spec)
        self.history = history_id(without_feedback(spec), seed, index)
        self.label = pair_id(spec, seed, index) if self.steps else self.history
        name = spec.theme or stream(self.label, "theme").choice(sorted(THEMES))
        self.theme = next(theme for theme in NAMED_THEMES if theme.name == name)

    def minimum_length(self) -> int:
        if not self.steps:
            usual = STEPS.set(self.spec, USUAL_STEPS + further_steps(self.spec))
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
                over = episodes[0].tokens - (length or 0)
                if not aim or not length or -max(80, length // 200) <= over <= 0:
                    break
                aim -= over + max(40, length // 400)
        if length and (longest := max(episode.tokens for episode in episodes)) > length:
            raise TooShort(length, longest)
        return episodes

    def _natural_length(self, drawn: Drawn) -> int:
        layout = drawn.layout
        jobs = sum(piece.tokens for piece in layout.jobs)
        prefix = layout.prefix(drawn.stops[-1].trajectory.folders)
        return prefix.tokens + jobs + self.requests * self._request_tokens(layout)

    def _request_tokens(self, layout: Layout) -> int:
        """Room for any request, so that one history serves them all."""
        asks = (Ask(kind, _LONGEST_SUBJECT) for kind in get_args(Kind))
        return max(layout.measure(Block([request_for(ask, self.spec, self.requests)])) for ask in asks)

    def _draw(self, length: int | None) -> Drawn:
        for attempt in range(_TRIES):
            drawer = Drawer(self.theme, MOVES.of(self.spec), stream(self.label, "trajectory", attempt))
            layout = Layout(self.spec, self.theme, stream(self.label, "wording"))
            trajectories = self._trajectories(drawer, layout, length)
            if len(trajectories) == self.requests and (stops := self._stops(trajectories)):
                for job in trajectories[-1].jobs[len(layout.jobs) :]:
                    layout.add(job, drawer.journal.made)
                return Drawn(stops, layout)
        raise InputError("No trajectory this short has requests that search cannot answer. Raise --steps.")

    def _trajectories(self, drawer: Drawer, layout: Layout, length: int | None) -> list[Trajectory]:
        """Up to each request, or none if the last job overshot. Without `--steps`, they fill `length`."""
        room, spare, size = self.steps or 0, 0, 1
        if not self.steps:
            assert length
            room = length - layout.prefix(drawer.first_folders).tokens
            room, spare, size = room - self.requests * self._request_tokens(layout), _SMALL_JOB, _SMALL_JOB
        left, pacing, earlier = room, Pacing(self.requests, stream(self.label, "pacing")), []
        while left > spare:
            done, steps = 1 - left / room, drawer.steps
            stood = drawer.trajectory() if pacing.is_due(done, steps) else None
            job = drawer.job(pacing.progress(done, steps), left // size)
            if stood and not job.corrects:  # A correction follows its job at once.
                pacing.made(done)
                earlier.append(stood)
            left -= drawer.steps - steps if self.steps else layout.add(job, drawer.journal.made)
        return [*earlier, drawer.trajectory()] if left >= 0 else []

    def _stops(self, trajectories: Sequence[Trajectory]) -> list[Stop] | None:
        """None if some request has nothing to ask."""
        stops, rng = list[Stop](), stream(self.label, "questions")
        for trajectory in trajectories:
            survey = Survey(trajectory)
            if self.requests == 1:
                questions = self._choose(survey)
            else:
                offered = [one for one in survey.questions() if one.ask.kind in _kinds(self.spec)]
                question = next_question(rng.sample(offered, len(offered)), [s.questions[0] for s in stops])
                questions = [question] if question else None
            if not questions:
                return None
            stops.append(Stop(trajectory, survey, questions))
        return stops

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
        (*earlier, last), layout = drawn = self._draw(length)
        if spec.length and self.steps and spec.length < (least := self._natural_length(drawn)):
            raise TooShort(spec.length, least)
        room = length and length - self._request_tokens(layout)
        asked = [(stop.trajectory, stop.questions[0]) for stop in earlier]
        rng = stream(self.history, "distractors")
        history = layout.history(last.trajectory, room, bool(self.steps), rng, asked)
        posed = [
            Certifier(spec, trajectory, survey, stood).pose(question)
            for (trajectory, survey, (question,)), stood in zip(earlier, history.earlier, strict=True)
        ]
        certifier = Certifier(spec, last.trajectory, last.survey, history)
        for query, question in enumerate(last.questions[:queries]):
            request = certifier.pose(question)
            own = {"ask": question.ask.kind, "gap": request.key.certificate.gap}
            yield Episode(
                id=episode_id(spec, seed, index, query),
                # Without --steps the label is this history's own, so no other length shares the pair.
                pair=label_hash("pair", self.label, query)[:16],
                history=history_id(spec, seed, index),
                spec=spec,
                seed=seed,
                index=index,
                query=query,
                requests=[*posed, request],
                dials=self._dials(last.survey) | ({} if posed else own),
                first_tree=certifier.first_tree,
            )

    def _dials(self, survey: Survey) -> dict[str, DialValue]:
        spec = self.spec
        shares = ",".join(f"{kind}={share:g}" for kind, share in spec.distractors.items())
        return {
            **spec.dials,
            **spec.layout_dials,
            "theme": self.theme.name,
            "operations": survey.operations,
            "distractors": shares if self.steps and shares else None,
            "haystack": open_haystack(spec.haystack).label if spec.length else None,
        }
