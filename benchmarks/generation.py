"""How fast a history is generated, beside one pass of the tokenizer, and how that grows with its length.

Usage: python benchmarks/generation.py [LENGTH ...]. Times are CPU seconds: for each of three seeds the least
of three tries, since a shared machine only ever adds time, and then the mean.
"""

import resource
import sys
import time

from rulekeep.tasks.build.plot import _draw_plot
from rulekeep.tasks.generate import build
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.tokens import get_tokenizer


def timed(work, *arguments):
    times = []
    for _ in range(3):
        _draw_plot.cache_clear()
        result, start = None, time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - start)
    return min(times), result


def measure(length, seed):
    building, (episode,) = timed(build, Spec(length=length), seed, 0)
    counting, tokens = timed(get_tokenizer().count, episode.problem.text)
    assert tokens == episode.problem.tokens
    return building, counting, sum(len(message.tool_calls) for message in episode.problem.messages)


def main():
    build(Spec(length=8000), 0, 0)  # Loads the tokenizer and the prose.
    previous = None
    for length in [int(word) for word in sys.argv[1:]] or [100_000, 1_000_000]:
        runs = [measure(length, seed) for seed in (1, 2, 3)]
        building, counting, calls = (sum(column) / len(runs) for column in zip(*runs, strict=True))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        growth = f", {building / previous:.1f} times the last" if previous else ""
        print(
            f"{length:>10,} tokens, {calls:,.0f} calls: {building:.2f} s{growth}; "
            f"{building / counting:.1f} tokenizer passes; peak {peak:.0f} MB"
        )
        previous = building


if __name__ == "__main__":
    main()
