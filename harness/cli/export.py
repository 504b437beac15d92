"""`rulekeep export`."""

import hashlib
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from rulekeep.adapters.exports.harbor import write_harbor
from rulekeep.adapters.exports.rollouts import write_atif, write_sft
from rulekeep.adapters.exports.writing import Written
from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag, switch
from rulekeep.environment import REWARDS
from rulekeep.report.words import counted
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.store.episode_files import read_episodes
from rulekeep.store.export import export
from rulekeep.store.reader import MANIFEST, RESULTS, open_run
from rulekeep.tasks.dials import one_of
from rulekeep.tasks.imported.dials import is_imported

_ENDINGS = {"bundle": ".zip", "harbor": "-harbor", "atif": "-atif", "sft": "-sft.jsonl"}
"""Format -> what follows the run's name in the default --out."""


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[
        Path | None, flag("PATH", "By default beside the run, and named after it.", "--out")
    ] = None,
    format: Annotated[str, flag("NAME", "See above. Default bundle.", values=[*_ENDINGS])] = "bundle",
    image: Annotated[Text, flag("NAME", "For harbor: the base image, with bash and Python 3.11.")] = None,
    reward: Annotated[Text, flag("KIND", "For harbor: binary (the default) or graded.")] = None,
    no_trajectory: Annotated[
        bool, switch("--no-trajectory", "For harbor: the history as a file only, which any agent can take.")
    ] = False,
) -> None:
    """Pack a run for publication, or write it for another tool. Secrets and your own needles stay out.

    \b
    bundle  One zip. `rulekeep run BUNDLE --model ...` repeats it, and `rulekeep replay BUNDLE` checks it.
    harbor  A folder with a Harbor task for each episode. RUN may be a file from `rulekeep generate`.
    atif    A folder with an ATIF trajectory for each attempt.
    sft     A JSON Lines file with a chat for each attempt that passed.
    """
    format = str(one_of("format", [*_ENDINGS])(format))
    if format != "harbor" and (image or reward or no_trajectory):
        raise InputError("--image, --reward and --no-trajectory are for --format harbor.")
    of_episodes = format == "harbor" and run.is_file() and run.name not in (MANIFEST, RESULTS)
    source = run if of_episodes else open_run(run).path
    stem = source.resolve().with_suffix("") if of_episodes else source.resolve()
    out = out or Path(f"{stem}{_ENDINGS[format]}")
    if format == "bundle":
        _bundle(run, out)
    elif format == "harbor":
        graded = one_of("reward", REWARDS)(reward or "binary") == "graded"
        image = image or ContainerSettings().image
        _say(write_harbor(read_episodes(source), out, image, graded, not no_trajectory), "task", out)
        print(printable(f"Check them with: harbor run --path {quote(str(out))} --agent oracle"))
    else:
        write, noun = (write_atif, "rollout") if format == "atif" else (write_sft, "passing chat")
        _say(write(open_run(run), out), noun, out)


def _say(written: Written, noun: str, out: Path) -> None:
    print(printable(f"Wrote {counted(written.number, noun)} to {out}."))
    for reason, names in written.left_out.items():
        print(printable("\n  ".join([f"Left out {len(names):,}. For each, {reason}:", *names])))


def _bundle(run: Path, out: Path) -> None:
    bundle, redacted = export(run, out)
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
    if any(spec.trajectories or is_imported(spec) for spec in bundle.manifest.cells.values()):
        print("The episodes quote your logs or your repository. Publish them only if you may publish that.")
    if redacted:
        print(f"Redacted {counted(redacted, 'secret')} in settings or transcripts.")
