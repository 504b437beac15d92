"""The private half of an episode. Nothing under `agents/` may import it."""

from typing import Literal, TypeAlias

from rulekeep.tasks.record import Record

FoilKind: TypeAlias = Literal["no_action", "stale_rule", "skipped_stage", "other_procedure", "copied_example"]


class Foil(Record):
    """What one particular mistake leads to."""

    kind: FoilKind
    which: str = ""
    """The version or stage, counted from 1, or the other procedure's name."""
    answer: str
    """The wrong answer; with a workspace, `digest(files_under(tree, batch))` of the wrong tree."""


class Option(Record):
    """One continuation in the `completion` form."""

    text: str
    group: Literal["typed", "balanced"]
    kind: str
    """`correct`, or the failure that choosing it points to. Each group holds one `correct` option."""


class Evidence(Record):
    """One showing of a hidden rule, in the order of the stages or versions."""

    name: str
    family: str
    rule: str
    """The rule in words."""
    change: Literal["first", "announced", "silent", "patch", "revert"] = "first"
    messages: tuple[int, int] | None = None
    tokens: tuple[int, int] | None = None
    """Where the showing starts and ends in the prompt. None in the zero-example control."""


class Certificate(Record):
    """What the builder established about one episode. `rulekeep audit` derives it again."""

    relative_to: str
    """What the proof ranges over: the catalogue, or the association table."""
    determined: bool
    """Every rule that fits the examples gives this answer. False in the zero-example control."""
    examples: int = 0
    rules_fitting: int = 0
    """How many rules fit the examples, summed over the stages."""
    novel: bool = True
    stages_that_count: int = 0
    revisions_that_count: int = 0
    rivals: int = 0
    """How many other procedures or needles the prompt shows."""
    gap: float | None = None
    """The share of the length that lies after the last evidence."""


class Key(Record):
    certificate: Certificate
    evidence: tuple[Evidence, ...] = ()
    foils: tuple[Foil, ...] = ()
    batch: str | None = None
    """The folder that the final request is about."""
    goal_tree: dict[str, str | None] | None = None
    answer: str | None = None
    accepted: tuple[str, ...] = ()
    """Further answers that are as right as `answer`."""
    answer_kind: Literal["number", "string", "set", "paths", "name"] = "string"
    options: tuple[Option, ...] = ()
    needle: str | None = None
    question: str | None = None
    metric: Literal["contains", "lastline_contains"] = "contains"
    """What decides a latent episode that has no rivals. With rivals, it must also name none of them."""
