"""`--batch`: an attempt is played twice, first to take down its request and later to hand it the reply."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import uuid4

from rulekeep.agents.model import ModelError, Overflow, Reply, Request
from rulekeep.agents.models.batches import Batch, Batches, Outcome, open_batches
from rulekeep.agents.models.failures import Unconfirmed
from rulekeep.agents.models.providers import wrapped
from rulekeep.budget.estimate import spend
from rulekeep.budget.gate import BudgetGate, Postponed
from rulekeep.budget.ledger import Spend, enter_in_ledger, total
from rulekeep.config.validation import validated
from rulekeep.runs.plan import Plan
from rulekeep.runs.progress import RunProgress
from rulekeep.runs.runner import Runner
from rulekeep.runs.worker import BatchReplay
from rulekeep.sandbox.errors import InputError
from rulekeep.store.manifest import AttemptId
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.record import Record
from rulekeep.tasks.text.textfile import read_text

FOLDER = "batches"
UNSENT = "unsent"
"""The id that a user gives a batch which the provider never received."""


class Receipt(Record):
    """A file in `batches/`, from just before a batch is sent until its results are stored."""

    format: Literal[1] = 1
    model: str
    id: str | None = None
    """None until the provider has accepted the batch."""
    requests: dict[str, int]
    reserved: Spend
    """What the ledger holds for the batch: its worst, and once it is collected, its true cost."""

    @property
    def attempts(self) -> list[AttemptId]:
        return [AttemptId(*json.loads(key)) for key in self.requests]


@dataclass(frozen=True)
class _Answered:
    outcome: Outcome

    def reply(self, request: Request) -> Reply:
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


class _Postponing:
    def reply(self, request: Request) -> Reply:
        raise Postponed(request)


class Batching:
    def __init__(self, plan: Plan, writer: RunWriter, gate: BudgetGate, progress: RunProgress) -> None:
        self._plan, self._writer, self._gate, self._progress = plan, writer, gate, progress
        self._settings = {model.label: model for model in plan.selection.suite.models}
        self._clients: dict[str, Batches] = {}
        self._spool: dict[str, dict[AttemptId, Postponed]] = defaultdict(dict)
        self._outcomes: dict[AttemptId, Outcome] = {}
        self._receipts = {path: _read(path) for path in sorted((writer.path / FOLDER).glob("[!.]*.json"))}
        for path in [path for path, receipt in self._receipts.items() if receipt.id == UNSENT]:
            receipt = self._receipts.pop(path)
            path.unlink()  # First, so that a resume never refunds twice.
            gate.adjust(receipt.model, Spend().minus(receipt.reserved))
        self.sent = {attempt for receipt in self._receipts.values() for attempt in receipt.attempts}
        """Paid for already, so never sent again, with or without `--batch`."""

    def batch_replay(self, attempt: AttemptId) -> BatchReplay | None:
        settings = self._settings[attempt.model]
        if attempt in self._outcomes:
            return BatchReplay(wrapped(_Answered(self._outcomes[attempt]), settings), prepaid=True)
        if self._plan.workloads[attempt.arm].batch:
            return BatchReplay(wrapped(_Postponing(), settings), prepaid=False)
        return None

    def postpone(self, attempt: AttemptId, postponed: Postponed) -> None:
        self._spool[attempt.model][attempt] = postponed
        # The gate still holds room for it. The ledger must not, since a kill now leaves nothing to pay.
        with suppress(OSError):
            enter_in_ledger(self._writer.path, attempt.model, Spend().minus(postponed.worst))
        held = sum(one.request.tokens for spool in self._spool.values() for one in spool.values())
        if held >= self._plan.options.tokens_in_flight:
            self.send()

    def send(self) -> None:
        while self._spool:
            model, spool = self._spool.popitem()
            try:
                enter_in_ledger(self._writer.path, model, total([one.worst for one in spool.values()]))
            except OSError as error:
                self._progress.give_up(model, error)
                continue
            try:
                if not self._progress.interrupted:
                    self._send(model, spool)
            except (ModelError, OSError) as error:
                self._progress.give_up(model, error)
            if unsent := [one.worst for one in spool.values()]:
                self._gate.adjust(model, Spend().minus(total(unsent)))

    def collect(self, runner: Runner) -> bool:
        """Wait for each batch, and store its results. False if there was none."""
        any_sent = bool(self._receipts)
        while self._receipts:
            path = min(self._receipts)
            receipt = self._receipts.pop(path)
            if receipt.id is None:
                self._progress.note(
                    f"The provider never confirmed the batch in {path}, so its episodes are held back. If it "
                    f'lists that batch, write its id in the file; if not, the id "{UNSENT}". Then resume.'
                )
            elif all(attempt.arm in self._plan.workloads for attempt in receipt.attempts):
                try:
                    self._collect(path, receipt, runner)
                except ModelError as error:
                    self._progress.note(f"Cannot collect the batch {receipt.id} yet. {error}")
            else:
                self._progress.note(
                    f"The batch {receipt.id} holds other cells or arms. Resume with --out alone."
                )
        self._progress.waiting_for = None
        return any_sent

    def _send(self, model: str, spool: dict[AttemptId, Postponed]) -> None:
        """Requests leave `spool` as they get a receipt."""
        attempts = {json.dumps(attempt): attempt for attempt in spool}

        def receipt(keys: list[str], batch_id: str | None = None) -> Receipt:
            requests = {key: spool[attempts[key]].request.tokens for key in keys}
            reserved = total([spool[attempts[key]].worst for key in keys])
            return Receipt(model=model, id=batch_id, requests=requests, reserved=reserved)

        def keep(kept: Receipt) -> None:
            self._receipts[self._save(kept)] = kept
            self.sent.update(kept.attempts)
            for attempt in kept.attempts:
                del spool[attempt]

        # If this process dies before the provider answers, the next one must know that it may have paid.
        intent = self._save(receipt(list(attempts)))
        try:
            requests = [(key, spool[attempt].request) for key, attempt in attempts.items()]
            for batch in self._client(model).submit(requests):
                keep(receipt(list(batch.requests), batch.id))
        except Unconfirmed:
            keep(receipt([key for key, attempt in attempts.items() if attempt in spool]))
        except ModelError:
            intent.unlink()
            raise
        intent.unlink()

    def _collect(self, path: Path, receipt: Receipt, runner: Runner) -> None:
        assert receipt.id
        batch, client = Batch(id=receipt.id, requests=receipt.requests), self._client(receipt.model)
        self._progress.waiting_for = f"the batch {batch.id}"
        wait = min(1, self._plan.options.poll_seconds)
        while not self._progress.interrupted and not client.poll(batch):
            self._sleep(wait)
            wait = min(2 * wait, self._plan.options.poll_seconds)
        if self._progress.interrupted:
            self._progress.note(
                "Batches go on at the provider. A resume collects them, and pays nothing twice."
            )
            return
        by_key = client.collect(batch)
        outcomes = dict(zip(receipt.attempts, map(by_key.__getitem__, receipt.requests), strict=True))
        self._settle(path, receipt, outcomes.values())
        with self._progress.unstopped():
            self._outcomes = outcomes
            # Errors come last, since enough of them would end the pass.
            runner.run(sorted(outcomes, key=lambda attempt: isinstance(outcomes[attempt], ModelError)))
            self._outcomes = {}
        if self._progress.done >= {attempt for attempt, one in outcomes.items() if isinstance(one, Reply)}:
            path.unlink()

    def _settle(self, path: Path, receipt: Receipt, outcomes: Iterable[Outcome]) -> None:
        """Before the replies are judged, since a judge needs the budget that the batch did not use."""
        usages = [one.usage for one in outcomes if isinstance(one, Reply | Overflow) and one.usage]
        actual = total([spend(self._settings[receipt.model], usage, batch=True) for usage in usages])
        # The receipt changes first, so that a resume never settles twice. If it cannot, the worst stands.
        with suppress(OSError):
            self._save(receipt.model_copy(update={"reserved": actual}), path.name)
            self._gate.adjust(receipt.model, actual.minus(receipt.reserved))

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self._progress.interrupted and (left := end - time.monotonic()) > 0:
            self._progress.tick(0)
            time.sleep(min(left, 0.2))

    def _client(self, model: str) -> Batches:
        if model not in self._clients:
            self._clients[model] = open_batches(self._settings[model])
        return self._clients[model]

    def _save(self, receipt: Receipt, file: str = "") -> Path:
        name = f"{FOLDER}/" + (file or f"{time.time_ns()}-{uuid4().hex[:8]}.json")
        self._writer.save(name, receipt.model_dump_json(indent=1).encode())
        return self._writer.path / name


def _read(path: Path) -> Receipt:
    try:
        return validated(Receipt, json.loads(read_text(path)), str(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. Mend it, since it is the receipt of a batch."
        ) from None
