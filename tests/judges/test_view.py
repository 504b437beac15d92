"""How much of the evidence a model was sent, under real scaffolds."""

import pytest

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.model import Request
from rulekeep.agents.prompt_log import PromptLog
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.environment import Environment
from rulekeep.judges.view import evidence_view
from rulekeep.tasks.generate import builtin_library
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.messages import Message, transcript
from support.episodes import episode
from support.scripted import Scripted, chore, make_problem


def seen(built, scaffold, model=None):
    library = builtin_library()
    model = model or builtin_model("solver", library.domain(built.spec.domain), library.catalogue(built.spec))
    with Environment(built) as environment:
        return environment.play(model, scaffold).evidence_view()


@pytest.mark.parametrize("settings", [{}, {"form": "text"}, {"domain": "numeric"}])
@pytest.mark.parametrize(
    ("name", "view", "shares"),
    [
        ("full", "whole", (1, 1, 0)),
        ("window", "none", (0, 0, 0)),
        ("retrieval", "fetched", (0, 1, 0)),
        ("files", "fetched", (0, 1, 0)),
        ("summary", "memory", (0, 0, 1)),
        ("notes", "memory", (0, 0, 1)),
    ],
)
def test_each_scaffold(settings, name, view, shares):
    scaffold = SCAFFOLDS[name]() if name == "full" else SCAFFOLDS[name](budget=8000)
    found = seen(episode(length=16_000, position=0.3, **settings), scaffold)
    assert (found.view, (found.at_request, found.with_lookups, found.read_for_memory)) == (view, shares)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("openai-agents", marks=pytest.mark.extra("agents")),
        pytest.param("pydantic-ai", marks=pytest.mark.extra("pydantic_ai")),
    ],
)
def test_a_third_party_loop_sends_it_all(name):
    built = episode(task="composition", depth=8)
    assert any(message.is_error for message in built.problem.history)
    assert seen(built, SCAFFOLDS[name](), Scripted()).view == "whole"


def test_a_model_that_looks_nothing_up_has_seen_nothing():
    assert seen(episode(length=8000), SCAFFOLDS["retrieval"](), Scripted()).view == "none"


def test_the_control_has_no_evidence_to_see():
    assert seen(episode(length=8000, condition="zero-example"), SCAFFOLDS["full"](), Scripted()) is None


@pytest.mark.parametrize(("budget", "view"), [(7000, "whole"), (1500, "none")])
def test_a_needle_counts_apart_from_the_text_around_it(budget, view):
    built = episode(domain="latent", length=8000, position=0.5)
    assert seen(built, SCAFFOLDS["window"](budget=budget), Scripted()).view == view


def test_many_small_spans_are_counted_as_a_plug_in_quotes_them():
    problem = make_problem([message for number in range(400) for message in chore(number, 3)], "Which?")
    spans = [(1 + 4 * number, 5 + 4 * number) for number in range(200, 400, 2)]
    evidence = [Evidence(name="", family="", rule="-", messages=span) for span in spans]
    log = PromptLog(problem.request)
    assert evidence_view(problem.messages, evidence, log) is None
    quoted = Message("user", f"Lately:\n{transcript(problem.history[-200:])}Now: Which?")
    log.add(Request([quoted]), Scripted().reply(None))
    found = evidence_view(problem.messages, evidence, log)
    assert (found.view, found.at_request) == ("part", 0.25)
