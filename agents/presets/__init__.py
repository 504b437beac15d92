"""Agents that run with one flag. A preset is a TOML file of settings for the `command` scaffold."""

import tomllib
from pathlib import Path
from typing import Any

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.text.textfile import read_text

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
MAX_PRESET_BYTES = 200_000


def is_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def read_preset(name: str) -> dict[str, Any]:
    """The settings of one of ours, by name, or those in a user's file."""
    if not is_file(name) and name.lower() not in PRESETS:
        raise unknown("preset", name, PRESETS)
    path = Path(name).expanduser() if is_file(name) else PRESETS[name.lower()]
    try:
        table = tomllib.loads(read_text(path, MAX_PRESET_BYTES).replace("\N{NO-BREAK SPACE}", " "))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    settings = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if "command" not in settings or "name" in settings:
        raise InputError(
            f"{path} is not a preset. One has a `command`, and a `label` in the place of a `name`."
        )
    return settings | {"preset": name if is_file(name) else name.lower()}
