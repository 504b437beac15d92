"""Writes the jobs of a trajectory as messages: calls, shell commands, or notices."""

import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from random import Random

from rulekeep.sandbox import outputs
from rulekeep.sandbox.protocol import Arrival, Collection
from rulekeep.tasks.domain import Block
from rulekeep.tasks.fs.calls import Act, missing, turn
from rulekeep.tasks.fs.chores import act_of
from rulekeep.tasks.fs.journal import Entry
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Form
from rulekeep.tasks.trace.trajectory import Job, Look, Miss
from rulekeep.tasks.trace.wording import as_command, delivered, in_words, numbered

_HEADINGS = (
    "Notice from the nightly job:",
    "Notice from the scheduler:",
    "Notice of this morning's tidy-up:",
    "Notice from the filing script:",
    "Notice, for your records:",
    "Notice of work done while you were away:",
)
_CORRECTING = (
    "That last step was a mistake.",
    "Sorry, I had that wrong.",
    "Wait, that is not where it goes.",
)
_ORDERS = (
    "Please {}.",
    "Could you {}?",
    "Next, {}.",
    "When you have a moment, {}.",
    "We need to {}. Thanks.",
)
_JOINS = (", then ", "; then ", "; after that, ")
_LOOSE_ORDERS = (
    "Work through today's filing list.",
    "Do the refiling that we agreed on.",
    "There is some tidying to do, as on the sheet.",
    "Carry on with the reshuffle, please.",
)
_SHELVING = ("Please shelve it.", "Find room for these.", "Put them away.")
_RETRYING = ("Wrong folder. Trying again.", "It is not there; I know where it is.", "My mistake.", "")
_CLOSINGS = ("Done.", "All done.", "That is finished.", "It is done.", "Finished; nothing else was touched.")
_NOTED = ("Noted.", "Thanks, noted.", "Understood.", "I have made a note of that.")


def write_job(job: Job, form: Form, contents: Mapping[int, bytes], rng: Random) -> Block:
    """`contents` are the files' own, by id."""
    entries = job.entries
    lines = [job.note] if job.note else []
    if job.change:
        lines.append(numbered(job.change))
    if job.corrects:
        lines.append(rng.choice(_CORRECTING))
    arrived = [entry for entry in entries if entry.operation.verb == "write"]
    work, steps = entries[len(arrived) :], job.steps[len(arrived) :]
    # The file tools have no call that takes a pattern, so there a scheduled job does it, as an event.
    notice = (
        form == "text" or not work or (form == "files" and not all(entry.operation.named for entry in work))
    )
    if notice or arrived:
        lines.append(rng.choice(_HEADINGS))
    if arrived:
        lines.append(delivered(job.delivery, [entry.operation.source for entry in arrived]))
    if notice:
        lines += _reported(steps, rng)
        after = [] if form == "text" else [Message("assistant", rng.choice(_NOTED))]
    else:
        lines.append(rng.choice(_SHELVING) if arrived else _order(work, rng))
        after = [*_calls(steps, form == "shell", job.made, rng), Message("assistant", rng.choice(_CLOSINGS))]
    happened = [] if form == "text" else entries if notice else arrived
    events = [(0, event) for entry in happened for event in _events(entry, contents)]
    events += [(1 + len(after), Collection(folder)) for folder in job.emptied if form != "text"]
    return Block([Message("user", "\n".join(lines)), *after], events)


def _reported(steps: Sequence[Entry | Look | Miss], rng: Random) -> Iterator[str]:
    for step in steps:
        if isinstance(step, Entry):
            yield f"- {in_words(step.operation, rng, done=True)}."
        elif isinstance(step, Miss):
            yield f"- Tried to {in_words(step.operation, rng, done=False)}, but found no such file."


def _order(work: Sequence[Entry], rng: Random) -> str:
    if len(work) > 3 or (len(work) > 1 and rng.random() < 0.5):
        return rng.choice(_LOOSE_ORDERS)
    clauses = [in_words(entry.operation, rng, done=False) for entry in work]
    return rng.choice(_ORDERS).format(rng.choice(_JOINS).join(clauses))


def _calls(
    steps: Sequence[Entry | Look | Miss], shell: bool, made: Container[str], rng: Random
) -> Iterator[Message]:
    """A turn ends wherever its result bears on the next call."""
    acts: list[Act] = []
    remark = ""
    for step in steps:
        acts.append(_command(step, made) if shell else _call(step))
        if not isinstance(step, Entry) or rng.random() < 0.2:
            yield from turn(acts, False, rng, remark)
            acts, remark = [], rng.choice(_RETRYING) if isinstance(step, Miss) else ""
    yield from turn(acts, False, rng, remark)


def _call(step: Entry | Look | Miss) -> Act:
    if isinstance(step, Look):
        return Act("list_directory", {"path": step.folder}, outputs.entries((n, False) for n in step.names))
    act = act_of(step.operation)
    return missing(act, act.subject) if isinstance(step, Miss) else act


def _command(step: Entry | Look | Miss, made: Container[str]) -> Act:
    if isinstance(step, Look):
        return Act("shell", {"command": f"ls {step.folder}"}, "".join(f"{name}\n" for name in step.names))
    command = as_command(step.operation)
    if (folder := step.operation.target.rpartition("/")[0]) in made:
        command = f"mkdir -p {shlex.quote(folder)} && {command}"
    if isinstance(step, Entry):
        return Act("shell", {"command": command}, outputs.EMPTY)
    # Unlike the complaints of `mv`, a failed test is the same on every image.
    guarded = f"test -e {step.operation.source} && {command}"
    return Act("shell", {"command": guarded}, f"{outputs.EMPTY}\n[exit 1]", failed=True)


def _events(entry: Entry, contents: Mapping[int, bytes]) -> Iterator[Arrival | Collection]:
    yield from (Collection(before) for _, before, _ in entry.changes if before)
    if files := {after: contents[file] for file, _, after in entry.changes if after}:
        yield Arrival(files)
