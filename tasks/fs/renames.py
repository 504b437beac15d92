"""Families that change what files are called."""

from collections.abc import Callable, Iterable
from itertools import product

from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.fs.files import DATE, SIDECAR, VERSION, File, Group
from rulekeep.tasks.fs.script import survives
from rulekeep.tasks.fs.themes import Theme


class _Affix(FileFamily):
    def variants(self, theme: Theme) -> Iterable[tuple[str, str]]:
        return [*product(["prefix"], theme.prefixes), *product(["suffix"], theme.suffixes)]


class AddAffix(_Affix):
    name = "add-affix"
    summary = "add a prefix or suffix to their name"

    def apply(self, affix: tuple[str, str], file: File, group: Group) -> str:
        end, word = affix
        return file.renamed(f"{word}_{file.stem}" if end == "prefix" else f"{file.stem}_{word}")

    def describe(self, affix: tuple[str, str]) -> str:
        return f"add the {affix[0]} {affix[1]!r}"


class StripAffix(_Affix):
    name = "strip-affix"
    summary = "strip a given prefix or suffix"

    def apply(self, affix: tuple[str, str], file: File, group: Group) -> str:
        end, word = affix
        fields = file.fields
        if len(fields) > 1 and fields.pop(0 if end == "prefix" else -1).lower() == word:
            return file.renamed("_".join(fields))
        return file.path

    def clear(self, affix: tuple[str, str], file: File, group: Group) -> bool:
        # The word may have drifted to the middle of the name.
        return affix[1] not in file.words or self.apply(affix, file, group) != file.path

    def describe(self, affix: tuple[str, str]) -> str:
        return f"strip the {affix[0]} {affix[1]!r} where there is one"


class ChangeCase(FileFamily):
    name = "case"
    summary = "change the letter case of their name"
    _WAYS: dict[str, Callable[[str], str]] = {"upper": str.upper, "lower": str.lower, "title": str.capitalize}

    def variants(self, theme: Theme) -> Iterable[str]:
        return self._WAYS

    def apply(self, case: str, file: File, group: Group) -> str:
        return file.renamed("_".join(map(self._WAYS[case], file.fields)))

    def clear(self, case: str, file: File, group: Group) -> bool:
        # Would the second word of a field take a capital too?
        return survives(file.path, self.apply(case, file, group)) and not (
            case == "title" and " " in file.stem
        )

    def describe(self, case: str) -> str:
        return f"put the name, but not the extension, in {case} case"


class ChangeExtension(FileFamily):
    name = "extension"
    summary = "change their extension"

    def variants(self, theme: Theme) -> Iterable[str]:
        return theme.extensions

    def apply(self, extension: str, file: File, group: Group) -> str:
        return file.renamed(file.stem, extension)

    def clear(self, extension: str, file: File, group: Group) -> bool:
        return file.extension != SIDECAR

    def describe(self, extension: str) -> str:
        return f"change the extension to .{extension}"


class Reorder(FileFamily):
    name = "reorder"
    summary = "reorder the fields of their name"
    _WAYS: dict[str, Callable[[list[str]], list[str]]] = {
        "put the date first": lambda fields: sorted(fields, key=lambda field: not DATE.match(field)),
        "put the date last": lambda fields: sorted(fields, key=lambda field: bool(DATE.match(field))),
        "put the version first": lambda fields: sorted(fields, key=lambda field: not VERSION.match(field)),
        "put the last field first": lambda fields: fields[-1:] + fields[:-1],
        "put the first field last": lambda fields: fields[1:] + fields[:1],
        "swap the first two fields": lambda fields: fields[1::-1] + fields[2:],
        "reverse the fields": lambda fields: fields[::-1],
    }

    def variants(self, theme: Theme) -> Iterable[str]:
        return self._WAYS

    def apply(self, way: str, file: File, group: Group) -> str:
        return file.renamed("_".join(self._WAYS[way](file.fields)))

    def describe(self, way: str) -> str:
        return f"{way} in the name"


class Renumber(FileFamily):
    name = "renumber"
    summary = "renumber their version"
    _WAYS: dict[str, Callable[[int], str]] = {
        "add 1 to the version": lambda number: str(number + 1),
        "add 2 to the version": lambda number: str(number + 2),
        "add 10 to the version": lambda number: str(number + 10),
        "double the version": lambda number: str(number * 2),
        "set the version to 1": lambda number: "1",
        "pad the version to two digits": "{:02}".format,
        "pad the version to three digits": "{:03}".format,
    }

    def variants(self, theme: Theme) -> Iterable[str]:
        return self._WAYS

    def apply(self, way: str, file: File, group: Group) -> str:
        return file.renamed(VERSION.sub(lambda found: found[1] + self._WAYS[way](int(found[2])), file.stem))

    def clear(self, way: str, file: File, group: Group) -> bool:
        # Examples have one digit, so they cannot tell padding from a leading zero, or 10 from a leading 1.
        found = VERSION.search(file.stem)
        if not found or found[2].startswith("0"):
            return False
        return len(found[2]) == 1 or (len(found[2]) == 2 and not way.startswith(("pad", "add 10")))

    def describe(self, way: str) -> str:
        return way
