"""Episodes and rollouts as the files of a run folder. Queries of one history share its file."""

import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, TypeAlias

from pydantic import TypeAdapter

from rulekeep.agents.activity import Activity
from rulekeep.agents.model import OptionScore, Usage
from rulekeep.agents.rollout import Rollout, Work
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.lines import from_line, is_known, to_line
from rulekeep.tasks.messages import from_chat, to_chat

ROLLOUT_FORMAT = 1
LIVE_ROLLOUT_FORMAT = 2
_PAST = ("messages", "events")
_ACTIVITY: TypeAdapter[Activity | None] = TypeAdapter(Activity | None)

Files: TypeAlias = dict[str, bytes]
"""Path inside a run folder -> content, in the order of writing."""


def episode_path(episode: str) -> str:
    return f"episodes/{episode}.json"


def rollout_path(slot: tuple[str, str, str, int]) -> str:
    # Labels are free text, so they are hashed.
    episode, model, scaffold, trial = slot
    arm = sha256(json.dumps([model, scaffold]).encode()).hexdigest()[:12]
    return f"transcripts/{episode}.{arm}.{trial}.json"


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def pack(episodes: Sequence[Episode]) -> Files:
    """Each episode's line, cut in two: the past, compressed and named by its hash, and the small rest."""
    files: Files = {}
    known, path, stored = None, "", set[str]()
    for episode in episodes:
        past, present = _split(episode)
        stretches = [(request.problem.messages, request.events) for request in past.requests]
        if known != (known := (stretches, past.first_tree)):
            line = to_line(past)
            kept = {name: line[name] for name in ("format", *_PAST, "contents")}
            later = [{name: each[name] for name in _PAST} for each in line.get("later", ())]
            text = encode(kept | {"later": later} if later else kept)
            path, stored = f"histories/{sha256(text).hexdigest()[:24]}.json.gz", set(line["contents"])
            files[path] = gzip.compress(text, compresslevel=2, mtime=0)
        line = to_line(present)
        line["contents"] = {name: text for name, text in line["contents"].items() if name not in stored}
        files[episode_path(episode.id)] = encode(line | {"past": path})
    return files


def _split(episode: Episode) -> tuple[Episode, Episode]:
    pasts, presents = [], []
    for number, request in enumerate(episode.requests):
        problem, messages = request.problem, request.problem.messages
        early = tuple(event for event in request.events if event[0] < len(messages) - 1)
        past = replace(problem, messages=messages[:-1], tree=None)
        # The first request's past holds the prefix, and a line leaves it out of the others.
        present = replace(problem, messages=(messages[0], messages[-1]) if number else messages[-1:])
        pasts.append(replace(request, problem=past, events=early))
        presents.append(replace(request, problem=present, events=request.events[len(early) :]))
    return replace(episode, requests=tuple(pasts)), replace(episode, requests=tuple(presents))


def unpack(ids: Sequence[str], read: Callable[[str], bytes]) -> list[Episode]:
    """The episodes with these ids, from the files that `pack` made."""
    episodes = []
    pasts: dict[str, dict[str, Any]] = {}
    for episode in ids:
        line = json.loads(read(episode_path(episode)))
        if is_known(line):
            if line["past"] not in pasts:
                pasts[line["past"]] = json.loads(gzip.decompress(read(line["past"])))
            past = pasts[line["past"]]
            parts = ([each, *each.get("later", ())] for each in (past, line))
            for stretch, request in zip(*parts, strict=True):
                request |= {name: stretch[name] + request[name] for name in _PAST}
            line["contents"] |= past["contents"]
        episodes.append(from_line(line))
    return episodes


def pack_rollouts(slot: tuple[str, str, str, int], work: Sequence[Work]) -> bytes:
    """The work on the first request and, for a live episode, on the `later` ones."""
    first, *later = ({"rollout": _packed(one), "outcome": tree and dict(tree)} for one, tree in work)
    names = ("format", "episode", "model", "scaffold", "trial")
    head = dict(zip(names, (LIVE_ROLLOUT_FORMAT if later else ROLLOUT_FORMAT, *slot), strict=True))
    return encode(head | first | ({"later": later} if later else {}))


def requests_in(transcript: dict[str, Any]) -> list[dict[str, Any]]:
    """The `rollout` and the `outcome` of each request, as they are stored."""
    return [transcript, *transcript.get("later", ())]


def _packed(rollout: Rollout) -> dict[str, Any]:
    lists = {
        "messages": [to_chat(message) for message in rollout.messages],
        "memory": [to_chat(message) for message in rollout.memory],
        "calls": [usage._asdict() for usage in rollout.calls],
        "option_scores": [score._asdict() for score in rollout.option_scores],
        "activity": rollout.activity and _ACTIVITY.dump_python(rollout.activity),
    }
    return {name: value for name, value in (vars(rollout) | lists).items() if name != "feedback" or value}


def unpack_rollout(stored: dict[str, Any]) -> Rollout:
    lists: dict[str, Any] = {
        "messages": [from_chat(message) for message in stored["messages"]],
        "memory": [from_chat(message) for message in stored["memory"]],
        "calls": [Usage(**usage) for usage in stored["calls"]],
        "option_scores": [OptionScore(**score) for score in stored["option_scores"]],
        "activity": _ACTIVITY.validate_python(stored.get("activity")),
    }
    return Rollout(**stored | lists)
