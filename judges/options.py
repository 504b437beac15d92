"""The verdict on a base model: which of the fixed options it finds least surprising."""

from collections.abc import Sequence

from rulekeep.agents.model import OptionScore
from rulekeep.judges.verdict import Verdict
from rulekeep.tasks.goals import Option


def judge_options(options: Sequence[Option], scores: Sequence[OptionScore]) -> Verdict:
    """Each group is chosen from apart. The typed options decide the status, as in the paper."""
    chosen: dict[str, str] = {}
    for option, _ in sorted(zip(options, scores, strict=True), key=_rank):
        chosen.setdefault(option.group, option.kind)
    kind = chosen.get("typed") or chosen["balanced"]
    chosen = dict(sorted(chosen.items()))
    if kind == "correct":
        return Verdict(status="passed", chosen=chosen)
    return Verdict(status="failed", chosen=chosen, failure=kind)


def _rank(scored: tuple[Option, OptionScore]) -> tuple[float, bool]:
    """The logarithm of the perplexity. A tie goes to the wrong option, so a flat model scores nothing."""
    option, score = scored
    return -score.logprob / score.tokens, option.kind == "correct"
