"""An episode as one JSON object, which holds all that replay needs without the generator."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import Arrival, Collection
from rulekeep.sandbox.tree import Listing, Tree, content_hash
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.key import Key
from rulekeep.tasks.messages import from_chat, to_chat, tool_from_chat, tool_to_chat
from rulekeep.tasks.problem import Problem
from rulekeep.tasks.spec import Spec

EPISODE_FORMAT = 1

Line: TypeAlias = dict[str, Any]


def to_line(episode: Episode) -> Line:
    (request,), spec = episode.requests, episode.spec  # Format 1 holds one request.
    problem = request.problem
    contents: Line = {}
    return {
        "format": EPISODE_FORMAT,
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
        "form": problem.form,
        "tokens": problem.tokens,
        "max_turns": problem.max_turns,
        "max_output": problem.max_output,
        "messages": [to_chat(message) for message in problem.messages],
        "tools": [tool_to_chat(tool) for tool in problem.tools],
        "options": list(problem.options),
        "first_tree": None if episode.first_tree is None else _hashed(episode.first_tree, contents),
        "events": [_event_to_json(before, event, contents) for before, event in request.events],
        "start_tree": None if problem.tree is None else _hashed(problem.tree, contents),
        "contents": contents,
        "key": request.key.stored(),
    }


def from_line(line: Mapping[str, Any]) -> Episode:
    """The episode in a line. Anything else raises `InputError`."""
    if not isinstance(line, Mapping) or "format" not in line:
        raise InputError("This is not an episode: it has no 'format'. `rulekeep generate` writes episodes.")
    if line["format"] != EPISODE_FORMAT:
        raise InputError(
            f"The episode has format {line['format']!r}, not {EPISODE_FORMAT}. Upgrade rulekeep."
        )
    try:
        return _episode(line)
    except KeyError as error:
        raise InputError(f"The episode lacks {error}. Generate it again.") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The episode is damaged: {error}. Generate it again.") from error


def _episode(line: Mapping[str, Any]) -> Episode:
    contents = {name: _content(name, stored) for name, stored in line["contents"].items()}
    problem = Problem(
        form=line["form"],
        messages=tuple(map(from_chat, line["messages"])),
        tokens=line["tokens"],
        tools=tuple(map(tool_from_chat, line["tools"])),
        tree=_tree(line["start_tree"], contents),
        options=tuple(line["options"]),
        max_turns=line["max_turns"],
        max_output=line["max_output"],
    )
    return Episode(
        **{name: line[name] for name in ("id", "pair", "history", "seed", "index", "query", "dials")},
        spec=Spec.model_validate(line["spec"]),
        problem=problem,
        key=Key.model_validate(line["key"]),
        first_tree=_tree(line["first_tree"], contents),
        events=tuple(_events(line["events"], contents)),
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
