"""How alike two files look to someone who copies examples in place of inferring a rule."""

from functools import lru_cache

from rulekeep.tasks.fs.files import SIDECAR, File, Group


def main_file(group: Group) -> File:
    return min(group, key=lambda file: file.extension == SIDECAR)


def likeness(example: File, file: File) -> float:
    """Shared parts, shared spelling, and nearness in date and size.

    Copiers differ in which of these they go by. A file that misleads the blend misleads most of them.
    """
    (parts, spelling, month), (other_parts, other_spelling, other_month) = _looks(example), _looks(file)
    size = abs(example.size - file.size) if example.size and file.size else 0
    shared = len(parts & other_parts) + 20 * len(spelling & other_spelling) / len(spelling | other_spelling)
    return shared - abs(month - other_month) / 16 - size / 500


@lru_cache(maxsize=2048)
def _looks(file: File) -> tuple[set[str | None], set[str], int]:
    path, date = file.path.lower(), file.date
    month = 12 * int(date[:4]) + int(date[5:7]) if date else 0
    spelling = {path[at : at + 4] for at in range(len(path))}
    return {*file.words, *file.folders, file.extension, file.status}, spelling, month
