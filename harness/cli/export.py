"""`rulekeep export`."""

import hashlib
from pathlib import Path
from typing import Annotated

import typer

from rulekeep.cli import printable
from rulekeep.cli.flags import flag
from rulekeep.report.words import counted
from rulekeep.store.export import export
from rulekeep.store.reader import open_run


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[Path | None, flag("FILE.zip", "Default: the folder's name, with .zip.", "--out")] = None,
) -> None:
    """Pack a run for publication, with no secrets and none of your own needles.

    `rulekeep run BUNDLE --model ...` repeats it, and `rulekeep replay BUNDLE` checks its verdicts.
    """
    bundle, redacted = export(run, out or Path(f"{open_run(run).path.resolve()}.zip"))
    contents, results, planned = bundle.contents, len(bundle.results()), sum(bundle.manifest.planned.values())
    with bundle.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    kilobytes = bundle.path.stat().st_size / 1000
    size = f"{kilobytes:.0f} kB" if kilobytes < 100 else f"{kilobytes / 1000:,.1f} MB"
    print(printable(f"Wrote {bundle.path}: {results:,} of {counted(planned, 'planned result')}, {size}."))
    print(f"SHA-256: {digest}")
    if contents.withheld:
        print(
            f"{counted(len(contents.withheld), 'cell')} used your needles: only their results are included."
        )
    if any(spec.haystack and not spec.needles for spec in bundle.manifest.cells.values()):
        print("The episodes quote your haystack. Publish them only if you may publish that text.")
    if redacted:
        print(f"Redacted {counted(redacted, 'secret')} in settings or transcripts.")
