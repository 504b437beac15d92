"""What a trace episode says: its ground rules, its operations in words and as commands, and its requests.

Each is written and read back here, side by side.
"""

import re
import shlex
from collections.abc import Sequence
from random import Random

from rulekeep.tasks.fs.journal import Operation, Pick, Verb
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.trace.trajectory import DESTINATIONS, ROOT, Ask, Kind

_GROUND_RULES = f"""\
You look after the shared files of {{team}}. Keep track of the files in {ROOT}/. At first it holds only \
these empty folders: {{folders}}. Deliveries arrive there, and jobs then move, rename, copy and delete \
files, and rename folders. Nothing else changes it.
{{jobs}} What failed changed nothing. A correction is one more job, and does not erase the one before.
A file stays the same file when it is moved or renamed, and so does a folder. Names and paths are used \
again for other files and folders, and contents tell you nothing. A copy is a new file, with no past: it \
belongs to no delivery and no earlier job, and has been only where it has been itself.
In a pattern, * stands for any text, and in a new name for that same text. A file that goes into a folder \
keeps its name. First and last go by the alphabetical order of all the names in the folder at that moment. \
Nothing is ever overwritten: a job that skips a taken path leaves that file where it was, and does not say \
so.
At the end you will be asked for one of three things: the files of one delivery, with the names that they \
arrived under; the files that one job moved or renamed, with their paths just before it (only a job that \
has a change number); or every file that has ever been in one folder, however briefly and whatever the \
folder was called then. Deleted files are left out.{{closing}}"""
_WITH_TOOLS = (
    "A job is one message from the user, with your work on it. Go by what was done, in order: the lines of a "
    "notice that begin with a dash, and your own calls."
)
_IN_WORDS = "A job is one notice, whose lines that begin with a dash say what was done, in order."
_ACTING = (
    " Move the files that are asked for, and touch nothing else. Nobody can answer questions, so act on your "
    "best judgement, and stop when the work is done."
)
_FOLDERS = re.compile(rf"files in {ROOT}/\. At first it holds only these empty folders: (.*?)\. ")


def ground_rules(team: str, folders: Sequence[str], tools: bool) -> str:
    jobs, closing = (_WITH_TOOLS, _ACTING) if tools else (_IN_WORDS, "")
    return _GROUND_RULES.format(team=team, folders=", ".join(folders), jobs=jobs, closing=closing)


def first_folders(prefix: str) -> list[str] | None:
    """None if this is not the prefix of a trace episode."""
    found = _FOLDERS.search(prefix)
    return found[1].split(", ") if found else None


_VERBS: dict[str, tuple[tuple[str, str], ...]] = {
    "move": (("move", "Moved"), ("move", "Moved"), ("shift", "Shifted"), ("transfer", "Transferred")),
    "rename": (("rename", "Renamed"),),
    "copy": (("copy", "Copied"),),
    "delete": (("delete", "Deleted"), ("remove", "Removed")),
}
_SUBJECTS = {
    "file": ("", "", "the file "),
    "folder": ("the folder ",),
    "pattern": ("every file matching ", "all files that match ", "everything matching "),
    "first": ("the first file in ", "the alphabetically first file in "),
    "last": ("the last file in ", "the alphabetically last file in "),
}
_SKIPS = (", skipping any whose new path is taken", ", except where the new path is taken")
_DONE: dict[str, Verb] = {
    past: "copy" if kind == "copy" else "delete" if kind == "delete" else "move"
    for kind, words in _VERBS.items()
    for _, past in words
}
_SHAPES = {words: shape for shape, choices in _SUBJECTS.items() for words in choices}
_PICKS: dict[str, Pick] = {"first": "first", "last": "last"}
_PATH = r'"[^"]+"|[^\s,"]+'
_SENTENCE = re.compile(rf'- (\w+) ([a-z ]*)(?="?{ROOT}/)({_PATH})(?: (to|into) ({_PATH}))?(, .*)?\.')


def _quoted(path: str) -> str:
    """In quotes if a sentence would not show where it ends. No path holds a quote itself."""
    return f'"{path}"' if re.search(r"[ ,:]|\.$", path) else path


def in_words(operation: Operation, rng: Random, done: bool) -> str:
    """As an order or, if `done`, in the past tense."""
    verb, source, target, pick = operation
    (here, _, name), (there, _, new) = source.rpartition("/"), target.rpartition("/")
    kind = "rename" if verb == "move_folder" or (verb == "move" and here == there) else verb
    shape = "folder" if verb == "move_folder" else "file" if operation.named else "pattern"
    if pick in _PICKS:
        shape, source = pick, here
    subject = rng.choice(_SUBJECTS[shape]) + _quoted(source)
    where = (
        "" if not target else f" into {there}" if name == new and "*" in name else f" to {_quoted(target)}"
    )
    skip = rng.choice(_SKIPS) if pick == "free" else ""
    return f"{rng.choice(_VERBS[kind])[done]} {subject}{where}{skip}"


def read_words(line: str) -> Operation | None:
    """The operation that a line of a notice reports as done."""
    found = _SENTENCE.fullmatch(line)
    if not found or found[1] not in _DONE or found[2] not in _SHAPES:
        return None
    verb, shape = _DONE[found[1]], _SHAPES[found[2]]
    source, target = found[3].strip('"'), (found[5] or "").strip('"')
    source += "/*" * (shape in _PICKS)
    if found[4] == "into":
        target += "/" + source.rpartition("/")[2]
    pick = _PICKS.get(shape, "free" if found[6] else "all")
    return Operation("move_folder" if shape == "folder" else verb, source, target, pick)


