"""Judges a saved run again from its stored rollouts. The tested model is never called."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rulekeep.agents.model import FatalModelError, Model, Reply, Request, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget import prices
from rulekeep.budget.estimate import spend
from rulekeep.budget.ledger import enter_in_ledger
from rulekeep.config.validation import validated
from rulekeep.environment import Environment
from rulekeep.judges.referee import NO_JUDGE, NoVote, Referee
from rulekeep.judges.verdict import Verdict
from rulekeep.plugins import Plugin, load_registry
from rulekeep.store.reader import Run, open_run
from rulekeep.store.result import Result, with_requests
from rulekeep.store.writer import RunWriter

_NEVER_JUDGED = ("error", "overflow")


class Rescored(NamedTuple):
    statuses: Counter[tuple[str, str]]
    """(status before, status now) -> how many results, or requests of live episodes."""
    missed: Counter[str]
    """Why a vote could not be had -> for how many results."""
    calls: int
    """How often the judge model was asked."""


def rescore(
    path: str | os.PathLike[str],
    judge_model: ModelSettings | str | None = None,
    *,
    always: bool = False,
    concurrency: int = 4,
    plugins: Iterable[str | os.PathLike[str] | Plugin] = (),
) -> Rescored:
    """Add a row for each verdict that changes. The old rows stay in `results.jsonl`.

    `judge_model` becomes the run's own judge, which is the default. Only that judge's stored votes stand.
    """
    run = open_run(path)
    chosen = judge_model or run.manifest.judge
    settings = validated(ModelSettings, chosen, "The judge model") if chosen else None
    shared = _JudgeModel(run, settings, plugins)
    with RunWriter(run.path) as writer, ThreadPoolExecutor(concurrency) as pool:
        adopting = threading.Lock()

        def adopt() -> None:
            with adopting:
                if judge_model and settings:
                    _record_judge(writer, settings)

        def redo(row: Result) -> list[tuple[str, str, _Ballot]]:
            episode = run.episode(row.episode, history=False)
            results, work = [], run.work(row)
            changes: list[tuple[str, str, _Ballot]] = []
            for old in row.by_request():
                if old.status in _NEVER_JUDGED:
                    results.append(old)
                    continue
                stands = settings is None or old.judge == settings.label or not (judge_model or old.judge)
                ballot = _Ballot(shared, old.signals.get("judge") if stands else None, always)
                verdict = Environment(episode, referee=ballot).adopt_all(work).verdict(old.number)
                results.append(_with_verdict(old, verdict, ballot))
                changes.append((old.status, results[-1].status, ballot))
                # Not before it has voted, or a mistyped name would displace a judge that works.
                if ballot.usages and not ballot.obstacle:
                    adopt()
            if results != row.by_request():
                writer.add(with_requests(row, results))
            return changes

        rows = [row for row in run.results() if any(r.status not in _NEVER_JUDGED for r in row.by_request())]
        done = [change for changes in pool.map(redo, rows) for change in changes]
        if not any(ballot.obstacle for _, _, ballot in done):
            adopt()
    return Rescored(
        Counter((before, now) for before, now, _ in done),
        Counter(ballot.obstacle for _, _, ballot in done if ballot.obstacle),
        sum(len(ballot.usages) for _, _, ballot in done),
    )


def _record_judge(writer: RunWriter, settings: ModelSettings) -> None:
    """Else a resume or a later rescore would pool this judge's votes with those of the one before."""
    manifest, table = open_run(writer.path).manifest, settings.model_dump(mode="json")
    if manifest.judge != table:
        asked = {"judge": settings.model_dump(mode="json", exclude_unset=True)} if manifest.suite else {}
        writer.save_manifest(manifest.model_copy(update={"judge": table, "suite": manifest.suite | asked}))


@dataclass
class _JudgeModel:
    """The judge model, shared by all the results of a run."""

    run: Run
    settings: ModelSettings | None
    plugins: Iterable[str | os.PathLike[str] | Plugin]
    fatal: FatalModelError | None = None
    model: Model | None = None
    opening: threading.Lock = field(default_factory=threading.Lock)

    def reply(self, request: Request) -> Reply:
        assert self.settings is not None
        if self.fatal is not None:
            raise self.fatal
        # Opened when first needed, so that a run with no open vote needs no key.
        with self.opening:
            self.model = self.model or load_registry(self.plugins).open_model(self.settings)
        try:
            reply = self.model.reply(request)
        except FatalModelError as error:
            self.fatal = error
            raise
        with suppress(OSError):  # The vote is paid for, and its row may still fit.
            enter_in_ledger(self.run.path, self.settings.label, spend(self.settings, reply.usage))
        return reply


@dataclass
class _Ballot:
    """The fourth vote on one result, and what it took to get."""

    shared: _JudgeModel
    stored: bool | None
    wanted: bool
    usages: list[Usage] = field(default_factory=list)
    obstacle: str | None = None

    @property
    def always(self) -> bool:
        return self.wanted or self.stored is not None

    def agrees(self, question: str, answers: Sequence[str], reply: str) -> bool:
        if self.stored is not None:
            return self.stored
        try:
            if self.shared.settings is None:
                raise NoVote(NO_JUDGE)
            return Referee(self).agrees(question, answers, reply)
        except NoVote as error:
            self.obstacle = str(error)
            raise

    def reply(self, request: Request) -> Reply:
        reply = self.shared.reply(request)
        self.usages.append(reply.usage)
        return reply


def _with_verdict(old: Result, verdict: Verdict, ballot: _Ballot) -> Result:
    # A judge that fails now takes nothing away from one that voted before.
    new = (
        old
        if ballot.obstacle and old.signals.get("judge") is not None
        else old.model_copy(update=dict(verdict))
    )
    if (settings := ballot.shared.settings) is None or not ballot.usages:
        return new
    costs = [old.cost, *(prices.cost(settings, usage) for usage in ballot.usages)]
    cost = None if None in costs else sum(filter(None, costs))
    return new.model_copy(update={"cost": cost, "judge": old.judge if ballot.obstacle else settings.label})
