"""The checker's own reading of what the prompt says about counters and logs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from rulekeep.tasks.fs.effects import lines_of
from rulekeep.tasks.fs.files import DATE, Group
from rulekeep.tasks.fs.read_jobs import FileReading


def spelt_out(
    groups: Sequence[Group], highest: Sequence[int]
) -> tuple[list[tuple[str, str]], Mapping[str, Sequence[str]]]:
    """Each file's path and origin, and each log's new lines. `highest` is each stage's last number so far."""
    files = [(_date(file.origin), file.path, file.origin) for group in groups for file in group]
    lines = [(_date(n.origin), n.text, n.stage, n.log) for group in groups for n in lines_of(group)]
    for stage, last in enumerate(highest):
        blank = f"{{{stage}}}"
        texts = [*(file[:2] for file in files), *(line[:2] for line in lines)]
        dates = sorted({date for date, text in texts if blank in text})
        numbers = {date: str(number).zfill(5) for date, number in zip(dates, count(last + 1))}
        files = [(date, path.replace(blank, numbers.get(date, "")), origin) for date, path, origin in files]
        lines = [(date, text.replace(blank, numbers.get(date, "")), by, log) for date, text, by, log in lines]
    lines.sort(key=lambda line: (line[2], line[0], line[1].lower()))
    logs = {log: [text for _, text, _, to in lines if to == log] for *_, log in lines}
    return sorted((path, origin) for _, path, origin in files), logs


def highest_numbers(reading: FileReading, names: Sequence[str]) -> list[int]:
    jobs = ([at for at, shown in enumerate(reading.shown) if shown == name] for name in names)
    return [max((n for at in own for n in reading.record(at).numbers), default=0) for own in jobs]


def broken_promises(reading: FileReading, name: str) -> Iterator[str]:
    """Jobs that number files or order lines otherwise than the prompt says."""
    highest = None
    for number, at in enumerate((at for at, shown in enumerate(reading.shown) if shown == name), 1):
        record, examples = reading.record(at), reading.showing(at).examples
        if highest is None and record.numbers:
            highest = min(record.numbers) - 1
        files, logs = spelt_out([example.after for example in examples], [highest or 0])
        if files != sorted(file[:2] for file in record.done.files):
            yield f"job {number} of {name!r} does not number its files by date, on from {highest}"
        if logs != record.done.lines:
            yield f"job {number} of {name!r} does not write its lines as the prompt says"
        highest = max(record.numbers, default=highest)


def _date(path: str) -> str:
    return "".join(DATE.findall(path)[-1:])