def as_command(operation: Operation) -> str:
    """In plain POSIX, since `mv -n` is silent on some images and fails on others."""
    verb, source, target, pick = operation
    (here, _, name), (there, _, new) = source.rpartition("/"), target.rpartition("/")
    program = {"copy": "cp", "delete": "rm"}.get(verb, "mv")
    if operation.named:
        return shlex.join(filter(None, [program, source, target]))
    if verb == "delete":
        return f"rm {source}"
    if pick in _PICKS:
        return f"mv {here}/$(ls {here} | {'head' if pick == 'first' else 'tail'} -n 1) {there}/"
    if name == new and pick == "free":
        return f"for f in {source}; do [ -e {there}/${{f##*/}} ] || mv $f {there}/; done"
    if name == new:
        return f"{program} {source} {there}/"
    stem = f"${{f%{name[1:]}}}" if name.startswith("*") else f"${{f#{name[:-1]}}}"
    guard = "[ -e $n ] || " * (pick == "free")
    return f"cd {here} && for f in {name}; do n={new.replace('*', stem)}; {guard}mv $f $n; done"


def read_command(command: str) -> Operation | None:
    words = shlex.split(command) if "'" in command else command.replace(";", "").split()
    match words[4:] if words[:1] == ["mkdir"] else words:
        case ["rm", path]:
            return Operation("delete", path)
        case ["mv" | "cp" as program, source, target]:
            target += source.rpartition("/")[2] * target.endswith("/")
            return Operation("copy" if program == "cp" else "move", source, target)
        case ["mv", _, here, "|", end, "-n", "1)", there]:
            return Operation("move", f"{here}/*", f"{there}*", "first" if end == "head" else "last")
        case ["for", "f", "in", source, *_, there, "done"]:
            return Operation("move", source, there + source.rpartition("/")[2], "free")
        case ["cd", here, "&&", "for", "f", "in", name, "do", new, then, *_]:
            new = re.sub(r"\$\{.*\}", "*", new.removeprefix("n="))
            return Operation("move", f"{here}/{name}", f"{here}/{new}", "all" if then == "mv" else "free")
    return None


DELIVERED = re.compile(rf"- Delivery (\S+) arrived in ({_PATH}): (.*)\.")
NUMBERED = re.compile(rf"This job in {ROOT}/ has the change number (\S+)\.")


def delivered(label: str, paths: Sequence[str]) -> str:
    names = ", ".join(_quoted(path.rpartition("/")[2]) for path in paths)
    return f"- Delivery {label} arrived in {_quoted(paths[0].rpartition('/')[0])}: {names}."


def read_names(listed: str) -> list[str]:
    return [name.strip('"') for name in re.findall(_PATH, listed)]


def numbered(change: str) -> str:
    return f"This job in {ROOT}/ has the change number {change}."


_OPENINGS: dict[Kind, str] = {
    "return": "Delivery {} has to go back.",
    "undo": "The job with the change number {} has to be undone.",
    "gather": "We need every file that has ever been in the folder that is now called {}.",
}
_ORDERS: dict[Kind, str] = {
    "return": "Move each of its files that still exists from wherever it is now to {}/NAME, where NAME is "
    "the name that it arrived under.",
    "undo": "Move each file that it moved or renamed, and that still exists, from wherever it is now to "
    f"{{}}/FOLDER/NAME, where {ROOT}/FOLDER/NAME was its path just before that job.",
    "gather": f"Move each that still exists from its present path, {ROOT}/FOLDER/NAME, to {{}}/FOLDER/NAME.",
}
_QUESTIONS: dict[Kind, str] = {
    "return": "Where are its files now? Give the present path of each that still exists, in the alphabetical "
    "order of the names that they arrived under.",
    "undo": "Where are the files that it moved or renamed now? Give the present path of each that still "
    "exists, in the alphabetical order of the paths that they had just before that job.",
    "gather": "Where are they now? Give the present path of each that still exists, in any order.",
}
_SEPARATORS: dict[Kind, str] = {"return": "; ", "undo": "; ", "gather": " + "}
_ASKED = {
    kind: re.compile(re.escape(text).replace(r"\{\}", f"({_PATH})")) for kind, text in _OPENINGS.items()
}


def request(ask: Ask, tools: bool) -> str:
    opening = _OPENINGS[ask.kind].format(_quoted(ask.subject))
    if tools:
        return f"{opening} {_ORDERS[ask.kind].format(DESTINATIONS[ask.kind])}"
    example = spell_answer(ask, [f"{ROOT}/FOLDER/NAME"] * 2 + ["..."])
    return f"{opening} {_QUESTIONS[ask.kind]} End with one line: {ANSWER_MARKER} {example}"


def read_request(text: str) -> Ask | None:
    matches = ((kind, pattern.search(text)) for kind, pattern in _ASKED.items())
    return next((Ask(kind, found[1].strip('"')) for kind, found in matches if found), None)


def spell_answer(ask: Ask, paths: Sequence[str]) -> str:
    return _SEPARATORS[ask.kind].join(paths)
