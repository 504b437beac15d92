"""What a key says of scattered evidence: its jobs, the mistakes that it invites, and guarantees 8 and 9."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from rulekeep.tasks.build.layout import Piece
from rulekeep.tasks.build.plot import Plot, Scene
from rulekeep.tasks.build.procedures import Version
from rulekeep.tasks.build.queries import Path
from rulekeep.tasks.domain import Question
from rulekeep.tasks.key import Evidence, Foil, FoilKind, Key
from rulekeep.tasks.rules import R, U, run_chain
from rulekeep.tasks.scattered.entries import Job
from rulekeep.tasks.scattered.ledger import largest_state
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.tasks.scattered.procedures import Work
from rulekeep.tasks.scattered.recorder import Recorder, Written
from rulekeep.tasks.text.tokens import Tokenizer


class Span(NamedTuple):
    piece: int
    messages: tuple[int, int]
    tokens: tuple[int, int]


class Slip(NamedTuple):
    """A mistake that puts another rule in place of one stage's."""

    kind: FoilKind
    which: str
    stage: int
    rule: Any


@dataclass(frozen=True)
class Facts:
    """What holds for every query at one place in a history."""

    jobs: Sequence[Sequence[Span]]
    """The right jobs of each hidden version."""
    slips: Sequence[Slip]
    needed_tokens: int
    searches: int
    state_tokens: int


def final_rules(recorder: Recorder[U]) -> list[Scene[Any, U]]:
    """Every procedure as it stands at the end of the record."""
    last = {
        each.turn.procedure: each.turn.version for each in recorder.written if isinstance(each.turn, Work)
    }
    return [Scene(recorder.names[procedure], version) for procedure, version in last.items()]


def gather_facts(
    asked: Mapping[int, Version[R, U]], pieces: Sequence[Piece], recorder: Recorder[U], tokenizer: Tokenizer
) -> Facts:
    """`asked` is procedure -> version, for each stage of the request that follows `pieces`."""
    written, hidden = recorder.written, list(asked.values())
    places = {id(piece.block.messages): place for place, piece in enumerate(pieces)}
    starts = [0, *accumulate(len(piece.block.messages) for piece in pieces)]
    offsets = [0, *accumulate(piece.tokens for piece in pieces)]
    numbers = {id(v): number for number, v in enumerate(v for last in hidden for v in last.lineage())}
    jobs = [list[Span]() for _ in numbers]
    for each in written:
        if isinstance(each.turn, Work) and not each.turn.wrong and id(each.turn.version) in numbers:
            at, number = places[id(each.messages)], numbers[id(each.turn.version)]
            jobs[number].append(Span(at, (starts[at], starts[at + 1]), (offsets[at], offsets[at + 1])))
    trails = [_trail(written, procedure) for procedure in asked]
    needed = {places[id(each.messages)] for trail in trails for each in trail}
    notation = notation_for(hidden[0].catalogue)
    stages = enumerate(zip(asked, trails, strict=True))
    return Facts(
        jobs,
        [slip for stage, (own, trail) in stages for slip in _slips(recorder, own, stage, trail)],
        needed_tokens=sum(pieces[at].tokens for at in needed),
        searches=max(map(_searches, trails)),
        state_tokens=largest_state((each.entry for each in written), notation, tokenizer.count),
    )


def _trail(written: Sequence[Written], procedure: int) -> list[Written]:
    """All that bears on a procedure, from the first job of the last version that was shown whole."""
    own = [each for each in written if procedure in (each.turn.procedure, each.partner)]
    openings = (
        place
        for place, (_, turn, *_) in enumerate(own)
        if isinstance(turn, Work) and turn.opens and turn.version.change != "patch"
    )
    return own[max(openings, default=len(own)) :]


def _searches(trail: Sequence[Written]) -> int:
    """One for each name that it has had, and one for the retraction, which gives no name."""
    return len({name for each in trail if each.partner is not None for name in each.entry}) + 1


def _slips(recorder: Recorder[Any], procedure: int, stage: int, trail: Sequence[Written]) -> Iterator[Slip]:
    """To miss a trade after the last job is to end up with the other party to it."""
    names, rules = recorder.names, {scene.name: scene.version.rule for scene in final_rules(recorder)}
    for each in reversed(trail):
        if isinstance(each.turn, Work):
            break
        if each.partner is not None:
            other = names[each.partner if each.turn.procedure == procedure else each.turn.procedure]
            if other in rules:
                yield Slip("missed_trade", other, stage, rules[other])
    for entry, turn, *_ in trail:
        if isinstance(entry, Job) and isinstance(turn, Work) and turn.wrong:
            yield Slip("kept_retracted", f"ticket {entry.ticket}", stage, turn.wrong)
    # To miss them all is to follow whatever last worked under the name.
    for entry, turn, *_ in reversed(recorder.written):
        if isinstance(entry, Job) and isinstance(turn, Work) and entry.showing.name == names[procedure]:
            yield Slip("missed_trade", names[turn.procedure], stage, turn.version.rule)
            break


def certify(
    key: Key, facts: Facts, plot: Plot[R, U], paths: Sequence[Path[U]], question: Question[U], tokens: int
) -> Key:
    """`key`, with what block evidence has no use for."""
    if not any(facts.jobs):
        return key
    rules, right = (
        [stage.rule for stage in plot.sampler.stages],
        question.answer([p.states[-1] for p in paths]),
    )
    foils = []
    for kind, which, stage, rule in facts.slips:
        chain = [*rules[:stage], rule, *rules[stage + 1 :]]
        if (answer := question.answer([run_chain(chain, path.states[0]) for path in paths])) != right:
            foils.append(Foil(kind=kind, which=which, answer=answer))
    measured = {
        "depends_on": round(facts.needed_tokens / tokens, 4),
        "searches": facts.searches,
        "state_tokens": facts.state_tokens,
    }
    return key.model_copy(
        update={
            "evidence": tuple(map(_placed, key.evidence, facts.jobs)),
            "foils": (*key.foils, *dict.fromkeys(foils)),
            "certificate": key.certificate.model_copy(update=measured),
        }
    )


def _placed(evidence: Evidence, jobs: Sequence[Span]) -> Evidence:
    first, last = jobs[0], jobs[-1]
    return evidence.model_copy(
        update={
            "messages": (first.messages[0], last.messages[1]),
            "tokens": (first.tokens[0], last.tokens[1]),
            "jobs": tuple(job.messages for job in jobs),
        }
    )
