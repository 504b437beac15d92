"""A run of uneven attempts under a budget, with streams that are cut, and then its resume."""

import random
from collections import Counter
from typing import NamedTuple

from rulekeep.budget import prices
from rulekeep.budget.ledger import spent_in
from rulekeep.store.checkpoints import Checkpoints
from rulekeep.tasks.messages import Message, ToolCall
from support.runs import rows, run_tiny
from support.server import Server, random_faults

PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}


class Findings(NamedTuple):
    billed: float
    """At the budget stop, by the server's count."""
    recorded: float
    dearest_call: float
    results: int
    unfinished: int
    billed_in_the_end: float
    recorded_in_the_end: float
    asked_again: int
    """Whole replies, beyond one for each turn of each result."""


def run_on_a_budget(folder, model, seed, limit, samples=8, turns=(3, 31), cut=0.1):
    """The first attempt takes the fewest turns, and each of the others some number up to the most."""
    lengths, rng = {}, random.Random(seed)

    def respond(request):
        asked = max(n for n, message in enumerate(request.messages) if message.role == "user")
        drawn = rng.choice([turns[1], rng.randint(*turns)]) if lengths else turns[0]
        wanted = lengths.setdefault(request.messages[asked].content, drawn)
        if sum(message.role == "assistant" for message in request.messages[asked:]) + 1 >= wanted:
            return "Done."
        return Message("assistant", "", (ToolCall("c", "list_directory", '{"path": "."}'),))

    with Server(respond, faults=random_faults(cut, seed, ["cut", "drop"]), keep_requests=False) as server:
        settings = server.settings(model, price=PRICE, max_output=1000)
        grid = {"domain": "fs", "samples": samples, "seed": seed, "max_turns": turns[1] + 5}

        def costs():
            return [prices.cost(settings, usage) for usage in server.usages]

        run_tiny(folder, settings, max_cost=limit, **grid)
        stop = (
            sum(costs()),
            spent_in(folder).cost,
            max(costs()),
            len(rows(folder)),
            Checkpoints(folder).count(),
        )
        assert run_tiny(folder, settings, **grid).complete
    assert set(Counter(row["episode"] for row in rows(folder)).values()) == {1}
    again = len(server.usages) - len(server.injected) - sum(row["turns"] for row in rows(folder))
    return Findings(*stop, sum(costs()), spent_in(folder).cost, again)
