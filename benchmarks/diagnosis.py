"""Checks the diagnosis against agents that each make one known mistake.

    python benchmarks/diagnosis.py [EPISODES_A_CELL]

The agents work from the messages, as the solver does, and never see the foils that the judge compares with.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple

from rulekeep.agents.builtin.models import Noop
from rulekeep.agents.builtin.solver import Program, best_guess, showings_of, solve
from rulekeep.agents.model import Reply
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.agents.session import roll_out
from rulekeep.judges.judge import judge
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.build.procedures import MOST_FITTING
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.latent.words import CHARACTERS
from rulekeep.tasks.messages import Message, ToolCall
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import after_patch
from rulekeep.tasks.spec import Spec

FORMS = [("fs", "files"), ("fs", "text"), ("numeric", "text"), ("string", "text"), ("set", "text")]
TASKS = [
    {"task": "retention", "length": 8_000},
    {"task": "composition", "depth": 4, "length": 12_000},
    {"task": "revision", "edits": 3, "complexity": 2, "length": 20_000},
]
CELLS = [Spec(domain=domain, form=form, **task) for (domain, form), task in product(FORMS, TASKS)]
CELLS += [Spec(domain="latent", length=500)]
NONSENSE = {"fs": "elsewhere/a.txt", "numeric": "-4321", "string": "0000", "set": "{200, 201}"}


class Case(NamedTuple):
    mistake: str
    which: str | None
    model: Any
    exact: bool = True
    """False if the agent has to guess the rule that it means to follow, and so may follow no one's."""


def stale(version, reading, query):
    rule = best_guess(reading, showings_of(reading, reading.names[0])[:version], query)
    return [rule.apply(unit) for unit in query]


def skipping(skipped, reading, query):
    for stage, name in enumerate(reading.names):
        if stage + 1 != skipped:
            rule = best_guess(reading, showings_of(reading, name), query)
            query = [rule.apply(unit, stage) for unit in query]
    return query


def confused(name, reading, query, version=None):
    rule = best_guess(reading, showings_of(reading, name)[:version], query)
    return [rule.apply(unit) for unit in query]


def followable(reading, name):
    """Whether its examples leave one rule. A look-alike is never asked for, so they need not."""
    showings = showings_of(reading, name)
    start = max(number for number, showing in enumerate(showings) if showing.notice != "patch")
    rules = list(islice(reading.catalogue.fitting(showings[start].examples), MOST_FITTING))
    for patch in showings[start + 1 :]:
        rules = after_patch(reading.catalogue, rules, patch)
    return len(rules) == 1


def copying(reading, query):
    for stage, name in enumerate(reading.names):
        examples = showings_of(reading, name)[-1].examples
        query = [reading.catalogue.imitate(examples, unit, stage) for unit in query]
    return query


def lazy(reading, query):
    """Leaves one of the files that should change."""
    solved = solve(reading, query)
    left = next(number for number, unit in enumerate(query) if solved[number] != unit)
    return [*solved[:left], query[left], *solved[left + 1 :]]


def forgetful(reading, query):
    """Leaves out one member of the right set."""
    return [term._replace(value=term.value - {min(term.value)}) for term in solve(reading, query)]


class Adding(NamedTuple):
    """Does the work, and on every turn with calls also writes a file."""

    model: Any
    path: str

    def reply(self, request):
        reply = self.model.reply(request)
        if not any(call.name != "directory_tree" for call in reply.message.tool_calls):
            return reply
        stray = ToolCall(
            f"stray{len(request.messages)}", "write_file", f'{{"path":"{self.path}","content":"1"}}'
        )
        return replace(reply, message=reply.message._replace(tool_calls=(*reply.message.tool_calls, stray)))


class Saying(NamedTuple):
    text: str

    def reply(self, request):
        return Reply(Message("assistant", self.text))


def latent_cases(episode):
    yield Case("no_action", None, Noop())
    present = [name for name in CHARACTERS if name in episode.problem.text]
    yield from (Case("other_procedure", None, Saying(n)) for n in present if n != episode.key.answer)
    yield Case("other", None, Saying(next(name for name in CHARACTERS if name not in present)))


