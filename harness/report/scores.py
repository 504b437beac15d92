"""A run's results as light rows, beside what was planned, to be split by any dial."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from sys import intern
from typing import Any, NamedTuple, TypeAlias, get_args

from rulekeep.judges.verdict import Status, strictly
from rulekeep.judges.view import View
from rulekeep.report.words import one_line
from rulekeep.store.manifest import Manifest, planned
from rulekeep.store.reader import Run, open_run
from rulekeep.store.result import Result
from rulekeep.tasks.dials import FEEDBACK, REQUESTS
from rulekeep.tasks.ids import PAIRED_FIELDS
from rulekeep.tasks.latent.dials import LatentOptions
from rulekeep.tasks.library import CAPABILITIES, task_dials
from rulekeep.tasks.live import is_live
from rulekeep.tasks.spec import Condition, Spec

Dials: TypeAlias = Mapping[str, Any]
Source: TypeAlias = str | os.PathLike[str] | Run

ARM_DIALS = ("arm", "model", "scaffold")
PROTOCOLS = {name: LatentOptions.model_fields[name].default for name in ("variant", "sweep", "rivals")}
"""The dials of the latent domain that make another test, with their defaults."""

# Not kept from a result: nearly every episode has its own value, or another dial says the same.
_UNSPLIT = {"families", "gap", "distance", "operations", "needle", "needle_depth", "association", *PROTOCOLS}
_UNSPLIT |= {"procedure"}
_IN_ORDER = (*CAPABILITIES, *get_args(Condition), "fs", "numeric", "string", "set", "name", "latent")
_NATURAL_ORDER = {name: rank for rank, name in enumerate(_IN_ORDER)}


class Arm(NamedTuple):
    """A model under a scaffold."""

    position: int
    model: str
    scaffold: str
    program: bool
    """The model is one of `builtin/`, not a language model."""
    name: str = ""
    """As short as the run's other arms allow."""

    @property
    def label(self) -> str:
        """A star marks a program."""
        return one_line(f"{self.model}{'*' * self.program} + {self.scaffold}")

    def name_among(self, arms: Collection["Arm"]) -> str:
        """Without a model or a scaffold that all the arms share."""
        if all(arm.scaffold == self.scaffold for arm in arms):
            return one_line(self.model) + "*" * self.program
        return one_line(self.scaffold) if all(arm.model == self.model for arm in arms) else self.label


class Row(NamedTuple):
    """What the statistics need of a result, at a tenth of its size."""

    episode: str
    """Like `pair` and `question`, it ends in the number of the request, if the episode is live."""
    digest: str | None
    pair: str
    draw: tuple[str, int]
    """Shared by all that has the same hidden rules: requests, trials, queries, lengths and conditions."""
    dials: Dials
    status: Status
    strict: bool | None
    tokens: int
    distance: int | None
    ending: str
    failure: str | None
    chosen: tuple[tuple[str, str], ...]
    used: int
    """Input and output tokens, over all calls."""
    cost: float | None
    error: str | None
    cell: str = ""
    """The same in any run for the same settings, as they were built."""
    question: str = ""
    """Shared by the episodes that ask the same of the same rules, however they are laid out or worded."""
    delivery: str = "messages"
    view: View | None = None
    """How much of the evidence the model was sent."""
    memory_limits: tuple[tuple[str, int], ...] = ()
    memory: tuple[str, int] | None = None
    """The history and the trial, if it paid for some of their memory."""
    memory_tokens: int = 0
    memory_cost: float | None = None
    """The part of `used` and `cost` that built a memory."""


