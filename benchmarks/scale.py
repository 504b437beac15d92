"""How a run grows with its size, and how soon it refuses what is past a limit.

python benchmarks/scale.py [memory] [length] [limits]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import rulekeep

MAX_MEMORY_RATIO, MAX_PER_TENFOLD = 1.3, 12


def usage_of(*arguments, status=0):
    """Seconds of CPU and peak megabytes of one command, and the last line that it printed."""
    command = [sys.executable, "-m", "rulekeep", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, ending, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ending) == status, output
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, output.splitlines()[-1]


def memory(top):
    """Whole commands, with the table and the report. Every result fails, so each has a diagnosis."""
    flags = [
        "--domain=numeric",
        "--condition=zero-distance",
        "--model=builtin/noop",
        "--seed=1",
        "--workers=1",
    ]
    peaks = []
    for episodes in (1000, 10_000):
        seconds, peak, _ = usage_of("run", *flags, "--samples", episodes, "--out", top / str(episodes))
        print(f"{episodes:6,} episodes: {peak:.0f} MB at the peak, {seconds:.0f} s of CPU", flush=True)
        peaks.append(peak)
    print(f"Ratio {peaks[1] / peaks[0]:.2f}. Target: at most {MAX_MEMORY_RATIO}.")
    return peaks[1] / peaks[0] <= MAX_MEMORY_RATIO


def length(top):
    """One file-system episode: planned, built, replayed, stored, solved and judged."""

    def seconds(tokens):
        started = time.process_time()
        run = rulekeep.run(out=top / tokens, length=tokens, samples=1, seed=1, workers=1, report=False)
        assert [result.status for result in run.results()] == ["passed"]
        return time.process_time() - started

    seconds("16k")  # Imports, and loads the tokenizer.
    times = {tokens: seconds(tokens) for tokens in ("100k", "1M", "10M")}
    ratios = [times["1M"] / times["100k"], times["10M"] / times["1M"]]
    print(", ".join(f"{tokens}: {taken:.1f} s of CPU" for tokens, taken in times.items()))
    print(f"Per tenfold: {ratios[0]:.1f} and {ratios[1]:.1f}. Target: at most {MAX_PER_TENFOLD}.")
    return max(ratios) <= MAX_PER_TENFOLD


def limits(top):
    for name in ("huge.toml", "huge.txt"):
        with (top / name).open("wb") as sparse:
            sparse.truncate(10**10)
    many = ",".join(map(str, range(1, 201)))
    cases = {
        "length": ["--length", "21M"],
        "depth": ["--depth", 201],
        "edits": ["--edits", 201],
        "samples": ["--samples", "2M"],
        "cells": ["--depth", many, "--length", many],
        "suite file": [top / "huge.toml"],
        "needle file": ["--domain", "latent", "--needles", top / "huge.txt"],
        "haystack": ["--domain", "latent", "--haystack", top],
    }
    for name, flags in cases.items():
        seconds, _, said = usage_of("run", *flags, "--dry-run", status=2)
        print(f"{name:12}{seconds:4.1f} s of CPU. {said.replace(str(top), 'DIR')}")
    return True


def main(names):
    met = []
    for name in names or ("limits", "memory", "length"):
        with TemporaryDirectory() as top:
            met.append({"memory": memory, "length": length, "limits": limits}[name](Path(top)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
