"""The solver's memory of procedures, under `summary` and `notes`: the examples that still count, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rulekeep.agents.model import Request
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.tasks.domain import Reading, RuleDomain
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Catalogue, Family
from rulekeep.tasks.scattered.entries import Entry, Job, has_tickets, read_entries
from rulekeep.tasks.scattered.ledger import Ledger, read_state
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.tasks.scattered.reading import Gathered, entries_of
from rulekeep.tasks.text.tokens import get_tokenizer


@dataclass(frozen=True)
class ExamplesMemory:
    strategy: Callable[[Reading[Any, Any], Sequence[Any]], Sequence[Any]]
    domain: RuleDomain[Any, Any]
    families: Sequence[Family]

    def remember(self, prefix: Message, state: str, part: Sequence[Message]) -> str:
        notation = notation_for(self._read([prefix]).catalogue)
        return Ledger([*read_state(state, notation), *self._entries([prefix, *part])]).text(notation)

    def shorten(self, prefix: Message, state: str, tokens: int) -> str:
        """Spare examples of whole showings go first, and then the procedures that were taught last."""
        catalogue, count = self._read([prefix]).catalogue, get_tokenizer().count
        if count(state) <= tokens:
            return state
        notation = notation_for(catalogue)
        ledger = Ledger(_thinned(job, catalogue) for job in read_state(state, notation))
        newest_last = sorted(ledger.procedures, key=lambda name: ledger.procedures[name][0][0].ticket or 0)
        while count(state := ledger.text(notation)) > tokens:
            del ledger.procedures[newest_last.pop()]
        return state

    def answer(self, state: str, request: Request) -> Message:
        asked = self.domain.read(request.messages, request.tools, self.families)
        reading = Gathered(asked, read_state(state, notation_for(asked.catalogue)))
        return reading.respond(lambda query: self.strategy(reading, query))

    def _entries(self, messages: Sequence[Message]) -> list[Entry]:
        if has_tickets(messages[0]):
            return [entry for entry, _ in read_entries(messages, self._read)]
        # A reading of work with tools takes the last request for the one to be answered.
        asked = self._read(messages).names
        again = [
            message
            for message in messages
            if message.role == "user" and asked and asked[0] in message.content
        ]
        return entries_of(self._read([*messages, *again[-1:]]))

    def _read(self, messages: Sequence[Message]) -> Reading[Any, Any]:
        """A scaffold shows no tools while memory is written, but their calls are in the history."""
        tools = FILE_TOOLS if any(message.tool_calls for message in messages) else ()
        return self.domain.read(messages, tools, self.families)


def _thinned(job: Job, catalogue: Catalogue[Any, Any]) -> Job:
    """With just enough examples for the simplest rule that fits them to fit them all."""
    if job.ticket is not None or job.showing.notice == "patch":
        return job
    examples = job.showing.examples
    kept = [next((example for example in examples if example.before != example.after), examples[0])]
    while rule := next(catalogue.fitting(kept), None):
        missed = [example for example in examples if rule.apply(example.before) != example.after]
        if not missed or missed[0] in kept:
            break
        kept.append(missed[0])
    return job._replace(showing=replace(job.showing, examples=kept))
