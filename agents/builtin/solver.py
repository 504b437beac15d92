"""The solver: a program that infers the rules from the messages it is given, and nothing else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

from rulekeep.agents.builtin.blind import ranked
from rulekeep.agents.builtin.one_pass import Reader, as_reply, from_memory
from rulekeep.agents.builtin.recall import recall
from rulekeep.agents.builtin.trail import follow_trail
from rulekeep.agents.model import OptionScore, Reply, Request, Usage
from rulekeep.tasks.domain import Reading, RuleDomain
from rulekeep.tasks.live_wording import without_own_work
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Family, R, Showing, U, after_patch, run_chain
from rulekeep.tasks.scattered.entries import has_tickets
from rulekeep.tasks.scattered.reading import read_evidence

Strategy: TypeAlias = Callable[[Reading[Any, Any], Sequence[Any]], Sequence[Any]]
"""What was read, and the query's units -> what should become of each."""

_MOST_RULES = 5000


@dataclass(frozen=True)
class Program:
    """A model with no weights and no network, which reads a history and follows a strategy."""

    strategy: Strategy
    domain: RuleDomain[Any, Any]
    families: Sequence[Family]
    reader: Reader | None = None
    """How it writes a memory, if it can."""

    def reply(self, request: Request) -> Reply:
        if self.reader and (reply := from_memory(self.reader, request)):
            return reply
        request = replace(request, messages=without_own_work(request.messages))
        prefix, *rest = request.messages
        read = partial(self.domain.read, tools=request.tools, families=self.families)
        reading = read_evidence(request.messages, read)
        look_up = partial(follow_trail, read=read) if has_tickets(prefix) else recall
        calls, recalled = look_up(request.messages, request.tools, reading.names)
        if calls:
            return as_reply(Message("assistant", tool_calls=calls), request)
        if recalled:
            reading = read_evidence([*without_own_work([prefix, *recalled], answering=False), *rest], read)
        return as_reply(reading.respond(lambda query: self.strategy(reading, query)), request)

    def score(self, prompt: str, options: Sequence[str]) -> tuple[list[OptionScore], Usage]:
        """Its own answer comes first, if that is an option. The rest are in no order."""
        reply = self.reply(Request([Message("user", prompt)]))
        answer = reply.message.content.rpartition(ANSWER_MARKER)[2].strip()
        return ranked([option.strip() == answer for option in options], options), reply.usage


def solve(reading: Reading[R, U], query: Sequence[U]) -> list[U]:
    rules = [best_guess(reading, showings_of(reading, name), query) for name in reading.names]
    return [run_chain(rules, unit) for unit in query]


def showings_of(reading: Reading[R, U], name: str) -> list[Showing[U]]:
    return [reading.showing(number) for number, shown in enumerate(reading.shown) if shown == name]


def best_guess(reading: Reading[R, U], showings: Sequence[Showing[U]], query: Sequence[U]) -> R:
    """The simplest rule that fits the latest showings or, failing that, one that does something."""
    catalogue = reading.catalogue
    start = max((n for n, showing in enumerate(showings) if showing.notice != "patch"), default=0)
    if showings:
        first, *patches = showings[start:]
        rules = list(islice(catalogue.fitting(first.examples), _MOST_RULES if patches else 1))
        for patch in patches:
            rules = after_patch(catalogue, rules, patch)
        for rule in chain(rules, catalogue.fitting(showings[-1].examples)):
            return rule
    anything = islice(catalogue.fitting(()), _MOST_RULES)
    active = (rule for rule in anything if any(rule.apply(unit) != unit for unit in query))
    return next(chain(active, catalogue.fitting(())))
