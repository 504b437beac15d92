"""What the model sees on its next turn, kept within a budget."""

from collections.abc import Sequence

from rulekeep.agents.history import head, recent
from rulekeep.agents.model import Overflow
from rulekeep.agents.session import Session, Stopped
from rulekeep.tasks.messages import Message, render, render_tools, transcript

DROPPED = "[This result is no longer in view.]"
CUT = "\n[The rest does not fit in view.]"

HEADROOM = 1 / 8
"""The share of the budget that is cleared at a time. Sliding on every turn would miss the prompt cache."""

MIN_SPARE = 600
"""The least room in which memory, or the result of a look-up, can be of any use."""


def spare(session: Session, budget: int) -> int:
    """The tokens that a budget leaves after the prefix and the problem's tools.

    The request only decides whether that is enough, so memory is built alike for every query of a history.
    """
    problem = session.problem
    fixed = session.count(render([problem.prefix], problem.tools))
    needed = fixed + MIN_SPARE + 2 * session.count(transcript([problem.request]))
    if budget < needed:
        raise _too_small(budget, needed)
    return budget - fixed


def _too_small(budget: int, needed: int) -> Overflow:
    return Overflow(
        f"A budget of {budget:,} tokens is too small for this episode. It needs at least {needed:,}."
    )


class Context:
    """The prefix, the memory, the history, the request, and the agent's turns, each with its results."""

    def __init__(
        self, session: Session, memory: str, history: Sequence[Message] | None, budget: int | None
    ) -> None:
        problem = session.problem
        self._count = session.count
        self._budget = budget
        self._opening = [problem.prefix, *([Message("user", memory)] if memory else [])]
        self._history = problem.history if history is None else history
        self._request = problem.request
        self._turns: list[list[Message]] = []
        self._tools = session.tools
        if history is None:
            # The problem knows its own length, so a long history is never tokenised again.
            added = render_tools(self._tools[len(problem.tools) :]) + transcript(self._opening[1:])
            self.tokens = problem.tokens + self._count(added)
        else:
            self.tokens = self._count(render([*self._opening, *history, self._request], self._tools))
        self._fit()

    @property
    def past(self) -> int:
        return len(self._opening) + len(self._history)

    @property
    def messages(self) -> list[Message]:
        return [*self._opening, *self._history, self._request, *(m for turn in self._turns for m in turn)]

    def add(self, turn: list[Message]) -> None:
        self._turns.append(turn)
        self.tokens += self._size(turn)
        self._fit()

    def _size(self, messages: Sequence[Message]) -> int:
        return self._count(transcript(messages))

    def _fit(self) -> None:
        if self._budget is None or self.tokens <= self._budget:
            return
        target = self._budget - (int(self._budget * HEADROOM) if self._tools else 0)
        self._drop_history(target)
        self._drop_old_turns(target)
        if self.tokens > self._budget:
            if not self._turns:
                raise _too_small(self._budget, self.tokens)
            self._cut_last_results(self._budget)
        # Providers sign reasoning together with all that came before it, which has now changed.
        self._turns = [[reply._replace(reasoning=None), *results] for reply, *results in self._turns]

    def _drop_history(self, target: int) -> None:
        rest = self._count(render([*self._opening, self._request], self._tools))
        rest += sum(map(self._size, self._turns))
        self._history = recent(self._history, target - rest, self._count)
        self.tokens = rest + self._size(self._history)

    def _drop_old_turns(self, target: int) -> None:
        """Results go first, so that the agent keeps its own conclusions and knows what it has done."""
        for turn in self._turns[:-1]:
            for position, result in enumerate(turn[1:], start=1):
                if self.tokens > target and len(result.content) > 2 * len(DROPPED):
                    turn[position] = result._replace(content=DROPPED)
                    self.tokens += self._size([turn[position]]) - self._size([result])
        while self.tokens > target and len(self._turns) > 1:
            self.tokens -= self._size(self._turns.pop(0))

    def _cut_last_results(self, budget: int) -> None:
        turn = self._turns[-1]
        longest_first = sorted(range(1, len(turn)), key=lambda position: -len(turn[position].content))
        for position in longest_first:
            while self.tokens > budget and turn[position].content != CUT:
                result = turn[position]
                text = result.content.removesuffix(CUT)
                room = self._count(text) - (self.tokens - budget) - self._count(CUT)
                turn[position] = result._replace(content=head(text, room, self._count) + CUT)
                self.tokens += self._size([turn[position]]) - self._size([result])
        if self.tokens > budget:
            raise Stopped("outgrew_window")
