"""Puts a request's goal into words, for `--feedback correction`."""

from rulekeep.sandbox.tree import Listing, Tree, files_under
from rulekeep.tasks.goals import Goal, TreeGoal


def solution(start: Tree | None, goal: Goal) -> str:
    """The right moves or the right answer, as the user would say it."""
    if isinstance(goal, TreeGoal):
        return _right_moves((start or Tree()).listing(), goal.tree, goal.scope)
    return f"The right answer was: {goal.answer}"


def _right_moves(start: Listing, goal: Listing, folder: str) -> str:
    """What turns one state of a folder into another, going by the files' contents."""
    before, after = files_under(start, folder), files_under(goal, folder)
    gone = [path for path in before if after.get(path) != before[path]]
    copies, moves = [], []
    for path in (path for path in after if before.get(path) != after[path]):
        sources = [old for old in before if before[old] == after[path]]
        if moved := next((old for old in sources if old in gone), None):
            gone.remove(moved)
            moves.append(f"move {moved} to {path}")
        else:
            copies.append(f"copy {sources[0]} to {path}" if sources else f"write {path}")
    steps = [*copies, *(f"delete {path}" for path in gone), *moves]
    return f"The right work in {folder}/ was to {'; '.join(steps)}; and leave all else as it was."
