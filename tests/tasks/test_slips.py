"""Failed calls and corrections: they change no outcome, and they mark no job out."""

import re
from collections import Counter

import pytest

from rulekeep.agents.history import jobs
from rulekeep.sandbox.replay import replay
from rulekeep.tasks.corrections import OPENING, opens_job
from rulekeep.tasks.fs import slips, text_form
from rulekeep.tasks.generate import builtin_library
from rulekeep.tasks.messages import parse_transcript, transcript
from rulekeep.tasks.symbolic import writer
from support.episodes import episode, replayed
from support.sandboxes import container


@pytest.fixture
def clumsy(monkeypatch):
    """Sets how often jobs go wrong."""

    def set_share(share):
        for module in (slips, text_form, writer):
            monkeypatch.setattr(module, "CORRECTED", share)
        monkeypatch.setattr(slips, "RETRIED", share)

    return set_share


def features(job):
    return {
        "retry": any(message.is_error for message in job),
        "correction": any(message.role == "user" for message in job[1:]),
        "remark": any(message.content and message.tool_calls for message in job),
        "glance": any(call.name == "list_directory" for message in job for call in message.tool_calls),
    }


def test_evidence_has_slips_as_often_as_look_alikes_and_chores_have_them_too():
    seen = {kind: Counter() for kind in ("evidence", "look-alike", "chore")}
    for index in range(40):
        built = episode(index, task="composition", depth=4, length=20_000)
        hidden = {built.problem.messages[evidence.messages[0]] for evidence in built.key.evidence}
        for job in jobs(built.problem.history):
            request = job[0].content
            if "/mail-" not in request and not request.startswith("An aside"):
                kind = "evidence" if job[0] in hidden else "look-alike" if "/lot-" in request else "chore"
                seen[kind].update(features(job) | {"jobs": 1})
    evidence, others, chores = seen.values()
    for feature in ("retry", "correction", "remark", "glance"):
        share = others[feature] / others["jobs"]
        error = (share * (1 - share) * (1 / evidence["jobs"] + 1 / others["jobs"])) ** 0.5
        assert evidence[feature] / evidence["jobs"] == pytest.approx(share, abs=3 * error), feature
        assert min(evidence[feature] / evidence["jobs"], share, chores[feature] / chores["jobs"]) > 0.05


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"form": "shell"},
        {"form": "text"},
        *({"domain": name} for name in ("numeric", "string", "set")),
    ],
)
def test_a_reader_finds_the_same_examples_with_and_without_slips(settings, clumsy):
    def read(share):
        clumsy(share)
        built, library = episode(task="composition", depth=6, **settings), builtin_library()
        messages = parse_transcript(transcript(built.problem.messages))
        domain, families = library.domain(built.spec.domain), library.catalogue(built.spec)
        reading = domain.read(messages, built.problem.tools, families)
        corrections = len(re.findall(OPENING, transcript(messages)))
        return corrections, [reading.showing(number) for number in range(len(reading.shown))]

    (none, clean), (some, corrected) = read(0), read(1)
    assert none == 0 and some >= 3 and len(clean) >= 6 and corrected == clean


def test_a_history_in_which_every_job_goes_wrong_replays(clumsy):
    clumsy(1)
    built = episode(length=100_000, distractors={"chores": 1, "lookalikes": 2})
    replayed(built)
    assert sum(message.is_error for message in built.problem.history) > 50
    assert all(opens_job(job[0]) for job in jobs(built.problem.history))


@pytest.mark.docker
@pytest.mark.parametrize("form", ["files", "shell"])
def test_it_replays_in_a_container(form, clumsy):
    clumsy(1)
    built = episode(length=24_000, form=form, distractors={"chores": 1, "lookalikes": 1})
    assert sum(message.is_error for message in built.problem.history) > 10
    with container() as sandbox:
        replay(sandbox, built.first_tree, *built.script(), built.problem.tree.digest())
