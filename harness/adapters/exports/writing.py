"""What the formats share: a whole export or none, and a reason for all that is left out."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from rulekeep.adapters.checkout import FINDER_FILE
from rulekeep.sandbox.errors import InputError
from rulekeep.store.writer import replacing

T = TypeVar("T")


class Inexpressible(Exception):
    """The format has no way to hold this one. The message says why."""


class Written(NamedTuple):
    number: int
    left_out: dict[str, list[str]]
    """Reason -> names."""


def write_each(items: Iterable[tuple[str, T]], write: Callable[[int, T], object]) -> Written:
    """`write` is given a number from 1. If it refuses an item, it must have written nothing of it."""
    number, left_out = 0, defaultdict(list)
    for name, item in items:
        try:
            write(number + 1, item)
            number += 1
        except Inexpressible as reason:
            left_out[str(reason)].append(name)
    if not number:
        reasons = [f"\n  {', '.join(names)}: {reason}" for reason, names in left_out.items()]
        raise InputError("There is nothing to export." + "".join(reasons))
    return Written(number, dict(left_out))


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A draft that becomes `out` once it is whole."""
    if os.path.lexists(out) and not (out.is_dir() and {*os.listdir(out)} <= {FINDER_FILE}):
        raise InputError(f"{out} holds other work, so it is kept. Give --out a new or empty folder.")
    # An empty folder stays where it is: it may be a mount, or someone's working directory.
    existed = out.exists()
    draft = (out if existed else out.parent) / f".{out.name}.{os.getpid()}.tmp"
    try:
        with _naming_the_cause(out):
            draft.mkdir(parents=True)
            yield draft
            for made in [*draft.iterdir()] if existed else [draft]:
                made.rename(out / made.name if existed else out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def new_file(out: Path) -> Iterator[Callable[[bytes], object]]:
    if os.path.lexists(out):
        raise InputError(f"{out} exists, so it is kept. Give --out a new file.")
    with _naming_the_cause(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            yield file.write


@contextmanager
def _naming_the_cause(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error
