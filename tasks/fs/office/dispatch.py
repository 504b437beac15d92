"""Different actions for different kinds of file, in one procedure."""

from collections.abc import Iterable, Sequence
from itertools import permutations, product
from typing import TypeAlias

from rulekeep import File, FileFamily, Group, Theme

WAYS = (
    *(f"move to {folder}/" for folder in ("sales", "press", "board")),
    *(f"copy to {folder}/" for folder in ("spare", "offsite")),
    *(f"add the suffix _{word}" for word in ("seen", "due")),
    "delete",
)
Variant: TypeAlias = tuple[str, tuple[str, ...]]
"""An extension, and the ways for its files and for the rest."""


class Dispatch(FileFamily):
    name = "dispatch"
    # The prompt must allow no more than `variants` lists, or the proof would pass over some rivals.
    summary = f"treat those with a given extension in one way, and the rest in another ({', or '.join(WAYS)})"

    def variants(self, theme: Theme) -> Iterable[Variant]:
        return product((*theme.extensions, "meta"), permutations(WAYS, 2))

    def branch_taken(self, variant: Variant, file: File, group: Group) -> str:
        return variant[1][file.extension.lower() != variant[0]]

    def apply(self, variant: Variant, file: File, group: Group) -> str | Sequence[str]:
        match self.branch_taken(variant, file, group).rstrip("/").split():
            case "move", "to", folder:
                return file.moved(folder)
            case "copy", "to", folder:
                return list({file.path, file.moved(folder)})
            case "add", *_, suffix:
                return file.renamed(file.stem + suffix)
        return []

    def clear(self, variant: Variant, file: File, group: Group) -> bool:
        return not self.branch_taken(variant, file, group).endswith(
            f" {file.folder}/"
        )  # It is there already.

    def describe(self, variant: Variant) -> str:
        return "if they end in .{}, {}, and otherwise {}".format(variant[0], *variant[1])
