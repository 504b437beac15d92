"""`spend.jsonl`: every model call of a run, so that a budget holds across resumes and kills."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rulekeep.store.reader import LEDGER
from rulekeep.store.writer import append, insist

LEDGER_FORMAT = 1


class Spend(NamedTuple):
    tokens: int = 0
    """Input, cached or not, and output."""
    cost: float = 0
    """US dollars. Calls with no known price add nothing, so a limit on cost demands known prices."""

    def plus(self, other: "Spend") -> "Spend":
        return Spend(self.tokens + other.tokens, self.cost + other.cost)

    def minus(self, other: "Spend") -> "Spend":
        return Spend(self.tokens - other.tokens, self.cost - other.cost)

    def times(self, factor: float) -> "Spend":
        return Spend(round(self.tokens * factor), self.cost * factor)

    def at_least(self, other: "Spend") -> "Spend":
        return Spend(max(self.tokens, other.tokens), max(self.cost, other.cost))

    def within(self, limit: "Spend") -> bool:
        return self.tokens <= limit.tokens and self.cost <= limit.cost


NOTHING = Spend()


def total(amounts: "list[Spend]") -> Spend:
    return Spend(*map(sum, zip(*amounts, strict=True)))


class Spending(NamedTuple):
    """All that one model has cost a run."""

    whole: Spend = Spend()
    estimated: Spend = Spend()
    """The part for calls that broke off or were killed, whose usage no host reported."""


def enter_in_ledger(folder: Path, model: str, amount: Spend, estimated: Spend = NOTHING) -> None:
    """A call is entered at its worst before it is sent, and corrected when it ends. So a kill hides none."""
    entry = {"format": LEDGER_FORMAT, "model": model, **amount._asdict()}
    line = json.dumps(entry | {"estimated": estimated} if any(estimated) else entry)
    insist(folder, lambda: append(folder / LEDGER, line.encode() + b"\n", sync=False))


def spending_in(folder: Path) -> dict[str, Spending]:
    """By the label of each model and judge."""
    models: dict[str, Spending] = {}
    with suppress(FileNotFoundError, NotADirectoryError), (folder / LEDGER).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # A power cut can leave a torn line.
                entry = json.loads(line)
                whole, estimated = models.get(entry["model"], Spending())
                models[entry["model"]] = Spending(
                    whole.plus(Spend(entry["tokens"], entry["cost"])),
                    estimated.plus(Spend(*entry.get("estimated", ()))),
                )
    # Corrections cancel, but for the rounding of each sum.
    return {
        model: Spending(*(Spend(part.tokens, round(part.cost, 10)) for part in parts))
        for model, parts in models.items()
    }


def spent_in(folder: Path) -> Spend:
    return total([model.whole for model in spending_in(folder).values()])
