"""One attempt's checkpoint: each reply is stored as it arrives, and a later attempt gets it for nothing.

A resume plays the attempt from its start. A reply is reused only for the same request on the same tree, so
this needs to know nothing of the scaffold, or of how many conversations it holds.
"""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from pydantic import TypeAdapter, ValidationError

from rulekeep.agents.model import Overflow, Reply, Request, Usage
from rulekeep.budget.gate import Withheld
from rulekeep.sandbox.errors import SandboxBroken, SandboxError
from rulekeep.sandbox.protocol import Sandbox, ToolResult
from rulekeep.sandbox.toolspecs import READ_ONLY
from rulekeep.sandbox.tree import digest
from rulekeep.store.checkpoints import Checkpoints, Entry
from rulekeep.store.manifest import AttemptId
from rulekeep.tasks.messages import Message

_REPLY = TypeAdapter(Reply)


class Diverged(Withheld):
    """The model was shown stored tool results, and the workspace has turned out otherwise."""


class Checkpoint:
    def __init__(self, files: Checkpoints, attempt: AttemptId, restore_results: bool = True) -> None:
        self._files, self._attempt = files, attempt
        entries = self._entries = _standing(files.read(attempt))
        self.number = 0
        """The request that is being worked on, counted from 0."""
        self._stored = {entry.get("request"): entry for entry in entries}
        self._next = {entry.get("after"): entry for entry in entries} if restore_results else {}
        self._unreached = entries[-1] if entries else None
        self.reused = self.added = 0
        """How many replies came from the file, and how many from a model."""
        self.untested: Reply | None = None
        """To the call that is being made: a reply that is paid for, if its prompt proves to be uncut."""
        self._entry: Entry = {}
        self._keys = RequestKeys()
        self._last: str | None = None
        self._results: list[ToolResult] = []
        self._changed: Sandbox | None = None
        """The sandbox, if a tool may have changed its workspace since the last reply."""
        self._restored = False

    @property
    def repaid(self) -> bool:
        """Whether a model was asked before the last stored reply had been reached."""
        return bool(self.added and self._unreached)

    @property
    def exhausted(self) -> bool:
        """Whether the attempt came as far as before, and no further."""
        return bool(self.reused and not self.added and not self._unreached)

    def forget_last_request(self) -> bool:
        """Give up the replies of the last request that has any. Returns whether others are left."""
        if number := self._entries[-1].get("number", 0):
            self._files.add(self._attempt, {"forget": number})
        return bool(number)

    def on_result(self, sandbox: Sandbox, tool: str, result: ToolResult) -> ToolResult:
        """What the model saw the first time. A command such as `ls -l` never prints the same twice."""
        # A file tool that only reads needs no snapshot: what it finds is in the next prompt.
        if tool not in READ_ONLY:
            self._changed = sandbox
            with suppress(LookupError, TypeError):
                earlier = ToolResult(*self._next[self._last]["results"][len(self._results)])
                if earlier.is_error == result.is_error:
                    self._restored |= earlier != result
                    result = earlier
        self._results.append(result)
        return result

    def reply(self, model: str, request: Request, ask: Callable[[], Reply]) -> Reply:
        """The stored reply, or else what `ask` returns. An `Overflow` is an answer too."""
        key, tree = self._keys.of(model, request), self._tree()
        entry: Entry = {"request": key, "tree": tree, "after": self._last, "results": self._results}
        entry |= {"number": self.number} if self.number else {}
        stored = self._stored.get(key)
        answer = read_answer(stored) if stored and stored.get("tree") == tree else None
        self.untested, self._entry = None, entry
        if answer is not None:
            self.reused += 1
            self._unreached = None if stored is self._unreached else self._unreached
        elif self._restored and self._last in self._next:
            raise Diverged
        if isinstance(answer, Reply) and stored and stored.get("untested"):
            self.untested, answer = answer, None
        if answer is None:
            self._next = {}
            answer = take_answer(ask, entry)
            self._files.add(self._attempt, entry)
            self.added += 1
        self._last, self._results, self._changed = key, [], None
        if isinstance(answer, Overflow):
            raise answer
        return answer

    def keep_untested(self, reply: Reply) -> None:
        if reply is not self.untested:
            self.untested = reply
            self._files.add(self._attempt, self._entry | untested_fields(reply))

    def _tree(self) -> str | None:
        if self._changed:
            with suppress(SandboxError, SandboxBroken):  # The next call or the last snapshot reports it.
                return digest(self._changed.snapshot())
        return None


class RequestKeys:
    """Names the requests of one attempt, by their content."""

    def __init__(self) -> None:
        self._asked: Counter[str] = Counter()
        self._hashed: list[Message] = []
        self._hash = sha256()
        self._rest: list[object] = []
        self._encoded = b""

    def of(self, model: str, request: Request) -> str:
        """Most prompts extend the one before, so only the new messages are hashed."""
        messages = list(request.messages)
        if messages[: len(self._hashed)] != self._hashed:
            self._hashed, self._hash = [], sha256()
        if new := messages[len(self._hashed) :]:
            self._hash.update(json.dumps(new, default=dict)[1:-1].encode() + b", ")
        self._hashed, whole = messages, self._hash.copy()
        if (rest := [model, request.max_output, [*request.tools], request.json_schema]) != self._rest:
            self._rest, self._encoded = rest, json.dumps(rest, default=dict).encode()
        whole.update(self._encoded)
        # A scaffold that sends one request twice wants two replies.
        self._asked[name := whole.hexdigest()[:32]] += 1
        return f"{name}.{self._asked[name]}"


def untested_fields(reply: Reply) -> Entry:
    return {"reply": _REPLY.dump_python(reply, warnings=False), "untested": True}


def take_answer(ask: Callable[[], Reply], entry: Entry) -> Reply | Overflow:
    """Ask, and write the answer in the entry."""
    try:
        reply = ask()
    except Overflow as overflow:
        entry["overflow"] = [str(overflow), overflow.usage]
        return overflow
    entry["reply"] = _REPLY.dump_python(reply, warnings=False)
    return reply


def _standing(entries: list[Entry]) -> list[Entry]:
    kept: list[Entry] = []
    for entry in entries:
        if "forget" in entry:
            kept = [one for one in kept if one.get("number", 0) < entry["forget"]]
        else:
            kept.append(entry)
    return kept


def read_answer(entry: Entry) -> Reply | Overflow | None:
    with suppress(ValidationError, LookupError, TypeError, ValueError):
        if "overflow" in entry:
            message, usage = entry["overflow"]
            return Overflow(message, usage and Usage(*usage))
        return _REPLY.validate_python(entry["reply"])
    return None
