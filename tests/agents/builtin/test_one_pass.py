"""A program under the unmodified `summary` and `notes` scaffolds."""

import pytest

from rulekeep.agents.builtin.one_pass import from_memory
from rulekeep.agents.scaffolds import obstacle
from rulekeep.agents.scaffolds.written import Notes, Summary
from rulekeep.agents.session import roll_out
from rulekeep.tasks.messages import Message
from rulekeep.tasks.problem import Problem


class Adder:
    """Its state is the sum of the numbers that it has read."""

    def reply(self, request):
        return from_memory(self, request)

    def remember(self, prefix, state, part):
        return str(int(state or 0) + sum(int(message.content) for message in part))

    def answer(self, state, request):
        return Message("assistant", f"{[message.content for message in request.messages]} {state}")


@pytest.mark.parametrize("scaffold", [Summary, Notes])
def test_every_message_is_read_once_though_parts_split_the_job(scaffold):
    history = [Message("user", "0"), *(Message("assistant", str(number)) for number in range(1, 1001))]
    problem = Problem("text", (Message("system", "Add."), *history, Message("user", "Sum?")), 7000)
    rollout = roll_out(problem, Adder(), scaffold(budget=2000))
    assert rollout.answer == "['Add.', 'Sum?'] 500500"
    assert len(rollout.calls) > 4


@pytest.mark.parametrize("scaffold", [Summary(), Notes()])
def test_only_the_solver_is_let_in(scaffold):
    assert obstacle(scaffold, "builtin/solver", "files") is None
    assert "language model" in obstacle(scaffold, "builtin/noop", "files")
