"""An episode as one JSON object, which holds all that replay needs without the generator."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import Arrival, Collection
from rulekeep.sandbox.tree import Listing, Tree, content_hash
from rulekeep.tasks.episode import Episode, ScoredRequest
from rulekeep.tasks.key import Key
from rulekeep.tasks.messages import Message, from_chat, to_chat, tool_from_chat, tool_to_chat
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import Spec

EPISODE_FORMAT = 2
"""Format 2 adds the `later` requests of a live episode. One without any is still written in format 1."""

Line: TypeAlias = dict[str, Any]


def to_line(episode: Episode) -> Line:
    (first, *later), spec = episode.requests, episode.spec
    contents: Line = {}
    line: Line = {
        "format": EPISODE_FORMAT if later else 1,
        "id": episode.id,
        "domain": spec.domain,
        "task": spec.task,
        "condition": spec.condition,
        "pair": episode.pair,
        "history": episode.history,
        "seed": episode.seed,
        "index": episode.index,
        "query": episode.query,
        "spec": spec.model_dump(mode="json"),
        "dials": dict(episode.dials),
        "form": first.problem.form,
        "tools": [tool_to_chat(tool) for tool in first.problem.tools],
        "options": list(first.problem.options),
        "first_tree": None if episode.first_tree is None else _hashed(episode.first_tree, contents),
        **_request_to_json(first, contents, 0),
        "contents": contents,
    }
    if later:
        line["later"] = [_request_to_json(request, contents, 1) for request in later]
        for stored, request in zip([line, *line["later"]], episode.requests, strict=True):
            stored |= {"correction": request.correction, "request_dials": dict(request.dials)}
    return line


def _request_to_json(request: ScoredRequest, contents: Line, start: int) -> Line:
    """`start` is 1 to leave the prefix out."""
    problem = request.problem
    return {
        "tokens": problem.tokens,
        "max_turns": problem.max_turns,
        "max_output": problem.max_output,
        "messages": [to_chat(message) for message in problem.messages[start:]],
        "events": [_event_to_json(before, event, contents) for before, event in request.events],
        "start_tree": None if problem.tree is None else _hashed(problem.tree, contents),
        "key": request.key.stored(),
    }


def from_line(line: Mapping[str, Any]) -> Episode:
    """The episode in a line. Anything else raises `InputError`."""
    if not isinstance(line, Mapping) or "format" not in line:
        raise InputError("This is not an episode: it has no 'format'. `rulekeep generate` writes episodes.")
    if not is_known(line):
        raise InputError(
            f"The episode has format {line['format']!r}, not 1 to {EPISODE_FORMAT}. Upgrade rulekeep."
        )
    try:
        return _episode(line)
    except KeyError as error:
        raise InputError(f"The episode lacks {error}. Generate it again.") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The episode is damaged: {error}. Generate it again.") from error


def is_known(line: Mapping[str, Any]) -> bool:
    return line["format"] in range(1, EPISODE_FORMAT + 1)


def _episode(line: Mapping[str, Any]) -> Episode:
    contents = {name: _content(name, stored) for name, stored in line["contents"].items()}
    tools = tuple(map(tool_from_chat, line["tools"]))

    def request(stored: Mapping[str, Any], lead: tuple[Message, ...] = ()) -> ScoredRequest:
        problem = Problem(
            form=line["form"],
            messages=(*lead, *map(from_chat, stored["messages"])),
            tokens=stored["tokens"],
            tools=tools,
            tree=_tree(stored["start_tree"], contents),
            options=tuple(line["options"]),
            max_turns=stored["max_turns"],
            max_output=stored["max_output"],
        )
        key, events = Key.model_validate(stored["key"]), tuple(_events(stored["events"], contents))
        if line["format"] == 1:
            return ScoredRequest(problem, key, events)
        return ScoredRequest(problem, key, events, stored["correction"], dict(stored["request_dials"]))

    first, later = request(line), line["later"] if line["format"] > 1 else ()
    return Episode(
        **{name: line[name] for name in ("id", "pair", "history", "seed", "index", "query", "dials")},
        spec=Spec.model_validate(line["spec"]),
        requests=[first, *(request(stored, first.problem.messages[:1]) for stored in later)],
        first_tree=_tree(line["first_tree"], contents),
    )


def _hashed(files: Mapping[str, bytes | None], contents: Line) -> dict[str, str | None]:
    listing = dict.fromkeys(files)
    for path, data in files.items():
        if data is not None:
            name = listing[path] = content_hash(data)
            try:
                contents[name] = data.decode()
            except UnicodeDecodeError:
                contents[name] = {"base64": base64.b64encode(data).decode()}
    return listing


def _content(name: str, stored: str | Mapping[str, str]) -> bytes:
    data = stored.encode() if isinstance(stored, str) else base64.b64decode(stored["base64"])
    if content_hash(data) != name:
        raise ValueError(f"the content stored under {name} has another hash")
    return data


def _tree(listing: Listing | None, contents: Mapping[str, bytes]) -> Tree | None:
    if listing is None:
        return None
    return Tree({path: None if name is None else contents[name] for path, name in listing.items()})


def _event_to_json(before: int, event: Arrival | Collection, contents: Line) -> Line:
    if isinstance(event, Arrival):
        return {"before": before, "arrive": _hashed(event.files, contents)}
    return {"before": before, "collect": event.folder}


def _events(events: list[Line], contents: Mapping[str, bytes]) -> Iterable[tuple[int, Arrival | Collection]]:
    for event in events:
        if "arrive" in event:
            yield event["before"], Arrival({path: contents[name] for path, name in event["arrive"].items()})
        else:
            yield event["before"], Collection(event["collect"])
