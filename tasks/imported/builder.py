"""Builds trace episodes from a recording. All have one history, and each has a request of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import Arrival
from rulekeep.tasks.build.builder import no_collection
from rulekeep.tasks.build.layout import Piece
from rulekeep.tasks.domain import Block
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.fs.themes import THEMES
from rulekeep.tasks.ids import history_id
from rulekeep.tasks.imported import dials
from rulekeep.tasks.imported.jobs import TOP, trajectory_of
from rulekeep.tasks.imported.questions import RealSurvey
from rulekeep.tasks.imported.recording import Recording
from rulekeep.tasks.messages import Message, render
from rulekeep.tasks.problem import Form
from rulekeep.tasks.seeds import label_hash, stream
from rulekeep.tasks.spec import MAX_LENGTH, DialValue, Spec
from rulekeep.tasks.trace import wording
from rulekeep.tasks.trace.certify import Certifier
from rulekeep.tasks.trace.history import History, Layout
from rulekeep.tasks.trace.questions import Question

_CONVENTIONS = (
    "Folders lie within folders, so FOLDER can have several parts. A folder is made when a file needs it, "
    "and goes when its last file does; one that is made again is the same folder. A file is in a folder only "
    "if it lies directly in it. Quotes around a path are not part of it. Alphabetical order goes by Unicode "
    "code point, so capitals come first. A line that begins with Commit or Agent only describes a job."
)


class _RealLayout(Layout):
    def prefix(self, folders: Sequence[str]) -> Piece:
        (usual,) = super().prefix(folders).block.messages
        message = Message("system", f"{usual.content}\n{_CONVENTIONS}")
        return Piece(Block([message]), self.count(render([message], self.tools)))


class ImportBuilder:
    """Without a `length`, the history has its own. With one, distractors fill it."""

    def __init__(
        self,
        recording: Recording,
        seed: int,
        form: Form = "files",
        length: int | None = None,
        searches: int = dials.LEAST_SEARCHES,
    ) -> None:
        self._recording, self._seed, self.length, self._searches = recording, seed, length, searches
        digest = recording.digest()
        self.source, self._label = f"{recording.kind}-{digest[:12]}", label_hash(digest, seed)
        own: dict[str, DialValue] = {dials.SOURCE: self.source, dials.SEARCHES: searches}
        self._spec = Spec(
            task="trace",
            form=form,
            distractors={"chores": 0.5, "prose": 0.5} if length and form != "text" else {"prose": 1},
            dials=own | ({dials.CONTENTS: "kept"} if recording.contents else {}),
        )
        with no_collection():
            self._trajectory, self._contents = trajectory_of(recording, stream(self._label, "numbers"))
            self._survey = RealSurvey(self._trajectory, searches)
            self.questions = list(self._survey.questions())
        stream(self._label, "questions").shuffle(self.questions)
        self._misleading = {question.ask: self._survey.misleading(question) for question in self.questions}
        self.questions.sort(key=lambda question: -self._misleading[question.ask])

    def build(self, samples: int) -> Iterator[Episode]:
        """The hardest requests come first. The first episodes are the same for any `samples`."""
        self._check_enough(samples)
        with no_collection():
            spec, history, state_tokens = self._history()
        certifier = Certifier(spec, self._trajectory, self._survey, history, state_tokens)
        return (self._episode(spec, certifier, *each) for each in enumerate(self.questions[:samples]))

    def remarks(self, samples: int) -> Iterator[str]:
        """How hard the first requests are."""
        chosen = self.questions[:samples]
        depths = sorted(question.searches for question in chosen)
        yield f"Searches in a row that reach an answer: from {depths[0]} to {depths[-1]}."
        if easy := sum(not self._misleading[question.ask] for question in chosen):
            yield f"In {easy:,} of {samples:,}, names give the files away, so one search and a guess may do."
        if few := sum(map(self._survey.guessable, chosen)):
            yield f"In {few:,} of {samples:,}, so few files are left that a blind guess may do."

    def _check_enough(self, samples: int) -> None:
        source, moves, found = self._recording.source, self._recording.counts["move"], len(self.questions)
        advice = f"Give --samples {min(moves, found)}, or" if found else "Give"
        if moves < samples:
            raise InputError(
                f"{source} has too few moves: it has {moves:,}, and needs at least {samples:,}, one for "
                f"each sample. {advice} a history in which more files are moved or renamed."
            )
        if found < samples:
            raise InputError(
                f"{source} has too few moves of files that last: its {moves:,} give {found:,} requests that "
                f"take {self._searches} or more searches, and needs {samples:,}. {advice} more history."
            )

    def _history(self) -> tuple[Spec, History, int]:
        spec, trajectory, source = self._spec, self._trajectory, self._recording.source
        theme = THEMES[stream(self._label, "theme").choice(sorted(THEMES))]
        layout = _RealLayout(spec, theme, stream(self._label, "wording"))
        requests = (wording.request(question.ask, bool(layout.tools)) for question in self.questions)
        request = max(layout.measure(Block([Message("user", text)])) for text in requests)
        natural = layout.prefix(trajectory.folders).tokens + request
        natural += sum(layout.add(job, self._contents) for job in trajectory.jobs)
        if natural > (self.length or MAX_LENGTH):
            limit = f"--length {self.length:,}" if self.length else f"the limit of {MAX_LENGTH:,}"
            less = "--last N or a subfolder" if self._recording.kind == "git" else "fewer logs"
            raise InputError(f"The history of {source} takes {natural:,} tokens, over {limit}. Give {less}.")
        length = self.length = self.length or natural
        history = layout.history(
            trajectory, length - request, True, stream(self._label, "distractors", length)
        )
        if real := {f"{TOP}/{path}": content for path, content in self._recording.contents.items()}:
            # Edits are not replayed, so the contents come all at once, before the request.
            last = Piece(Block([], [(0, Arrival(real))]), 0)
            history = replace(history, pieces=[*history.pieces, last], tree=history.tree | real)
        return spec.model_copy(update={"length": length}), history, self._survey.state_tokens(layout.count)

    def _episode(self, spec: Spec, certifier: Certifier, index: int, question: Question) -> Episode:
        request, name = certifier.pose(question), f"{history_id(spec, self._seed, index)}-{self.source}"
        measured: dict[str, DialValue] = {
            "ask": question.ask.kind,
            "operations": self._survey.operations,
            "misleading": self._misleading[question.ask],
            "gap": request.key.certificate.gap,
        }
        return Episode(
            id=name,
            pair=label_hash("pair", self._label, *question.ask)[:16],
            history=name,
            spec=spec,
            seed=self._seed,
            index=index,
            query=0,
            requests=[request],
            dials=spec.dials | measured,
            first_tree=certifier.first_tree,
        )
