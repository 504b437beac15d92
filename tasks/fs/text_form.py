"""Writes a file-system episode for a model without tools, which says where the files end up."""

from collections.abc import Sequence
from copy import copy
from random import Random
from typing import Self

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.corrections import CORRECTED, correction
from rulekeep.tasks.domain import Block, Question
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.effects import Enacted, Past, enact, enact_showing, resume
from rulekeep.tasks.fs.files import NO_TEXT, File, Group, all_files, destinations
from rulekeep.tasks.fs.journal import Journal
from rulekeep.tasks.fs.wording import describe_limit, describe_procedures, mention
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import announce
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Showing

SHOWN = (
    "A batch went through ",
    "Another delivery was put through ",
    "These files were run through ",
    "The next lot was handled with ",
)
ASKED = "A new batch goes through "
STAYS = "stays"
DELETED = "deleted"
GAINS = " gains: "
_INSTRUCTIONS = (
    "Where does each file end up? Give one item for each, in the order above, with `; ` between items. "
    f"An item is the file's final path, written out even if it {STAYS}; or `{DELETED}`; or, if it was "
    "copied, all its paths in alphabetical order with ` + ` between them. {}"
    f"End with one line: {ANSWER_MARKER} item; item; ..."
)
_ABOUT_LOGS = (
    f"After the files, give an item `LOG{GAINS}LINE` for each line that a log gains: the logs in "
    "alphabetical order, and each one's lines in the order in which it holds them. "
)


def fate(paths: Sequence[str]) -> str:
    return " + ".join(paths) or DELETED


def spell_answer(query: Sequence[Group], outcome: Sequence[Group], journal: Journal | None = None) -> str:
    """`journal` holds the counters, and is left as it is."""
    done = enact(outcome, journal.branch() if journal is not None else Journal())
    return "; ".join([*(fate(destinations(file, done.files)) for file in all_files(query)), *_gains(done)])


def _gains(done: Enacted) -> list[str]:
    return [f"{log}{GAINS}{line}" for log, lines in done.lines.items() for line in lines]


def _entry(file: File) -> str:
    known = []
    if file.size is not None:
        known.append(f"{file.size} bytes")
    if file.status is not None:
        known.append(f"status {file.status}")
    if file.text is not None:
        known.append(f"note “{file.text or NO_TEXT}”")
    return f"- {file.path} ({', '.join(known)})" if known else f"- {file.path}"


class TextWriter:
    tools: tuple[ToolSpec, ...] = ()
    first_tree = None

    def __init__(self, catalogue: FileCatalogue, completion: bool, latent: bool) -> None:
        self._catalogue, self._completion, self._latent = catalogue, completion, latent
        self._end = "\n\n" if completion else ""
        self._journal = resume(())

    def resumed(self, pasts: Sequence[Past]) -> Self:
        writer = copy(self)
        writer._journal = resume(pasts)
        return writer

    def prefix(self) -> Message:
        log = f"This is a log of the shared files of {self._catalogue.theme.team}."
        if self._completion:  # A base model follows no instructions.
            return Message("system", f"{log} {describe_limit(self._catalogue)}{self._end}")
        log += " A correction under an entry replaces the line for the file that it names."
        return Message("system", f"{log} {describe_procedures(self._catalogue, self._latent)}")

    def showing(self, showing: Showing[Group], rng: Random) -> Block:
        done = enact_showing(showing.examples, showing.earlier)
        fates = {}
        for file in all_files(example.before for example in showing.examples):
            paths = destinations(file, done.files)
            fates[file] = STAYS if paths == (file.path,) else fate(paths)
        # A base model is told nothing, and has only the regular pattern to go by.
        opening = SHOWN[0] if self._completion else rng.choice(SHOWN)
        heading = f"{opening}{mention([showing.name])}.{announce(showing.notice, showing.part, rng)}"
        corrections = []
        if not self._completion and rng.random() < CORRECTED:
            file = rng.choice(list(fates))
            corrections.append(correction(f"{file.path} -> {fates[file]}", rng))
            fates[file] = DELETED if fates[file] == STAYS else STAYS
        entries = [f"{_entry(file)} -> {logged}" for file, logged in fates.items()]
        lines = [heading, *entries, *(f"- {gain}" for gain in _gains(done)), *corrections]
        return self.prose("\n".join(lines), rng)

    def prose(self, text: str, rng: Random) -> Block:
        return Block([Message("user", text + self._end)])

    def chore(self, rng: Random) -> Block:
        raise NotImplementedError("the text form has no workspace to work in")

    def question(self, names: Sequence[str], query: Sequence[Group], rng: Random) -> Question[Group]:
        files = all_files(query)
        closing = "In that order, the files end up as:"
        if not self._completion:
            closing = _INSTRUCTIONS.format(_ABOUT_LOGS if self._catalogue.logs else "")
        request = "\n".join([f"{ASKED}{mention(names)}.", *map(_entry, files), closing])
        block = Block([Message("user", request)])
        return Question(
            block, lambda after: spell_answer(query, after, self._journal), "paths", steps=len(files)
        )
