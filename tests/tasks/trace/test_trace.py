"""The trace task, from the journal to the diagnosis."""

from dataclasses import replace
from functools import cache

import pytest

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.rollout import Rollout
from rulekeep.agents.scaffolds import SCAFFOLDS
from rulekeep.environment import Environment
from rulekeep.judges.judge import judge
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.fs.journal import Journal, Operation
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.messages import Message
from rulekeep.tasks.spec import Spec
from rulekeep.validity.examine import examine

NEAR = {"condition": "zero-distance"}


@cache
def episodes(moves="bulk", form="files", steps=150, queries=3, **more):
    dials = {"moves": moves} | ({"steps": steps} if steps else {})
    return build(Spec(task="trace", form=form, dials=dials, **more), 1, 0, queries=queries)


def play(episode, model="solver", scaffold="full", **settings):
    program = builtin_model(model, builtin_library().domain("fs"), ())
    with Environment(episode) as environment:
        return environment.play(program, SCAFFOLDS[scaffold](**settings)).judge(), environment.rollout


def test_a_file_keeps_its_id_and_a_copy_gets_another():
    journal = Journal(["a", "b"])
    for path in ("a/x_1", "a/x_2", "b/x_2"):
        journal.write(path, b"")
    with pytest.raises(ValueError, match="cannot move"):
        journal.do(Operation("move", "a/x_*", "b/x_*"))
    assert journal.do(Operation("move", "a/x_*", "b/x_*", "free")).changes == [(1, "a/x_1", "b/x_1")]
    journal.do(Operation("move_folder", "b", "c"))
    journal.do(Operation("copy", "c/*", "a/*", "first"))
    assert [journal[path].id for path in ("a/x_1", "a/x_2", "c/x_1", "c/x_2")] == [4, 2, 1, 3]


@pytest.mark.parametrize("form", ["files", "shell", "text"])
@pytest.mark.parametrize("moves", ["named", "bulk", "coupled"])
def test_the_audit_derives_each_answer_and_certificate_again(moves, form):
    built = episodes(moves, form, **NEAR)
    assert {episode.dials["ask"] for episode in built} == {"return", "undo", "gather"}
    for episode in built:
        found = examine(episode, builtin_library()).findings
        assert not found.breaches and {"search is not enough", "a small memory is enough"} <= found.made
        assert form == "shell" or play(episode)[0].status == "passed"
    if form == "files":
        Environment(built[0]).replay()


def test_the_audit_notices_a_wrong_goal_and_a_wrong_claim():
    one, other, _ = episodes(**NEAR)

    def breaches(**changes):
        changed = replace(one, key=one.key.model_copy(update=changes))
        return set(examine(changed, builtin_library()).findings.breaches)

    assert breaches(goal=other.key.goal) == {"determined"}
    claims = {
        "searches": "certificate",
        "depends_on": "certificate",
        "state_tokens": "a small memory is enough",
    }
    for field, check in claims.items():
        assert breaches(certificate=one.key.certificate.model_copy(update={field: 2})) == {check}


@pytest.mark.parametrize("scaffold", ["summary", "notes", "retrieval", "files", "window"])
def test_a_small_state_or_a_whole_scan_passes_and_the_last_pages_do_not(scaffold):
    (episode,) = episodes("named", steps=None, queries=1, length=24_000)
    verdict, rollout = play(episode, scaffold=scaffold, budget=12_000)
    assert (verdict.status == "passed") == (scaffold != "window")
    assert scaffold != "summary" or len(rollout.memory) > 2


def test_every_baseline_acts_and_fails():
    for episode in episodes(**NEAR):
        for name in ("one-search", "few-searches", "last-pages", "likeness", "workspace"):
            verdict, _ = play(episode, name)
            assert verdict.status == "failed" and verdict.failure != "no_action"


def test_steps_pair_lengths_and_conditions_and_nothing_else_does():
    cells = NEAR, {"length": 9000}, {"length": 12_000}, {"length": 9000, "condition": "zero-example"}
    paired = [episodes(form="text", **cell)[1] for cell in cells]
    assert len({(episode.pair, episode.key.goal, episode.problem.request) for episode in paired}) == 1
    assert 11_880 <= paired[2].problem.tokens <= 12_000
    assert len({episodes(form="text", steps=None, length=n)[0].pair for n in (9000, 12_000)}) == 2


def test_a_run_that_is_not_paired_says_so(tmp_path):
    cell = {"task": "trace", "moves": "bulk", "tools": "none", "samples": 1, "seed": 1, "workers": 1}
    settings = cell | {"length": "8k,9k", "condition": "full,zero-distance", "complexity": 2}
    notes = " ".join(rulekeep.plan(**settings).selection.notes)
    assert "not paired by length" in notes and "--complexity has no effect" in notes
    rulekeep.run(**settings, out=tmp_path / "run")
    assert "not paired" in (tmp_path / "run" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("steps", [150, None])
def test_a_length_that_cannot_fit_is_refused_with_one_that_can(steps):
    with pytest.raises(TooShort) as refusal:
        episodes(steps=steps, length=2000)
    assert episodes(steps=steps, length=refusal.value.minimum)


def test_settings_that_make_no_sense_are_refused():
    for settings, words in [({"queries": 10}, "at most 9"), ({"domain": "numeric"}, "--domain fs")]:
        with pytest.raises(InputError, match=words):
            rulekeep.plan(task="trace", workers=1, **settings)


def test_taking_the_next_file_at_a_path_is_traced_to_its_operation():
    for form in ("files", "text"):
        episode = next(one for one in episodes(form=form, **NEAR) if one.dials["ask"] == "return")
        turn = max(
            (t for t in episode.key.wrong_turns if t.wrong in present(episode)), key=lambda t: t.operation
        )
        if form == "text":
            reply = episode.key.goal.answer.replace(turn.right, turn.wrong)
            verdict = judge(episode.key, None, answered(reply), None)
        else:
            start, outcome = episode.problem.tree.listing(), dict(episode.key.goal.tree)
            place = next(at for at, held in outcome.items() if held == start[turn.right] and at not in start)
            outcome |= {place: outcome.pop(turn.wrong), turn.right: start[turn.right]}
            verdict = judge(episode.key, start, Rollout(), outcome)
        assert (verdict.failure, verdict.failure_detail) == ("lost_track", turn.words)


def present(episode):
    """The files that are not asked for."""
    twin = episodes(**NEAR)[episode.query]
    return {path for path, held in twin.key.goal.tree.items() if held and path in twin.problem.tree}


def answered(text):
    return Rollout(messages=[Message("assistant", f"【Answer】 {text}")])


def test_gathering_one_file_too_many_fails():
    key = next(one for one in episodes(form="text", **NEAR) if one.dials["ask"] == "gather").key
    backwards = " + ".join(reversed(key.goal.answer.split(" + ")))
    assert judge(key, None, answered(backwards), None).status == "passed"
    assert judge(key, None, answered(f"{key.goal.answer} + depot/x/y.txt"), None).status == "failed"
