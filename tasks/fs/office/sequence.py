"""A counter that goes on from job to job, as in invoice numbers."""

from collections.abc import Iterable

from rulekeep import NUMBER, File, FileFamily, Group, Theme


class Sequence(FileFamily):
    name = "sequence"
    summary = "give them its next number, bare or after a label, before or after their name or as a folder"
    gives_numbers = True

    def variants(self, theme: Theme) -> Iterable[tuple[str, str]]:
        places = ("first field", "last field", "folder at the top")
        return [(place, label) for place in places for label in ("", "no", "ref-", "doc-")]

    def apply(self, variant: tuple[str, str], file: File, group: Group) -> str:
        place, number = variant[0], variant[1] + NUMBER
        if place == "folder at the top":
            return file.moved(number)
        return file.renamed(f"{number}_{file.stem}" if place == "first field" else f"{file.stem}_{number}")

    def describe(self, variant: tuple[str, str]) -> str:
        return f"give them the next number, with {variant[1]}NNNNN as the {variant[0]}"
