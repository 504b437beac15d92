"""From agents' logs to a recording of the file operations that are certain."""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename, commonpath, dirname, join, normpath, relpath, splitext

from rulekeep.sandbox.tree import parents, under
from rulekeep.tasks.fs.journal import Operation
from rulekeep.tasks.imported.commands import UNREAD, Deed, read_call
from rulekeep.tasks.imported.logs import Logs
from rulekeep.tasks.imported.recording import Recording
from rulekeep.tasks.imported.turns import Turn

_START = "/workspace"
"""Where an agent is taken to start, until its log says."""
_REPORTED = re.compile(r"^\(Current directory: (/.*)\)$", re.MULTILINE)
_UNCERTAIN = "File operations left out, as they failed or cannot be read with certainty"


def record_logs(logs: Logs, source: str) -> Recording:
    """Each conversation gets a folder of its own, if several touch files."""
    recording = Recording("logs", source)
    sessions = [calls for turns in logs.conversations if (calls := list(_located(turns)))]
    for number, calls in enumerate(sessions, 1):
        paths = [path for _, deeds in calls for deed in deeds for path in (deed.source, deed.target) if path]
        # What all paths share is dropped, which is often a user's home.
        top = commonpath([dirname(path) for path in paths] or ["/"])
        session = _Session(recording, top, f"log{number}" * (len(sessions) > 1))
        for note, deeds in calls:
            recording.begin(note)
            for deed in deeds:
                if not session.do(deed):
                    recording.remarks[_UNCERTAIN] += 1
    return recording


def _located(turns: Sequence[Turn]) -> Iterator[tuple[str, list[Deed]]]:
    """What each call did, with absolute paths. One whose folder cannot be known is unread."""
    calls = [(turn, call) for turn in turns for call in turn.calls]
    reports = (found[1] for _, call in calls if (found := _REPORTED.search(call.result or "")))
    folder: str | None = next(reports, _START)
    for turn, call in calls:
        folder = here = call.folder or folder
        if isinstance(given := call.arguments.get("workdir", call.arguments.get("cwd")), str):
            here = _absolute(here, given)
        deeds = []
        for deed in read_call(call):
            source, target = _absolute(here, deed.source), _absolute(here, deed.target)
            if deed.verb == "cd":
                # Some shells keep their folder from call to call, and some do not.
                here, folder = source, folder if source == folder else None
            elif source and (target or not deed.target):
                deeds.append(deed._replace(source=source, target=target or ""))
            else:
                deeds.append(UNREAD)
        if reported := _REPORTED.findall(call.result or ""):
            folder = reported[-1]
        if deeds:
            yield f"Agent: {turn.text}" * bool(turn.text), deeds


def _absolute(folder: str | None, path: str) -> str | None:
    """A final slash is kept, since it shows that the path is a folder."""
    if not path or not (folder or path.startswith("/")):
        return None
    return join(
        "/", normpath(join("/", folder or "", path)).lstrip("/") + "/" * (basename(path) in ("", ".", ".."))
    )


class _Session:
    """A log shows only part of a disk. A file that was there already arrives when it is first needed."""

    def __init__(self, recording: Recording, top: str, folder: str) -> None:
        self._recording, self._files, self._top, self._folder = recording, recording.files, top, folder
        self._folders = {folder}
        """Known to be folders, whether or not a known file is in them."""

    def do(self, deed: Deed) -> bool:
        """False if it is left out."""
        if deed is UNREAD or not (source := self._placed(deed.source)):
            return False
        if deed.verb == "mkdir":
            self._folders.update([source, *parents(source)])
            return True
        if deed.verb == "write":
            return source in self._files.paths or self._arrive(source)
        inside = self._files.under(source) if source in self._files.folders else [source]
        if deed.verb != "delete":
            return self._transfer(deed, source, inside)
        self._forget(source)
        for path in filter(self._files.paths.__contains__, inside):
            self._recording.do(Operation("delete", path))
        return True

    def _transfer(self, deed: Deed, source: str, inside: Sequence[str]) -> bool:
        """A move or a copy of a file, or of the files that are known to be `inside` a folder."""
        files, target = self._files, self._target(deed, source)
        known = source in files.paths or source in files.folders
        if not known and (source in self._folders or not self._is_file(deed.source, source)):
            return False
        if target is None or target == source or under(target, source) or under(source, target):
            return False
        pairs = [(path, target + path.removeprefix(source)) for path in inside]
        if not all(new in files.paths or files.is_free(new) for _, new in pairs):
            return False
        if not (known or self._arrive(source)):
            return False
        self._folders.update(parents(target))
        if deed.verb == "move":
            self._forget(source)
        for old, new in pairs:
            if new in files.paths:
                self._recording.do(Operation("delete", new))
            self._recording.do(Operation("move" if deed.verb == "move" else "copy", old, new))
        return True

    def _target(self, deed: Deed, source: str) -> str | None:
        """None if it could be either the new path or a folder to go into."""
        if (target := self._placed(deed.target)) is None or not deed.by_shell:
            return target or None
        if target in self._folders or target in self._files.folders:
            return join(target, basename(source))
        if source in self._files.folders:
            return None
        if deed.target.endswith("/"):
            return join(target, basename(source))
        return target if self._is_file(deed.target, target) else None

    def _forget(self, path: str) -> None:
        if path in self._folders:
            self._folders = {known for known in self._folders if known != path and not under(known, path)}

    def _is_file(self, written: str, path: str) -> bool:
        return path in self._files.paths or bool(splitext(written)[1])

    def _arrive(self, path: str) -> bool:
        if free := self._files.is_free(path):
            self._recording.do(Operation("write", path))
            self._folders.update(parents(path))
        return free

    def _placed(self, path: str) -> str | None:
        if (inner := relpath(path, self._top)) == ".":
            return self._folder
        return self._recording.spell(join(self._folder, inner))
