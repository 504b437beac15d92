"""What a scaffold is, and how a user names one and its settings."""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import Annotated, Any, Protocol, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from rulekeep.agents.secret_names import SECRET_NAME
from rulekeep.agents.session import Session
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.record import Record

DEFAULT_BUDGET = 16_000


class Scaffold(Protocol):
    """Decides what the model sees, and runs the loop.

    One instance serves many episodes at once, so it holds settings and no state. A class that sets
    `needs_language_model = True` is not paired with a `builtin/` program that cannot write its memory.
    """

    def run(self, session: Session) -> None: ...


ScaffoldFactory: TypeAlias = Callable[..., Scaffold]
"""Usually the class. It is called with the user's settings as keyword arguments."""


Budget: TypeAlias = Annotated[int, BeforeValidator(parse_count), Field(ge=500)]
"""The most tokens in any one prompt: 16000 or "16k"."""


class ScaffoldSettings(Record):
    """A table in a suite, or text such as `window`, `window:4k` or `retrieval:8k:lookups=20`.

    Fields beyond these three are the scaffold's own, and it checks them.
    """

    model_config = ConfigDict(extra="allow")

    name: str
    label: str | None = None
    budget: Budget | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        name, *settings = (piece.strip() for piece in value.split(":"))
        pairs = (setting.split("=", 1) if "=" in setting else ("budget", setting) for setting in settings)
        name = name if name.lower().endswith(".toml") else name.lower()  # A preset's file.
        return {"name": name} | {key: text if key == "label" else _value(text) for key, text in pairs}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments for the scaffold's class."""
        own = dict(sorted((self.model_extra or {}).items()))
        return {"budget": self.budget, **own} if self.budget else own

    @property
    def title(self) -> str:
        """The scaffold's name in results: its label, or else its name with every setting that was given."""
        pieces = [self.name]
        for key, value in self.options.items():
            if key == "budget":
                pieces.append(str(value) if value % 1000 else f"{value // 1000}k")
            else:
                pieces.append(f"{key}={_shown(key, value)}")
        return self.label or ":".join(pieces)


def _shown(key: str, value: object) -> str:
    """A title is in every row and page, so a setting that may hold a secret or an address is hashed."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    private = key == "command" or SECRET_NAME.search(key) or isinstance(value, dict) or "://" in text
    return sha256(ascii(text).encode()).hexdigest()[:8] if private else text


def _value(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text
