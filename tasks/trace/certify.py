"""From a trajectory, its history and a question to a request with its key and certificate."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.build.builder import MOST_OUTPUT
from rulekeep.tasks.build.layout import Piece
from rulekeep.tasks.build.solutions import right_answer, right_work
from rulekeep.tasks.build.timeline import Timeline
from rulekeep.tasks.domain import Block
from rulekeep.tasks.episode import ScoredRequest
from rulekeep.tasks.goals import AnswerGoal, Goal, TreeGoal
from rulekeep.tasks.key import Certificate, Evidence, Key, WrongTurn
from rulekeep.tasks.live import is_live
from rulekeep.tasks.messages import render, transcript
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import DialValue, Spec
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.tasks.trace import wording
from rulekeep.tasks.trace.history import TOOLS, History, request_for
from rulekeep.tasks.trace.questions import FILES_ASKED, Followed, Question, Survey
from rulekeep.tasks.trace.trajectory import ROOT, Trajectory

_STARTS = {"return": "arrived as", "undo": "was moved by the job from", "gather": "entered the folder as"}
_MARK = " CHG-00000="


class Certifier:
    """Poses questions at the end of one history."""

    def __init__(
        self, spec: Spec, trajectory: Trajectory, survey: Survey, history: History, state_tokens: int = 0
    ) -> None:
        """Without `state_tokens`, the bound is that of a drawn trajectory, whose folders are flat and few."""
        assert spec.form
        self._spec, self._form, self._survey, self._tree = spec, spec.form, survey, history.tree
        self._tokenizer = get_tokenizer(spec.tokenizer)
        self._pieces = pieces = history.pieces
        self._starts = [0, *accumulate(len(piece.block.messages) for piece in pieces)]
        self._offsets = [0, *accumulate(piece.tokens for piece in pieces)]
        self._places = {piece.evidence: at for at, piece in enumerate(pieces) if piece.evidence is not None}
        self.first_tree = Tree(history.first_tree) if spec.form in TOOLS else None
        self._state_tokens = state_tokens or _state_tokens(trajectory, survey, self._tokenizer.count)

    def pose(self, question: Question) -> ScoredRequest:
        tools = TOOLS.get(self._form, ())
        number = sum(piece.asks for piece in self._pieces)
        request = Block([request_for(question.ask, self._spec, number)])
        size = self._tokenizer.count(transcript(request.messages))
        timeline = Timeline([*self._pieces, Piece(request, size, asks=True)])
        problem = Problem(
            form=self._form,
            messages=timeline.messages(number),
            tokens=timeline.tokens(number),
            tools=tools,
            tree=Tree(self._tree) if tools else None,
            max_turns=10 + 2 * max(FILES_ASKED) if tools else 1,
            max_output=min(4096 + 60 * self._survey.operations, MOST_OUTPUT),
        )
        if not self._tokenizer.additive:
            problem = replace(problem, tokens=self._tokenizer.count(render(timeline.scripted(number), tools)))
        key = Key(
            goal=self._goal(question, bool(tools)),
            certificate=self._certificate(question),
            evidence=tuple(self._evidence(question, file) for file in question.files),
            wrong_turns=tuple(turn for file in question.files for turn in self._wrong_turns(file)),
        )
        posed = ScoredRequest(problem, key, timeline.events(number) if tools else ())
        if not is_live(self._spec):
            return posed
        spans = [evidence.tokens for evidence in key.evidence if evidence.tokens]
        dials: dict[str, DialValue] = {
            "distance": timeline.distance(number, max(end for _, end in spans)) if spans else None,
            "reach": timeline.distance(number, min(start for start, _ in spans)) if spans else None,
            "procedure": question.ask.subject,
            "ask": question.ask.kind,
            "operations": self._survey.operations,
        }
        if isinstance(key.goal, TreeGoal):
            correction = right_work(Tree(self._tree), self._moved(question), ROOT)
        else:
            correction = right_answer(key.goal.answer)
        return replace(posed, correction=correction, dials=dials)

    def _goal(self, question: Question, tools: bool) -> Goal:
        if not tools:
            answer = wording.spell_answer(question.ask, [file.now for file in question.files])
            return AnswerGoal(answer=answer, answer_kind="paths")
        return TreeGoal(tree=self._moved(question).listing(), scope=ROOT)

    def _moved(self, question: Question) -> Tree:
        moves = {file.now: question.ask.destination(file.then, file.now) for file in question.files}
        return Tree({moves.get(path, path): content for path, content in self._tree.items()})

    def _certificate(self, question: Question) -> Certificate:
        relative_to = "the conventions that the prompt states"
        if not self._places:
            return Certificate(relative_to=relative_to, determined=False)
        spans = [self._tokens(job) for job in question.jobs]
        return Certificate(
            relative_to=relative_to,
            determined=True,
            gap=round(1 - max(end for _, end in spans) / self._offsets[-1], 4),
            depends_on=round(sum(end - start for start, end in spans) / self._offsets[-1], 4),
            searches=question.searches,
            state_tokens=self._state_tokens,
        )

    def _tokens(self, job: int) -> tuple[int, int]:
        return self._offsets[self._places[job]], self._offsets[self._places[job] + 1]

    def _evidence(self, question: Question, file: Followed) -> Evidence:
        """The stretch through which a file has to be followed."""
        kind, first = question.ask.kind, file.hops[0]
        at, last = self._places.get(first.job), self._places.get(file.hops[-1].job, 0)
        then = first.after if kind == "gather" else file.then
        return Evidence(
            name=file.now,
            family=kind,
            rule=f"It {_STARTS[kind]} {then}, and {len(file.jobs) - 1:,} of the later jobs moved it.",
            messages=None if at is None else (self._starts[at], self._starts[last + 1]),
            tokens=None if at is None else (self._offsets[at], self._offsets[last + 1]),
        )

    def _wrong_turns(self, file: Followed) -> list[WrongTurn]:
        return [
            WrongTurn(
                right=file.now,
                wrong=wrong,
                operation=hop.operation,
                words=f"at operation {hop.operation:,} of {self._survey.operations:,}, near token "
                f"{self._tokens(hop.job)[0]:,}, which took {hop.before} to {hop.after}",
            )
            for wrong, hop in self._survey.wrong_turns(file).items()
            if self._places
        ]


def _state_tokens(trajectory: Trajectory, survey: Survey, count: Callable[[str], int]) -> int:
    """A bound on the text of a `State`: as many files as there ever are, all with the longest names."""
    paths = {hop.after for trail in survey.trails.values() for hop in trail.hops}
    folder, name = (max(sorted({path.split("/")[part] for path in paths}), key=count) for part in (1, -1))
    folders = len(trajectory.folders)
    file = count(f"{name} {2**folders}{_MARK}{name}\n")
    old_path = count(f"{_MARK}{folder}/{name}")
    return (
        (folders + 1) * count(f"{ROOT}/{folder}/\n")
        + survey.most_files * file
        + survey.changed_files * old_path
    )