@dataclass(frozen=True)
class Scores:
    rows: list[Row]
    plan: list[tuple[Dials, int]]
    """The dials of each arm in each cell, and how many results it is to have."""

    def where(self, **wanted: object) -> "Scores":
        """A dial of `PROTOCOLS` rules out only the cells that have it."""

        def fits(dials: Dials) -> bool:
            return all(dials.get(n, v if n in PROTOCOLS else None) == v for n, v in wanted.items())

        # Rows share their dials, so each set of them is tested once.
        kept = {id(dials) for dials in self._dials() if fits(dials)}
        return Scores(
            [r for r in self.rows if id(r.dials) in kept], [p for p in self.plan if id(p[0]) in kept]
        )

    def split(self, *names: str) -> dict[tuple[Any, ...], "Scores"]:
        """A part for each combination of these dials, in reading order. None means it does not apply."""
        parts: dict[tuple[Any, ...], Scores] = defaultdict(lambda: Scores([], []))
        for row in self.rows:
            parts[tuple(map(row.dials.get, names))].rows.append(row)
        # A dial that is drawn for each episode is in no plan.
        if self.planned_dials.issuperset(names):
            for entry in self.plan:
                parts[tuple(map(entry[0].get, names))].plan.append(entry)
        return dict(sorted(parts.items(), key=lambda part: tuple(map(_rank, part[0]))))

    def with_arms(self, arms: Mapping[Arm, Arm]) -> "Scores":
        """The same with each arm replaced, so that it can stand beside those of other runs."""
        moved = {id(dials): {**dials, "arm": arms[dials["arm"]]} for dials in self._dials()}
        rows = [row._replace(dials=moved[id(row.dials)]) for row in self.rows]
        return Scores(rows, [(moved[id(dials)], count) for dials, count in self.plan])

    def by(self, name: str) -> dict[Any, "Scores"]:
        """A part for each value of one dial, where it applies."""
        return {value: part for (value,), part in self.split(name).items() if value is not None}

    def values(self, name: str) -> list[Any]:
        return sorted({dials.get(name) for dials in self._dials()} - {None}, key=_rank)

    def varying(self) -> list[str]:
        """The dials that take several values, other than those that name the arm."""
        names = dict.fromkeys(name for dials in self._dials() for name in dials)
        return [n for n in names if n not in ARM_DIALS and len(self.values(n)) > 1]

    def uneven(self, name: str) -> bool:
        """Whether the values of this dial were planned on different settings of the others."""
        if name != "arm" and len(arms := self.by("arm")) > 1:
            return any(part.uneven(name) for part in arms.values())  # Arms are never pooled.
        own = ARM_DIALS if name == "arm" else (name,)
        mixes = {
            frozenset(
                frozenset(item for item in dials.items() if item[0] not in own) for dials, _ in part.plan
            )
            for part in self.by(name).values()
        }
        return len(mixes) > 1

    @property
    def arms(self) -> list[Arm]:
        return self.values("arm")

    @property
    def live(self) -> bool:
        """Whether any episode holds several requests."""
        return any(count > 1 for count in self.values(REQUESTS.name))

    @property
    def latent(self) -> bool:
        return self.values("domain") == ["latent"]

    @property
    def main_condition(self) -> str:
        """The condition that a headline is about. The others are controls, and are never pooled with it."""
        present = self.values("condition")
        return next((c for c in ("full", "zero-distance") if c in present), "zero-example")

    @property
    def main_protocol(self) -> dict[str, Any]:
        """The dials that pick one latent test of several. Pooled, its variants would blur every figure."""
        main: dict[str, Any] = {}
        for name, default in PROTOCOLS.items():
            if len(values := self.where(**main).values(name)) > 1:
                main[name] = default if default in values else values[0]
        return main

    @property
    def planned_dials(self) -> set[str]:
        return {name for dials, _ in self.plan for name in dials}

    def _dials(self) -> Iterator[Dials]:
        yield from (dials for dials, _ in self.plan)
        yield from {id(row.dials): row.dials for row in self.rows}.values()


def joined(parts: Collection[Scores]) -> Scores:
    return Scores([row for part in parts for row in part.rows], [e for part in parts for e in part.plan])


def _rank(value: object) -> tuple[int, Any]:
    if isinstance(value, str):
        return (1, _NATURAL_ORDER[value]) if value in _NATURAL_ORDER else (2, value)
    return (3, 0) if value is None else (0, value)


def opened(source: Source) -> Run:
    return source if isinstance(source, Run) else open_run(source)


def counting(run: Run) -> Iterator[Result]:
    """The result of each request that counts, one at a time: a large run's do not all fit in memory."""
    last = {result.slot: number for number, result in enumerate(run.rows())}
    rows = (row for number, row in enumerate(run.rows()) if last.get(row.slot) == number)
    return (result for row in rows for result in as_scored(run, row))


def as_scored(run: Run, row: Result) -> Iterator[Result]:
    """With no judge, the vote is left open on right answers alone. So the strict score stands for all."""
    for result in row.by_request():
        if run.manifest.judge is None and result.signals and result.signals.get("judge") is None:
            result = result.model_copy(update=strictly(result))
        yield result


def unbiased(run: Run, results: Iterable[Result]) -> Iterable[Result]:
    """Without the attempts that `find-limit` chose, which crowd where the model begins to fail."""
    return (r for r in results if not run.manifest.adaptive(r.attempt)) if run.manifest.search else results


