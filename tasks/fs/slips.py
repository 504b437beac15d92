"""Records a job as it might really have gone: in uneven turns, with a failed call or a corrected slip.

Every job passes through here, and none says whether it is evidence. Its net effect is never changed.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from rulekeep.tasks.corrections import CORRECTED, correction
from rulekeep.tasks.fs.calls import CHANGES, Act, missing, move, turn
from rulekeep.tasks.messages import Message

RETRIED = 0.2
"""The share of jobs in which a call fails and is made again."""
_DIVIDED = 0.35
_COURTESIES = (
    "",
    "",
    "",
    "",
    "",
    " Thanks.",
    " No rush.",
    " Today, if you can.",
    " Tell me when it is done.",
)
_STARTS = ("", "", "", "", "On it.", "Starting now.", "Let me see.", "Will do.")
_RESUMING = ("", "", "Now the rest.", "Carrying on.", "A few more to go.")
_RETRYING = ("I mistyped that path.", "That path was wrong. Trying again.", "A typo; once more.", "")
_APOLOGIES = ("Sorry about that.", "You are right.", "My mistake.", "")
_MENDED = ("That is put right.", "Fixed.", "It is as it should be now.", "Corrected; the rest stands.")
_MISSED = ("you missed {}.", "{} has not been dealt with.", "{} still needs doing.")
_MISNAMED = ("{} is misspelt. It should be {}.", "you wrote {} for {}.")
_OVERDONE = ("{} should have been left alone. Put it back.", "{} was not to be touched. Please undo that.")


class _Slip(NamedTuple):
    acts: list[Act]
    """The job's last turn, as it went."""
    complaint: str
    remedy: Act


def record_job(
    request: str,
    turns: Sequence[Sequence[Act]],
    reply: str,
    shell: bool,
    rng: Random,
    bystanders: Sequence[str] = (),
) -> list[Message]:
    """`bystanders` are the files that the job leaves alone, if they are all known."""
    work = [list(acts) for acts in turns if acts]
    slip = _slip(work[-1], bystanders, rng) if work and rng.random() < CORRECTED else None
    if slip:
        work[-1] = slip.acts
    failing = rng.randrange(len(work)) if work and rng.random() < RETRIED else None
    messages = [Message("user", request + rng.choice(_COURTESIES))]
    for number, acts in enumerate(work):
        remark = "" if number else rng.choice(_STARTS)
        at = rng.randrange(len(acts))
        if number == failing and (failure := _mistyped(acts[at], rng)):
            messages += turn([*acts[:at], failure], shell, rng, remark)
            acts, remark = [acts[at]._replace(guarded=True), *acts[at + 1 :]], rng.choice(_RETRYING)
        elif at and rng.random() < _DIVIDED:
            messages += turn(acts[:at], shell, rng, remark)
            acts, remark = acts[at:], rng.choice(_RESUMING)
        messages += turn(acts, shell, rng, remark)
    messages.append(Message("assistant", reply))
    if slip:
        messages.append(Message("user", correction(slip.complaint, rng)))
        messages += turn([slip.remedy], shell, rng, rng.choice(_APOLOGIES))
        messages.append(Message("assistant", rng.choice(_MENDED)))
    return messages


def _misspell(path: str, rng: Random) -> str | None:
    """The path with a letter of its last name typed three times, as in no name that an episode holds."""
    start = path.rfind("/") + 1
    places = [at for at in range(start, len(path)) if path[at].isalpha()]
    if not places:
        return None
    at = rng.choice(places)
    return path[:at] + path[at] * 2 + path[at:]


def _mistyped(act: Act, rng: Random) -> Act | None:
    # These two succeed on any path.
    wrong = None if act.tool in ("write_file", "create_directory") else _misspell(act.subject, rng)
    return missing(act, wrong) if wrong else None


def _slip(acts: list[Act], bystanders: Sequence[str], rng: Random) -> _Slip | None:
    """A change that is left out, misspelt, or also made to a file that it was not meant for."""
    at = rng.randrange(len(acts))
    act, before, after = acts[at], acts[:at], acts[at + 1 :]
    if act.tool not in CHANGES or any(_overlap(act, later) for later in after):
        act, before, after = acts[-1], acts[:-1], []
    if act.tool not in CHANGES:
        return None
    slips = []
    if before or after:
        slips.append(_Slip([*before, *after], rng.choice(_MISSED).format(act.subject), act))
    right = act.arguments.get("destination", "")
    if wrong := _misspell(right, rng):
        misspelt = act._replace(arguments=act.arguments | {"destination": wrong})
        complaint = rng.choice(_MISNAMED).format(wrong, right)
        slips.append(_Slip([*before, misspelt, *after], complaint, move(wrong, right)))
    if bystanders and act.tool == "move_file":
        home = rng.choice(bystanders)
        extra = move(home, f"{right.rpartition('/')[0]}/{home.rpartition('/')[2]}")
        away = extra.arguments["destination"]
        if away not in bystanders and not any(_overlap(extra, other) for other in acts):
            complaint = rng.choice(_OVERDONE).format(home)
            slips.append(_Slip([*before, act, extra, *after], complaint, move(away, home)))
    return rng.choice(slips) if slips else None


def _overlap(one: Act, other: Act) -> bool:
    """Whether their order could matter: a path of one is, or holds, a path of the other."""
    ours, theirs = (
        [f"{act.subject}/", f"{act.arguments.get('destination', act.subject)}/"] for act in (one, other)
    )
    return any(a.startswith(b) or b.startswith(a) for a in ours for b in theirs)
