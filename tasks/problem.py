"""The public half of an episode: all that a model or a scaffold is ever handed."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from rulekeep.sandbox.protocol import ToolSpec
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.messages import Message, render

Form: TypeAlias = Literal["files", "shell", "text", "completion"]
"""How an episode is put and answered: with the file tools, with a shell, in words, or by likelihood."""

ANSWER_MARKER = "【Answer】"
BALANCED_OPTIONS = 4
"""A problem's options are the typed set, and then this many that make the balanced set."""


@dataclass(frozen=True)
class Problem:
    """A system prefix, a history, and a final request from the user.

    With tools, the history is a run of jobs, each opening with a user message. Without, it is a run of
    passages, each one user message; clients join neighbours of one role with a blank line. In the
    `completion` form the prompt is all the contents, end to end, and `options` are its continuations.
    """

    form: Form
    messages: tuple[Message, ...]
    tokens: int
    """The length of `text` under the episode's tokenizer."""
    tools: tuple[ToolSpec, ...] = ()
    tree: Tree | None = None
    """The workspace at the final request."""
    options: tuple[str, ...] = ()
    max_turns: int = 1
    max_output: int = 4096
    """Default limits, on replies and on the tokens of each. They grow with the work to be done."""

    @property
    def prefix(self) -> Message:
        return self.messages[0]

    @property
    def history(self) -> tuple[Message, ...]:
        return self.messages[1:-1]

    @property
    def request(self) -> Message:
        return self.messages[-1]

    @property
    def text(self) -> str:
        if self.form == "completion":
            return "".join(message.content for message in self.messages)
        return render(self.messages, self.tools)
