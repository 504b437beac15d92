"""Writes a file-system episode as jobs done with tools."""

from collections.abc import Mapping, Sequence
from copy import copy
from random import Random
from typing import Self

from rulekeep.sandbox import outputs
from rulekeep.sandbox.protocol import Arrival, Collection
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.sandbox.tree import Tree, content_hash, digest
from rulekeep.tasks.domain import Block, Question
from rulekeep.tasks.fs.calls import Act, rearrange, turn, write
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.chores import Chores
from rulekeep.tasks.fs.effects import Enacted, Past, enact, enact_showing, resume
from rulekeep.tasks.fs.files import File, Group, all_files, content, destinations, head, log_heading
from rulekeep.tasks.fs.slips import record_job
from rulekeep.tasks.fs.wording import describe_procedures, mention
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import announce
from rulekeep.tasks.rules import Showing

_REQUESTS = (
    "A new batch is in {batch}. Run {procedures}.",
    "{batch} has just arrived. It needs {procedures}.",
    "Please take {batch} through {procedures}.",
    "Next up is {batch}. Apply {procedures}.",
    "Could you deal with {batch}? Use {procedures}.",
    "There is more in {batch}, and it should get {procedures}.",
    "Someone dropped off {batch}. The cover note asks for {procedures}.",
    "{batch} is waiting for {procedures}.",
    "One for you: {batch}, with {procedures}.",
)
_CLOSINGS = (
    "Done.",
    "That batch is done.",
    "Finished; it can be collected.",
    "All handled.",
    "I have been through all of it.",
    "It is ready to go.",
    "That is the lot.",
)
_GLANCES = 0.25
"""The share of jobs that look at the top of the batch before they list all of it."""
_READINGS = (
    ("Please read {path}; I may ask about it.", "I have read it."),
    ("{path} came in. Have a look before it is filed away.", "Read, and nothing in it needs action."),
    ("Can you check that {path} opens and reads properly?", "It opens, and the text is intact."),
)
_PAPERS = ("newsletter", "essay", "chapter", "article", "digest", "excerpt")
_SHORT_PROSE = 400


def look_ups(batch: str, files: Sequence[File], size: bool, lines: int) -> list[Act]:
    """`lines` is how many to read of each file: one for its status, and two for its text as well."""
    placed = [(f"{batch}/{file.path}", file) for file in files]
    acts = []
    if size:
        acts += [Act("get_file_info", {"path": at}, outputs.file_info(f.size or 0)) for at, f in placed]
    if lines:
        acts += [
            Act("read_text_file", {"path": at, "head": lines}, head(f.status, f.text)) for at, f in placed
        ]
    return acts


def _extended(logs: Mapping[str, str], done: Enacted) -> dict[str, str]:
    """The logs that gain lines, each with all that it then holds."""
    return {log: logs.get(log, "") + "".join(f"{n}\n" for n in lines) for log, lines in done.lines.items()}


def changes(batch: str, before: Sequence[File], logs: Mapping[str, str], done: Enacted) -> list[Act]:
    """The calls that do a job. `logs` are those that arrived, with what they hold."""
    writes = [write(f"{batch}/{log}", text) for log, text in _extended(logs, done).items()]
    return [*rearrange(batch, before, done.files), *writes]


def _places(files: Sequence[File]) -> dict[str, str]:
    """Path -> origin. A mistake can send two files to one path, and then the later move is refused."""
    places: dict[str, str] = {}
    for file in sorted(files, key=lambda file: (file.path != file.origin, file.origin)):
        if places.setdefault(file.path, file.origin) != file.origin:
            places.setdefault(file.origin, file.origin)
    return places


