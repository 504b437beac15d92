"""The private half of an episode. Nothing under `agents/` may import it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from pydantic import model_validator

from rulekeep.tasks.goals import Goal
from rulekeep.tasks.goals import Option as Option
from rulekeep.tasks.record import Record

FoilKind: TypeAlias = Literal[
    "no_action",
    "stale_rule",
    "skipped_stage",
    "kept_retracted",
    "missed_trade",
    "other_procedure",
    "copied_example",
]


class Foil(Record):
    """What one particular mistake leads to."""

    kind: FoilKind
    which: str = ""
    """The version or stage, counted from 1, or the other procedure's name."""
    answer: str
    """The wrong answer; with a workspace, `digest(files_under(tree, batch))` of the wrong tree."""


class WrongTurn(Record):
    """Where a reader of a trace ends up if it misses one operation on one file."""

    right: str
    """The file's path at the request."""
    wrong: str
    """The path that the reader takes for it."""
    operation: int
    words: str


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
    jobs: tuple[tuple[int, int], ...] | None = None
    """For scattered evidence, the messages of each of its jobs. The spans above reach over them all."""

    @property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """The runs of messages that show it."""
        return self.jobs or ((self.messages,) if self.messages else ())


class Certificate(Record):
    """What the builder established about one episode. `rulekeep audit` derives it again."""

    relative_to: str
    """What the proof ranges over: the catalogue, or the association table."""
    determined: bool
    """Every rule that fits the examples gives this answer. False in the zero-example control."""
    examples: int = 0
    rules_fitting: int = 0
    """How many rules fit the examples, summed over the stages."""
    novel: bool | None = None
    """Neither the query nor its answer is among the examples. None if the domain did not check."""
    stages_that_count: int = 0
    revisions_that_count: int = 0
    rivals: int = 0
    """How many other procedures or needles the prompt shows."""
    gap: float | None = None
    """The share of the length that lies after the last evidence."""
    depends_on: float | None = None
    """The share of the length that is in jobs on which the answer depends."""
    searches: int | None = None
    """How many searches reach those jobs, one after another, each asking for what the last one found."""
    state_tokens: int | None = None
    """How many tokens of state suffice for a reader that passes through once, not knowing the request."""


_FLAT: dict[str, Any] = {
    "batch": None,
    "goal_tree": None,
    "answer": None,
    "accepted": (),
    "answer_kind": "string",
    "options": (),
    "needle": None,
    "question": None,
    "metric": "contains",
}
"""A stored key holds the fields of its goal among its own. Those of other kinds of goal have these values."""
_STORED_AS = {"scope": "batch", "tree": "goal_tree"}


class Key(Record):
    """The flat fields of the stored form, such as `answer`, can be given and read in place of `goal`."""

    goal: Goal
    certificate: Certificate
    evidence: tuple[Evidence, ...] = ()
    foils: tuple[Foil, ...] = ()
    wrong_turns: tuple[WrongTurn, ...] | None = None

    def stored(self) -> dict[str, Any]:
        """As JSON. A field that is None is left out, so a new one changes no digest."""
        own = self.model_dump(mode="json", exclude_none=True)
        flat = _flat(own.pop("goal"))
        return own | {name: [] if value == () else value for name, value in flat.items() if value is not None}

    @model_validator(mode="before")
    @classmethod
    def _from_flat(cls, key: Any) -> Any:
        if not isinstance(key, Mapping) or "goal" in key:
            return key
        goal = {name: key[name] for name, unset in _FLAT.items() if key.get(name, []) not in (unset, [])}
        scope = goal.pop("batch", "")
        if "goal_tree" in goal:
            goal = {"kind": "tree", "tree": goal["goal_tree"], "scope": scope}
        else:
            kind = "options" if "options" in goal else "needle" if "needle" in goal else "answer"
            goal = {"kind": kind, "answer": ""} | goal
        return {name: value for name, value in key.items() if name not in _FLAT} | {"goal": goal}

    if not TYPE_CHECKING:  # Our own code asks which kind of goal it has.

        def __getattr__(self, name: str) -> Any:
            return _flat(dict(self.goal))[name] if name in _FLAT else super().__getattr__(name)

        def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
            if _FLAT.keys().isdisjoint(update or ()):
                return super().model_copy(update=update, deep=deep)
            own = dict(self)
            return self.model_validate(_flat(dict(own.pop("goal"))) | own | dict(update))


def _flat(goal: Mapping[str, Any]) -> dict[str, Any]:
    return _FLAT | {_STORED_AS.get(name, name): value for name, value in goal.items() if name != "kind"}
