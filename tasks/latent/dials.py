"""The dials of the latent domain, as they stand in `Spec.options`."""

from collections.abc import Mapping
from typing import Literal, TypeAlias, get_args

from pydantic import Field, JsonValue, ValidationError, ValidationInfo, field_validator

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.latent.needles import Order
from rulekeep.tasks.record import Record

Variant: TypeAlias = Literal[
    "latent", "direct", "multiple-choice", "chain-of-thought", "distractor", "as-written"
]
Sweep: TypeAlias = Literal["depth", "last-2k"]

MIN_RIVALS = 4
MAX_RIVALS = 9
_CHOICES = {"variant": get_args(Variant), "sweep": get_args(Sweep), "order": get_args(Order)}


class LatentOptions(Record):
    variant: Variant = "latent"
    sweep: Sweep = "depth"
    depths: int | None = Field(None, ge=2, le=1001)
    """Evenly spaced placements. None means the paper's: 26, 11 from 64k up, and 51 in the last-2k sweep."""
    haystacks: int = Field(5, ge=1, le=10_000)
    rivals: int = MIN_RIVALS
    """Further needles, each about another character. 0 is the paper's setting."""
    hops: int | None = Field(None, ge=1, le=2)
    order: Order | None = None
    only: tuple[str, ...] = ()
    """The ids of the needle-question pairs to ask, such as a hard subset. Empty means all."""

    @field_validator("variant", "sweep", "order", mode="before")
    @classmethod
    def _known_choice(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        choice, field = value.strip().lower(), str(info.field_name)
        if choice not in _CHOICES[field]:
            raise unknown(field, value, _CHOICES[field])
        return choice

    @field_validator("rivals")
    @classmethod
    def _none_or_enough(cls, rivals: int) -> int:
        if rivals and not MIN_RIVALS <= rivals <= MAX_RIVALS:
            raise InputError(f"Use {MIN_RIVALS} to {MAX_RIVALS} rivals, or 0 for the paper's setting.")
        return rivals

    @field_validator("only", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value.split("+") if isinstance(value, str) else value

    @field_validator("only")
    @classmethod
    def _in_one_order(cls, ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(ids)))


def read_options(values: Mapping[str, JsonValue]) -> LatentOptions:
    for name in values:
        if name not in LatentOptions.model_fields:
            raise unknown("latent option", name, LatentOptions.model_fields)
    try:
        return LatentOptions.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"The latent option {first['loc'][0]} = {first['input']!r}: {cause}.") from error
