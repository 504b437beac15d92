"""A scaffold of your own: spend the budget on the jobs that share a rare word with the request.

rulekeep run --plugin examples/scaffold_plugin.py --scaffold window:8k,relevant:8k --model builtin/solver
"""

import re
from collections import Counter
from dataclasses import dataclass

from rulekeep.agents.history import jobs
from rulekeep.agents.loop import work
from rulekeep.agents.session import Session
from rulekeep.plugins import Plugin


@dataclass(frozen=True)
class Relevant:
    budget: int = 16_000
    rare: int = 20
    """A word is rare if no more requests than this hold it."""

    def run(self, session: Session) -> None:
        past = jobs(session.problem.history)
        seen = Counter(word for job in past for word in words(job[0].content))
        telling = {word for word in words(session.problem.request.content) if seen[word] <= self.rare}
        kept = [message for job in past if telling & words(job[0].content) for message in job]
        session.rollout.delivery = "chosen jobs"
        work(session, history=kept, budget=self.budget)


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


PLUGIN = Plugin(scaffolds={"relevant": Relevant})
