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


def total(amounts: "list[Spend]") -> Spend:
    return Spend(*map(sum, zip(*amounts, strict=True)))


def enter_in_ledger(folder: Path, model: str, amount: Spend) -> None:
    """A call is entered at its worst before it is sent, and corrected when it ends. So a kill hides none."""
    line = json.dumps({"format": LEDGER_FORMAT, "model": model, **amount._asdict()})
    insist(folder, lambda: append(folder / LEDGER, line.encode() + b"\n", sync=False))


def spent_in(folder: Path) -> Spend:
    spent = Spend()
    with suppress(FileNotFoundError, NotADirectoryError), (folder / LEDGER).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # A power cut can leave a torn line.
                entry = json.loads(line)
                spent = spent.plus(Spend(entry["tokens"], entry["cost"]))
    return spent
