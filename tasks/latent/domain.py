"""Latent episodes: one needle in a haystack, and a question that shares no telling word with it."""

from collections.abc import Sequence

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import NeedleGoal
from rulekeep.tasks.ids import episode_id, history_id, pair_id
from rulekeep.tasks.key import Certificate, Evidence, Foil, Key
from rulekeep.tasks.latent.cast import Role, draw_names
from rulekeep.tasks.latent.dials import read_options
from rulekeep.tasks.latent.needles import with_character
from rulekeep.tasks.latent.prompts import frame
from rulekeep.tasks.latent.scene import Scene
from rulekeep.tasks.latent.selection import as_asked, file_defaults, known_kinds, select_needles
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import DialValue, Spec
from rulekeep.tasks.text.haystack import open_haystack
from rulekeep.tasks.text.tokens import get_tokenizer

CHOICES = 4


class LatentDomain:
    """Its length counts the haystack alone, as NoLiMa's does: the needle and the wording come on top."""

    name = "latent"

    def resolve(self, spec: Spec) -> Spec:
        if spec.form not in (None, "text"):
            raise InputError(f"The latent domain has no {spec.form} form, only: text.")
        own = file_defaults(spec.needles) if spec.needles else {}
        options = read_options(own | spec.options)
        if spec.position is not None and (options.depths or options.sweep != "depth"):
            raise InputError("A position fixes the needle's depth. Drop it, or the options depths and sweep.")
        kinds = known_kinds(spec.needles, spec.families)
        select_needles(spec.needles, kinds, options)
        spread = spec.condition != "zero-distance"
        if spread and spec.length is None:
            raise InputError(f"The {spec.condition} condition needs a length. Give one, such as --length 4k.")
        return Spec(
            domain=self.name,
            condition=spec.condition,
            length=spec.length if spread else None,
            depth=1,
            edits=0,
            complexity=1,
            families=kinds,
            position=spec.position if spread else None,
            form="text",
            tokenizer=spec.tokenizer,
            haystack=spec.haystack if spread else None,
            needles=spec.needles,
            options=options.model_dump(mode="json", exclude_defaults=True)
            | options.model_dump(include=set(own)),
        )

    def build(self, spec: Spec, seed: int, index: int, queries: int = 1) -> list[Episode]:
        """Further queries ask about the rivals, each in turn."""
        scene = Scene(spec, seed, index)
        if queries > 1:
            _check_queries(scene, queries)
        passages, depths = scene.history()
        return [_episode(scene, passages, query, depths[query]) for query in range(queries)]

    def minimum_length(self, spec: Spec, seed: int, index: int) -> int:
        return Scene(spec, seed, index).minimum_length()


def _check_queries(scene: Scene, queries: int) -> None:
    spec, options = scene.spec, scene.options
    obstacles = {
        f"needs at least {queries - 1} rivals": queries > len(scene.cast),
        "works only with the built-in needles": spec.needles is not None,
        "does not go with the zero-example control": spec.condition == "zero-example",
        "does not go with the distractor variant": scene.distractor is not None,
        "does not go with the option only, or a position": bool(options.only) or spec.position is not None,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise InputError(
                f"Further latent queries ask about the rivals, so --queries {queries} {obstacle}. "
                "Use --queries 1."
            )


def _episode(scene: Scene, passages: Sequence[str], query: int, depth: float) -> Episode:
    spec, seed, index = scene.spec, scene.seed, scene.index
    role = scene.cast[query]._replace(needle=as_asked(scene.cast[query].needle, scene.options))
    rivals = scene.cast[:query] + scene.cast[query + 1 :]
    question = with_character(role.needle.question, role.character)
    choices = _choices(scene, role, rivals, query)
    messages = frame(role.needle, passages, question, scene.options.variant, choices)
    count = get_tokenizer(spec.tokenizer).count
    problem = Problem("text", messages, count(transcript(messages)))
    evidence = Evidence(name=role.needle.id, family=role.needle.association, rule=role.sentence)
    if spec.condition != "zero-example":
        evidence = _located(evidence, messages, spec.tokenizer)
    distance = gap = None
    if evidence.tokens:
        distance = max(problem.tokens - count(transcript(messages[-1:])) - evidence.tokens[1], 0)
        gap = round(distance / problem.tokens, 4)
    return Episode(
        id=episode_id(spec, seed, index, query),
        pair=pair_id(spec, seed, index, query),
        history=history_id(spec, seed, index),
        spec=spec,
        seed=seed,
        index=index,
        query=query,
        problem=problem,
        key=_key(scene, role, rivals, question, evidence, gap, passages),
        dials=_dials(scene, role, depth) | {"gap": gap, "distance": distance},
    )


def _choices(scene: Scene, role: Role, rivals: Sequence[Role], query: int) -> list[str]:
    """Rivals make the wrong choices where there are any: a name that the text lacks is ruled out at sight."""
    if scene.options.variant != "multiple-choice" or role.needle.lists_choices:
        return []
    rng = scene.stream("choices", query)
    others = [rival.character for rival in rivals] or draw_names(role.needle, CHOICES - 1, role.answers, rng)
    return rng.sample([role.character, *rng.sample(others, CHOICES - 1)], CHOICES)


def _located(evidence: Evidence, messages: Sequence[Message], tokenizer: str) -> Evidence:
    count = get_tokenizer(tokenizer).count
    number = next(n for n, message in enumerate(messages) if evidence.rule in message.content.split("\n"))
    lead = messages[number]._replace(content=messages[number].content.partition(evidence.rule)[0].rstrip())
    start = count(transcript([*messages[:number], lead]))
    where = {"messages": (number, number + 1), "tokens": (start, start + count(evidence.rule))}
    return evidence.model_copy(update=where)


def _key(
    scene: Scene,
    role: Role,
    rivals: Sequence[Role],
    question: str,
    evidence: Evidence,
    gap: float | None,
    passages: Sequence[str],
) -> Key:
    shown = evidence.tokens is not None
    reasons = role.needle.last_line or (
        scene.options.variant == "chain-of-thought" and role.needle.reasoning != "asked"
    )
    return Key(
        certificate=Certificate(
            relative_to="the association table" if scene.spec.needles is None else "the user's needle set",
            determined=sum(passage.count(role.sentence) for passage in passages) == 1,
            novel=not any(question in passage for passage in passages),
            examples=int(shown),
            rules_fitting=int(shown),
            rivals=len(rivals),
            gap=gap,
        ),
        evidence=(evidence,),
        foils=tuple(Foil(kind="other_procedure", which=r.needle.id, answer=r.answers[0]) for r in rivals),
        goal=NeedleGoal(
            answer=role.answers[0],
            accepted=role.answers[1:],
            answer_kind="name",
            needle=role.sentence,
            question=question,
            metric="lastline_contains" if reasons else "contains",
        ),
    )


def _dials(scene: Scene, role: Role, depth: float) -> dict[str, DialValue]:
    spread = scene.spec.length is not None
    return {
        "family": role.needle.association,
        "needle": role.needle.id,
        "association": role.needle.association,
        "hops": role.needle.hops,
        "order": role.needle.order,
        "variant": scene.options.variant,
        "sweep": scene.options.sweep,
        "rivals": scene.options.rivals,
        "needle_depth": round(depth, 8) if spread else None,
        "haystack": open_haystack(scene.spec.haystack).label if spread else None,
    }
