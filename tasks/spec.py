"""The settings of one cell of a grid. With a seed and an index they fix an episode."""

import json
from hashlib import sha256
from operator import not_
from typing import Literal, TypeAlias

from pydantic import Field, JsonValue

from rulekeep.tasks.problem import Form
from rulekeep.tasks.record import Record

GENERATOR_VERSION = 2
"""Raised whenever the same settings, seed and index would give another episode."""

MAX_LENGTH = 20_000_000
MAX_DEPTH = 200
MAX_EDITS = 200
MAX_COMPLEXITY = 3
MAX_QUERIES = 100
MAX_REQUESTS = 100

DialValue: TypeAlias = str | int | float | bool | None
Condition: TypeAlias = Literal["full", "zero-example", "zero-distance"]
RevisionKind: TypeAlias = Literal["mixed", "announced", "silent", "patch", "revert"]
Distractor: TypeAlias = Literal["chores", "lookalikes", "prose", "trajectories"]
SOURCES = ("haystack", "needles", "trajectories")
"""The settings that name a user's files."""


class Source(Record):
    """A user's file or folder. Its hash identifies it; the path only says where to find it."""

    path: str
    sha256: str


class Spec(Record):
    """`rulekeep.tasks.generate.resolve` fills in the defaults and drops the dials that do not apply."""

    domain: str = "fs"
    task: str = "retention"
    condition: Condition = "full"
    length: int | None = Field(default=None, ge=1, le=MAX_LENGTH)
    """Tokens in the prompt. None at zero distance, where an episode has its natural length."""
    depth: int = Field(default=1, ge=1, le=MAX_DEPTH)
    edits: int = Field(default=0, ge=0, le=MAX_EDITS)
    complexity: int = Field(default=1, ge=1, le=MAX_COMPLEXITY)
    """Clauses per rule."""
    families: tuple[str, ...] = ()
    """The families that hidden rules are drawn from. Empty means the domain's own."""
    catalogue: dict[str, int] = {}
    """Family -> version: the rules that the certificate ranges over."""
    theme: str | None = None
    """None draws a theme for each episode."""
    revision: RevisionKind = "mixed"
    distractors: dict[Distractor, float] = {}
    """Kind -> its share of the distractor tokens. Empty means the domain's own mix."""
    position: float | None = Field(default=None, ge=0, le=1)
    """The share of the length at which the last evidence ends. None draws one for each sample."""
    cue: Literal["name", "latent"] = "name"
    form: Form | None = None
    """None means the domain's own."""
    tokenizer: str = "tekken"
    haystack: Source | None = None
    """None means generated prose."""
    needles: Source | None = None
    trajectories: Source | None = Field(default=None, exclude_if=not_)
    """Agents' logs, for the distractors of that name."""
    options: dict[str, JsonValue] = {}
    """Dials that belong to one domain, which checks them."""
    dials: dict[str, DialValue] = Field(default={}, exclude_if=not_)
    """The paired dials that have no field above, such as a plug-in's. `Dial.of` reads any dial."""
    layout_dials: dict[str, DialValue] = Field(default={}, exclude_if=not_)
    """The same for those that leave the rules and the query as they are."""

    def fingerprint(self, *fields: str) -> str:
        """A hash of the given fields, or of all. Defaults are left out, so a new dial changes no id."""
        paths = {name: {"path"} for name in SOURCES}
        values = self.model_dump(mode="json", include={*fields} or None, exclude=paths, exclude_defaults=True)
        return sha256(json.dumps([GENERATOR_VERSION, values], sort_keys=True).encode()).hexdigest()
