"""A run with failing calls, outages, five kills, SIGHUP and a full disk, against a clean run. For Linux.

    python benchmarks/chaos.py [--episodes 2000] [--model anthropic/claude-opus-5-5] [--small-disk DIR]

DIR must lie on a file system of its own, such as a container's tmpfs, which is then really filled.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import run_in_chaos
from support.server import PROTOCOLS

LARGEST_DISK = 512 << 20


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--model", choices=PROTOCOLS, default="compat/local")
    parser.add_argument("--small-disk", metavar="DIR")
    asked = parser.parse_args()
    if asked.small_disk and shutil.disk_usage(asked.small_disk).total > LARGEST_DISK:
        parser.error(f"--small-disk is filled, so it may hold at most {LARGEST_DISK >> 20} MB.")
    with tempfile.TemporaryDirectory() as top:
        found = run_in_chaos(Path(top), asked.episodes, asked.kills, asked.model, small_disk=asked.small_disk)
    same = sum(found.troubled.get(slot) == verdict for slot, verdict in found.clean.items())
    print(f"Clean run: {dict(Counter(status for status, *_ in found.clean.values()))}")
    print(f"{found.faults.total():,} of {found.calls:,} calls failed: {dict(found.faults)}")
    print(
        f"{found.outages} outages, {found.errors} errors, {asked.kills} kills, SIGHUP, and then:",
        found.full_disk,
    )
    print(f"The same verdict: {same:,} of {asked.episodes:,}, in {found.rows:,} rows.")
    print(f"Asked again after their result was stored: {found.asked_again}")
    print(f"Whole replies asked for again: {found.repeated}, and {found.on_their_way} in flight at a kill.")
    print(f"Tokens billed by the host: {found.billed_tokens:,}. In the ledger: {found.recorded_tokens:,}.")
    print(f"Of those, estimated: {found.estimated_tokens:,}.")
    return 0 if same == found.rows == asked.episodes and not found.asked_again + found.repeated else 1


if __name__ == "__main__":
    sys.exit(main())
