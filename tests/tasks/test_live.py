import json
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.model import Request
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.environment import Environment
from rulekeep.plugins import load_registry
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.tree import Tree
from rulekeep.store.packing import pack, unpack
from rulekeep.tasks.build.solutions import right_work
from rulekeep.tasks.dials import FEEDBACK
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.feedback import feedback
from rulekeep.tasks.fs.themes import CHINESE
from rulekeep.tasks.generate import build, builtin_library, minimum_length, resolve
from rulekeep.tasks.lines import from_line, to_line
from rulekeep.tasks.live_wording import without_own_work
from rulekeep.tasks.messages import Message
from rulekeep.tasks.spec import Spec
from rulekeep.validity.baselines import attempt_each
from rulekeep.validity.examine import examine_history, examine_requests

LIBRARY = builtin_library()
SCATTERED = {"evidence": "scattered"}
CELLS = {
    "retention": {"length": 9000},
    "revision": {"domain": "numeric", "task": "revision", "edits": 2, "length": 5000},
    "composition": {"form": "text", "task": "composition", "depth": 2, "length": 5000},
    "scattered": {"domain": "numeric", "dials": SCATTERED, "length": 9000},
    "trace": {"task": "trace", "dials": {"moves": "bulk", "steps": 170}, "length": 10_000},
    "logs": {"families": ["manifest"], "length": 9000},
    "scattered revision": {
        "domain": "set",
        "task": "revision",
        "edits": 1,
        "dials": SCATTERED,
        "length": 18_000,
    },
    "trace in words": {"task": "trace", "form": "text", "length": 12_000},
    "no examples": {"domain": "set", "condition": "zero-example", "length": 4000},
    "trace without jobs": {"task": "trace", "condition": "zero-example", "length": 16_000},
    "latent cue": {"cue": "latent", "length": 16_000},
}
QUICK = ("retention", "revision", "composition", "scattered", "trace")
slow = pytest.mark.slow


def spec_of(name="retention", requests=4, kind="correction", **changes):
    cell = CELLS[name] | changes
    dials = cell.get("dials", {}) | {"requests": requests}
    return Spec(**cell | {"dials": dials, "layout_dials": {"feedback": kind}})


@cache
def episode_of(name="retention", **changes):
    return build(spec_of(name, **changes), seed=1, index=1)[0]


def model_for(name, episode):
    return builtin_model(name, LIBRARY.domain(episode.spec.domain), LIBRARY.catalogue(episode.spec))


def statuses(episode, model, scaffold):
    with Environment(episode) as environment:
        return [verdict.status for verdict in environment.play(model, scaffold).verdicts()]


def breaches(episode):
    results = enumerate(examine_requests(episode, LIBRARY))
    return {(number, check) for number, result in results for check in result.findings.breaches}


def changed(episode, number, **parts):
    requests = list(episode.requests)
    requests[number] = replace(requests[number], **parts)
    return replace(episode, requests=requests)


@slow
@pytest.mark.parametrize("name", CELLS)
def test_the_whole_audit_passes_each_request(name):
    history = examine_history(LIBRARY, resolve(spec_of(name)), seed=1, index=0, queries=1)
    assert [each.findings.breaches for each in history.episodes] == [{}] * 4
    assert all({"feedback", "certificate", "length"} <= each.findings.made for each in history.episodes)


@pytest.mark.parametrize("name", QUICK)
def test_each_request_is_certified_solved_and_not_passed_by_doing_nothing(name):
    episode = episode_of(name)
    assert breaches(episode) == set()
    assert statuses(episode, model_for("solver", episode), Full()) == ["passed"] * 4
    assert statuses(episode, model_for("noop", episode), Full()) == ["failed"] * 4


@pytest.mark.parametrize("name", ["retention", "trace", pytest.param("logs", marks=slow)])
def test_each_stretch_leads_from_one_goal_to_the_next_workspace(name):
    episode = episode_of(name)
    Environment(episode).replay()
    for earlier, request in pairwise(episode.requests):
        made = earlier.key.goal.tree.keys() - earlier.problem.tree.keys()
        assert made and made.isdisjoint(request.problem.tree)


@pytest.mark.parametrize("name", QUICK)
def test_the_script_is_the_same_under_any_feedback(name):
    episode, other = episode_of(name), episode_of(name, kind="none")
    assert (episode.digest, episode.pair) == (other.digest, other.pair)
    assert episode.id != other.id and FEEDBACK.of(episode.spec) == "correction"


