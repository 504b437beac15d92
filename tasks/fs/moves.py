"""Families that change where files lie, or whether they exist."""

from collections.abc import Iterable, Sequence
from itertools import permutations, product
from typing import NamedTuple

from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.fs.files import SIDECAR, VERSION, File, Group
from rulekeep.tasks.fs.themes import Theme

_LAYOUTS = ("archive/{year}", "archive/{year}/{month}", "archive/{year}-{month}", "{year}/{month}", "{year}")


class _ToFolder(FileFamily):
    def variants(self, theme: Theme) -> Iterable[str]:
        return theme.folders


class Route(_ToFolder):
    name = "route"
    summary = "move them to one folder"

    def apply(self, folder: str, file: File, group: Group) -> str:
        return file.moved(folder)

    def describe(self, folder: str) -> str:
        return f"move them to {folder}/"


class Meaning(Route):
    """Its selectors rest on world knowledge, so it is in a catalogue only when it is named."""

    name = "meaning"
    summary = "file them by what kind of thing their name mentions"
    picks_by = "meaning"


class _Grouping(NamedTuple):
    part: str
    words: tuple[str, ...]
    """Those that the part can be. Empty for the extension."""
    in_place: bool


class GroupBy(FileFamily):
    name = "group"
    summary = "sort them into folders named after a part of their name"

    def variants(self, theme: Theme) -> Iterable[_Grouping]:
        parts = {"subject": theme.subjects, "kind": theme.kinds, "extension": ()}
        return [_Grouping(part, parts[part], in_place) for part, in_place in product(parts, [False, True])]

    def apply(self, by: _Grouping, file: File, group: Group) -> str:
        label = min(file.words.intersection(by.words), default="") if by.words else file.extension
        return file.moved(file.folder if by.in_place else "", label) if label else file.path

    def clear(self, by: _Grouping, file: File, group: Group) -> bool:
        return file.stem.islower()  # Would the folder take the name's capitals?

    def describe(self, by: _Grouping) -> str:
        where = "where they lie" if by.in_place else "at the top"
        return f"move them to a folder named after their {by.part}, {where}"


class Archive(FileFamily):
    name = "archive"
    summary = "archive them in folders named after their date"

    def variants(self, theme: Theme) -> Iterable[str]:
        return _LAYOUTS

    def apply(self, layout: str, file: File, group: Group) -> str:
        return file.moved(layout.format(year=file.date[:4], month=file.date[5:7])) if file.date else file.path

    def describe(self, layout: str) -> str:
        return f"move them to {layout.format(year='YYYY', month='MM')}/, by the date in the name"


class Flatten(FileFamily):
    name = "flatten"
    summary = "lift them out of their folders"
    _WAYS = {
        "top": "move them to the top of the batch",
        "up": "move them up one folder",
        "outermost": "drop the outermost folder from their path",
        "join": "move them to the top, with their folders as the first fields of the name",
    }

    def variants(self, theme: Theme) -> Iterable[str]:
        return self._WAYS

    def apply(self, way: str, file: File, group: Group) -> str:
        if way == "join":
            return file.path.replace("/", "_")
        return file.moved(*{"top": (), "up": file.folders[:-1], "outermost": file.folders[1:]}[way])

    def clear(self, way: str, file: File, group: Group) -> bool:
        return len(file.folders) <= 2  # Examples go no deeper.

    def describe(self, way: str) -> str:
        return self._WAYS[way]


class Nest(_ToFolder):
    name = "nest"
    summary = "put them in a subfolder where they lie"

    def apply(self, folder: str, file: File, group: Group) -> str:
        return file.moved(file.folder, folder)

    def describe(self, folder: str) -> str:
        return f"move them into a subfolder {folder}/ of the folder they are in"


class Mirror(_ToFolder):
    name = "mirror"
    summary = "move them under another folder with their own folders kept"

    def apply(self, folder: str, file: File, group: Group) -> str:
        return f"{folder}/{file.path}"

    def describe(self, folder: str) -> str:
        return f"move them under {folder}/, keeping their folders"


class RenameFolder(FileFamily):
    name = "rename-folder"
    summary = "swap one folder in their path for another"

    def variants(self, theme: Theme) -> Iterable[tuple[str, ...]]:
        return permutations(theme.folders, 2)

    def apply(self, names: tuple[str, str], file: File, group: Group) -> str:
        old, new = names
        return new + file.path[len(old) :] if file.path.startswith(old + "/") else file.path

    def clear(self, names: tuple[str, str], file: File, group: Group) -> bool:
        return names[0] not in file.folders[1:]

    def describe(self, names: tuple[str, str]) -> str:
        return f"move those under {names[0]}/ to {names[1]}/, keeping any subfolders"


class KeepNewest(FileFamily):
    name = "keep-newest"
    summary = "keep only the newest of their versions in place"
    relatives = "versions"

    def variants(self, theme: Theme) -> Iterable[str]:
        return ["", "old", "superseded"]

    def apply(self, folder: str, file: File, group: Group) -> str | Sequence[str]:
        same = VERSION.sub("", file.path)
        versions = [other.version or 0 for other in group if VERSION.sub("", other.path) == same]
        if max(versions, default=0) <= (file.version or 0):
            return file.path
        return file.moved(folder) if folder else []

    def clear(self, folder: str, file: File, group: Group) -> bool:
        # Are versions that were parted, or renamed apart, still versions of each other?
        return len({VERSION.sub("", other.path) for other in group if other.extension != SIDECAR}) == 1

    def describe(self, folder: str) -> str:
        fate = f"move the others to {folder}/" if folder else "delete the others"
        return f"keep the highest version of each and {fate}"


class Companion(Route):
    name = "companion"
    summary = f"move them together with the .{SIDECAR} file of the same name"
    relatives = "sidecars"
    picks_by = "extension"

    def leader(self, file: File, group: Group) -> File:
        partners = (o for o in group if o.extension != SIDECAR and o.renamed(o.stem, SIDECAR) == file.path)
        return next(partners, file)

    def clear(self, folder: str, file: File, group: Group) -> bool:
        sidecars = [other for other in group if other.extension == SIDECAR]
        return not sidecars or (len(group) == 2 and self.leader(sidecars[0], group) != sidecars[0])

    def describe(self, folder: str) -> str:
        return f"move them to {folder}/, each with its .{SIDECAR} file"


class Copy(_ToFolder):
    name = "copy"
    summary = "copy them"

    def apply(self, folder: str, file: File, group: Group) -> Sequence[str]:
        return list({file.path, file.moved(folder)})

    def clear(self, folder: str, file: File, group: Group) -> bool:
        return file.folder != folder

    def describe(self, folder: str) -> str:
        return f"put a copy in {folder}/"


class Delete(FileFamily):
    name = "delete"
    summary = "delete them"

    def apply(self, variant: None, file: File, group: Group) -> Sequence[str]:
        return []

    def describe(self, variant: None) -> str:
        return "delete them"
