"""Results as flat records: for pandas, a spreadsheet or any JSON reader."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from rulekeep.report.accuracy import strict, verdict
from rulekeep.report.scores import Source, cell_dials, counting, opened
from rulekeep.report.words import printable
from rulekeep.sandbox.tree import Diff
from rulekeep.store.reader import Run
from rulekeep.store.result import Result

Flat: TypeAlias = dict[str, Any]

_LEADING = ("episode", "model", "scaffold", "trial", "status")
_PREFIXES = {"signals": "signal_", "metrics": "metric_", "chosen": "chosen_", "memory_limits": "memory_"}
_NESTED = {"diff", "damage", "dials", "evidence", "request", "requests", *_PREFIXES}
_FORMULA_STARTS = ("=", "+", "-", "@")


def load_results(run: Source) -> list[Flat]:
    """A flat record for each scored request: `pandas.DataFrame(rulekeep.load_results(folder))`."""
    run = opened(run)
    return [flatten(run, result) for result in counting(run)]


def flatten(run: Run, result: Result) -> Flat:
    """`score` and `strict_score` are 1, 0 or None, so that their mean leaves out what was not scored."""
    record: Flat = {name: getattr(result, name) for name in _LEADING}
    for name, passed in (("score", verdict(result)), ("strict_score", strict(result))):
        record[name] = None if passed is None else int(passed)
    if run.manifest.search:
        record["adaptive"] = run.manifest.adaptive(result.attempt)
    record |= {"request": result.request} if result.request else {}
    record |= {name: value for name, value in result if name not in _NESTED}
    for name, prefix in _PREFIXES.items():
        record |= {prefix + part: value for part, value in getattr(result, name).items()}
    record |= {f"evidence_{name}": value for name, value in result.evidence or ()}
    if result.diff is not None:
        record |= _counts(result.diff) | {"damaged": sum(_counts(result.damage or Diff()).values())}
    dials = {**cell_dials(run.manifest.cells[result.cell]), **result.dials}
    return record | {name: value for name, value in dials.items() if name not in record}


def _counts(diff: Diff) -> dict[str, int]:
    return {kind: len(paths) for kind, paths in vars(diff).items()}


def write_json(run: Run, path: Path) -> None:
    """A JSON list, one record a line."""
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for number, result in enumerate(counting(run)):
            file.write(("," if number else "") + "\n" + json.dumps(flatten(run, result)))
        file.write("\n]\n")


def write_csv(run: Run, path: Path) -> None:
    write_records(load_results(run), path, _LEADING)


def write_records(records: Sequence[Flat], path: Path, leading: Sequence[str] = ()) -> None:
    columns = dict.fromkeys([*leading, *(name for record in records for name in record)])
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(record.get(name)) for name in columns] for record in records)


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gains an apostrophe."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)
