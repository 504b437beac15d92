"""Dials: the settings that a grid varies. Flags, suite fields, ids, columns and labels follow from these."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from rulekeep.sandbox.errors import unknown
from rulekeep.tasks.counts import parse_count
from rulekeep.tasks.spec import (
    MAX_COMPLEXITY,
    MAX_DEPTH,
    MAX_EDITS,
    MAX_LENGTH,
    MAX_REQUESTS,
    Condition,
    DialValue,
    Distractor,
    RevisionKind,
    Spec,
)


@dataclass(frozen=True, eq=False)
class Dial:
    """One setting of an episode: `Dial("returns", "How often the old rule returns.", 1, maximum=9)`."""

    name: str
    """In lower case. The flag is `--NAME`, with `-` for `_`."""
    help: str
    default: DialValue = None
    """What a cell gets where the dial applies and is not given."""
    _: KW_ONLY
    choices: Sequence[str] = ()
    kind: Any = int
    """The type of one value, unless there are `choices`. An `int` may be written like 32k."""
    minimum: float = 1
    maximum: float | None = None
    paired: bool = True
    """It bears on the rules, the examples or the query. False if it only changes how they are laid out."""
    fixed_on_resume: bool = False
    """Whether a resume is refused a new value, which its tables would pool with the old."""
    axis: str = ""
    """If accuracy is to be drawn as a curve against it, the title of that axis."""
    several: bool = True
    """False if a grid takes only one value."""

    def of(self, spec: Spec) -> Any:
        """Its value in a cell."""
        if self.name in Spec.model_fields:
            return getattr(spec, self.name)
        return getattr(spec, self.table).get(self.name, self.default)

    def set(self, spec: Spec, value: Any) -> Spec:
        if self.name in Spec.model_fields:
            return spec.model_copy(update={self.name: value})
        return spec.model_copy(update={self.table: getattr(spec, self.table) | {self.name: value}})

    @property
    def table(self) -> str:
        """The field of `Spec` that holds it, if it has none of its own."""
        return "dials" if self.paired else "layout_dials"

    @property
    def annotation(self) -> Any:
        """What pydantic checks one value against."""
        if self.choices:
            return Annotated[str, BeforeValidator(one_of(self.name, self.choices))]
        limits = Field(ge=self.minimum, le=self.maximum)
        if self.kind is int:
            return Annotated[int, BeforeValidator(parse_count), limits]
        return Annotated[float, limits] if self.kind is float else self.kind

    @property
    def explained(self) -> str:
        """The help, with the values that it takes."""
        if self.choices:
            words = (f"{word} (the default)" if word == self.default else word for word in self.choices)
            return f"{self.help} One of: {', '.join(words)}."
        limits = "" if self.maximum is None else f" From {self.minimum:,} to {self.maximum:,}."
        default = f"{self.default:,}" if type(self.default) is int else self.default
        return self.help + limits + ("" if default is None else f" Default {default}.")


def one_of(what: str, choices: Sequence[str]) -> Callable[[object], object]:
    def check(value: object) -> object:
        spelt = {word.lower().replace("_", "-"): word for word in choices}
        if (word := str(value).strip().lower().replace("_", "-")) not in spelt:
            raise unknown(what, str(value), choices)
        return spelt[word]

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
    return {one_of("distractor kind", get_args(Distractor))(kind): share for kind, share in value.items()}


Name = Annotated[str, BeforeValidator(_lower)]
Mix = Annotated[dict[Distractor, float], BeforeValidator(_mix)]

DEPTH = Dial("depth", "Rules in a chain, for composition.", 5, maximum=MAX_DEPTH, axis="rules in the chain")
EDITS = Dial("edits", "Changes to the rule, for revision.", 3, maximum=MAX_EDITS, axis="edits to the rule")
REVISION = Dial(
    "revision", "How a rule is revised.", "mixed", choices=get_args(RevisionKind), fixed_on_resume=True
)
SPLIT = Dial("split", "Show only one half of the rules. By default, any rule.", choices=("train", "test"))
HOLD_OUT = Dial(
    "hold_out",
    "With --split: these whole families, a+b, are the test side.",
    kind=Name,
    several=False,
    fixed_on_resume=True,
)

_PROMPT: dict[str, Any] = {"paired": False, "fixed_on_resume": True}
EVIDENCE = Dial(
    "evidence",
    "How a rule is shown: in one job, or an input or two at a time among procedures that trade names.",
    "block",
    choices=("block", "scattered"),
)
PROCEDURES = Dial(
    "procedures",
    "How many procedures are at work in scattered evidence. By default 8, or more for a long chain.",
    minimum=6,
    maximum=2 * (MAX_DEPTH + 1),
    paired=False,
    axis="procedures at work",
)
REQUESTS = Dial(
    "requests",
    "Scored requests in one conversation, with history between them.",
    1,
    maximum=MAX_REQUESTS,
    axis="requests in the conversation",
)
FEEDBACK = Dial(
    "feedback",
    "With --requests: what the agent is told after each.",
    "none",
    choices=("none", "verdict", "correction"),
    paired=False,
)
DIALS = (
    Dial("domain", "fs, numeric, string, set or latent.", "fs", kind=Name),
    Dial("task", "The capability to test. `rulekeep list tasks` names them.", kind=Name),
    DEPTH,
    EDITS,
    Dial("condition", "What the prompt holds.", "full", choices=get_args(Condition), paired=False),
    Dial("family", "Rule families: a,b is a cell each, and a+b one mix.", kind=str),
    Dial("complexity", "Clauses in each rule.", 1, maximum=MAX_COMPLEXITY, axis="clauses per rule"),
    Dial(
        "theme", "The kind of workspace. By default drawn for each episode.", kind=Name, fixed_on_resume=True
    ),
    REVISION,
    SPLIT,
    HOLD_OUT,
    EVIDENCE,
    PROCEDURES,
    REQUESTS,
    FEEDBACK,
    Dial(
        "position",
        "Where the last evidence ends, as a share of the length. By default drawn for each sample.",
        kind=float,
        minimum=0,
        maximum=1,
        axis="where the evidence ends, as a share",
        **_PROMPT,
    ),
    Dial(
        "cue",
        "How the request names its procedure.",
        "name",
        choices=("name", "latent"),
        fixed_on_resume=True,
    ),
    Dial(
        "distractors",
        "chores, lookalikes, prose and trajectories, with any shares: chores=1,prose=3.",
        kind=Mix,
        **_PROMPT,
    ),
    Dial("mode", "logprob scores fixed options.", "chat", choices=("chat", "logprob"), **_PROMPT),
    Dial(
        "tools", "For fs: the agent's tools, by default files.", choices=("files", "shell", "none"), **_PROMPT
    ),
    Dial("length", "Prompt tokens, such as 8k,32k,1M.", 32_000, maximum=MAX_LENGTH, paired=False),
    Dial("tokenizer", "tekken, hf:REPO or tiktoken:NAME.", "tekken", kind=str, several=False, **_PROMPT),
    Dial("haystack", "Your .txt files, in place of generated prose.", kind=str, several=False, paired=False),
    Dial("trajectories", "For fs: agents' logs, as distractors.", kind=str, several=False, paired=False),
    Dial("needles", "Your needle set, in the NoLiMa format.", kind=str, several=False),
)
"""In the order in which a grid's cells vary, the slowest first. A capability may bring more."""
