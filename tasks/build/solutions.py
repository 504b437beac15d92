"""Puts a request's goal into words, for `--feedback correction`."""

import json

from rulekeep.sandbox.tree import Tree, files_under


def right_answer(answer: str) -> str:
    return f"The right answer was: {answer}"


def right_work(start: Tree, goal: Tree, folder: str) -> str:
    """What turns one state of a folder into another, going by the files' contents. It is one line."""
    before, after = files_under(start.listing(), folder), files_under(goal.listing(), folder)
    gone = [path for path in before if after.get(path) != before[path]]
    copies, moves, writes = [], [], []
    for path in (path for path in after if before.get(path) != after[path]):
        sources = [old for old in before if before[old] == after[path]]
        if moved := next((old for old in sources if old in gone), None):
            gone.remove(moved)
            moves.append(f"move {moved} to {path}")
        elif sources:
            copies.append(f"copy {sources[0]} to {path}")
        else:
            gone = [old for old in gone if old != path]
            text = (goal[f"{folder}/{path}"] or b"").decode(errors="replace")
            writes.append(f"write {path} as {json.dumps(text, ensure_ascii=False)}")
    steps = [*copies, *(f"delete {path}" for path in gone), *moves, *writes]
    return f"The right work in {folder}/ was to {'; '.join(steps)}; and leave all else as it was."
