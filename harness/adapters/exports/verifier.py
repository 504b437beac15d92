"""An exported task's verifier. It and all that it imports are copied there, and need no other package.

python3 -m rulekeep.adapters.exports.verifier KEY.json WORKSPACE REWARD.txt
"""

import json
import sys
from pathlib import Path
from typing import Any

from rulekeep.agents.models.markup import visible
from rulekeep.judges.final_value import final_value
from rulekeep.judges.progress import sides, tree_reward
from rulekeep.judges.values import value_of
from rulekeep.sandbox.disk import RealDisk
from rulekeep.sandbox.snapshot import TooManyEntries, snapshot
from rulekeep.sandbox.tree import diff

ANSWER = "answer.txt"
MAX_ANSWER_BYTES = 1_000_000


def _tree(key: dict[str, Any], workspace: Path) -> float:
    try:
        outcome = snapshot(RealDisk(str(workspace))) if workspace.is_dir() else {}
    except TooManyEntries:
        print("The workspace holds too many files.")
        return 0.0
    both = zip(sides(key["tree"], key["scope"]), sides(outcome, key["scope"]), strict=True)
    for where, (wanted, found) in zip(("In", "Outside"), both, strict=True):
        print(f"{where} {key['scope']}: {diff(wanted, found) or 'as wanted'}")
    return tree_reward(key["start"], key["tree"], outcome, key["scope"], key["graded"])


def _answer(key: dict[str, Any], workspace: Path) -> float:
    file, kind = workspace / ANSWER, key["answer_kind"]
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_ANSWER_BYTES:
        print(f"{ANSWER} is missing, is a link, or has over {MAX_ANSWER_BYTES:,} bytes.")
        return 0.0
    reply = visible(file.read_text(encoding="utf-8-sig", errors="replace"))
    given = final_value(reply, kind, key["answers"] + key["foils"])
    print(f"Wanted {key['answers'][0]!a}, and read {given!a}.")
    return float(given in {value_of(answer, kind) for answer in key["answers"]})


def main(key_file: Path, workspace: Path, reward_file: Path) -> None:
    key = json.loads(key_file.read_bytes())
    reward_file.write_text(f"{(_tree if 'tree' in key else _answer)(key, workspace)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
