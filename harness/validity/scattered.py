"""Derives again, from the messages, what an episode of scattered evidence claims: guarantees 8 and 9."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from rulekeep.tasks.dials import PROCEDURES
from rulekeep.tasks.messages import transcript
from rulekeep.tasks.scattered.entries import Trade
from rulekeep.tasks.scattered.ledger import job_lines
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.validity.case import Case
from rulekeep.validity.checker import derive_stages
from rulekeep.validity.findings import Findings
from rulekeep.validity.followed import Followed, in_force
from rulekeep.validity.search import fits

FEWEST_SEARCHES = 5
MOST_INPUTS = 2
_TOLERANCE = 0.02
"""Of a claimed share. A tokenizer may count a job alone otherwise than in its place."""


def check_scattered(case: Case, reading: Followed, found: Findings) -> None:
    episode = case.episode
    if not case.names or "determined" in found.breaches:
        return
    count = get_tokenizer(episode.spec.tokenizer).count
    found.note("search is not enough", next(_searchable(case, reading), None))
    found.note("a small memory is enough", next(_unbounded(case, reading), None))
    found.note("determined", next(_misleading(case, reading), None))
    needed = {at for name in case.names for at in _needed(reading, name)}
    texts = (_text(case, reading, at) for at in needed)
    share, certificate = sum(map(count, texts)) / episode.problem.tokens, episode.key.certificate
    derived = {
        "searches": max(_searches(reading, name) for name in case.names),
        "state_tokens": _largest_state(reading, count),
        "depends_on": round(share, 4),
    }
    for field, value in derived.items():
        claimed = getattr(certificate, field)
        leeway = _TOLERANCE * share + 1e-4 if field == "depends_on" else 0
        if claimed is None or abs(claimed - value) > leeway:
            found.note("certificate", f"it claims {field} = {claimed}, and the messages give {value}")
    versions = [jobs for name in case.names for jobs in reading.trails[name].versions]
    spans = [[reading.spans[at] for at in jobs if at not in reading.withdrawn] for jobs in versions]
    claims = [[range(*job) for job in evidence.jobs or ()] for evidence in episode.key.evidence]
    if episode.spec.form != "completion" and spans != claims:
        found.note("certificate", "the key places the hidden jobs elsewhere than the messages do")


def _text(case: Case, reading: Followed, at: int) -> str:
    messages = [case.episode.problem.messages[number] for number in reading.spans[at]]
    return (
        "".join(m.content for m in messages)
        if case.episode.spec.form == "completion"
        else transcript(messages)
    )


def _needed(reading: Followed, name: str) -> set[int]:
    trail = reading.trails[name]
    jobs = in_force(reading, trail)
    retractions = (reading.withdrawn[at] for at in jobs if at in reading.withdrawn)
    return {*jobs, *retractions, *(at for at in trail.trades if at > jobs[0])}


def _searches(reading: Followed, name: str) -> int:
    """A search for each name that the procedure has had since its first job that counts, then for tickets."""
    entries = [reading.entries[at] for at in _needed(reading, name)]
    return len({each for entry in entries if isinstance(entry, Trade) for each in entry}) + 1


def _searchable(case: Case, reading: Followed) -> Iterator[str]:
    if big := [job for job in reading.jobs.values() if len(job.showing.examples) > MOST_INPUTS]:
        yield f"ticket {big[0].ticket} shows {len(big[0].showing.examples)} inputs"
    for stage in derive_stages(case):
        name, trail = stage.name, reading.trails[stage.name]
        if not trail.trades or trail.versions[-1][-1] > trail.trades[-1]:
            yield f"{name!r} is shown at work after its last trade"
        if (searches := _searches(reading, name)) < FEWEST_SEARCHES:
            yield f"{searches} searches reach all the evidence for {name!r}"
        for jobs, (whole, rule) in zip(trail.versions, stage.versions, strict=True):
            for job in reading.right(jobs):
                if all(fits(rival, whole.examples) for rival in case.search.rivals(rule, job.examples)):
                    yield f"one job settles a version of {name!r}"
        if not _shares_action(case, reading, name, stage.rule):
            yield f"no other procedure is seen to do what {name!r} does"


def _shares_action(case: Case, reading: Followed, name: str, rule: Any) -> bool:
    others = (trail for other, trail in reading.trails.items() if other != name)
    showings = (showing for trail in others for jobs in trail.versions for showing in reading.right(jobs))
    return case.search.shares_action(rule, (example for showing in showings for example in showing.examples))


def _misleading(case: Case, reading: Followed) -> Iterator[str]:
    for at, retraction in reading.withdrawn.items():
        if at is None or retraction < at:
            yield f"{reading.entries[retraction]} withdraws no earlier job"
        elif reading.jobs[at].showing.notice != "none":
            yield f"the withdrawn ticket {reading.jobs[at].ticket} announces a change"
    for name in case.names:
        if reading.withdrawn.keys().isdisjoint(reading.trails[name].versions[-1]):
            yield f"no job of {name!r} is withdrawn"


def _unbounded(case: Case, reading: Followed) -> Iterator[str]:
    spec = case.episode.spec
    if len(reading.trails) != PROCEDURES.of(spec):
        yield f"the history has {len(reading.trails)} procedures, not {PROCEDURES.of(spec)}"
    for name, trail in reading.trails.items():
        notices = "".join(
            "p" if reading.jobs[jobs[0]].showing.notice == "patch" else " " for jobs in trail.versions
        )
        if "p" * (spec.edits + 1) in notices:
            yield f"{name!r} is patched more than {spec.edits} times in a row, and all must be kept"


def _largest_state(reading: Followed, count: Callable[[str], int]) -> int:
    """A job is held from when it is done until it is withdrawn, or its procedure is shown afresh."""
    notation, never = notation_for(reading.catalogue), len(reading.entries)
    changes = [0] * (never + 1)
    for trail in reading.trails.values():
        end = never
        for jobs in reversed(trail.versions):
            for at in jobs:
                size = count(job_lines(reading.jobs[at], notation))
                changes[at] += size
                changes[min(end, reading.withdrawn.get(at, never))] -= size
            if reading.jobs[jobs[0]].showing.notice != "patch":
                end = jobs[0]
    return max(accumulate(changes)) + sum(count(f"{name}\n") for name in reading.trails)