def read_scores(run: Run) -> Scores:
    reader = _Reader(run.manifest)
    blocks = planned(block for block in run.manifest.blocks if not block.first)
    cells = run.manifest.cells
    plan = [(reader.settings(*slot), count * REQUESTS.of(cells[slot[0]])) for slot, count in blocks.items()]
    attempts = {row.slot: [*map(reader.row, as_scored(run, row))] for row in unbiased(run, run.rows())}
    rows = [row for own in attempts.values() for row in own]
    plan = [({n: v for n, v in dials.items() if n not in reader.drawn}, count) for dials, count in plan]
    return Scores(rows, plan)


class _Reader:
    """Turns results into rows that share their dials."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.drawn: set[str] = set()
        self._rules = {cell: _rules(spec) for cell, spec in manifest.cells.items()}
        self._cells = {cell: manifest.built(cell).fingerprint() for cell in manifest.cells}
        arms = [self._arm(position, *pair) for position, pair in enumerate(manifest.arms)]
        self._arms = {(arm.model, arm.scaffold): arm._replace(name=arm.name_among(arms)) for arm in arms}
        self._dials: dict[object, Dials] = {}
        self._ordinary = {REQUESTS.name: 1} if any(map(is_live, manifest.cells.values())) else {}

    def _arm(self, position: int, model: str, scaffold: str) -> Arm:
        name = self.manifest.models.get(model, {}).get("name", model)
        arm = Arm(position, model, scaffold, name.startswith("builtin/"))
        return arm._replace(name=arm.label)

    def settings(self, cell: str, model: str, scaffold: str) -> Dials:
        arm = self._arms.setdefault((model, scaffold), self._arm(len(self._arms), model, scaffold))
        dials = {**self._ordinary, **cell_dials(self.manifest.cells[cell])}
        return {"arm": arm, "model": model, "scaffold": scaffold, **dials}

    def row(self, result: Result) -> Row:
        drawn = {n: v for n, v in result.dials.items() if n not in _UNSPLIT and v is not None}
        drawn |= {"request": result.request} if result.request else {}
        key = (result.cell, result.model, result.scaffold, *drawn.items())
        if key not in self._dials:
            settings = self.settings(result.cell, result.model, result.scaffold)
            self.drawn.update(name for name, value in drawn.items() if settings.get(name) != value)
            self._dials[key] = {**settings, **drawn}
        distance, needle = result.dials.get("distance"), result.dials.get("needle")
        request = f"#{result.request}" * bool(result.request)
        question = f"{self.manifest.seed}/{result.index}/{result.query}/{needle}" if needle else result.pair
        return Row(
            episode=intern(result.episode + request),
            digest=result.digest and intern(result.digest),
            pair=intern(result.pair + request),
            draw=(self._rules[result.cell], result.index),
            dials=self._dials[key],
            status=result.status,
            strict=result.strict,
            tokens=result.tokens,
            distance=distance if isinstance(distance, int) else None,
            view=result.evidence.view if result.evidence else None,
            ending=result.ending,
            memory_limits=tuple(result.memory_limits.items()),
            failure=result.failure and intern(result.failure),
            chosen=tuple(result.chosen.items()),
            used=result.input_tokens + result.output_tokens,
            cost=result.cost,
            memory=(result.history, result.trial) if result.memory_tokens else None,
            memory_tokens=result.memory_tokens,
            memory_cost=result.memory_cost,
            error=result.error,
            cell=self._cells[result.cell],
            question=question + request,
            delivery=intern(result.delivery),
        )


def _rules(spec: Spec) -> str:
    """Cells with the same value hide the same rules at each index, as all latent variants hide one needle."""
    return "latent" if spec.domain == "latent" else spec.fingerprint(*PAIRED_FIELDS)


def cell_dials(spec: Spec) -> Dials:
    return {
        "domain": spec.domain,
        "task": spec.task,
        "condition": spec.condition,
        "length": spec.length,
        **dict.fromkeys(("depth", "edits")),
        **({FEEDBACK.name: FEEDBACK.default} if is_live(spec) else {}),
        **task_dials(spec),
        "complexity": spec.complexity,
        "form": spec.form,
        "cue": spec.cue,
        "position": spec.position,
        "tokenizer": spec.tokenizer,
        **(PROTOCOLS if spec.domain == "latent" else {}),
        **{name: value for name, value in spec.options.items() if isinstance(value, str | int | float)},
    }
