"""The size of the report of a large run, and how long Chromium takes to open it.

python benchmarks/report_size.py [--episodes 10000]

A small real run is copied under new ids until it has that many episodes, about half of them failed. The
copies of a transcript lie too far apart for compression to gain from them.
"""

import argparse
import json
import sys
import tempfile
import time
from hashlib import sha256
from pathlib import Path
from statistics import median

import rulekeep
from rulekeep.store.packing import episode_path, rollout_path
from rulekeep.store.reader import MANIFEST, RESULTS, Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium

MOST_BYTES = 20_000_000
SAMPLES = 15
GRID = {"task": "retention,composition", "depth": 3, "length": "12k,24k", "scaffold": "window:16k"}
READY = "() => document.querySelector('#list tbody tr') && document.querySelector('figure .main-svg')"


def enlarge(run: Run, episodes: int) -> Run:
    results = run.results()
    copies = -(-episodes // len({result.episode for result in results}))
    with (run.path / RESULTS).open("a") as rows:
        for copy in range(1, copies):
            for result in results:
                names = {
                    name: renamed(getattr(result, name), copy) for name in ("episode", "history", "pair")
                }
                twin = result.model_copy(update=names | {"index": result.index + copy * SAMPLES})
                rows.write(json.dumps(twin.model_dump(), default=vars) + "\n")
                (run.path / rollout_path(twin.slot)).hardlink_to(run.path / rollout_path(result.slot))
                if not run.holds(twin.episode):
                    (run.path / episode_path(twin.episode)).hardlink_to(
                        run.path / episode_path(result.episode)
                    )
    blocks = [block.model_copy(update={"samples": copies * SAMPLES}) for block in run.manifest.blocks]
    (run.path / MANIFEST).write_text(run.manifest.model_copy(update={"blocks": blocks}).model_dump_json())
    return rulekeep.open_run(run.path)


def renamed(name: str, copy: int) -> str:
    return name[:-12] + sha256(f"{name}{copy}".encode()).hexdigest()[:12]


def opening(browser, report: Path) -> tuple[float, float, int]:
    """Seconds on the clock and of the page's main thread, and the transcripts on the page."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    page.goto(report.as_uri(), timeout=0)
    page.wait_for_function(READY, timeout=0, polling=100)
    wall, metrics = time.perf_counter() - start, session.send("Performance.getMetrics")["metrics"]
    [used] = [metric["value"] for metric in metrics if metric["name"] == "ThreadTime"]
    numbers = page.locator("script.cases").evaluate_all("(all) => all.map((one) => one.dataset.numbers)")
    page.close()
    return wall, used, sum(len(chunk.split(",")) for chunk in numbers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--out", type=Path, help="Keep the page here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small = rulekeep.run(out=folder, report=False, seed=1, samples=SAMPLES, workers=1, **GRID)
        run, start = enlarge(small, arguments.episodes), time.process_time()
        report = rulekeep.write_report(run, arguments.out).resolve()
        size, results = report.stat().st_size, sum(run.manifest.planned.values())
        print(
            f"{results:,} results: {size / 1e6:.1f} MB, written in {time.process_time() - start:.0f} s of CPU"
        )
        with chromium() as browser:
            wall, used, cases = map(median, zip(*(opening(browser, report) for _ in range(3)), strict=True))
    print(f"{cases:,} transcripts are on the page")
    print(f"List and first charts ready after {wall:.1f} s, and {used:.1f} s of CPU (median of 3)")
    return int(size > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
