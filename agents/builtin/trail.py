"""Follows a procedure back through its trades of names, under `retrieval` and `files`.

Like `recall`, it has nothing but the results in view. It writes no notes: that is what `notes` is for.
"""

import re
from collections.abc import Iterator, Sequence

from rulekeep.agents.builtin.recall import Lookups, Recalled, excerpts
from rulekeep.agents.context import CUT, DROPPED
from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.tasks.messages import Message, parse_transcript
from rulekeep.tasks.notices import read_notice
from rulekeep.tasks.scattered.entries import Job, Read, Trade, read_announcement, read_entries

_LINE = re.compile(r"^(history/\d+\.txt): (?:User: )?(.*)$", re.MULTILINE)
_TICKET = re.compile(r"^User: Ticket (\d+)\.", re.MULTILINE)


def follow_trail(
    messages: Sequence[Message], tools: Sequence[ToolSpec], names: Sequence[str], read: Read
) -> Recalled:
    offered, lookups = {tool.name for tool in tools}, Lookups(messages)
    found: list[str] = []
    if "search_history" in offered:
        found = _search(lookups, names, messages[0], read)
        del lookups.wanted[1:]  # Pages are large, and several at once would all be cut short.
    elif "grep_history" in offered:
        found = _grep(lookups, names)
    # Once the view is full, a further result would only push out the start of the trail.
    full = any(message.content.endswith((DROPPED, CUT)) for message in messages)
    return Recalled(() if full else tuple(lookups.wanted), parse_transcript("".join(found)))


def _search(lookups: Lookups, names: Sequence[str], prefix: Message, read: Read) -> list[str]:
    """A search for each name on the trail, as the last search reveals it, and then for each job's ticket."""
    queries = list(dict.fromkeys(names))
    while True:
        found = excerpts(lookups, queries)
        entries = [entry for entry, _ in read_entries([prefix, *parse_transcript("".join(found))], read)]
        wanted = []
        for name in names:
            tickets = []
            for entry in reversed(entries):
                if isinstance(entry, Trade) and name in entry:
                    name = entry.other if name == entry.one else entry.one
                    if name not in queries:
                        break
                elif isinstance(entry, Job) and entry.showing.name == name:
                    tickets.append(str(entry.ticket))
                    if entry.showing.notice in ("announced", "revert"):
                        break
            wanted += [name] if name not in queries else [" ".join(tickets)] * bool(tickets)
        fresh = [query for query in dict.fromkeys(wanted) if query not in queries]
        if lookups.wanted or not fresh:
            return found
        queries += fresh


def _grep(lookups: Lookups, names: Sequence[str]) -> list[str]:
    """The matching lines are enough to follow the trades, so only the procedure's own jobs are read."""
    texts: dict[str, str] = {}
    for name in names:
        for path, line in _trail(lookups, name):
            if read_announcement(line):
                texts[path] = f"User: {line}\n"
                continue
            texts[path] = "".join(lookups.pages("read_history", path=path))
            for ticket in _TICKET.findall(texts[path]):
                mentions = _lines(lookups, f"ticket {ticket}").items()
                texts |= {at: f"User: {said}\n" for at, said in mentions if read_announcement(said)}
    return [text for _, text in sorted(texts.items())]


def _trail(lookups: Lookups, name: str) -> Iterator[tuple[str, str]]:
    """The files that bear on a procedure, the latest first, each with its line that has the name."""
    before = "~"
    while earlier := [hit for hit in _lines(lookups, name).items() if hit[0] < before]:
        if (
            lookups.wanted
            and lookups.wanted[-1].name == "grep_history"
            and name in lookups.wanted[-1].arguments
        ):
            return  # The listing has further pages.
        before, line = max(earlier)
        yield before, line
        if isinstance(trade := read_announcement(line), Trade):
            name = trade.other if name == trade.one else trade.one
        elif read_notice(line)[0] in ("announced", "revert"):
            return


def _lines(lookups: Lookups, text: str) -> dict[str, str]:
    """The first matching line of each file."""
    return dict(reversed(_LINE.findall("".join(lookups.pages("grep_history", text=text)))))
