"""Needle-question pairs, and rulekeep's own set of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from rulekeep.tasks.latent.associations import KINDS, PREFACES, Kind
from rulekeep.tasks.latent.wording import Reasoning
from rulekeep.tasks.latent.words import CHARACTERS, bare_phrase

Order: TypeAlias = Literal["default", "inverted"]

CHARACTER = "{CHAR}"
HOPS = {"direct": 0, "onehop": 1, "twohop": 2, "twohop2": 2}
"""Question type -> the steps of knowledge between the question and the needle."""


@dataclass(frozen=True)
class Needle:
    """One needle with one question. Its texts are complete but for `{CHAR}`."""

    id: str
    association: str
    group: str
    """Shared by the needles on one subject, in either order."""
    hops: int
    order: Order
    text: str
    question: str
    keywords: tuple[str, ...]
    asked: tuple[str, ...]
    """The keywords that the question holds."""
    direct: str | None = None
    distractor: str | None = None
    exclusive: bool = False
    """No other needle of the group answers this question, so they can serve as its rivals."""
    safe_groups: tuple[str, ...] = ()
    """Other groups, none of whose needles answers this question."""
    characters: tuple[str, ...] = CHARACTERS
    gold: tuple[str, ...] = ()
    """The right answers, where the answer is not the character."""
    system_prompt: str = ""
    task_template: str | None = None
    reasoning: Reasoning = None
    """What its own wording says about reasoning before the answer."""
    last_line: bool = False
    """Its own wording, or its metric, puts the answer on the last line."""

    @property
    def lists_choices(self) -> bool:
        """Its question holds the answer, among other names."""
        return CHARACTER in self.question and not self.gold


def with_character(template: str, name: str) -> str:
    return template.replace(CHARACTER, name)


@cache
def builtin_needles() -> tuple[Needle, ...]:
    return tuple(
        needle
        for kind in KINDS.values()
        for number in range(len(kind.links))
        for needle in _needles_of_link(kind, number)
    )


def _needles_of_link(kind: Kind, number: int) -> Iterator[Needle]:
    link = kind.links[number]
    slug = bare_phrase(link.keyword).replace(" ", "-")
    wordings: list[tuple[Order, str, tuple[str, ...]]] = [
        ("default", "", kind.default),
        ("inverted", "Inv", kind.inverted),
    ]
    for order, suffix, templates in wordings:
        preface = PREFACES[(number + len(suffix)) % len(PREFACES)]
        sentence = templates[number % len(templates)].replace("{}", link.keyword)
        for hop, association in enumerate(link.associated):
            yield Needle(
                id=f"{kind.name}{suffix}_{slug}_{('onehop', 'twohop')[hop]}",
                association=kind.name,
                group=kind.name,
                hops=hop + 1,
                order=order,
                text=f"{preface} {sentence}",
                question=kind.questions[hop].format(association),
                keywords=(link.keyword, *link.associated),
                asked=(association,),
                direct=kind.direct.format(link.keyword),
                distractor=kind.distractors[hop].format(association),
                exclusive=True,
            )
