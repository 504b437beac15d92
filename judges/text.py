"""The verdict on an answer in words: the hybrid vote or NoLiMa's metrics, with the strict score beside it."""

import re
from collections.abc import Hashable, Sequence

from rulekeep.agents.models.markup import visible
from rulekeep.judges.answers import after_marker
from rulekeep.judges.diagnosis import Diagnosis, match_foils
from rulekeep.judges.final_value import final_value
from rulekeep.judges.referee import NO_JUDGE, NoVote, Voter
from rulekeep.judges.values import value_of
from rulekeep.judges.verdict import Verdict
from rulekeep.tasks.fs.text_form import GAINS
from rulekeep.tasks.goals import AnswerGoal, NeedleGoal, TextGoal
from rulekeep.tasks.key import Foil

VOTES_NEEDED = 3

_LETTER = r"[^\W_\u3040-\u9fff\uac00-\ud7af]"
"""Not those of Chinese, Japanese or Korean, which stand against a name with no space."""
_DOUBT_BEFORE = (
    r"(?:(?i:\b(?:not|nor|or|neither)|n['\u2019]t)\W{1,6}|(?:不是|不会是|并非|或者?|还是|または)\W{0,6})"
)
_DOUBT_AFTER = r"(?:\W{1,6}or\b|\W{0,6}(?:或|还是|不是|または|では[なあ]|じゃな|[이가]? ?아[니닙]))"


def judge_answer(
    goal: AnswerGoal, foils: Sequence[Foil], reply: str, question: str, referee: Voter | None
) -> Verdict:
    reply = visible(reply)
    given = _given(goal, foils, reply)
    if _lists_more(goal, given):
        verdict = Verdict(status="failed", strict=False)
    else:
        verdict = _vote(goal.answers, reply, given in _values(goal), goal.question or question, referee)
    return _diagnosed(verdict, goal, foils, reply, given)


def judge_needle(goal: NeedleGoal, foils: Sequence[Foil], reply: str, has_rivals: bool) -> Verdict:
    reply = visible(reply)
    given, metrics = _given(goal, foils, reply), latent_metrics(goal.answers, reply)
    strict, passed = given in _values(goal), metrics[goal.metric]
    if has_rivals:
        # A reply that lists every character contains the answer too.
        given = given if strict else _only_name(goal, foils, reply) or given
        passed = given in _values(goal)
    verdict = Verdict(status="passed" if passed else "failed", strict=strict, metrics=metrics)
    return _diagnosed(verdict, goal, foils, reply, given)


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


def _lists_more(goal: TextGoal, given: Hashable) -> bool:
    """Whether a list of paths holds the answer only as a substring: it has others too, or a longer one."""
    right = value_of(goal.answer, goal.answer_kind)
    if not isinstance(given, tuple) or not isinstance(right, tuple):
        return False
    if _logs_more(right, given):
        return True
    wanted, listed = ({path for item in items for path in item} for items in (right, given))
    # A real name can hold spaces and end in anything, so there its top folder shows that it is a path.
    tops = tuple(path.partition("/")[0] + "/" for path in wanted)
    others = [path for path in listed - wanted if path.startswith(tops) or re.fullmatch(r"\S+/\S+\w", path)]
    longer = (re.match(rf"{re.escape(path)}[./+-]+\w", other) for path in wanted - listed for other in others)
    return bool(others and wanted <= listed) or any(longer)


def _logs_more(right: Sequence[frozenset[str]], given: Sequence[frozenset[str]]) -> bool:
    """The same for the lines of a log, which end such a list: there is another, or the last goes on."""
    wanted, listed = ([line for item in items for line in item if GAINS in line] for items in (right, given))
    if len(listed) != len(wanted) or not wanted:
        return len(listed) > len(wanted)
    return bool(re.match(rf"{re.escape(wanted[-1])}(?: |[,./+-]+)\w", listed[-1]))


def _values(goal: TextGoal) -> set[Hashable]:
    return {value_of(answer, goal.answer_kind) for answer in goal.answers}


def _given(goal: TextGoal, foils: Sequence[Foil], reply: str) -> Hashable:
    return final_value(reply, goal.answer_kind, [*goal.answers, *(foil.answer for foil in foils)])


def _only_name(goal: NeedleGoal, foils: Sequence[Foil], reply: str) -> Hashable:
    """The character in a reply such as "It was Ann", if it names no other and neither hedges nor denies."""
    text = reply.rpartition("\n")[2] if goal.metric == "lastline_contains" else reply
    named = set()
    for name in (*goal.answers, *(foil.answer for foil in foils)):
        word = rf"(?<!{_LETTER}){re.escape(name)}(?!{_LETTER})"
        if re.search(rf"{_DOUBT_BEFORE}{word}|{word}{_DOUBT_AFTER}", text):
            return None
        if re.search(word, text):
            named.add(value_of(goal.answer if name in goal.answers else name, goal.answer_kind))
    return named.pop() if len(named) == 1 else None


def _diagnosed(
    verdict: Verdict, goal: TextGoal, foils: Sequence[Foil], reply: str, given: Hashable
) -> Verdict:
    if verdict.status != "failed":
        return verdict
    if not reply:
        found = Diagnosis("no_action", "no answer")
    else:
        foreseen = match_foils(foil for foil in foils if value_of(foil.answer, goal.answer_kind) == given)
        found = foreseen or Diagnosis("partial" if _is_partial(goal, foils, given) else "other")
    return verdict.model_copy(update=found._asdict())


def _is_partial(goal: TextGoal, foils: Sequence[Foil], given: Hashable) -> bool:
    """Part of a set and nothing else; or some files in their right places, and the rest where they were."""
    right = value_of(goal.answer, goal.answer_kind)
    if isinstance(given, frozenset) and isinstance(right, frozenset):
        return bool(given) and given < right
    start = next((value_of(f.answer, goal.answer_kind) for f in foils if f.kind == "no_action"), None)
    if isinstance(given, tuple) and isinstance(right, tuple) and isinstance(start, tuple):
        places = zip(given, right, start, strict=False)
        return len(given) == len(right) and all(place in either for place, *either in places)
    return False
