"""Live episodes, and models that act otherwise at some of their requests."""

from functools import cache

import rulekeep
from support.hosted_solver import hosted_solver
from support.scripted import Responder

GRID = {"condition": "zero-distance", "requests": 3, "samples": 1, "seed": 1, "workers": 1}


@cache
def live(**dials):
    return next(rulekeep.generate(**GRID | dials))


def number_of(episode, request):
    """Which of the episode's requests a prompt is about, counted from 1."""
    asked = next(one.content for one in reversed(request.messages) if one.role == "user")
    texts = [one.problem.request.content.strip() for one in episode.requests]
    return next((n for n, text in reversed([*enumerate(texts, 1)]) if text in asked), None)


def solver_but(episode, steps):
    """The solver, except at the requests in `steps`. Each has a step, or a function that returns one."""
    solver = hosted_solver(domain=episode.spec.domain, task=episode.spec.task)

    def respond(request):
        step = steps.get(number_of(episode, request), solver.reply)
        return step(request) if callable(step) else step

    return Responder(respond)
