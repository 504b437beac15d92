"""Unrelated file work, which really changes the workspace and keeps it small."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from rulekeep.sandbox import outputs
from rulekeep.tasks.fs.calls import Act, copy, delete, move, write
from rulekeep.tasks.fs.catalogue import MONTHS
from rulekeep.tasks.fs.journal import Journal, Operation
from rulekeep.tasks.fs.themes import Theme

MOST_FILES = 48
MOST_FOLDERS = 12
_SHELVES = "current general misc reference templates team handover minutes forms guides lists spare".split()
_DOCUMENTS = "agenda notes checklist rota plan index handbook minutes roster outline todo contacts".split()
_WHO = ("the front desk", "the night shift", "the auditors", "the new starters", "facilities", "the board")
_WHAT = ("needs a second look", "is on schedule", "has slipped a week", "can be closed", "awaits a reply")


def act_of(operation: Operation) -> Act:
    """The call that does a named operation, other than a write."""
    verb, source, target, _ = operation
    if verb == "make_folder":
        return Act("create_directory", {"path": source}, outputs.CREATED)
    return delete(source) if verb == "delete" else (copy if verb == "copy" else move)(source, target)


@dataclass
class Chore:
    request: str
    turns: Sequence[Sequence[Act]]
    reply: str
    arriving: dict[str, bytes] = field(default_factory=dict)


class Chores:
    """The workspace outside the batches. A chore changes it in place, so it is done on a `copy`."""

    def __init__(self, theme: Theme, journal: Journal, serial: int = 0) -> None:
        self._theme, self._journal, self._serial = theme, journal, serial
        self._shelves = journal.folders

    @classmethod
    def furnish(cls, theme: Theme, rng: Random) -> "Chores":
        chores = cls(theme, Journal([f"{area}/{rng.choice(_SHELVES)}" for area in theme.areas]))
        for shelf in chores._shelves:
            for _ in range(rng.randint(2, 3)):
                text = chores._text(rng)
                chores._journal.write(f"{shelf}/{chores._name(rng)}", text.encode())
        return chores

    def copy(self) -> "Chores":
        return Chores(self._theme, self._journal.branch(), self._serial)

    def entries(self) -> dict[str, bytes | None]:
        return {**dict.fromkeys([self._theme.inbox, *self._theme.areas]), **self._journal.tree()}

    def work(self, rng: Random) -> Chore:
        self._journal.job += 1
        count = len(self._journal)
        if count > MOST_FILES:
            return self._clear_out(rng)
        chores: list[Callable[[Random], Chore]] = [self._receive, self._note]
        if count > 6:
            chores += [self._refile, self._refile, self._rename, self._rename, self._back_up, self._look_up]
            chores += [self._find, self._rename_folder, self._clear_out]
        if len(self._shelves) < MOST_FOLDERS:
            chores.append(self._new_folder)
        return rng.choice(chores)(rng)

    def _name(self, rng: Random) -> str:
        theme = self._theme
        while True:
            topic, extension = rng.choice(theme.subjects), rng.choice(("md", "txt", *theme.extensions[:3]))
            if rng.random() < 0.35:
                name = f"{topic}_{rng.choice(theme.kinds)}_{rng.choice(MONTHS)}.{extension}"
            else:
                name = f"{topic}-{rng.choice(_DOCUMENTS)}.{extension}"
            if not any(name in files for files in self._shelves.values()):
                return name

    def _text(self, rng: Random) -> str:
        self._serial += 1
        about = f"The {rng.choice(self._theme.subjects)} {rng.choice(self._theme.kinds)}"
        return f"Note {self._serial}, for {rng.choice(_WHO)}\n{about} {rng.choice(_WHAT)}.\n"

    def _some(self, rng: Random, most: int) -> tuple[str, list[str]]:
        """A folder that holds files, and a few of them."""
        path = rng.choice([path for path, files in self._shelves.items() if files])
        names = list(self._shelves[path])
        return path, rng.sample(names, rng.randint(1, min(most, len(names))))

    def _free_path(self, rng: Random) -> str:
        while (path := f"{rng.choice(self._theme.areas)}/{rng.choice(_SHELVES)}") in self._shelves:
            pass
        return path

    def _list(self, path: str) -> Act:
        return Act(
            "list_directory", {"path": path}, outputs.entries((name, False) for name in self._shelves[path])
        )

    def _receive(self, rng: Random) -> Chore:
        here, there = rng.sample(list(self._shelves), 2)
        arriving = {}
        for _ in range(rng.randint(2, 7)):
            name = self._name(rng)
            arriving[name] = self._text(rng)
            self._journal.write(f"{here}/{name}", arriving[name].encode())
        listing = Act("directory_tree", {"path": here}, outputs.tree(self._shelves[here]))
        moved = rng.sample(list(arriving), rng.randint(1, len(arriving)))
        return Chore(
            f"Some files have landed in {here}. Pass {', '.join(moved)} on to {there}.",
            [[listing], self._shift(here, there, moved)],
            f"Passed on {len(moved)} of them.",
            {f"{here}/{name}": text.encode() for name, text in arriving.items()},
        )

    def _shift(self, here: str, there: str, names: Sequence[str]) -> list[Act]:
        return [self._do(Operation("move", f"{here}/{name}", f"{there}/{name}")) for name in names]

    def _do(self, operation: Operation) -> Act:
        self._journal.do(operation)
        return act_of(operation)

    def _refile(self, rng: Random) -> Chore:
        here, names = self._some(rng, 6)
        there = rng.choice([path for path in self._shelves if path != here])
        asks = ("Move {} from {} to {}.", "{} should not be in {}; the right place is {}.")
        request = rng.choice(asks).format(", ".join(names), here, there)
        turns = [[self._list(here)] if rng.random() < 0.5 else [], self._shift(here, there, names)]
        return Chore(request, turns, rng.choice(("Moved.", f"That is in {there} now.")))

    def _rename(self, rng: Random) -> Chore:
        here, names = self._some(rng, 4)
        renames, acts = {}, []
        for old in names:
            while (new := self._name(rng)) in names:
                pass
            renames[old] = new
            acts.append(self._do(Operation("move", f"{here}/{old}", f"{here}/{new}")))
        request = f"In {here}, rename {'; '.join(f'{old} to {new}' for old, new in renames.items())}."
        return Chore(request, [acts], "Renamed.")

    def _write(self, here: str, name: str, rng: Random) -> Act:
        text = self._text(rng)
        self._journal.write(f"{here}/{name}", text.encode())
        return write(f"{here}/{name}", text)

    def _note(self, rng: Random) -> Chore:
        here, name = rng.choice(list(self._shelves)), self._name(rng)
        return Chore(
            f"Leave a short note in {here}, as {name}.", [[self._write(here, name, rng)]], "Written."
        )

    def _back_up(self, rng: Random) -> Chore:
        here, (name,) = self._some(rng, 1)
        spare = self._name(rng)
        turns = [
            [self._do(Operation("copy", f"{here}/{name}", f"{here}/{spare}"))],
            [self._write(here, name, rng)],
        ]
        return Chore(
            f"Keep {here}/{name} as {spare}, then start it afresh.", turns, "Saved, and started again."
        )

    def _look_up(self, rng: Random) -> Chore:
        here, names = self._some(rng, 5)
        texts = {f"{here}/{name}": self._shelves[here][name].content.decode() for name in names}
        if rng.random() < 0.5:
            sizes = {path: len(text.encode()) for path, text in texts.items()}
            acts = [Act("get_file_info", {"path": p}, outputs.file_info(size)) for p, size in sizes.items()]
            total = sum(sizes.values())
            return Chore(f"How much room for {', '.join(names)} in {here}?", [acts], f"{total} bytes in all.")
        acts = [
            Act("read_text_file", {"path": p, "tail": 1}, text.partition("\n")[2])
            for p, text in texts.items()
        ]
        return Chore(f"Any news at the end of {', '.join(names)} in {here}?", [acts], acts[0].output.strip())

    def _find(self, rng: Random) -> Chore:
        area, topic = rng.choice(self._theme.areas), rng.choice(self._theme.subjects)
        shelves = [(path, files) for path, files in self._shelves.items() if path.startswith(area + "/")]
        found = [f"{path}/{name}" for path, files in shelves for name in files if name.startswith(topic)]
        act = Act("search_files", {"path": area, "pattern": f"{topic}*.*"}, outputs.matches(found))
        return Chore(f"What do we have on {topic} under {area}?", [[act]], f"I found {len(found) or 'none'}.")

    def _rename_folder(self, rng: Random) -> Chore:
        old, new = rng.choice(list(self._shelves)), self._free_path(rng)
        act = self._do(Operation("move_folder", old, new))
        return Chore(f"The folder {old} becomes {new}.", [[act], [self._list(new)]], "It has moved.")

    def _new_folder(self, rng: Random) -> Chore:
        (here, names), there = self._some(rng, 3), self._free_path(rng)
        turns = [[self._do(Operation("make_folder", there))], self._shift(here, there, names)]
        return Chore(f"Start a folder {there} with {', '.join(names)} from {here}.", turns, "It is set up.")

    def _clear_out(self, rng: Random) -> Chore:
        here, names = self._some(rng, 5)
        turns = [[self._list(here)], [self._do(Operation("delete", f"{here}/{name}")) for name in names]]
        return Chore(f"We no longer need {', '.join(names)} in {here}.", turns, "Cleared out.")
