"""How operators, their examples and a query read. `read_passages.py` is the way back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.corrections import CORRECTED, correction
from rulekeep.tasks.domain import Block, Question
from rulekeep.tasks.messages import Message
from rulekeep.tasks.notices import announce
from rulekeep.tasks.problem import ANSWER_MARKER, Form
from rulekeep.tasks.rules import Showing
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.operators import Term
from rulekeep.tasks.symbolic.steps import V

HEADINGS = (
    "Examples of the operator",
    "Some results of the operator",
    "Worked cases for the operator",
    "Here is a record of the operator",
)
CLAUSES = {
    1: "An operator has one step.",
    2: "An operator has a main step, and may have one extra step.",
    3: "An operator has a main step, and may have up to two extra steps, in a fixed order.",
}
_PREFIX = """\
You will read a record in which operators are defined by example, among other text. At the end you are \
asked to apply one or more of them.

An operator has a meaningless name and takes one argument, a, or two, a and b. It is never described: \
infer the simplest rule that fits its examples. If a name is shown more than once, its latest showing \
counts, whether or not a change is announced. A correction under a showing replaces the example \
with the same arguments.

{about}

{clauses} The {main} is of one of these kinds:
{kinds}
{extras}
End your reply with a line that holds {marker} and then the result alone, written as in the examples."""
_EXTRAS = """
An extra step applies only when the operator's first argument meets a condition, and it acts on the \
result so far. {about} No two extra steps test the same thing. \
A patch, which is always announced, changes the one step that it names. The other \
steps still apply, even if the patch's examples do not show them.
"""
_TITLE = "Worked examples of operators, with other notes."
_LINES_OF_WORKING = 10
"""For each stage, since its operator has to be inferred before it is applied."""


@dataclass(frozen=True)
class OperatorWriter(Generic[V]):
    catalogue: OperatorCatalogue[V]
    form: Form
    tools: tuple[ToolSpec, ...] = ()
    first_tree: None = None

    def prefix(self) -> Message:
        if self.form == "completion":
            return Message("system", f"{_TITLE} {CLAUSES[self.catalogue.complexity]}\n\n")
        values, complexity = self.catalogue.values, self.catalogue.complexity
        text = _PREFIX.format(
            about=values.about,
            clauses=CLAUSES[complexity],
            main="main step" if complexity > 1 else "step",
            kinds="\n".join(f"- {family.summary}" for family in self.catalogue.families),
            extras=_EXTRAS.format(about=values.about_extras) if complexity > 1 else "",
            marker=ANSWER_MARKER,
        )
        return Message("system", text)

    def showing(self, showing: Showing[Term[V]], rng: Random) -> Block:
        values = self.catalogue.values
        # A base model is told nothing, and has only the regular pattern to go by.
        plain = self.form == "completion"
        heading = HEADINGS[0] if plain else rng.choice(HEADINGS)
        lines = [f"{heading} {showing.name}.{announce(showing.notice, showing.part, rng)}"]
        slip = rng.randrange(len(showing.examples)) if not plain and rng.random() < CORRECTED else None
        corrections = []
        for number, example in enumerate(showing.examples):
            before, after = example.before, example.after
            call = self._call(showing.name, values.write(before.value), before.operand())
            written = after.value
            if number == slip:  # As if copied from the wrong place.
                written = rng.choice([before.value, showing.examples[number - 1].after.value])
            lines.append(f"{call} = {values.write(written)}")
            if written != after.value:
                corrections.append(correction(f"{call} = {values.write(after.value)}", rng))
        lines += corrections
        return self.prose("\n".join(lines), rng)

    def prose(self, text: str, rng: Random) -> Block:
        return Block([Message("user", text + "\n\n" if self.form == "completion" else text)])

    def chore(self, rng: Random) -> Block:
        raise AssertionError("The symbolic domains offer no chores.")

    def question(self, names: Sequence[str], query: Sequence[Term[V]], rng: Random) -> Question[Term[V]]:
        values = self.catalogue.values
        sums = "\n".join(self._sums(names, query[0])) + " ="
        if self.form != "completion":
            last = len(names)
            task = "Work this out." if last == 1 else f"Work through these in order, to find x{last}."
            sums = f"{task}\n{sums} ?\nEnd with {ANSWER_MARKER} and the result."
        return Question(
            Block([Message("user", sums)]),
            answer=lambda outcome: values.write(outcome[0].value),
            answer_kind=values.kind,
            steps=_LINES_OF_WORKING,
            nudge=lambda unit, rng: unit._replace(value=values.nudge(unit.value, rng)),
        )

    def _sums(self, names: Sequence[str], term: Term[V]) -> Iterator[str]:
        start = self.catalogue.values.write(term.value)
        if len(names) == 1:
            yield self._call(names[0], start, term.operand())
            return
        yield f"x0 = {start}"
        for stage, name in enumerate(names):
            yield f"x{stage + 1} = {self._call(name, f'x{stage}', term.operand(stage))}"

    def _call(self, name: str, first: str, second: V | None) -> str:
        arguments = first if second is None else f"{first}, {self.catalogue.values.write(second)}"
        return f"{name}({arguments})"
