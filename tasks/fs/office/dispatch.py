"""Different actions for different kinds of file, in one procedure."""

from collections.abc import Iterable, Sequence
from itertools import permutations, product
from typing import TypeAlias

from rulekeep import File, FileFamily, Group, Theme

Step: TypeAlias = tuple[str, str]
Variant: TypeAlias = tuple[str, tuple[Step, Step]]
"""An extension, what is done to its files, and what is done to the rest."""

WORDS = {"move": "move to {}/", "copy": "copy to {}/", "suffix": "add the suffix {!r}", "delete": "delete"}


class Dispatch(FileFamily):
    name = "dispatch"
    summary = (
        "treat those with one given extension in one way and all the rest in another, where a way is to move "
        "or copy to one folder, to add a suffix, or to delete"
    )

    def variants(self, theme: Theme) -> Iterable[Variant]:
        steps = [*product(["move"], theme.folders[:4]), *product(["copy"], theme.folders[4:6])]
        steps += [*product(["suffix"], theme.suffixes[:2]), ("delete", "")]
        return product((*theme.extensions, "meta"), permutations(steps, 2))

    def case(self, variant: Variant, file: File, group: Group) -> str:
        return "the extension" if file.extension.lower() == variant[0] else "the rest"

    def step(self, variant: Variant, file: File) -> Step:
        return variant[1][file.extension.lower() != variant[0]]

    def apply(self, variant: Variant, file: File, group: Group) -> str | Sequence[str]:
        verb, word = self.step(variant, file)
        if verb == "suffix":
            return file.renamed(f"{file.stem}_{word}")
        return {"move": [file.moved(word)], "copy": list({file.path, file.moved(word)}), "delete": []}[verb]

    def clear(self, variant: Variant, file: File, group: Group) -> bool:
        verb, word = self.step(variant, file)
        return verb not in ("move", "copy") or file.folder != word  # It would look as if it were not picked.

    def describe(self, variant: Variant) -> str:
        first, rest = (WORDS[verb].format(word) for verb, word in variant[1])
        return f"if they end in .{variant[0]}, {first}, and otherwise {rest}"
