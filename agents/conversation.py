"""A live episode's conversation: the script so far, with the agent's own turns and the feedback on them."""

from collections.abc import Sequence
from dataclasses import replace

from rulekeep.agents.history import Count
from rulekeep.agents.rollout import Ending, Rollout
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.problem import Problem


def conversation(problems: Sequence[Problem], rollouts: Sequence[Rollout], count: Count) -> Problem:
    """The last of `problems`, with all that came before it. `rollouts` are those of the others."""
    messages, added = list(problems[0].messages), 0
    for number, (rollout, problem) in enumerate(zip(rollouts, problems[1:], strict=True), 1):
        turns = as_history(rollout, number)
        added += count(transcript(turns))
        messages += [*turns, *problem.messages[1:]]
    return replace(problems[-1], messages=tuple(messages), tokens=problems[-1].tokens + added)


def as_history(rollout: Rollout, number: int) -> list[Message]:
    """A request's turns and its feedback, in a form that any host takes back, however the request ended.

    A call that never ran is left out. Reasoning is signed together with its prompt, which a scaffold may
    change, so it goes too. Ids are given anew, since some hosts count them from zero in each prompt.
    """
    turns: list[Message] = []
    calls = 0
    for position, message in enumerate(rollout.messages):
        if message.role == "assistant":
            results, made, answers = _results(rollout.messages, position + 1), [], []
            for call in message.tool_calls:
                if result := results.pop(call.id, None):
                    calls += 1
                    made.append(call._replace(id=f"own{number}_{calls}"))
                    answers.append(result._replace(tool_call_id=made[-1].id))
            if made or message.content.strip():
                turns += [Message("assistant", message.content, tuple(made)), *answers]
        elif message.role == "user":
            turns.append(message)
    if not turns or turns[-1].role != "assistant":
        turns.append(last_word(rollout.ending))
    return [*turns, Message("user", rollout.feedback)] if rollout.feedback else turns


def last_word(ending: Ending) -> Message:
    """Some hosts refuse a user's message straight after a tool's result."""
    cause = "No reply" if ending == "finished" else f"Stopped here: {ending.replace('_', ' ')}"
    return Message("assistant", f"[{cause}.]")


def _results(messages: Sequence[Message], start: int) -> dict[str | None, Message]:
    end = next((n for n in range(start, len(messages)) if messages[n].role == "assistant"), len(messages))
    return {message.tool_call_id: message for message in messages[start:end] if message.role == "tool"}
