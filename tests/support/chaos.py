"""One run under failing calls, outages, kills, a hang-up and a full disk, beside the same run with none."""

import os
import resource
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import rulekeep
from rulekeep.budget.ledger import spending_in, spent_in
from support.runs import fallible, rows, start, verdicts, wait_until
from support.server import PASSING_FAULTS, Server, random_faults

FAULT_RATE = 0.2
OUTAGE_CALLS = 120
"""Refused in a row: more than all the retries of the attempts in flight."""
SUITE = """
seed = 1
condition = "zero-distance"

[[models]]
name = "{model}"
base_url = "{url}"
retry_wait = 0
max_outage = 60
max_retries = 12
timeout = {timeout}

[[grid]]
domain = "numeric"
samples = {texts}

[[grid]]
domain = "fs"
samples = {trees}
"""


class Findings(NamedTuple):
    clean: dict
    """The verdicts of the run that nothing disturbed."""
    troubled: dict
    rows: int
    """Rows with a verdict. More rows than episodes would mean that one was doubled."""
    asked_again: int
    """Episodes that reached the model after their result was stored."""
    repeated: int
    """Replies that were sent whole and asked for again, other than those on their way at a `kill -9`."""
    on_their_way: int
    outages: int
    errors: int
    faults: Counter
    calls: int
    billed_tokens: int
    recorded_tokens: int
    estimated_tokens: int
    full_disk: str
    """What the run said when the disk filled."""


def run_in_chaos(
    top, episodes, kills, model="compat/local", timeout=5, small_disk=None, kinds=PASSING_FAULTS
):
    """A tenth of the episodes take several turns. `small_disk` is a folder whose file system may be filled.

    Without one, a limit on the size of the process's files stands in for the full disk.
    """
    trees, asked = episodes // 10, set()
    answer = {True: fallible("fs"), False: fallible("numeric")}

    sending, whole, latest, outages = threading.local(), Counter(), {}, []

    def faults():
        """Each is drawn in the thread that then answers."""
        passing = random_faults(FAULT_RATE, kinds=kinds)
        while True:
            for sending.fault in islice(passing, max(30, episodes // 2)):
                yield sending.fault
            outages.append(("reset", "529", "500")[len(outages) % 3])
            for _ in range(OUTAGE_CALLS):
                # A resume cannot tell an outage from a wrong address until it has had a reply.
                sending.fault = outages[-1] if any([*latest.values()]) else None
                yield sending.fault

    def respond(request):
        asked.add(episode := _requests(request.messages))
        turn = episode, sum(message.role == "assistant" for message in request.messages)
        latest[episode] = None if getattr(sending, "fault", "the clean run") else turn
        whole[turn] += bool(latest[episode])
        return answer[bool(request.tools)](request)

    def suite(server):
        settings = {"model": model, "url": server.url, "timeout": timeout}
        (top / "chaos.toml").write_text(SUITE.format(texts=episodes - trees, trees=trees, **settings))
        return top / "chaos.toml"

    with Server(respond, keep_requests=False) as server:
        assert rulekeep.run(suite(server), out=top / "clean", workers=1, report=False).complete
    ids = {_requests(one.problem.messages): one.id for one in rulekeep.read_episodes(top / "clean")}
    assert len(ids) == episodes

    folder, asked_again, full_disk = Path(small_disk or top, "troubled"), 0, ""
    excused = Counter()
    with Server(respond, faults=faults(), keep_requests=False) as server:
        for leg in range(1, kills + 4):
            stored = {row["episode"] for row in rows(folder) if row["status"] != "error"}
            asked.clear()
            latest.clear()
            if leg == kills + 3:
                assert rulekeep.run(out=folder, workers=1, report=False).complete
            else:
                with start(
                    "run", suite(server), "--out", folder, "--workers", 1, preexec_fn=_heed_hang_ups
                ) as process:
                    wait_until(_holds(folder, max(len(stored) + 1, episodes * leg // (kills + 5))), process)
                    if leg <= kills:
                        process.kill()
                        process.wait()
                        time.sleep(0.3)  # For the server to read what the process had sent.
                        excused.update(filter(None, [*latest.values()]))
                    elif leg == kills + 1:
                        process.stdout.close()
                        process.send_signal(signal.SIGHUP)
                        assert process.wait() == 1
                    else:
                        full_disk = _fill(folder, process, small_disk)
            asked_again += len({ids[one] for one in set(asked)} & stored)
    again = whole - Counter(whole.keys())
    return Findings(
        verdicts(top / "clean"),
        verdicts(folder),
        sum(row["status"] != "error" for row in rows(folder)),
        asked_again,
        (again - excused).total(),
        (again & excused).total(),
        len(outages),
        sum(row["status"] == "error" for row in rows(folder)),
        Counter(server.injected),
        len(server.usages) + sum(fault in ("429", "500", "529", "reset") for fault in server.injected),
        sum(usage.input + usage.output for usage in server.usages),
        spent_in(folder).tokens,
        sum(one.estimated.tokens for one in spending_in(folder).values()),
        full_disk,
    )


def _heed_hang_ups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def _requests(messages):
    """The same for an episode and for every call that it leads to, however a protocol joins messages."""
    said = "".join(message.content for message in messages if message.role == "user")
    return hash("".join(said.split()))


def _holds(folder, count):
    results = folder / "results.jsonl"
    return lambda: results.exists() and results.read_bytes().count(b"\n") >= count


def _fill(folder, process, small_disk):
    if small_disk:
        with Path(small_disk, "filler").open("wb", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(os.urandom(1 << 16))
    else:
        size = (folder / "results.jsonl").stat().st_size + 100  # In the middle of a row.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
    output = process.communicate()[0]
    if small_disk:
        Path(small_disk, "filler").unlink()
    assert process.returncode == 1 and "Traceback" not in output, output
    return next(line for line in output.splitlines() if "Make room" in line)
