"""How a run is carried out. None of this bears on a result, so all of it may change on resume."""

import math
import sys
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, model_validator

from rulekeep.budget.ledger import Spend
from rulekeep.config.grid import Count
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.dials import one_of
from rulekeep.tasks.record import Record

ExecutorName: TypeAlias = Literal["local", "ray"]


def _dollars(value: object) -> object:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


class Options(Record):
    concurrency: Annotated[Count, Field(le=1024)] = 8
    workers: Annotated[Count, Field(le=1024)] | None = None
    """Processes that build episodes. The default is one for each core."""
    tokens_in_flight: Count = 8_000_000
    """The most prompt tokens to hold in memory, or to have on their way to a model, at once."""
    max_tokens: Count | None = None
    max_cost: Annotated[float, BeforeValidator(_dollars), Field(gt=0, allow_inf_nan=False)] | None = None
    executor: Annotated[ExecutorName, BeforeValidator(one_of("executor", get_args(ExecutorName)))] = "local"
    batch: bool = False
    poll_seconds: float = Field(default=60, ge=0, le=3600)
    """The longest wait between two looks at a batch."""

    @property
    def limit(self) -> Spend:
        return Spend(self.max_tokens or sys.maxsize, self.max_cost or math.inf)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.batch and self.executor == "ray":
            raise InputError(
                "--batch leaves the work to the provider, so it needs no cluster. Drop --executor."
            )
        return self
