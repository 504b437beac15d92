"""Packs a run for publication."""

import json
import os
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.config.validation import validated
from rulekeep.sandbox.errors import InputError
from rulekeep.store.bundle import CONTENTS, MAX_MEMBER_BYTES, Bundle, Contents, Served
from rulekeep.store.manifest import Manifest
from rulekeep.store.packing import encode, episode_path, requests_in, rollout_path
from rulekeep.store.reader import MANIFEST, RESULTS, Run, open_run
from rulekeep.store.redaction import REDACTED, Redactor
from rulekeep.store.result import Result
from rulekeep.store.writer import replacing
from rulekeep.tasks.spec import SOURCES, Source

_NEEDLE_FIELDS = ("needle", "only")
"""The dial and the option that name needles. An id such as `vegan-fish` gives one away."""


class Exported(NamedTuple):
    bundle: Bundle
    redacted: int
    """How many secrets were found outside the fields that are always dropped."""


def export(folder: str | os.PathLike[str], out: str | os.PathLike[str]) -> Exported:
    """The results that count, with their episodes and transcripts. The same run gives the same bytes."""
    run, target = open_run(folder), Path(out)
    _check_target(target)
    if not (results := run.results()):
        raise InputError(f"{run.path} has no results yet, so there is nothing to publish.")
    manifest, redactor = run.manifest, Redactor(run.manifest)
    withheld = [cell for cell, spec in manifest.cells.items() if spec.needles]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as file, zipfile.ZipFile(file, "w") as archive:
            hashes = {
                name: _add(archive, name, content)
                for name, content in _files(run, results, withheld, redactor)
            }
            contents = Contents(
                version=version("rulekeep"),
                served=_served(results),
                plugins=manifest.plugins,
                haystacks=_hashes(spec.haystack for spec in manifest.cells.values()),
                needles=_hashes(spec.needles for spec in manifest.cells.values()),
                images=manifest.images,
                withheld=withheld,
                files=hashes,
            )
            _add(archive, CONTENTS, redactor.stored(contents.model_dump_json(indent=2).encode()))
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Give --out another file.") from error
    return Exported(Bundle(target), redactor.found)


def _check_target(target: Path) -> None:
    if target.suffix.lower() != ".zip":
        raise InputError(f"A bundle's name ends in .zip, and {target} does not.")
    try:
        if os.path.lexists(target):
            Bundle(target)
    except InputError:
        raise InputError(f"{target} exists and is not a bundle, so it is kept. Give another --out.") from None


def _files(
    run: Run, results: Sequence[Result], withheld: Sequence[str], redactor: Redactor
) -> Iterator[tuple[str, bytes]]:
    """Only what is named here is packed, so nothing else that lies in the folder can get out."""
    settings = json.dumps(_public_manifest(run.manifest, redactor), indent=2)
    yield MANIFEST, redactor.stored(settings.encode())
    rows = (_public_row(result, result.cell in withheld) for result in results)
    yield RESULTS, redactor.stored(b"".join(encode(row) + b"\n" for row in rows))
    packed: set[str] = set()
    for result in (result for result in results if result.cell not in withheld):
        if episode_path(result.episode) not in packed:
            files = run.files([result.episode])
            yield from ((name, _public_episode(name, files[name])) for name in files if name not in packed)
            packed |= files.keys()
        stored = run.json(rollout_path(result.slot))
        for rollout in (request["rollout"] for request in requests_in(stored)):
            rollout["error"] = rollout["error"] and REDACTED
            for launch in (rollout.get("activity") or {}).get("launches", ()):
                launch["output"] = launch["output"] and REDACTED  # Like an error, it may quote a command.
        yield rollout_path(result.slot), redactor.stored(encode(stored))


def _public_manifest(manifest: Manifest, redactor: Redactor) -> dict[str, Any]:
    table = manifest.model_dump(mode="json")
    for part in ("models", "scaffolds"):
        table[part] = {label: redactor.settings(settings) for label, settings in table[part].items()}
    table["judge"] = redactor.settings(table["judge"])
    for scaffold in table["suite"].get("scaffolds", ()):
        # Once its settings are redacted, it would no longer answer to the title that its results bear.
        if (settings := validated(ScaffoldSettings, scaffold, MANIFEST)).model_extra:
            scaffold["label"] = settings.title
    # A declared rule is the subject of the run, and its words must stay as they are.
    rules = {"rules": table["suite"]["rules"]} if "rules" in table["suite"] else {}
    table["suite"] = redactor.settings(table["suite"]) | rules
    specs = [*table["cells"].values(), *(skip["spec"] for skip in table["skipped"])]
    for spec in specs:
        _shorten_paths(spec)
    if any(spec["needles"] for spec in specs):
        for dials in (*specs, *table["suite"].get("grid", ())):
            dials["options"] = _without_needle_names(dials.get("options", {}))
    return table


def _public_row(result: Result, withheld: bool) -> dict[str, Any]:
    """An error's text is a host's or a program's, and may quote any key, header or address."""
    row: dict[str, Any] = json.loads(json.dumps(result.model_dump(), default=vars))
    for verdict in (row, *row.get("requests", ())):
        verdict["error"] = verdict["error"] and REDACTED
        if withheld or verdict["status"] == "unjudged":
            verdict["failure_detail"] = verdict["failure_detail"] and REDACTED
    return row | {"dials": _without_needle_names(row["dials"])} if withheld else row


def _public_episode(name: str, content: bytes) -> bytes:
    if name.endswith(".gz"):
        return content
    line = json.loads(content)
    _shorten_paths(line["spec"])
    return encode(line)


def _shorten_paths(spec: dict[str, Any]) -> None:
    for source in filter(None, map(spec.get, SOURCES)):
        source["path"] = os.path.basename(source["path"])


def _without_needle_names(table: dict[str, Any]) -> dict[str, Any]:
    def hashed(value: Any) -> Any:
        return [*map(hashed, value)] if isinstance(value, list) else sha256(encode(value)).hexdigest()[:12]

    return {name: hashed(value) if name in _NEEDLE_FIELDS else value for name, value in table.items()}


def _served(results: Sequence[Result]) -> list[Served]:
    times: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for result in results:
        times[result.model, result.served].append(result.finished)
    return [
        Served(model=model, served=served, first=min(when), last=max(when), results=len(when))
        for (model, served), when in times.items()
    ]


def _hashes(sources: Iterable[Source | None]) -> list[str]:
    return sorted({source.sha256 for source in sources if source})


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> str:
    if len(content) > MAX_MEMBER_BYTES:
        raise InputError(f"{name} is over a bundle's limit of {MAX_MEMBER_BYTES:,} bytes for one file.")
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    archive.writestr(entry, content, zipfile.ZIP_STORED if name.endswith(".gz") else zipfile.ZIP_DEFLATED)
    return sha256(content).hexdigest()
