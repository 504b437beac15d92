"""`rulekeep run BUNDLE`: the suite that repeats a published run."""

import os
from collections.abc import Mapping
from typing import Any

from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.config.suite import Suite
from rulekeep.config.validation import validated
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import open_run
from rulekeep.store.redaction import REDACTED

_CARRIED = ("trials", "max_turns", "decoding", "scaffolds", "sandbox")
"""A bundle is a stranger's file. It never chooses code to load, an image to pull, or who is sent a key."""


def suite_to_repeat(
    path: str | os.PathLike[str], settings: Mapping[str, Any]
) -> tuple[Suite, tuple[str, ...]]:
    """The suite, and what the user should know of the ways in which it departs from the original."""
    manifest = open_run(path).manifest
    if all(spec.needles for spec in manifest.cells.values()):
        raise InputError(f"{path} leaves out its needles. Get them from its author, and use --needles.")
    # An outside agent's run has blocks, and no suite.
    table: dict[str, Any] = {
        name: min((getattr(block, name) for block in manifest.blocks), default=1)
        for name in ("queries", "trials")
    }
    table |= {name: manifest.suite[name] for name in _CARRIED if name in manifest.suite}
    if isinstance(limits := manifest.suite.get("container"), dict):
        table["container"] = {name: value for name, value in limits.items() if name != "image"}
    suite = validated(Suite, table | {"name": manifest.name, "episodes": os.path.abspath(path)}, str(path))
    suite = suite.model_copy(update={"scaffolds": [*map(_without_image, suite.scaffolds)]})
    programs = [one.title for one in suite.scaffolds if one.name.lower() == "command"]
    if programs and not settings.keys() & {"scaffold", "agent_command"}:
        raise InputError(
            f"{path} runs an agent program of its author's. Read its run.json, then name the scaffolds that "
            f"you want, such as --scaffold {programs[0]}."
        )
    notes = []
    if withheld := sum(bool(spec.needles) for spec in manifest.cells.values()):
        notes.append(f"Skipping {withheld} of the bundle's cells, whose needles it leaves out.")
    if manifest.judge and "judge_model" not in settings:
        notes.append(f"The bundle's judge was {manifest.judge.get('name')}. Add --judge-model to use one.")
    if manifest.images and "image" not in settings:
        images = ", ".join(f"{name} ({digest})" for name, digest in manifest.images.items())
        notes.append(f"The bundle ran in {images}. Add --image to use another than the default.")
    return suite, tuple(notes)


def refuse_redacted(path: str | os.PathLike[str], suite: Suite) -> None:
    """For the suite with the user's flags laid over it, since they may replace what is missing."""
    for scaffold in suite.scaffolds:
        for name, value in scaffold.options.items():
            if REDACTED in str(value):
                fix = "Add --agent-command 'TEXT'" if name == "command" else "Name another with --scaffold"
                raise InputError(
                    f"The scaffold {scaffold.title} in {path} cannot run as it is: its setting {name!r} "
                    f"holds {REDACTED} in place of a secret or an address. {fix}."
                )


def _without_image(scaffold: ScaffoldSettings) -> ScaffoldSettings:
    return ScaffoldSettings.model_validate(scaffold.model_dump(exclude_unset=True, exclude={"image"}))