def test_requests_are_spread_over_the_length_at_varied_distances():
    episode = episode_of("retention", domain="numeric", requests=10, length=30_000)
    ends = [request.problem.tokens for request in episode.requests]
    assert 29_700 <= episode.tokens == ends[-1] <= 30_000
    assert all(900 < later - earlier < 6000 for earlier, later in pairwise([0, *ends]))
    distances = [request.dials["distance"] for request in episode.requests]
    assert max(distances) > 4 * min(distances) and distances != sorted(distances)
    assert {request.dials["chain"] for request in episode.requests} == {1, 2, 3}


def test_a_rule_that_was_right_for_one_request_is_called_stale_at_a_later_one():
    episode = episode_of("revision")
    verdicts = attempt_each(episode, "first-rule", LIBRARY)
    revised = ["since_revision" in request.dials for request in episode.requests]
    assert not revised[0] and revised[-1]
    assert [verdict.failure for verdict in verdicts] == ["stale_rule" if one else None for one in revised]


class WrongAtFirst:
    """Does the first request by a wrong rule, which then stands in the conversation like a showing."""

    def __init__(self, episode, wrong):
        self._wrong, self._right = model_for(wrong, episode), model_for("solver", episode)

    def reply(self, request: Request):
        first = not any(message.content.startswith("Request 2.") for message in request.messages)
        return (self._wrong if first else self._right).reply(request)


@pytest.mark.parametrize(("name", "wrong"), [("retention", "commonest-rule"), ("trace", "one-search")])
def test_the_solver_does_not_learn_from_its_own_wrong_work(name, wrong):
    episode = episode_of(name, requests=3, kind="none")
    assert statuses(episode, WrongAtFirst(episode, wrong), Full()) == ["failed", "passed", "passed"]


@pytest.mark.parametrize("scaffold", ["retrieval", "files"])
def test_the_solver_answers_the_present_request_and_not_one_that_it_looks_up(scaffold):
    episode = episode_of("composition")
    assert statuses(episode, model_for("solver", episode), SCAFFOLDS[scaffold]()) == ["passed"] * 4


@pytest.mark.parametrize("scaffold", ["summary", pytest.param("notes", marks=slow)])
@pytest.mark.parametrize("name", ["retention", *(pytest.param(name, marks=slow) for name in QUICK[1:])])
def test_the_solver_keeps_its_state_from_request_to_request(name, scaffold):
    episode = episode_of(name, length=24_000)
    assert (
        statuses(episode, model_for("solver", episode), SCAFFOLDS[scaffold](budget=12_000)) == ["passed"] * 4
    )


def test_under_a_window_the_solver_passes_just_the_requests_whose_evidence_is_in_view():
    episode = episode_of("retention", domain="numeric", requests=10, length=30_000)
    found = statuses(episode, model_for("solver", episode), SCAFFOLDS["window"](budget=8000))
    by_distance = [(request.dials["distance"], found[n]) for n, request in enumerate(episode.requests)]
    assert {status for distance, status in by_distance if distance < 6000} == {"passed"}
    assert {status for distance, status in by_distance if distance > 8000} == {"failed"}


@slow
def test_each_stage_of_a_scattered_chain_shares_its_action():
    spec = Spec(domain="numeric", task="composition", depth=2, condition="zero-distance")
    [episode] = build(spec.model_copy(update={"dials": SCATTERED | {"requests": 3}}), seed=2026, index=1)
    assert breaches(episode) == set()


def test_own_work_is_found_in_messages_that_a_client_has_joined():
    prefix, said = episode_of("revision").problem.prefix, feedback("correction", False, "It was 7.").content
    messages = [
        prefix,
        Message("user", "Shown first.\n\nRequest 1.\nWhat?"),
        Message("assistant", "6"),
        Message("user", f"{said}\n\nShown next.\n\nRequest 2.\nAnd this?"),
    ]
    kept = [message.content for message in without_own_work(messages)[1:]]
    assert kept == ["Shown first.", "Shown next.\n\nRequest 2.\nAnd this?"]


