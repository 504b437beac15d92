"""What happens when the destination is taken."""

from collections.abc import Iterable, Sequence
from random import Random

from rulekeep import File, FileFamily, Group, Theme

SHELVES = ("kept", "stored")


class Collision(FileFamily):
    name = "collision"
    summary = (
        "move them to kept/ or stored/ (a file that lies in either is not moved) and, where the name is "
        "taken, skip the file, or give it a suffix, or keep under that name only the one edited later"
    )
    looks = ("text",)

    def on_arrival(self, group: Group, theme: Theme, rng: Random) -> Group:
        if len(group) == 1 and rng.random() < 0.6:
            group = (*group, group[0].beside(group[0].moved(rng.choice(SHELVES))))
        days = rng.sample(range(1, 29), len(group))
        return tuple(f.saying(f"Edited 2025-01-{day:02}.") for f, day in zip(group, days, strict=True))

    def variants(self, theme: Theme) -> Iterable[tuple[str, str]]:
        return [(shelf, way) for shelf in SHELVES for way in ("skip", "keep the newer", "add _2", "add _dup")]

    def leader(self, file: File, group: Group) -> File:
        arriving = (other for other in group if other.name == file.name and other.folder not in SHELVES)
        return next(arriving, file) if file.folder in SHELVES else file

    def branch_taken(self, variant: tuple[str, str], file: File, group: Group) -> str:
        there = [other for other in group if other.path == file.moved(variant[0])]
        if file.folder in SHELVES or not there:
            return "" if file.folder in SHELVES else "free"
        edited, rival = ((each.text or "").partition("Edited ")[2] for each in (file, there[0]))
        return "taken" if variant[1] != "keep the newer" else "newer" if edited > rival else "older"

    def apply(self, variant: tuple[str, str], file: File, group: Group) -> str | Sequence[str]:
        (shelf, way), case = variant, self.branch_taken(variant, self.leader(file, group), group)
        if file.folder in SHELVES:
            return [] if case == "newer" and file.folder == shelf else file.path
        if case == "taken":
            return file.path if way == "skip" else f"{shelf}/{file.stem}{way[4:]}.{file.extension}"
        return [] if case == "older" else file.moved(shelf)

    def clear(self, variant: tuple[str, str], file: File, group: Group) -> bool:
        return file.folder in SHELVES or {*file.folders}.isdisjoint(SHELVES)  # Is kept/old/ in kept/?

    def describe(self, variant: tuple[str, str]) -> str:
        return f"move them to {variant[0]}/, and where the name is taken, {variant[1]}"
