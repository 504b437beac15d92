"""A grid: lists of values for the dials of an episode, and the cells that they make."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Field, JsonValue, field_validator

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.record import Record
from rulekeep.tasks.spec import (
    MAX_COMPLEXITY,
    MAX_DEPTH,
    MAX_EDITS,
    MAX_LENGTH,
    Condition,
    Distractor,
    Revision,
    Source,
    Spec,
    Task,
)

DEFAULT_LENGTH = 32_000
DEFAULT_DEPTH = 5
DEFAULT_EDITS = 3
MAX_SAMPLES = 1_000_000
MAX_CELLS = 10_000

_FORMS = {"files": "files", "shell": "shell", "none": "text"}


def parse_count(value: object) -> object:
    """`32k` is 32,000 and `1.5M` is 1,500,000."""
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number.")
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([kmb]?)", value.strip().lower().replace("_", ""))
    if not match or re.fullmatch(r"0\d\d", value):
        raise InputError(f"{value!r} is not a count. Write it like 8000, 32k or 1M, with no comma.")
    return round(float(match[1]) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]])


def listed(value: object) -> object:
    """One value, a list, or text with commas, as a list."""
    if isinstance(value, str):
        value = [piece.strip() for piece in value.split(",") if piece.strip()]
    if not isinstance(value, list | tuple | range):
        return [value]
    if not value:
        raise InputError("The list is empty, so it selects nothing. Give a value, or leave it out.")
    return list(value)


def one_of(what: str, choices: Any) -> Callable[[object], object]:
    def check(value: object) -> object:
        word = str(value).strip().lower().replace("_", "-")
        if word not in get_args(choices):
            raise unknown(what, str(value), get_args(choices))
        return word

    return check


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _mix(value: object) -> object:
    """`prose`, `chores,prose` or `chores=1,prose=3` as kind -> share."""
    if isinstance(value, str):
        pairs = (piece.partition("=") for piece in re.split("[,+]", value))
        value = {kind: share or 1 for kind, _, share in pairs}
    if not isinstance(value, Mapping):
        return value
    return {one_of("distractor kind", Distractor)(kind): share for kind, share in value.items()}


Count: TypeAlias = Annotated[int, BeforeValidator(parse_count), Field(ge=1)]
Samples: TypeAlias = Annotated[Count, Field(le=MAX_SAMPLES)]
Name: TypeAlias = Annotated[str, BeforeValidator(_lower)]
Cue: TypeAlias = Literal["name", "latent"]
Tools: TypeAlias = Literal["files", "shell", "none"]
Mode: TypeAlias = Literal["chat", "logprob"]


class Grid(Record):
    """Every combination of its lists is a cell. An empty list leaves a dial at its default."""

    domain: list[Name] = []
    task: list[Annotated[Task, BeforeValidator(one_of("task", Task))]] = []
    condition: list[Annotated[Condition, BeforeValidator(one_of("condition", Condition))]] = []
    length: list[Annotated[Count, Field(le=MAX_LENGTH)]] = []
    depth: list[Annotated[Count, Field(le=MAX_DEPTH)]] = []
    edits: list[Annotated[Count, Field(le=MAX_EDITS)]] = []
    complexity: list[Annotated[Count, Field(le=MAX_COMPLEXITY)]] = []
    family: list[str] = []
    """`a+b` is one cell that draws from both."""
    theme: list[Name] = []
    revision: list[Annotated[Revision, BeforeValidator(one_of("kind of revision", Revision))]] = []
    position: list[Annotated[float, Field(ge=0, le=1)]] = []
    cue: list[Annotated[Cue, BeforeValidator(one_of("cue", Cue))]] = []
    tools: list[Annotated[Tools, BeforeValidator(one_of("kind of tools", Tools))]] = []
    mode: list[Annotated[Mode, BeforeValidator(one_of("mode", Mode))]] = []
    distractors: list[Annotated[dict[Distractor, float], BeforeValidator(_mix)]] = []
    options: dict[str, list[JsonValue]] = {}
    """A domain's own dials."""
    tokenizer: str | None = None
    haystack: str | None = None
    needles: str | None = None
    samples: Samples | None = None

    @field_validator(
        *("domain", "task", "condition", "length", "depth", "edits", "complexity", "family"),
        *("theme", "revision", "position", "cue", "tools", "mode"),
        mode="before",
    )
    @classmethod
    def _lists(cls, value: object) -> object:
        return listed(value)

    @field_validator("distractors", mode="before")
    @classmethod
    def _mixes(cls, value: object) -> object:
        return [value] if isinstance(value, str) else listed(value)

    @field_validator("options", mode="before")
    @classmethod
    def _option_lists(cls, value: object) -> object:
        return {key: listed(one) for key, one in value.items()} if isinstance(value, Mapping) else value

    def specs(self, source: Callable[[str, str], Source]) -> Iterator[Spec]:
        """The cells as asked, before a domain resolves them. `source` hashes a haystack or needle set."""
        shared: dict[str, Any] = {"tokenizer": self.tokenizer} if self.tokenizer else {}
        for dial in ("haystack", "needles"):
            if path := getattr(self, dial):
                shared[dial] = source(dial, path)
        axes = self._axes()
        if (size := math.prod(map(len, axes))) > MAX_CELLS:
            raise InputError(f"The grid has {size:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
        for parts in product(*axes):
            dials = {dial: value for part in parts for dial, value in part.items()}
            options = {dial[1:]: dials.pop(dial) for dial in list(dials) if dial.startswith(".")}
            yield Spec(**dials, **shared, options=options)

    def _axes(self) -> list[list[dict[str, Any]]]:
        def axis(dial: str, values: list[Any]) -> list[dict[str, Any]]:
            return [{dial: value} for value in values] or [{}]

        plain = ("complexity", "theme", "revision", "position", "cue", "distractors")
        return [
            axis("domain", self.domain),
            self._tasks(),
            axis("condition", self.condition),
            axis("families", [[name.strip() for name in names.split("+")] for names in self.family]),
            *(axis(dial, getattr(self, dial)) for dial in plain),
            axis("form", self._forms()),
            *(axis(f".{name}", values) for name, values in self.options.items()),
            axis("length", self.length or [DEFAULT_LENGTH]),
        ]

    def _tasks(self) -> list[dict[str, Any]]:
        by_task: dict[str, list[dict[str, Any]]] = {
            "retention": [{}],
            "composition": [{"depth": depth} for depth in self.depth or [DEFAULT_DEPTH]],
            "revision": [{"edits": edits} for edits in self.edits or [DEFAULT_EDITS]],
        }
        implied = ["composition"] * bool(self.depth) + ["revision"] * bool(self.edits or self.revision)
        tasks = self.task or implied or ["retention"]
        return [{"task": task, **dials} for task in tasks for dials in by_task[task]]

    def _forms(self) -> list[str | None]:
        if self.mode == ["logprob"] and set(self.tools) - {"none"}:
            raise InputError("--mode logprob scores fixed options, and uses no tools. Leave out --tools.")
        chat: list[str | None] = [_FORMS[tools] for tools in self.tools] or [None]
        return [
            form for mode in self.mode or ["chat"] for form in (chat if mode == "chat" else ["completion"])
        ]
