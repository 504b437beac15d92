"""What a request wants. There is one judge for each kind of goal."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from rulekeep.tasks.record import Record

AnswerKind: TypeAlias = Literal["number", "string", "set", "paths", "name"]


class TreeGoal(Record):
    """Leave the workspace like this."""

    kind: Literal["tree"] = "tree"
    tree: dict[str, str | None]
    scope: str
    """The folder that the request is about. A change outside it is collateral damage."""


class TextGoal(Record):
    """What the goals in words share."""

    answer: str
    accepted: tuple[str, ...] = ()
    """Further answers that are as right."""
    answer_kind: AnswerKind = "string"

    @property
    def answers(self) -> tuple[str, ...]:
        return self.answer, *self.accepted


class AnswerGoal(TextGoal):
    """Reply with this value."""

    kind: Literal["answer"] = "answer"
    question: str | None = None
    """What a judge model is told was asked. None means the request itself."""


class NeedleGoal(TextGoal):
    """Name the character whom one sentence of the history ties to the question."""

    kind: Literal["needle"] = "needle"
    needle: str
    question: str = ""
    metric: Literal["contains", "lastline_contains"] = "contains"
    """What decides an episode that has no rivals. With rivals, the reply must also name none of them."""


class Option(Record):
    """One continuation in the `completion` form."""

    text: str
    group: Literal["typed", "balanced"]
    kind: str
    """`correct`, or the failure that choosing it points to. Each group holds one `correct` option."""


class OptionsGoal(TextGoal):
    """Find the answer likelier than the other options."""

    kind: Literal["options"] = "options"
    options: tuple[Option, ...]


Goal: TypeAlias = Annotated[TreeGoal | AnswerGoal | NeedleGoal | OptionsGoal, Field(discriminator="kind")]


def goal_tree(goal: Goal) -> dict[str, str | None]:
    """Empty for a goal in words."""
    return goal.tree if isinstance(goal, TreeGoal) else {}