def cases(episode, library):
    spec, problem = episode.spec, episode.problem
    if spec.domain == "latent":
        yield from latent_cases(episode)
        return
    domain, families = library.domain(spec.domain), library.catalogue(spec)
    program = partial(Program, domain=domain, families=families)
    yield Case("no_action", None, Noop())
    yield Case("no_action", None, program(lambda reading, query: query))
    yield Case("copied_example", None, program(copying))
    for version in range(1, spec.edits + 1):
        yield Case("stale_rule", str(version), program(partial(stale, version)))
    for stage in range(1, spec.depth + 1) if spec.depth > 1 else ():
        yield Case("skipped_stage", str(stage), program(partial(skipping, stage)))
    reading = domain.read(problem.messages, problem.tools, families)
    for name in [name for name in dict.fromkeys(reading.shown) if name not in reading.names][:2]:
        yield Case("other_procedure", name, program(partial(confused, name)), followable(reading, name))
    if spec.domain == "fs":
        yield Case("partial", None, program(lazy))
    if spec.domain == "set":
        yield Case("partial", None, program(forgetful))
    if not problem.tools:
        yield Case("other", None, Saying(f"{ANSWER_MARKER} {NONSENSE[spec.domain]}"))
    if problem.tools:
        yield Case("collateral_damage", None, Adding(program(solve), "reward.txt"))
        yield Case("other", None, Adding(program(solve), f"{episode.key.batch}/reward.txt"))


def suspects(episode, library, verdict):
    """Agents that follow each version of the procedure which is blamed. `cases` has only two of the many."""
    spec, problem = episode.spec, episode.problem
    if verdict.failure == "other_procedure" and spec.domain != "latent":
        name = verdict.failure_detail.split(", ")[0]
        domain, families = library.domain(spec.domain), library.catalogue(spec)
        shown = domain.read(problem.messages, problem.tools, families).shown
        for version in range(1, shown.count(name) + 1):
            strategy = partial(confused, name, version=version)
            yield Case("other_procedure", name, Program(strategy, domain, families))


def attempt(episode, model):
    """The verdict, and the outcome in a form that can be compared."""
    if (tree := episode.problem.tree) is None:
        rollout = roll_out(episode.problem, model, Full())
        return judge(episode.key, None, rollout, None), rollout.answer
    sandbox = VirtualSandbox()
    sandbox.load(tree)
    rollout = roll_out(episode.problem, model, Full(), sandbox)
    outcome = sandbox.snapshot()
    return judge(episode.key, tree.listing(), rollout, outcome), {p: h for p, h in outcome.items() if h}


def tally(specs, samples, seed=0):
    """(mistake, how it was diagnosed) -> attempts."""
    counts, library = Counter(), builtin_library()
    for spec, index in product(specs, range(samples)):
        (episode,) = build(spec, seed, index, library)
        tried = [(case, *attempt(episode, case.model)) for case in cases(episode, library)]
        for case, verdict, outcome in tried:
            blamed = [
                (other, *attempt(episode, other.model)) for other in suspects(episode, library, verdict)
            ]
            alike = [other for other, _, theirs in [*tried, *blamed] if theirs == outcome]
            counts[case.mistake, how := how_named(verdict, case, alike)] += 1
            if how.startswith("WRONG"):
                print(f"{spec.domain} {spec.form} {spec.task}, index {index}: {case.mistake} {case.which}")
    return counts


def how_named(verdict, case, alike):
    if verdict.status == "passed":
        # A rule can revert to an old version, and the vote takes `-5` for `5`.
        return "passed the vote only" if verdict.strict is False else "gave the right answer"
    if names(verdict, case):
        return "right"
    if any(names(verdict, other) for other in alike):
        return f"same outcome as {verdict.failure}"
    if not case.exact and verdict.failure == "other":
        return "followed a rule that no procedure has"
    return f"WRONG: {verdict.failure}"


def names(verdict, case):
    details = (verdict.failure_detail or "").split(", ")
    return verdict.failure == case.mistake and (case.which is None or case.which in details)


if __name__ == "__main__":
    found = tally(CELLS, int(sys.argv[1]) if sys.argv[1:] else 20)
    for (mistake, how), count in sorted(found.items()):
        print(f"{mistake:18} {how:40} {count:6}")
    print(f"{found.total()} attempts")
    sys.exit(any(how.startswith("WRONG") for _, how in found))
