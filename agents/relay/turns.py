"""An agent program's prompts as metered turns, over all its launches in one attempt."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from rulekeep.agents.activity import Activity, SentPrompt
from rulekeep.agents.model import Overflow, Reply
from rulekeep.agents.relay.dialect import Prompt
from rulekeep.agents.relay.window import Excess, Window
from rulekeep.agents.replies import Replies, identity
from rulekeep.agents.session import Session, Stopped
from rulekeep.tasks.messages import Message, to_chat, tool_to_chat

SUMMARY_TOKENS = 16_000
"""An agent's summary may take this much more than the episode's output limit, which is sized for moves."""
_SIDE_CALL = 4
"""An earlier prompt that is this many times shorter was no part of the work."""
_BASES = 4
"""A prompt is saved as a change to one of the last few, since side calls come between the turns."""
_FENCED = re.compile(r"\s*```(?:json)?\s*(.*?)\s*```\s*", re.DOTALL)


class TooLong(Exception):
    """The agent is told, so that it can shorten its prompt. If it does not, `failure` ends the attempt."""

    def __init__(self, failure: Exception, tokens: int, excess: Excess | None) -> None:
        self.failure, self.tokens, self.excess = failure, tokens, excess


class WindowFound(Exception):
    """The host refused the first prompt, and said how much it takes."""


class Turns:
    """`compaction` is a phrase of the prompt in which the program asks for a summary of its conversation."""

    def __init__(self, session: Session, compaction: str | None = None) -> None:
        self.activity = Activity()
        self.window = Window(session.window, session.count)
        self.context = 0
        """The model's count of the last turn, with its reply."""
        self.finds_window = False
        """Whether to raise `WindowFound`, and not tell the agent."""
        self._attempt, self._compaction = session, compaction
        self._replies = Replies(session.problem.history)
        self._recent: dict[int, Prompt] = {}
        self._longest = 0
        self.begin(session)

    def begin(self, session: Session) -> None:
        """A launch, whose turns belong to this session."""
        self.has_replied = False
        self._session, self._compactions = session, 0
        self._given: set[Hashable] = set()
        self._unanswered: set[Hashable] = set()

    def next_request(self) -> Activity:
        """Each request of a live episode has a record of its own."""
        done = self.activity
        self.activity = Activity(done.version, done.conversation, earlier=done.earlier + len(done.prompts))
        return self.activity

    def take(self, prompt: Prompt) -> Reply:
        """Hidden reasoning stays on this side: the program's protocol may not be its provider's."""
        tokens, compacts = self.window.count(prompt), self._compacts(prompt)
        self._record_results(prompt.messages, only_results=compacts)
        saved = SentPrompt(len(self.activity.launches) - 1, tokens, compacts)
        sent = prompt._replace(messages=self._replies.restore(prompt.messages, prompt.tools))
        try:
            if excess := self.window.excess(tokens):
                raise Overflow(f"The agent's {excess.words.partition('. ')[0]}.")
            reply = self._compact(sent, tokens) if compacts else self._ask(self._session, sent, tokens)
        except (Overflow, Stopped) as error:
            if not isinstance(overflow := error.__cause__ if isinstance(error, Stopped) else error, Overflow):
                if isinstance(error, Stopped) and error.ending != "turn_limit":  # The model did reply.
                    self._save(saved, prompt)
                raise
            self.activity.prompts.append(replace(saved, refused=True))
            failure = self._blame(error, overflow, prompt.messages, tokens)
            cut = overflow.usage and Excess(max(tokens, overflow.usage.input + 1), overflow.usage.input)
            excess = excess or cut or self.window.read(str(overflow), tokens)
            if excess and self.finds_window and not (self.window.size or self._longest):
                self.window.size = excess.limit
                raise WindowFound from None
            raise TooLong(failure, tokens, excess) from None
        self._save(saved, prompt)
        self.window.observe(tokens, reply.usage.input)
        self.has_replied = True
        message = self._replies.add(_tidied(reply.message, prompt))
        if not compacts:
            self._longest = max(self._longest, tokens)
            self.context = self.window.theirs(tokens) + reply.usage.output
            self._session.rollout.messages[-1] = reply.message._replace(tool_calls=message.tool_calls)
            self._given.add(identity(message))
            self._unanswered.add(identity(message))
        return replace(reply, message=message._replace(reasoning=None))

    def _ask(self, session: Session, prompt: Prompt, tokens: int) -> Reply:
        request = session.problem.request.content.strip()
        asks = (n for n, one in enumerate(prompt.messages) if one.role == "user" and request in one.content)
        past = max(asks, default=0) if request else 0
        # Neighbours are joined unless the past ends between them. Signed reasoning would see the difference.
        while past and prompt.messages[past - 1].role == "user":
            past -= 1
        return session.ask(
            prompt.messages,
            prompt.tools,
            past=past,
            tokens=tokens,
            stops=prompt.stops,
            json_schema=prompt.schema,
        )

    def _compacts(self, prompt: Prompt) -> bool:
        """A launch has as many free compactions as turns. An agent that does nothing else must still end."""
        if self._compaction is None or self._compactions >= self._session.max_turns:
            return False
        turn = prompt.messages[_after_last_reply(prompt.messages) :]
        return any(self._compaction in message.content for message in turn if message.role != "tool")

    def _compact(self, prompt: Prompt, tokens: int) -> Reply:
        """It builds memory, so it costs no turn. If it is cut off, the agent gets what there is."""
        room = self.window.size - self.window.theirs(tokens) if self.window.size else SUMMARY_TOKENS
        more = max(0, min(SUMMARY_TOKENS, room - self._attempt.max_output))
        with self._attempt.aside("", more_output=more) as side:
            self._ask(side, prompt, tokens)
        self._compactions += 1
        return Reply(side.rollout.messages[-1], side.rollout.calls[-1])

    def _blame(self, error: Exception, overflow: Overflow, sent: Sequence[Message], tokens: int) -> Exception:
        """Only a first real prompt can be too long through no doing of the agent's.

        A greeting, or a request for a title or a summary, is not that prompt. Nor is an agent that never
        compacts to blame when a live conversation comes to the end of the window.
        """
        if self._attempt.live and self._compaction is None and error is overflow:
            return overflow
        cut_all_along = error is overflow and overflow.usage is not None and bool(self._given)
        continued = any(identity(one) in self._given for one in sent if one.role == "assistant")
        if cut_all_along or (not continued and tokens > _SIDE_CALL * self._longest):
            return overflow
        return Stopped("outgrew_window")

    def _record_results(self, sent: Sequence[Message], only_results: bool) -> None:
        """Keep what the program said to one of our replies. The rest of a prompt may be the whole history."""
        if (start := _after_last_reply(sent)) and identity(sent[start - 1]) in self._unanswered:
            self._unanswered.remove(identity(sent[start - 1]))
            self._session.rollout.messages += [
                m for m in sent[start:] if m.role == "tool" or not only_results
            ]

    def _save(self, saved: SentPrompt, prompt: Prompt) -> None:
        shared = {n: _shared(earlier.messages, prompt.messages) for n, earlier in self._recent.items()}
        if shared:
            saved.shared, saved.base = max((length, number) for number, length in shared.items())
        saved.messages = [*map(to_chat, prompt.messages[saved.shared :])]
        if saved.base is None or self._recent[saved.base].tools != prompt.tools:
            saved.tools = [*map(tool_to_chat, prompt.tools)]
        number = self.activity.earlier + len(self.activity.prompts)
        self._recent = dict([*self._recent.items(), (number, prompt)][-_BASES:])
        self.activity.prompts.append(saved)
        self.activity.left_out = sorted({*self.activity.left_out, *prompt.left_out})


def _shared(one: Sequence[Message], other: Sequence[Message]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _after_last_reply(messages: Sequence[Message]) -> int:
    return next((n + 1 for n in reversed(range(len(messages))) if messages[n].role == "assistant"), 0)


def _tidied(message: Message, prompt: Prompt) -> Message:
    """A reply as far as its first stop sequence, and JSON without the fence that some models put round it."""
    if ends := [message.content.index(stop) for stop in prompt.stops if stop and stop in message.content]:
        return Message("assistant", message.content[: min(ends)])
    fenced = _FENCED.fullmatch(message.content) if prompt.schema is not None else None
    return message._replace(content=fenced[1]) if fenced else message
