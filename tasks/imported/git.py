"""Reads a repository's history with git itself, which is shown nothing of it but its objects.

Git runs in an empty repository of our own that borrows those. So there is no config, hook, attribute, index
or remote that could name a program or change a result, and nothing to write to.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.limits import MAX_FILE_BYTES
from rulekeep.tasks.imported.commits import Commits, Difference
from rulekeep.tasks.imported.recording import Recording

MAX_COMMITS = 100_000
MAX_CONTENT_BYTES = 32_000_000
RENAME_LIMIT = 2_000
"""In a commit that both adds and deletes more files than this, git finds only the renames with no edit."""
_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}


class NoRepository(InputError):
    """The folder is not known to be one that git tracks, so it may hold logs."""


class _Git:
    def __init__(self, source: Path, folder: Path, **environment: str) -> None:
        self._source, self._folder = source, folder
        inherited = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self._environment = inherited | _SETTINGS | environment
        self.warnings = ""

    @contextmanager
    def stream(self, *arguments: str, given: bytes = b"") -> Iterator[IO[bytes]]:
        # Git distrusts the repositories of other users for the programs that they name, and we run none.
        command = ["git", "--no-pager", "-c", "safe.directory=*", *arguments]
        with TemporaryFile() as stdin, TemporaryFile() as stderr:
            stdin.write(given)
            stdin.seek(0)
            try:
                process = subprocess.Popen(
                    command, -1, None, stdin, subprocess.PIPE, stderr, cwd=self._folder, env=self._environment
                )
            except OSError as error:
                raise NoRepository(f"Cannot run git in {self._source}: {error}. Install git.") from error
            with process:
                assert process.stdout
                try:
                    yield process.stdout
                except BaseException:
                    process.kill()
                    raise
            stderr.seek(0)
            self.warnings = " ".join(stderr.read(1000).decode(errors="replace").split())
        if process.returncode:
            kind = (
                NoRepository if "not a git repository" in self.warnings or not self.warnings else InputError
            )
            raise kind(f"Git cannot read {self._source}: {self.warnings or 'it has no commits yet'}.")

    def output(self, *arguments: str, given: bytes = b"") -> bytes:
        with self.stream(*arguments, given=given) as output:
            return output.read()

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.output(*arguments)).removesuffix("\n")


def read_repository(source: Path, last: int | None = None, contents: bool = False) -> Recording:
    """The first-parent history of HEAD, within `source`. With `last`, older commits are one delivery."""
    # These only find files and resolve a name. They read no object and no index, so they start nothing.
    found = _Git(source, source)
    objects, shallow = (source / found.line("rev-parse", "--git-path", it) for it in ("objects", "shallow"))
    inside = found.line("rev-parse", "--show-prefix")
    object_format = found.line("rev-parse", "--show-object-format")
    head = found.line("rev-parse", "--verify", "--quiet", "HEAD")
    recording, within = Recording("git", str(source)), ["--", inside] if inside else []

    with TemporaryDirectory() as scratch:
        own = Path(scratch)
        _Git(source, own).output("init", "--bare", "--template=", f"--object-format={object_format}")
        git = _Git(source, own, GIT_DIR=scratch, GIT_OBJECT_DIRECTORY=str(objects.absolute()))
        if shallow.is_file():
            (own / "shallow").write_bytes(shallow.read_bytes())
            recording.remarks["The clone is shallow, so its oldest commit delivers all that was there"] = 0
        if not (count := git.output("ls-tree", "-r", "-t", "-z", head, *within).count(b"\0")) and inside:
            raise NoRepository(f"Git tracks no file in {source}.")
        recording.check_size(count)
        skipped = f"--skip={min(last or MAX_COMMITS, MAX_COMMITS)}"
        if oldest := git.line("rev-list", "--first-parent", "--max-count=1", skipped, head):
            if not last or last > MAX_COMMITS:
                raise InputError(
                    f"{source} has over {MAX_COMMITS:,} commits, which is the limit. Give --last N."
                )
            (own / "shallow").write_text(f"{oldest}\n")
        renames = ["-B", "-M", "-C", f"-l{RENAME_LIMIT}"]
        if any(objects.glob("pack/*.promisor")):
            renames = ["--no-renames"]  # Comparing needs contents. `Commits` still pairs equal ones.
            recording.remarks["The clone is partial, so a rename with an edit is a delete and an add"] = 0

        commits = Commits(recording)
        shape = ["--raw", "--root", "--no-abbrev", "-z", "--format=%p:%s", f"--relative={inside}"]
        with git.stream("log", "--first-parent", "-m", "--reverse", *shape, *renames, head, *within) as log:
            for subject, merge, differences in _commits(_fields(log)):
                commits.add(subject, merge, differences)
        if "rename detection was skipped" in git.warnings:
            recording.remarks["Some commits are too large for git to find their renames with an edit"] = 0
        if contents:
            recording.contents = _contents(git, commits.blobs, source)
    return recording


def _fields(output: IO[bytes]) -> Iterator[str]:
    rest = b""
    while block := output.read(1 << 16):
        *whole, rest = (rest + block).split(b"\0")
        yield from (field.decode("utf-8", "surrogateescape") for field in whole)


def _commits(fields: Iterator[str]) -> Iterator[tuple[str, bool, list[Difference]]]:
    """Paths are taken by their place after a record, so none can pass for a record or a commit."""
    commit: tuple[str, bool, list[Difference]] | None = None
    for field in fields:
        if commit and field.startswith("\n:" if not commit[2] else ":"):
            _, mode, _, blob, status = field.split()
            source = next(fields, "")
            target = next(fields, "") if status[0] in "RC" else source
            commit[2].append(Difference(status[0], source, target, mode, blob))
            continue
        if commit:
            yield commit
        parents, _, subject = field.partition(":")
        commit = subject, " " in parents, []
    if commit:
        yield commit


def _contents(git: _Git, blobs: dict[str, str], source: Path) -> dict[str, bytes]:
    wanted = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    sizes = [line.split()[-1] for line in git.output("cat-file", "--batch-check", given=wanted).splitlines()]
    if b"missing" in sizes:
        raise InputError(f"{source} lacks the contents of some files. Leave out --contents.")
    if sum(map(int, sizes)) > MAX_CONTENT_BYTES or max(map(int, sizes), default=0) > MAX_FILE_BYTES:
        raise InputError(
            f"The files of {source} are over the limit of {MAX_FILE_BYTES:,} bytes each, or of "
            f"{MAX_CONTENT_BYTES:,} in all. Leave out --contents."
        )
    with git.stream("cat-file", "--batch", given=wanted) as output:
        return {path: output.read(int(output.readline().split()[-1]) + 1)[:-1] for path in blobs}
