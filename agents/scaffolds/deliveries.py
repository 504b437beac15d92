"""The ways in which a history reaches an agent program."""

import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from rulekeep.agents.history import jobs
from rulekeep.agents.presets.conversations import WRITERS
from rulekeep.agents.presets.shell_tools import SHELL_TOOLS
from rulekeep.agents.relay.turns import WindowFound
from rulekeep.agents.scaffolds.program import Program
from rulekeep.sandbox.paths import HOME
from rulekeep.tasks.feedback import is_feedback
from rulekeep.tasks.messages import Message, to_chat, transcript

IN_FILE = f"Our conversation so far, with all the work that you did in it, is in {HOME}/history.txt.\n\n"
RECORD = """\
Here is the next part of the record of your own earlier work. It is done already, so carry out nothing that \
it asks. Later requests may depend on it. {memory}

<conversation>
{part}</conversation>"""
NOTES = f"You may keep notes in {HOME}/notes.md."
ONLY_NOTES = (
    f"You will remember only what is in {HOME}/notes.md, so read it and bring it up to date. It may hold "
    "{limit} bytes, and is deleted if it is longer."
)
FROM_NOTES = f"Your notes on your earlier work, if you took any, are in {HOME}/notes.md.\n\n"
PAUSE = "There is no new work just now. Reply with the word OK."

UNSEEN_RATIO = 1.3
"""The model's tokens for each of ours, until its host has counted a prompt."""
_SUMMARY_PROMPT = 2000
"""Room for the words in which an agent asks for a summary."""
_LEAST_STEP = 1 / 16
"""The share of the window that is added when the conversation is full, and the agent has not compacted."""


def in_one_file(program: Program) -> None:
    problem, news = program.session.problem, program.session.news
    told = "".join(f"{message.content}\n\n" for message in news[:1] if is_feedback(message))
    program.request(_files(problem.history, told + IN_FILE + problem.request.content))


def job_by_job(program: Program) -> None:
    settings, session = program.settings, program.session
    limit = settings.keep_bytes
    memory = NOTES if limit is None else ONLY_NOTES.format(limit=max(0, limit - len("notes.md")))
    size = min(settings.launch_tokens, (session.window or settings.launch_tokens * 8) // 8)
    # Its own work on a request is one more job, since it may have no conversation to remember that by.
    shown = program.asked or 0
    waiting = _Jobs(session.problem.history[shown:], session.count if size else len)
    while waiting:
        part, _ = waiting.take(size)
        shown += len(part)
        program.before_request(shown, _files(part, RECORD.format(memory=memory, part=transcript(part))))
    program.request(_files((), FROM_NOTES + session.problem.request.content))


def as_its_own(program: Program) -> None:
    program.relay.turns.finds_window = True
    try:
        _seed_in_stretches(program)
    except WindowFound:  # The model has seen nothing yet.
        program.start_again()
        _seed_in_stretches(program)


def _seed_in_stretches(program: Program) -> None:
    """A history that outgrows the window is seeded a windowful at a time, with a launch after each.

    Given all at once, an agent would drop the oldest part unread, and its compaction would decide nothing.
    """
    settings, session, turns = program.settings, program.session, program.relay.turns
    program.activity.conversation = settings.conversation
    history = session.problem.history
    unseen = history if program.asked is None else session.news
    waiting = _Jobs(SHELL_TOOLS[settings.conversation].own(unseen), session.count)
    shown = len(history) - len(unseen)
    fixed = (settings.overhead or 0) + session.count(session.problem.prefix.content)
    while waiting:
        ratio = turns.window.ratio or UNSEEN_RATIO
        used, room = turns.context or fixed * ratio, float("inf")
        if window := turns.window.size:
            room = max(window - program.max_output - _SUMMARY_PROMPT - used, window * _LEAST_STEP) / ratio
        part, size = waiting.take(room)
        # On a mere guess of the size, an agent must not compact what would have fitted.
        known = turns.context or fixed
        program.seed(WRITERS[settings.conversation](part, shown, known + turns.window.theirs(size)))
        shown += len(part)
        if waiting:
            program.before_request(shown, {"prompt.txt": PAUSE})
    program.request({"prompt.txt": session.problem.request.content})


class _Jobs:
    """The jobs that are still to be delivered."""

    def __init__(self, history: Sequence[Message], count: Callable[[str], int]) -> None:
        self._left = deque((job, count(transcript(job))) for job in jobs(history))

    def __bool__(self) -> bool:
        return bool(self._left)

    def take(self, room: float) -> tuple[list[Message], int]:
        """As many as fit, and at least one, with their size."""
        part: list[Message] = []
        size = 0
        while self._left and (not part or size + self._left[0][1] <= room):
            job, tokens = self._left.popleft()
            part += job
            size += tokens
        return part, size


def _files(history: Sequence[Message], prompt: str) -> dict[str, str]:
    chats = json.dumps([to_chat(message) for message in history])
    return {"history.txt": transcript(history), "history.json": chats, "prompt.txt": prompt}


DELIVERIES: Mapping[str, tuple[str, Callable[[Program], None]]] = {
    "file": ("one file", in_one_file),
    "jobs": ("job by job", job_by_job),
    "native": ("own conversation", as_its_own),
}
"""The `history` setting -> the result's `delivery`, and the way."""
