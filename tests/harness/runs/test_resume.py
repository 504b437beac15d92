import errno
import json
import os
import signal
import threading
from collections import Counter

import pytest

import rulekeep
from rulekeep import InputError
from rulekeep.runs import execution
from rulekeep.runs.plan import make_plan
from rulekeep.runs.resume import refuse_rebuilt_agents
from rulekeep.store import writer
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.generate import builtin_library, minimum_length, resolve
from rulekeep.tasks.spec import Spec
from support.needles import group, needle_file
from support.runs import TINY, rows, run_tiny, says
from support.scripted import Responder
from support.server import Server


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_resume_interrupt_resume_pays_for_nothing_twice(tmp_path, interrupt):
    def respond(request):
        if len(model.requests) in (2, 5):
            os.kill(os.getpid(), interrupt)
        return says()

    model = Responder(respond)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run_tiny(tmp_path, model, samples=10, concurrency=1)
        assert len(rows(tmp_path)) == len(model.requests) < 10
    assert run_tiny(tmp_path, model, samples=10).complete
    assert len(model.requests) == len({row["episode"] for row in rows(tmp_path)}) == len(rows(tmp_path)) == 10


def test_a_second_interrupt_does_not_wait_for_the_model(tmp_path):
    asked, released = threading.Event(), threading.Event()
    model = Responder(lambda request: (asked.set(), released.wait(60), says())[2])
    plugin = rulekeep.Plugin(models={"slow": lambda settings: model})
    plan = make_plan(None, tmp_path, TINY | {"model": "plugin/slow", "plugins": [plugin], "samples": 1})
    ended = execution.execute(
        plan, tmp_path, lambda progress: asked.is_set() and signal.raise_signal(signal.SIGINT)
    )
    released.set()
    assert (ended.interrupted, ended.left, rows(tmp_path)) == (True, 1, [])


def test_a_folder_that_is_in_use_is_refused_until_it_is_free(tmp_path):
    run_tiny(tmp_path, samples=1)
    with RunWriter(tmp_path), pytest.raises(InputError, match="in use by another rulekeep process"):
        rulekeep.run(out=tmp_path, samples=2)
    assert len(rows(tmp_path)) == 1
    assert rulekeep.run(out=tmp_path, samples=2, report=False).complete


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    model = {"name": "builtin/noop", "label": "idle"}
    return run_tiny(tmp_path_factory.mktemp("run"), [model], scaffold="window:label=w", samples=1).path


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"history": "text"}, "history of the model idle was 'native'"),
        ({"model": [{"name": "builtin/solver", "label": "idle"}]}, "name of the model idle"),
        ({"scaffold": "window:4k:label=w"}, "budget of the scaffold w was 16000 and is now 4000"),
        ({"mode": "logprob", "scaffold": "full"}, "mode was 'chat'"),
        ({"condition": "full", "length": "4k", "distractors": "prose"}, "distractors was not set"),
        ({"max_turns": 3}, "max_turns"),
        ({"sandbox": "docker"}, "sandbox was 'virtual'"),
    ],
)
def test_a_change_to_the_prompt_or_the_arm_is_refused_by_name(finished, change, field):
    before = (finished / "run.json").read_bytes()
    with pytest.raises(InputError, match=f"Cannot resume: {field}"):
        rulekeep.run(out=finished, **change)
    assert (finished / "run.json").read_bytes() == before


def test_another_generator_version_is_refused_but_the_run_stays_readable(tmp_path):
    run_tiny(tmp_path, samples=1)
    manifest = rulekeep.open_run(tmp_path).manifest
    with RunWriter(tmp_path) as writing:
        writing.save_manifest(manifest.model_copy(update={"generator": 0}))
    with pytest.raises(InputError, match="the generator version was 0"):
        rulekeep.run(out=tmp_path)
    assert len(list(rulekeep.read_episodes(tmp_path))) == 1


def test_a_rebuilt_image_is_refused_once_the_agent_in_it_has_a_result(tmp_path):
    run = run_tiny(tmp_path, samples=1)
    scaffold = {"name": "command", "command": "agent", "image": "agent"}
    agent = {"scaffolds": {"full": scaffold}, "images": {"agent": "sha256:1"}}
    run.manifest = run.manifest.model_copy(update=agent)
    refuse_rebuilt_agents(run, {"agent": "sha256:1", "other": "sha256:3"})
    with pytest.raises(InputError, match="the image agent, which holds the agent full, was sha256:1"):
        refuse_rebuilt_agents(run, {"agent": "sha256:2"})
    (tmp_path / "results.jsonl").write_text(json.dumps(rows(tmp_path)[0] | {"status": "error"}))
    refuse_rebuilt_agents(run, {"agent": "sha256:2"})


