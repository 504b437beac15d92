"""Checks relative to the association table: of needles, and of the clients that `--cue latent` describes."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import NeedleGoal
from rulekeep.tasks.latent.associations import KINDS
from rulekeep.tasks.latent.words import CHARACTERS, bare_phrase, content_words, words
from rulekeep.validity.findings import Findings

LEAST_RIVALS = 4
_CHARACTERS = frozenset(name.lower() for name in CHARACTERS)


def clients_meant(asked: str, shown: Sequence[str]) -> list[str]:
    """The clients whose keyword leads to something that the request mentions."""
    ties = [tie for tie, ask in _descriptions() if asked.endswith(ask)]
    return [name for name in shown if name.endswith(tuple(ties))]


@cache
def _descriptions() -> list[tuple[str, str]]:
    return [
        (kind.tie.format(link.keyword), ask.format(word))
        for kind in KINDS.values()
        for link in kind.links
        for ask, word in zip(kind.asks, link.associated, strict=False)
    ]


def literal_cues(asked: Sequence[str], meant: Sequence[str]) -> Iterator[str]:
    for request, name in zip(asked, meant, strict=False):
        if shared := content_words(request) & content_words(name) - {"client"}:
            yield f"{request!r} shares the word {min(shared)!r} with {name!r}"


def check_needle(episode: Episode, goal: NeedleGoal, found: Findings) -> None:
    """For the latent domain. A user's needle set has no table, so only the needle's presence is checked."""
    key, spec = episode.key, episode.spec
    text = "\n".join(message.content for message in episode.problem.messages)
    planted, wanted = text.count(goal.needle), int(spec.condition != "zero-example")
    fault = f"the prompt holds {goal.needle!r} {planted} times" if planted != wanted else None
    found.note("determined" if wanted else "memory is needed", fault)
    found.note("certificate", None if key.certificate.determined == bool(wanted) else "`determined` is wrong")
    repeated = any(goal.question in message.content for message in episode.problem.history)
    found.note("certificate", "`novel` is wrong" if key.certificate.novel == repeated else None)
    if spec.needles is not None:
        return
    history = [line for message in episode.problem.history for line in message.content.split("\n")]
    cast = {line: names for line in history if (names := _CHARACTERS.intersection(words(line)))}
    meant = _keywords_meant(goal.question, direct=episode.dials["variant"] == "direct")
    answers = [n for line, names in cast.items() if _mentions(line, meant) for n in sorted(names)]
    if answers != [goal.answer.lower()] * wanted:
        fault = (
            f"the table answers {goal.question!r} with {answers or 'nobody'}, and the key with {goal.answer}"
        )
        found.note("determined" if wanted else "memory is needed", fault)
    rivals = len(cast) - wanted
    if rivals != key.certificate.rivals:
        found.note("certificate", f"it claims {key.certificate.rivals} rivals, and the prompt has {rivals}")
    if episode.dials["rivals"]:
        found.note("memory is needed", too_few_rivals(rivals))


def too_few_rivals(rivals: int) -> str | None:
    return f"only {rivals} rivals are shown, not {LEAST_RIVALS}" if rivals < LEAST_RIVALS else None


@lru_cache(maxsize=2048)
def _keywords_meant(question: str, direct: bool) -> list[str]:
    return [
        link.keyword
        for kind in KINDS.values()
        for link in kind.links
        if _mentions(question, [link.keyword] if direct else link.associated)
    ]


def _mentions(text: str, phrases: Sequence[str]) -> bool:
    padded = f" {' '.join(words(text))} "
    return any(f" {bare_phrase(phrase)} " in padded for phrase in phrases)
