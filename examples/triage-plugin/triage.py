"""A rule family: sort files into folders by the status in their first line."""

from collections.abc import Iterable

from rulekeep import File, FileFamily, Group, Plugin, Theme


class Triage(FileFamily):
    name = "triage"
    summary = "sort them by status into subfolders of one folder"
    looks = ("status",)

    def variants(self, theme: Theme) -> Iterable[str]:
        return theme.folders

    def apply(self, folder: str, file: File, group: Group) -> str:
        return f"{folder}/{file.status}/{file.name}"

    def describe(self, folder: str) -> str:
        return f"move them to {folder}/STATUS/"


PLUGIN = Plugin(families=[Triage()])