def test_another_port_and_concurrency_and_more_samples_are_accepted(tmp_path):
    with Server() as first, Server() as second:
        run_tiny(tmp_path, first.settings(), samples=2)
        run = rulekeep.run(out=tmp_path, base_url=second.url, concurrency=2, samples=3, report=False)
    assert (len(first.requests), len(second.requests), run.complete) == (2, 1, True)
    assert list(run.manifest.planned.values()) == [3]


def test_a_resume_adds_what_it_names_and_nothing_else(tmp_path):
    def resume(**settings):
        before = len(rows(tmp_path))
        run = rulekeep.run(out=tmp_path, report=False, **settings)
        assert sum(run.manifest.planned.values()) == len(rows(tmp_path))
        return Counter((row["model"], row["domain"]) for row in rows(tmp_path)[before:])

    run_tiny(tmp_path, "builtin/solver", samples=1)
    assert resume(model="builtin/noop", domain="string") == {("builtin/noop", "string"): 1}
    assert resume() == {}
    assert resume(samples=3) == {("builtin/solver", "numeric"): 2, ("builtin/noop", "string"): 2}
    assert resume(model="builtin/noop") == {("builtin/noop", "numeric"): 3}
    assert resume(samples=1, trials=2).total() == 3


def test_a_skipped_cell_that_fewer_samples_would_fit_is_not_taken_up(tmp_path):
    deep, library = Spec(domain="numeric", task="composition", depth=5, length=9000), builtin_library()
    by_seed = (
        (s, [minimum_length(resolve(deep), s, index, library) for index in range(6)]) for s in range(9)
    )
    seed, minima = next((seed, minima) for seed, minima in by_seed if minima[0] < max(minima))
    quiet = {"out": tmp_path, "report": False, "workers": 1}
    first = rulekeep.run(domain="numeric", depth=[2, 5], length=minima[0], samples=6, seed=seed, **quiet)
    assert len(first.manifest.skipped) == 1
    rulekeep.run(model="builtin/noop", length=3000, depth=2, samples=1, **quiet)
    assert not rulekeep.plan(out=tmp_path, samples=1, workers=1).left


def test_a_model_with_a_smaller_window_does_not_refit_cells_that_it_never_ran(tmp_path):
    quiet = {"out": tmp_path, "report": False, "workers": 1}
    with Server() as server:
        big, small = (server.settings(f"compat/{n}", window=n, max_output=100) for n in (100_000, 5000))
        rulekeep.run(model=big, domain="numeric", length=8000, fit=True, samples=1, seed=1, **quiet)
        assert not rulekeep.run(model=small, length=2000, max_tokens=1, **quiet).complete
        assert rulekeep.run(**quiet).complete and len(rows(tmp_path)) == 2


def test_a_changed_needle_file_is_refused_at_zero_distance_too(tmp_path):
    needles, quiet = needle_file(tmp_path).path, {"out": tmp_path / "run", "report": False, "workers": 1}
    rulekeep.run(domain="latent", condition="zero-distance", needles=needles, samples=1, **quiet)
    needle_file(tmp_path, group(needle="Note that {CHAR} practises the {1} daily."))
    with pytest.raises(InputError, match="needles was"):
        rulekeep.run(**quiet)


def test_a_row_that_a_kill_cut_short_is_redone(tmp_path):
    run_tiny(tmp_path, samples=2)
    results = tmp_path / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-40])
    assert len(rulekeep.open_run(tmp_path).results()) == 1
    assert rulekeep.run(out=tmp_path, report=False).complete
    assert sorted(row["index"] for row in rows(tmp_path)) == [0, 1]


def test_a_full_disk_stops_the_run_and_keeps_the_results_that_were_paid_for(tmp_path, monkeypatch):
    model, append = Responder(lambda request: says()), writer.append

    def full_until_the_reserve_goes(path, line):
        if len(rows(tmp_path)) == 2 and (tmp_path / writer.RESERVE).exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        append(path, line)

    monkeypatch.setattr(writer, "append", full_until_the_reserve_goes)
    run = run_tiny(tmp_path, model, samples=10, concurrency=2)
    assert "is full" in run.problems[0] and 3 <= len(rows(tmp_path)) == len(model.requests) < 10
    assert run_tiny(tmp_path, model, samples=10).complete
    assert len(rows(tmp_path)) == len(model.requests) == 10


def test_a_folder_of_other_files_is_not_written_to(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        run_tiny(tmp_path, samples=1)
    with pytest.raises(InputError, match="is a file, and a run is a folder"):
        run_tiny(tmp_path / "thesis.tex", samples=1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("thesis.tex", "mine")]


def test_a_run_given_as_a_suite_is_told_how_to_resume(finished):
    with pytest.raises(InputError, match=r"is a run\. --out resumes it"):
        rulekeep.plan(finished)
