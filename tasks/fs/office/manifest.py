"""Move files, and write each move down in a file whose contents are judged."""

from collections.abc import Iterable, Mapping
from itertools import product

from rulekeep import File, FileFamily, Group, Theme

LINES = ("{name}", "{old}", "{new}", "{old},{new}", "{date},{name}", "moved {name}", "{name} to {folder}")


class Manifest(FileFamily):
    name = "manifest"
    summary = (
        "move them to one folder, and add a line for each to one log, made of fixed words and any of the "
        "file's name, date, old path, new path and new folder"
    )
    log_files: Mapping[str, str] = {"manifest.txt": "", "register.txt": "Register of this batch"}

    def variants(self, theme: Theme) -> Iterable[tuple[str, str, str]]:
        return product(theme.folders, self.log_files, LINES)

    def apply(self, variant: tuple[str, str, str], file: File, group: Group) -> str:
        return file.moved(variant[0])

    def log_lines(self, variant: tuple[str, str, str], file: File, group: Group) -> Mapping[str, str]:
        folder, log, line = variant
        new = file.moved(folder)
        return {log: line.format(name=file.name, old=file.path, new=new, date=file.date, folder=folder)}

    def clear(self, variant: tuple[str, str, str], file: File, group: Group) -> bool:
        return file.folder != variant[0]  # Does a file that has nowhere to go get a line?

    def describe(self, variant: tuple[str, str, str]) -> str:
        return f"move them to {variant[0]}/, and add the line {variant[2]!r} to {variant[1]}"
