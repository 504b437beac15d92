"""The CPU time that it takes to say how much of the evidence a model was sent, on a 1M-token history.

Usage: python benchmarks/evidence_view.py. It times the log of the prompts and the comparison, with the
episode's own evidence, and with every third job taken as evidence.
"""

import time
from itertools import accumulate, pairwise

from rulekeep.agents.history import jobs
from rulekeep.agents.model import Reply, Request
from rulekeep.agents.prompt_log import PromptLog
from rulekeep.judges.view import evidence_view
from rulekeep.tasks.generate import build
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.spec import Spec


def main():
    (episode,) = build(Spec(length=1_000_000), 1, 0)
    problem, work = episode.problem, jobs(episode.problem.history)
    spans = list(pairwise(accumulate(map(len, work), initial=1)))[::3]
    many = [Evidence(name="", family="", rule="-", messages=span) for span in spans]
    parts = [
        [Message("user", "".join(map(transcript, work[at : at + 30])))] for at in range(0, len(work), 30)
    ]
    prompts = {
        "whole history, 5 turns": [problem.messages] * 5,
        "last 500 messages": [problem.messages[-500:]],
        "read in parts": [*parts, [problem.request]],
    }
    for name, sent in prompts.items():
        for evidence in (episode.key.evidence, many):
            start, log = time.process_time(), PromptLog(problem.request)
            for messages in sent:
                log.add(Request(messages), Reply(Message("assistant")))
            found = evidence_view(problem.messages, evidence, log)
            print(f"{name}, {len(evidence)} spans: {found.view}, {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
