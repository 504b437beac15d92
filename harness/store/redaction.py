"""What must not be published: keys, addresses, this machine's paths, and whatever may quote them."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from rulekeep.agents.models.keys import in_file
from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.agents.secret_names import SECRET_NAME, SECRET_WORDS
from rulekeep.store.manifest import Manifest
from rulekeep.tasks.text.api_keys import KEY_SHAPES

REDACTED = "[redacted]"

_KEY_SHAPES = [re.compile(shape.encode()) for shape in KEY_SHAPES]
_IN_SETTINGS = re.compile(
    rf"""(?P<kept>{SECRET_WORDS}["']?\s*[=:]\s*(?:bearer\s+)?|--[\w-]*{SECRET_WORDS}\s+|bearer\s+)"""
    r"""(?:"[^"]*"|'[^']*'|[^\s"']+)|\w+://[^\s"']+""",
    re.IGNORECASE,
)
_ADDRESSES = ("base_url", "api_key_env")
_PATHS = ("path", "haystack", "needles", "trajectories", "episodes", "plugins")
_SHORTEST_KEY = 8
_SHORTEST_SECRET = 16
"""For other variables than a model's key: a shorter value may be an everyday word."""


class Redactor:
    """It knows the secrets in this process's environment and `.env` file, and the shapes of common keys."""

    def __init__(self, manifest: Manifest) -> None:
        known = {json.dumps(value)[1:-1] for value in _secrets(manifest)}
        longest_first = sorted(known, key=len, reverse=True)
        self._secrets = [*(re.compile(re.escape(one).encode()) for one in longest_first), *_KEY_SHAPES]
        self.found = 0

    def stored(self, content: bytes) -> bytes:
        """JSON text, with every secret replaced."""
        for secret in self._secrets:
            content, count = secret.subn(REDACTED.encode(), content)
            self.found += count
        return content

    def plain(self, value: Any) -> Any:
        """Text or other JSON data, with every secret replaced."""
        return json.loads(self.stored(json.dumps(value).encode()))

    def settings(self, value: Any, name: str = "") -> Any:
        """Without addresses, secret fields and the folders of paths. Commands lose what looks like either."""
        if isinstance(value, dict):
            return {
                key: REDACTED if _is_secret(key, inner) else self.settings(inner, key)
                for key, inner in value.items()
                if key not in _ADDRESSES
            }
        if isinstance(value, list):
            return [self.settings(inner, name) for inner in value]
        if not isinstance(value, str) or name in ("name", "label"):
            return value
        if name in _PATHS:
            return os.path.basename(value)
        return _IN_SETTINGS.sub(lambda found: (found["kept"] or "") + REDACTED, value)


def _is_secret(name: str, value: object) -> bool:
    return bool(value and isinstance(value, str | dict | list) and SECRET_NAME.search(name))


def _secrets(manifest: Manifest) -> Iterator[str]:
    models = [*manifest.models.values(), manifest.judge or {}]
    keys = {
        *(model.get("api_key_env") for model in models),
        *(one.key_variable for one in PROVIDERS.values()),
    }
    for name, value in (*os.environ.items(), *in_file().items()):
        shortest = _SHORTEST_KEY if name in keys else _SHORTEST_SECRET
        if (name in keys or SECRET_NAME.search(name)) and len(value.strip()) >= shortest:
            yield value.strip()
    yield from (model["base_url"] for model in models if model.get("base_url"))
