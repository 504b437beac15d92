"""How long `rulekeep import` takes, and how that grows with the number of commits.

Usage: python benchmarks/import_history.py [COMMITS ...]. Each commit adds, moves, edits, copies or deletes
one to three files, among at most 2,000. Times are CPU seconds of the whole command, with git's.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

MOST_FILES = 2000


def commits(count: int) -> Iterator[str]:
    """For `git fast-import`. Half of the moves come with an edit, which git has to see through."""
    rng, files = Random(1), dict[str, str]()

    def line() -> str:
        return f"{rng.getrandbits(128):032x}\n"

    def write(path: str, text: str) -> str:
        files[path] = text
        return f"M 100644 inline {path}\ndata {len(text)}\n{text}"

    for number in range(count):
        yield f"commit refs/heads/main\ncommitter A <a@example.com> {number} +0000"
        yield f"data <<.\nStep {number}\n."
        for part in range(rng.randint(1, 3)):
            new, luck = f"pkg{rng.randrange(12)}/mod{rng.randrange(8)}/file{number}_{part}.py", rng.random()
            if not files or (luck < 0.35 and len(files) < MOST_FILES):
                yield write(new, "".join(line() for _ in range(30)))
                continue
            old = rng.choice(list(files))
            if luck < 0.35 or luck > 0.95:
                del files[old]
                yield f"D {old}"
            elif luck < 0.65:
                yield f"D {old}\n" + write(new, files.pop(old) + line() * (luck < 0.5))
            else:
                yield write(new if luck < 0.68 else old, files[old] + line() * (luck >= 0.68))


def cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


print(f"{'commits':>8} {'CPU s':>7} {'wall s':>7} {'tokens':>10}")
for count in map(int, sys.argv[1:] or (2500, 5000, 10_000, 20_000)):
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
        stream = "\n".join([*commits(count), ""]).encode()
        subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=folder, check=True)
        command = [sys.executable, "-m", "rulekeep", "import", folder, "--seed", "1"]
        used, started = cpu(), time.monotonic()
        said = subprocess.check_output([*command, "--out", Path(folder, "episodes.jsonl")], text=True)
        tokens = said.rpartition("episodes of ")[2].split()[0]
        print(f"{count:>8,} {cpu() - used:>7.1f} {time.monotonic() - started:>7.1f} {tokens:>10}", flush=True)
