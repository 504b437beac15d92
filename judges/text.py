"""The verdict on an answer in words: the hybrid vote or NoLiMa's metrics, with the strict score beside it."""

import re
from collections.abc import Hashable, Sequence

from rulekeep.judges.answers import after_marker, final_answer, visible
from rulekeep.judges.diagnosis import Diagnosis, match_foils
from rulekeep.judges.referee import NO_JUDGE, NoVote, Voter
from rulekeep.judges.values import readings, value_of
from rulekeep.judges.verdict import Verdict
from rulekeep.tasks.key import Key

VOTES_NEEDED = 3


def judge_text(key: Key, reply: str, question: str, referee: Voter | None) -> Verdict:
    assert key.answer is not None
    reply, answers = visible(reply), (key.answer, *key.accepted)
    given = _given(key, answers, reply)
    right = {value_of(answer, key.answer_kind) for answer in answers}
    strict = given in right
    if key.needle is None:
        verdict = _vote(answers, reply, strict, key.question or question, referee)
    else:
        metrics = latent_metrics(answers, reply)
        passed = metrics[key.metric]
        if key.certificate.rivals:
            # A reply that lists every character contains the answer too.
            given = given if strict else _only_name(key, answers, reply) or given
            passed = given in right
        verdict = Verdict(status="passed" if passed else "failed", strict=strict, metrics=metrics)
    if verdict.status == "failed":
        return verdict.model_copy(update=_diagnose(key, reply, given)._asdict())
    return verdict


def latent_metrics(answers: Sequence[str], reply: str) -> dict[str, bool]:
    """NoLiMa's four, which are case-sensitive and know nothing of markers or markup."""
    last_line = reply.rpartition("\n")[2].strip()
    return {
        "contains": any(answer in reply for answer in answers),
        "EM": reply in answers,
        "lastline_contains": any(answer in last_line for answer in answers),
        "lastline_EM": last_line in answers,
    }


def string_signals(answers: Sequence[str], reply: str, strict: bool) -> dict[str, bool]:
    """Three of the four votes. A right final answer counts as a match, however it is spaced or marked up."""
    # Not \b, which never matches before the first character of `-12` or `{1, 4}` after a space.
    word = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, answers))})(?!\w)")
    marked = after_marker(reply)
    return {
        "substring": strict or any(answer in reply for answer in answers),
        "word": strict or bool(word.search(reply)),
        "marked": marked is not None and (strict or bool(word.search(marked))),
    }


def _vote(answers: Sequence[str], reply: str, strict: bool, question: str, referee: Voter | None) -> Verdict:
    signals = string_signals(answers, reply, strict)
    votes = sum(signals.values())
    deciding = votes == VOTES_NEEDED - 1
    opinion, obstacle = None, NO_JUDGE
    if referee is not None and (deciding or referee.always):
        try:
            opinion = referee.agrees(question, answers, reply)
        except NoVote as error:
            obstacle = str(error)
    ballot = {**signals, "judge": opinion}
    if deciding and opinion is None:
        return Verdict(status="unjudged", strict=strict, signals=ballot, failure_detail=obstacle)
    passed = votes + bool(opinion) >= VOTES_NEEDED
    return Verdict(status="passed" if passed else "failed", strict=strict, signals=ballot)


def _given(key: Key, answers: Sequence[str], reply: str) -> Hashable:
    """The value of the final answer. `*ab*` is `ab` in italics, unless a known mistake gives just that."""
    known = {value_of(answer, key.answer_kind) for answer in (*answers, *(foil.answer for foil in key.foils))}
    value: Hashable = None
    for value in readings(final_answer(reply, key.answer_kind), key.answer_kind):
        if value in known:
            break
    return value


def _only_name(key: Key, answers: Sequence[str], reply: str) -> Hashable:
    """The character in a reply such as "It was Ann", if it names no other and neither hedges nor denies."""
    text = reply.rpartition("\n")[2] if key.metric == "lastline_contains" else reply
    named = set()
    for name in (*answers, *(foil.answer for foil in key.foils)):
        word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        if re.search(rf"(?i:\b(?:not|nor|or|neither)|n['\u2019]t)\W{{1,6}}{word}|{word}\W{{1,6}}or\b", text):
            return None
        if re.search(word, text):
            named.add(value_of(answers[0] if name in answers else name, key.answer_kind))
    return named.pop() if len(named) == 1 else None


def _diagnose(key: Key, reply: str, given: Hashable) -> Diagnosis:
    if not reply:
        return Diagnosis("no_action", "no answer")
    foreseen = match_foils(foil for foil in key.foils if value_of(foil.answer, key.answer_kind) == given)
    return foreseen or Diagnosis("partial" if _is_partial(key, given) else "other")


def _is_partial(key: Key, given: Hashable) -> bool:
    """Part of a set and nothing else; or some files in their right places, and the rest where they were."""
    right = value_of(key.answer or "", key.answer_kind)
    if isinstance(given, frozenset) and isinstance(right, frozenset):
        return bool(given) and given < right
    start = next((value_of(f.answer, key.answer_kind) for f in key.foils if f.kind == "no_action"), None)
    if isinstance(given, tuple) and isinstance(right, tuple) and isinstance(start, tuple):
        places = zip(given, right, start, strict=False)
        return len(given) == len(right) and all(place in either for place, *either in places)
    return False
