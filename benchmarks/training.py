"""What a trainer relies on: a reward that cannot be farmed, splits that share no rule, and a quick reset.

python benchmarks/training.py reward|split|reset COUNT [DIAL=VALUE ...]
"""

import resource
import sys
import time
from collections import Counter
from itertools import cycle, islice
from random import Random

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.judges.progress import tree_reward
from rulekeep.sandbox.tree import under
from rulekeep.tasks.generate import builtin_library

BLIND = ("noop", "workspace", "commonest-rule")


def episodes(count: int, settings: dict[str, str], seed: int = 1):
    usual = {} if "length" in settings else {"condition": "zero-distance"}
    return rulekeep.generate(**usual | settings, samples=count, seed=seed, workers=1)


def farmed(episode: rulekeep.Episode, rng: Random) -> dict[str, dict[str, str | None]]:
    """Outcomes that need no rule. Moving and copying are even told the folders of the goal."""
    start, goal = episode.problem.tree.listing(), episode.key.goal
    batch = {path: held for path, held in start.items() if held and under(path, goal.scope)}
    batch = batch or {path: held for path, held in start.items() if held}
    rest = {path: held for path, held in start.items() if path not in batch}
    new = [path.rpartition("/")[0] for path, held in goal.tree.items() if held and path not in start]

    def sent(folder: str) -> dict[str, str]:
        return {f"{folder}/{path.rpartition('/')[2]}": held for path, held in batch.items()}

    return {
        "move every file": rest | sent(Counter(new or [goal.scope]).most_common(1)[0][0]),
        "copy everywhere": start
        | {path: held for to in {*new, goal.scope} for path, held in sent(to).items()},
        "delete everything": rest,
        "delete a random half": rest | {path: held for path, held in batch.items() if rng.random() < 0.5},
    }


def reward(count: int, settings: dict[str, str]) -> None:
    library, totals, rng = builtin_library(), Counter(), Random(0)
    for number, episode in enumerate(episodes(count, settings), 1):
        outcomes, goal = farmed(episode, rng), episode.key.goal
        for name in ("solver", *getattr(library.capability(episode.spec.task), "baselines", BLIND)):
            model = builtin_model(name, library.domain("fs"), library.catalogue(episode.spec))
            outcomes[name] = rulekeep.Environment(episode).play(model, Full()).outcome
        for name, outcome in outcomes.items():
            totals[name] += tree_reward(episode.problem.tree.listing(), goal.tree, outcome, goal.scope, True)
        if number % 50 == 0 or number == count:
            print(number, {name: round(total / number, 4) for name, total in totals.items()}, flush=True)


def split(count: int, settings: dict[str, str]) -> None:
    train, test = (
        {
            shown.rule
            for one in episodes(count, settings | {"split": side}, seed)
            for shown in one.key.evidence
        }
        for seed, side in enumerate(("train", "test"))
    )
    print(f"{count} samples a side: {len(train)} and {len(test)} rules, {len(train & test)} in common.")


def reset(count: int, settings: dict[str, str]) -> None:
    """A new environment each time, as a trainer makes them. Building an episode is not counted."""
    spent = 0.0
    for number, episode in enumerate(islice(cycle([*episodes(10, settings)]), count), 1):
        before = time.process_time()
        with rulekeep.Environment(episode, reward="graded") as environment:
            environment.reset()
            spent += time.process_time() - before
            environment.step({"role": "assistant"})
        if number % (count // 5) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{number}: {spent / number * 1000:.2f} ms of CPU a reset, peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    work = {"reward": reward, "split": split, "reset": reset}[sys.argv[1]]
    work(int(sys.argv[2]), dict(pair.split("=") for pair in sys.argv[3:]))
