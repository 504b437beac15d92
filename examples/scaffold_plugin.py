"""A scaffold of your own: show only the jobs that share the rarest words with the request.

rulekeep run --plugin examples/scaffold_plugin.py --scaffold window,relevant --model builtin/solver
"""

import re
from collections import Counter
from dataclasses import dataclass

from rulekeep import Plugin, Session, jobs, work


@dataclass(frozen=True)
class Relevant:
    budget: int = 16_000
    keep: int = 6

    def run(self, session: Session) -> None:
        past = jobs(session.problem.history)
        asked = words(session.problem.request.content)
        shared = [asked & words(job[0].content) for job in past]
        seen = Counter(word for each in shared for word in each)
        rarity = [min((seen[word] for word in each), default=len(past)) for each in shared]
        best = sorted(range(len(past)), key=rarity.__getitem__)[: self.keep]
        session.rollout.delivery = "chosen jobs"
        work(session, history=[message for n in sorted(best) for message in past[n]], budget=self.budget)


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


PLUGIN = Plugin(scaffolds={"relevant": Relevant})
