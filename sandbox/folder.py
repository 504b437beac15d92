"""A real folder on this machine, seen as a workspace."""

from pathlib import Path

from rulekeep.sandbox.disk import RealDisk
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.snapshot import MAX_LISTED, TooManyEntries, snapshot
from rulekeep.sandbox.tree import Listing


def snapshot_folder(folder: Path) -> Listing:
    """Every path in `folder`, as a backend would list it. Changes nothing, and follows no link."""
    if folder.is_symlink():
        raise InputError(f"{folder} is a link, and links are not followed. Name the folder itself.")
    try:
        return snapshot(RealDisk(str(folder)))
    except TooManyEntries:
        raise InputError(
            f"{folder} holds more than {MAX_LISTED:,} files and folders. Is it the right folder?"
        ) from None
    except OSError as error:
        fix = f"Allow it: chmod -R u+rX {folder}" if isinstance(error, PermissionError) else "Check the path."
        raise InputError(f"Cannot read {error.filename or folder}: {error.strerror}. {fix}") from error
