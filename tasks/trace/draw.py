"""Draws a trajectory, one job at a time. Files and folders stay few, however long it grows."""

from collections import deque
from random import Random

from rulekeep.tasks.fs.journal import Entry, Journal, Operation, Pick, Verb, effects
from rulekeep.tasks.fs.themes import Theme
from rulekeep.tasks.trace.trajectory import ROOT, Job, Look, Miss, Moves, Trajectory

EACH_KIND = 3
"""How many requests of each kind a trajectory is drawn to support."""
MOST_FILES = 40
_FEW_FILES = 18
_DOCK = f"{ROOT}/dock"
_BUSY_FOLDERS = 5
_SPARE_NAMES = ("annex", "bay", "overflow", "sorting")
_JOB_SIZES = (1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7)
_DELIVERY_SIZES = (5, 6)


class Drawer:
    """Names come from a short list and paths are used again, so that neither identifies a file.

    A few folders are quiet: files enter them in only two jobs. Every file soon passes through the rest.
    """

    def __init__(self, theme: Theme, moves: Moves, rng: Random) -> None:
        self._moves, self._rng = moves, rng
        self._subjects, self._kinds = rng.sample(theme.subjects, 6), rng.sample(theme.kinds, 5)
        self._extension = rng.choice([word for word in theme.extensions if len(word) == 3])
        self._names = [f"{one}_{other}.{self._extension}" for one in self._subjects for other in self._kinds]
        self._pool = [f"{ROOT}/{name}" for name in (*theme.folders, *_SPARE_NAMES)]
        self._folders = rng.sample(self._pool, _BUSY_FOLDERS + EACH_KIND)
        self.first_folders = sorted([_DOCK, *self._folders])
        self.journal = Journal(self.first_folders)
        self._jobs: list[Job] = []
        self._paths: dict[int, str] = {}
        """The file that has lain still longest comes first."""
        self._lasting: set[int] = set()
        """The files that are never deleted, so that a request can reach back to the start."""
        self._freed: deque[str] = deque(maxlen=6)
        self._labels: set[int] = set()
        self.steps = 0
        due = [(0.0, "delivery", 0)] * 2 + [(rng.uniform(0, 0.4), "delivery", 0) for _ in range(2)]
        for quiet in range(_BUSY_FOLDERS, _BUSY_FOLDERS + EACH_KIND):
            due += [(rng.uniform(0.05, 0.5), what, quiet) for what in ("change", "visit", "visit")]
        self._due = sorted(due, reverse=True)

    def trajectory(self) -> Trajectory:
        return Trajectory(self.first_folders, list(self._jobs), self.journal.tree())

    def job(self, progress: float, most: int) -> Job:
        """The next job, at this share of the whole. Unless one is due, it has at most `most` operations."""
        self.journal.job = len(self._jobs)
        luck, last = self._rng.random(), self._jobs[-1] if self._jobs else None
        if self._due and self._due[-1][0] <= progress:
            _, what, quiet = self._due.pop()
            if what == "delivery":
                job = self._delivery(lasting=True)
            elif what == "change":
                job = Job(self._moving(4), change=self._label("CHG"))
            else:
                job = Job(self._moving(2, self._folders[quiet]))
        elif luck < 0.02 and most > max(_DELIVERY_SIZES) and len(self._paths) < MOST_FILES - 12:
            job = self._delivery(lasting=False)
        elif luck < 0.1:
            job = self._rename_folder()
        elif luck < 0.17 and last and not last.change and (moved := self._moved_last()):
            job = Job(self._steps("move", moved), corrects=True)
        else:
            count = min(self._rng.choice(_JOB_SIZES), most)
            job = Job([step for _ in range(count) for step in self._steps(self._verb())])
        self._jobs.append(job)
        return job

    def _label(self, kind: str) -> str:
        while (number := self._rng.randrange(10_000, 100_000)) in self._labels:
            pass
        self._labels.add(number)
        return f"{kind}-{number}"

    def _delivery(self, lasting: bool) -> Job:
        steps: list[Entry | Look | Miss] = []
        files = []
        for name in sorted(self._rng.sample(self._names, self._rng.choice(_DELIVERY_SIZES))):
            # All of one size, and never shown, so a file's content says nothing of its past.
            entry = self.journal.write(f"{_DOCK}/{name}", f"{self._rng.getrandbits(128):032x}\n".encode())
            steps.append(self._note(entry))
            files.append(entry.changes[0].file)
        self._lasting.update(self._rng.sample(files, len(files) - 1) if lasting else ())
        while waiting := self.journal.folders[_DOCK]:
            steps += self._steps("move", self._rng.choice(list(waiting.values())).id)
        return Job(steps, delivery=self._label("DEL"))

    def _moving(self, count: int, into: str = "") -> list[Entry | Look | Miss]:
        """Moves that between them take at least this many lasting files."""
        steps: list[Entry | Look | Miss] = []
        taken: set[int] = set()
        while len(taken) < count:
            others = [f for f in self._lasting - taken if self._paths[f].rpartition("/")[0] != into]
            steps += self._steps("move", self._rng.choice(sorted(others)), into)
            taken.update(self._lasting.intersection(c.file for c in self.journal.entries[-1].changes))
        return steps

    def _moved_last(self) -> int | None:
        _, operation, changes = self.journal.entries[-1]
        return changes[0].file if operation.verb == "move" and changes else None

    def _rename_folder(self) -> Job:
        place = self._rng.randrange(len(self._folders))
        old = self._folders[place]
        new = self._folders[place] = self._rng.choice([at for at in self._pool if at not in self._folders])
        return Job([self._note(self.journal.do(Operation("move_folder", old, new)))])

    def _verb(self) -> Verb:
        if self._rng.random() > 0.14:
            return "move"
        return "delete" if self._rng.uniform(_FEW_FILES, MOST_FILES - 6) < len(self._paths) else "copy"

    def _steps(self, verb: Verb, file: int | None = None, into: str = "") -> list[Entry | Look | Miss]:
        """One operation, at times after a look or a failed try."""
        rng, folders = self._rng, self.journal.folders
        while not (operation := self._possible(verb, self._paths[file or self._some_file(verb)], into)):
            verb = "move"
            if rng.random() < 0.05:  # Its name may be taken wherever it can go, until another file moves.
                file, into = None, ""
        here, _, name = operation.source.rpartition("/")
        before: list[Entry | Look | Miss] = []
        if (luck := rng.random()) < 0.04:
            before.append(Look(here, sorted(folders[here])))
        elif luck < 0.12 and not operation.target.startswith(f"{here}/"):
            elsewhere = rng.choice(self._folders)
            empty = effects(Operation("delete", wrong := f"{elsewhere}/{name}"), folders) is None
            if empty and not operation.target.startswith(f"{elsewhere}/"):
                before.append(Miss(operation._replace(source=wrong)))
        return [*before, self._note(self.journal.do(operation))]

    def _some_file(self, verb: Verb) -> int:
        files = list(self._paths)
        if verb == "delete":
            files = [file for file in files if file not in self._lasting] or files
        return files[int(self._rng.random() ** 2 * len(files))]

    def _possible(self, verb: Verb, path: str, into: str) -> Operation | None:
        there = into or self._folders[int(self._rng.random() * _BUSY_FOLDERS)]
        draw = self._named if self._moves == "named" else self._by_pattern
        operation = draw(verb, path, there, bool(into) or path.startswith(_DOCK))
        if verb == "delete":
            operation = Operation(verb, operation.source)
        if verb == "move" and operation.source == operation.target:
            return None
        if (pairs := effects(operation, self.journal.folders)) is None:
            return None
        if verb == "delete" and any(self.journal[at].id in self._lasting for at, _ in pairs):
            return None
        return None if verb == "copy" and len(self._paths) + len(pairs) > MOST_FILES else operation

    def _named(self, verb: Verb, path: str, there: str, leaves: bool) -> Operation:
        here, _, name = path.rpartition("/")
        luck = self._rng.random()
        if luck < 0.3 and not leaves and self._freed:
            freed = self._rng.choice(self._freed)
            if freed.rpartition("/")[0] in self._folders[:_BUSY_FOLDERS]:
                return Operation(verb, path, freed)
        if luck < 0.65:
            return Operation(verb, path, f"{there}/{name}")
        stays = luck > 0.8 and not leaves and verb == "move"
        return Operation(verb, path, f"{here if stays else there}/{self._rng.choice(self._names)}")

    def _by_pattern(self, verb: Verb, path: str, there: str, leaves: bool) -> Operation:
        rng, (here, _, name) = self._rng, path.rpartition("/")
        subject, _, rest = name.partition("_")
        pick: Pick = "all"
        if self._moves == "coupled" and verb == "move":
            pick = rng.choice(("free", "free", "free", "free", "free", "first", "last", "all"))
        if pick in ("first", "last"):
            return Operation(verb, f"{here}/*", f"{there}/*", pick)
        if rng.random() < 0.5:
            pattern, other = f"{subject}_*", f"{rng.choice(self._subjects)}_*"
        else:
            pattern, other = f"*_{rest}", f"*_{rng.choice(self._kinds)}.{self._extension}"
        renames = verb == "move" and not leaves and rng.random() < 0.45
        return Operation(
            verb, f"{here}/{pattern}", f"{here}/{other}" if renames else f"{there}/{pattern}", pick
        )

    def _note(self, entry: Entry) -> Entry:
        verb = entry.operation.verb
        self.steps += verb != "write"
        for file, before, after in entry.changes:
            if before and verb != "move_folder":
                del self._paths[file]
                self._freed.append(before)
            if after:
                self._paths[file] = after
        return entry
