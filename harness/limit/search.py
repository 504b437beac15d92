"""The search itself: rounds of episodes, each an ordinary resume of the run, until every limit is known."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rulekeep.limit.curve import OPENING
from rulekeep.limit.outcome import LIMIT_FILE, Outcome, limit_record, outcomes
from rulekeep.limit.plan import asked_for
from rulekeep.runs.execution import Ended, execute
from rulekeep.runs.plan import Plan
from rulekeep.store.manifest import Block, Ladder, remaining
from rulekeep.store.reader import Run
from rulekeep.store.writer import replacing


def prices(plan: Plan, ladder: Ladder) -> dict[float, float]:
    """The likely price of an episode at each value: in dollars where it has one, and otherwise in tokens."""
    loads = {
        value: plan.workloads[cell, ladder.model, ladder.scaffold] for cell, value in ladder.cells.items()
    }
    likely = {value: load.likely() for value, load in loads.items()}
    paid = all(spend.cost for spend in likely.values())
    return {value: spend.cost if paid else spend.tokens for value, spend in likely.items()}


def run_search(
    plan: Plan, folder: Path, most: int, watch: Callable[[Sequence[Outcome]], None] = lambda found: None
) -> Ended:
    """Until each ladder is decided or has `most` episodes, or the run stops. `watch` sees each round."""
    search = plan.manifest.search
    assert search
    opening = [
        Block(
            cell=cell, model=ladder.model, scaffold=ladder.scaffold, samples=min(OPENING, max(1, most // 2))
        )
        for ladder in search.ladders
        if asked_for(plan, ladder)
        for cell in islice(ladder.cells, 2)
    ]
    # A resume first finishes what was chosen before it.
    blocks = [*(block for block in plan.manifest.blocks if block.arm in plan.workloads), *opening]
    tried: dict[int, int] = {}
    while True:
        everything = list(dict.fromkeys([*plan.manifest.blocks, *blocks]))
        manifest = plan.manifest.model_copy(update={"blocks": everything})
        left = remaining(blocks, Run(folder, manifest).done())
        ended = execute(replace(plan, manifest=manifest, blocks=blocks, left=left), folder)
        plan = replace(plan, previous=ended.manifest, manifest=ended.manifest)
        found = outcomes(ended)
        with replacing(folder / LIMIT_FILE) as file:
            file.write(json.dumps(limit_record(search, found), indent=2).encode() + b"\n")
        watch(found)
        # A ladder whose last round gave nothing but errors would only give more of them.
        answered = {n: sum(r.status != "error" for r in one.results) for n, one in enumerate(found)}
        going = [one for n, one in enumerate(found) if answered[n] > tried.get(n, 0)]
        tried = answered
        if ended.stopped or not (blocks := list(_next_round(plan, going, most))):
            return ended


def _next_round(plan: Plan, found: Sequence[Outcome], most: int) -> Iterator[Block]:
    """No two of an arm's episodes share a sample, since the same rules would fail together."""
    used: Counter[tuple[str, str]] = Counter()
    for block in plan.manifest.blocks:
        used[block.model, block.scaffold] = max(used[block.model, block.scaffold], block.samples)
    for one in found:
        if not (one.fit and one.limit.status == "undecided" and asked_for(plan, one.ladder)):
            continue
        arm = model, scaffold = one.ladder.model, one.ladder.scaffold
        chosen = Counter(islice(one.fit.choices(prices(plan, one.ladder)), max(0, most - one.scored)))
        for cell, value in one.ladder.cells.items():
            if chosen[value]:
                first, used[arm] = used[arm], used[arm] + chosen[value]
                yield Block(cell=cell, model=model, scaffold=scaffold, first=first, samples=used[arm])