def test_a_correction_names_each_kind_of_change():
    start = Tree({"in/a": b"1", "in/b": b"2", "in/c": b"3", "in/d": b"4", "in/log": b"x\n"})
    goal = Tree({"in/a": b"2", "in/e": b"1", "in/c": b"3", "in/f": b"3", "in/log": b"x\ny\n"})
    assert right_work(start, goal, "in") == (
        "The right work in in/ was to copy c to f; delete d; move b to a; move a to e; "
        'write log as "x\\ny\\n"; and leave all else as it was.'
    )


def test_the_audit_finds_each_kind_of_false_claim():
    episode = episode_of("revision")
    last, before = episode.requests[3], episode.requests[2]
    assert breaches(changed(episode, 3, correction=before.correction)) == {(3, "feedback")}
    for dial in ("distance", "since_revision", "asked_before"):
        dials = {**last.dials, dial: last.dials[dial] + 50}
        assert breaches(changed(episode, 3, dials=dials)) == {(3, "certificate")}
    # The first request, certified on evidence that comes after it.
    assert (0, "determined") in breaches(changed(episode, 0, key=last.key))


def test_the_audit_reads_a_correction_whose_names_hold_spaces():
    theme = replace(CHINESE, name="spaced", team="a post room", inbox="move in")
    theme = replace(theme, folders=[f"to {word}" for word in ("do", "go", "pay", "read", "send", "sign")])
    library = load_registry([rulekeep.Plugin(themes=[theme])]).library
    spec = spec_of(requests=2, theme="spaced", families=["manifest"])
    [episode] = build(spec, seed=1, index=0, library=library)
    assert " to to " in episode.requests[0].correction
    assert [each.findings.breaches for each in examine_requests(episode, library)] == [{}, {}]


def test_the_audit_finds_a_request_that_feedback_has_answered():
    episode = episode_of("composition")
    third, last = episode.requests[2:]
    again = third.problem.request._replace(content=third.problem.request.content.replace("3", "4", 1))
    problem = replace(last.problem, messages=(*last.problem.messages[:-1], again))
    key = last.key.model_copy(update={"goal": third.key.goal})
    found = breaches(changed(episode, 3, problem=problem, key=key, correction=third.correction))
    assert (3, "feedback") in found and (3, "determined") not in found


def test_the_audit_finds_a_goal_that_is_left_in_the_workspace():
    episode = episode_of("trace")
    first, second = episode.requests[:2]
    left = next(iter(first.key.goal.tree.keys() - first.problem.tree.keys()))
    problem = replace(second.problem, tree=Tree({**second.problem.tree, left: None}))
    assert (1, "feedback") in breaches(changed(episode, 1, problem=problem))


@pytest.mark.parametrize("name", ["retention", "revision"])
def test_lines_and_run_folders_hold_every_request(name):
    episode = episode_of(name)
    line, files = json.loads(json.dumps(to_line(episode))), pack([episode])
    assert line["format"] == 2 and from_line(line) == episode
    assert unpack([episode.id], files.__getitem__) == [episode]
    head = json.loads(files[f"episodes/{episode.id}.json"])
    assert [len(request["messages"]) for request in (head, *head["later"])] == [1] * 4
    del line["later"][1]["correction"]
    with pytest.raises(InputError, match="lacks 'correction'"):
        from_line(line)


def test_one_request_is_an_ordinary_episode_whatever_the_feedback():
    [plain] = build(Spec(**CELLS["revision"]), seed=1, index=1)
    assert episode_of("revision", requests=1) == plain
    assert to_line(plain)["format"] == 1


def test_too_many_requests_for_the_length_are_refused_with_the_minimum():
    spec = spec_of("revision", requests=20, length=1000)
    with pytest.raises(TooShort) as refusal:
        build(spec, 1, 1)
    assert refusal.value.minimum == minimum_length(spec, 1, 1)
    [episode] = build(spec.model_copy(update={"length": refusal.value.minimum}), 1, 1)
    assert len(episode.requests) == 20


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"domain": "latent"}, "one question"),
        ({"mode": "logprob"}, "no conversation"),
        ({"queries": 2}, "Leave out --queries"),
        ({"position": 0.5}, "Leave out --position"),
        ({"task": "trace", "steps": 150}, "--steps 195 or more"),
        ({"evidence": "scattered", "procedures": 6}, "--procedures 8 or more"),
    ],
)
def test_what_makes_no_sense_is_refused_by_the_plan(settings, words):
    with pytest.raises(InputError, match=words):
        rulekeep.plan(requests=6, workers=1, **settings)
