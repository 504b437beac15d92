"""Reads operators, their examples and the query back from the messages."""

import re
from collections.abc import Callable, Sequence
from typing import Generic

from rulekeep.tasks.corrections import OPENING
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import read_notice
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Example, Family, Showing
from rulekeep.tasks.spec import MAX_COMPLEXITY
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue, operator_families
from rulekeep.tasks.symbolic.operators import Term
from rulekeep.tasks.symbolic.steps import V
from rulekeep.tasks.symbolic.values import Values
from rulekeep.tasks.symbolic.writer import CLAUSES, HEADINGS

_SHOWING = re.compile(rf"(?:{'|'.join(HEADINGS)}) (\w+)\.(.*)((?:\n{OPENING}?\1\(.+\) = .+)+)")


class OperatorReading(Generic[V]):
    """It goes by the text alone, so a history may come as messages, as a transcript or as one prompt."""

    def __init__(self, values: Values[V], families: Sequence[Family], messages: Sequence[Message]) -> None:
        self._values = values
        text = "\n\n".join(message.content for message in messages if message.role == "user")
        prefix = messages[0].content if messages else ""
        complexity = next((n for n, sentence in CLAUSES.items() if sentence in prefix), MAX_COMPLEXITY)
        self.catalogue = OperatorCatalogue(values, operator_families(families), complexity)
        self._showings: list[tuple[str, str, str]] = _SHOWING.findall(text)
        self.shown = [name for name, _, _ in self._showings]
        self.names, self._query = self._read_query(text)

    def showing(self, number: int) -> Showing[Term[V]]:
        name, notice, lines = self._showings[number]
        value, parse = self._values.pattern, self._values.parse
        sums = re.findall(rf"\(({value})(?:, ({value}))?\) = ({value})$", lines, re.MULTILINE)
        examples = []
        # A correction comes last, and so takes the place of the example with its arguments.
        for (a, b), result in {(a, b): result for a, b, result in sums}.items():
            operands = (parse(b) if b else None,)
            examples.append(Example(Term(parse(a), operands), Term(parse(result), operands)))
        return Showing(name, examples, *read_notice(notice))

    def respond(self, work: Callable[[Sequence[Term[V]]], Sequence[Term[V]]]) -> Message:
        if self._query is None:
            return Message("assistant", "I see no question.")
        return Message("assistant", f"{ANSWER_MARKER} {self._values.write(work([self._query])[0].value)}")

    def _read_query(self, text: str) -> tuple[list[str], Term[V] | None]:
        # The query is the last paragraph with a sum that has no result.
        end = len(text) if text.endswith(") =") else text.rfind(") = ?")
        if end < 0:
            return [], None
        sums = text[text.rfind("\n\n", 0, end) + 1 : end + 1]
        value, parse = self._values.pattern, self._values.parse
        calls = re.findall(rf"(\w+)\((x\d+|{value})(?:, ({value}))?\)", sums)
        if not calls:
            return [], None
        start = re.search(rf"^x0 = ({value})$", sums, re.MULTILINE)
        operands = tuple(parse(b) if b else None for _, _, b in calls)
        return [name for name, _, _ in calls], Term(parse(start[1] if start else calls[0][1]), operands)