class ToolWriter:
    def __init__(self, catalogue: FileCatalogue, shell: bool, latent: bool, rng: Random) -> None:
        self._catalogue, self._shell, self._latent = catalogue, shell, latent
        self._chores = Chores.furnish(catalogue.theme, rng)
        self.tools = SHELL_TOOLS if shell else FILE_TOOLS
        self.first_tree = Tree(self._chores.entries())
        self._journal = resume(())

    def resumed(self, pasts: Sequence[Past]) -> Self:
        writer = copy(self)
        writer._journal = resume(pasts)
        return writer

    def prefix(self) -> Message:
        return Message(
            "system",
            f"You look after the shared files of {self._catalogue.theme.team}. "
            f"{describe_procedures(self._catalogue, self._latent)}\n"
            "A slip in a job may be corrected straight after it, and then the corrected outcome counts. "
            "When a procedure is asked for, do to the new batch what you have seen it do, and touch nothing "
            "else. Everything stays inside the batch's folder, and empty folders there do not matter. Nobody "
            "can answer questions, so act on your best judgement, and stop when the work is done.",
        )

    def _folder(self, kind: str, rng: Random) -> str:
        return f"{self._catalogue.theme.inbox}/{kind}-{''.join(rng.choices('bcdfghjkmnpqrstvwxz', k=5))}"

    def _open_job(self, names: Sequence[str], files: Sequence[File], rng: Random) -> tuple[str, str, Arrival]:
        batch = self._folder("lot", rng)
        request = rng.choice(_REQUESTS).format(batch=batch, procedures=mention(names))
        logs = {f"{batch}/{log}": text.encode() for log, text in self._logs(batch).items()}
        return (
            batch,
            request,
            Arrival({f"{batch}/{file.path}": content(file, batch) for file in files} | logs),
        )

    def _logs(self, batch: str) -> dict[str, str]:
        """Those that arrive with every batch, whatever is to be done with it."""
        return {log: log_heading(heading, batch) for log, heading in self._catalogue.logs.items() if heading}

    def showing(self, showing: Showing[Group], rng: Random) -> Block:
        before = all_files(example.before for example in showing.examples)
        done = enact_showing(showing.examples, showing.earlier)
        batch, request, arrival = self._open_job([showing.name], before, rng)
        logs, (_, _, size, status, text, _) = self._logs(batch), before[0]
        paths = [*(file.path for file in before), *logs]
        top = {(path.partition("/")[0], "/" in path) for path in paths}
        turns = [
            [Act("list_directory", {"path": batch}, outputs.entries(top))] if rng.random() < _GLANCES else [],
            [Act("directory_tree", {"path": batch}, outputs.tree(paths))],
            look_ups(batch, before, size is not None, (status is not None) + (text is not None)),
            [
                Act("read_text_file", {"path": f"{batch}/{log}"}, logs[log])
                for log in done.lines
                if log in logs
            ],
            changes(batch, before, logs, done),
        ]
        request += announce(showing.notice, showing.part, rng)
        left = [f"{batch}/{file.path}" for file in before if destinations(file, done.files) == (file.path,)]
        messages = record_job(request, turns, rng.choice(_CLOSINGS), self._shell, rng, left)
        return Block(messages, [(0, arrival), (len(messages), Collection(batch))])

    def _job(self, request: str, turns: Sequence[Sequence[Act]], reply: str, rng: Random) -> list[Message]:
        """A job without slips, whose length can be cut to the token."""
        work = [message for acts in turns for message in turn(acts, self._shell, rng)]
        return [Message("user", request), *work, Message("assistant", reply)]

    def prose(self, text: str, rng: Random) -> Block:
        if len(text) < _SHORT_PROSE:
            return Block(self._job(f"An aside: {text}".rstrip(), [], "Noted.", rng))
        folder = self._folder("mail", rng)
        path, (request, reply) = f"{folder}/{rng.choice(_PAPERS)}.txt", rng.choice(_READINGS)
        read = Act("read_text_file", {"path": path}, text + "\n")
        messages = self._job(request.format(path=path), [[read]], reply, rng)
        return Block(
            messages, [(0, Arrival({path: read.output.encode()})), (len(messages), Collection(folder))]
        )

    def chore(self, rng: Random) -> Block:
        chores = self._chores.copy()
        chore = chores.work(rng)

        def keep() -> None:
            self._chores = chores

        events = [(0, Arrival(chore.arriving))] if chore.arriving else []
        return Block(record_job(chore.request, chore.turns, chore.reply, self._shell, rng), events, keep)

    def question(self, names: Sequence[str], query: Sequence[Group], rng: Random) -> Question[Group]:
        files = all_files(query)
        batch, request, arrival = self._open_job(names, files, rng)
        contents = {file.origin: content(file, batch) for file in files}
        hashes = {origin: content_hash(data) for origin, data in contents.items()}

        def outcome(groups: Sequence[Group]) -> tuple[list[File], dict[str, bytes]]:
            logs, done = self._logs(batch), enact(groups, self._journal.branch())
            return done.files, {log: text.encode() for log, text in (logs | _extended(logs, done)).items()}

        def answer(groups: Sequence[Group]) -> str:
            after, logs = outcome(groups)
            listing = {path: hashes[origin] for path, origin in _places(after).items()}
            return digest(listing | {log: content_hash(text) for log, text in logs.items()})

        def tree(groups: Sequence[Group]) -> Tree:
            after, logs = outcome(groups)
            held = {file.path: contents[file.origin] for file in after} | logs
            inside = {f"{batch}/{path}": data for path, data in held.items()}
            return Tree({**self._chores.entries(), batch: None, **inside})

        block = Block([Message("user", request)], [(0, arrival)])
        return Question(block, answer, batch=batch, tree=tree, steps=len(files))
