import shutil
from dataclasses import replace

import pytest

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.cli import main
from rulekeep.store.writer import RunWriter
from rulekeep.tasks.generate import builtin_library
from rulekeep.tasks.problem import ANSWER_MARKER
from support.server import Server


class Unmarked:
    """Gives the right answer without the marker, which leaves the result to the judge."""

    def __init__(self, settings):
        domain = builtin_library().domain("numeric")
        self.solver = builtin_model("solver", domain, domain.families)

    def reply(self, request):
        reply = self.solver.reply(request)
        text = reply.message.content.replace(ANSWER_MARKER, "It is")
        return replace(reply, message=reply.message._replace(content=text))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two unjudged results, from a model that no later command can reach, and two that passed."""
    out = tmp_path_factory.mktemp("rescore") / "run"
    plugins = [rulekeep.Plugin(models={"unmarked": Unmarked})]
    grid = {"domain": "numeric", "condition": "zero-distance", "samples": 2, "seed": 1, "workers": 1}
    rulekeep.run(out=out, report=False, model="plugin/unmarked,builtin/solver", plugins=plugins, **grid)
    assert statuses(out) == ["passed", "passed", "unjudged", "unjudged"]
    return out


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def statuses(path):
    return sorted(result.status for result in rulekeep.open_run(path).results())


def rows(path):
    return (path / "results.jsonl").read_text().splitlines()


def judged(path, opinion, name="compat/judge", faults=(), **more):
    with Server(lambda request: opinion, faults=faults) as server:
        judge = server.settings(name, price={"input": 1, "output": 1})
        return rulekeep.rescore(path, judge, concurrency=1, **more), server


def test_the_judge_decides_the_open_cases_and_the_old_rows_stay(run, capsys):
    before = rows(run)
    with Server(lambda request: "VERDICT: correct") as server:
        assert main(["rescore", str(run), "--judge-model", "compat/judge", "--base-url", server.url]) == 0
    assert (len(server.requests), statuses(run)) == (2, ["passed"] * 4)
    assert rows(run)[:-2] == before
    assert "2 unjudged -> passed" in capsys.readouterr().out
    assert (run / "report.html").exists()


def test_with_no_judge_the_cases_stay_open(run, capsys):
    before = rows(run)
    assert main(["rescore", str(run)]) == 1
    assert "--judge-model" in capsys.readouterr().out
    assert rows(run) == before


def test_the_runs_own_judge_is_the_default(run):
    with Server(lambda request: "VERDICT: incorrect") as server:
        manifest = rulekeep.open_run(run).manifest
        with RunWriter(run) as writer:
            writer.save_manifest(manifest.model_copy(update={"judge": server.settings().model_dump()}))
        assert main(["rescore", str(run)]) == 0
    assert statuses(run) == ["failed", "failed", "passed", "passed"]


def test_a_vote_is_paid_for_once_unless_the_judge_changes(run):
    assert judged(run, "VERDICT: correct")[0].calls == 2
    settled = rows(run)
    assert judged(run, "VERDICT: incorrect")[0].calls == rulekeep.rescore(run).calls == 0
    assert rows(run) == settled
    assert judged(run, "VERDICT: incorrect", "compat/other")[0].statuses["passed", "failed"] == 2
    assert {result.judge for result in rulekeep.open_run(run).results()} == {None, "compat/other"}


def test_a_judge_that_cannot_be_read_undoes_no_vote(run):
    assert judged(run, "Hm.")[0].statuses["unjudged", "unjudged"] == 2
    judged(run, "VERDICT: correct")
    found, _ = judged(run, "Hm.", "compat/other")
    assert (found.missed.total(), statuses(run)) == (2, ["passed"] * 4)


def test_always_asks_about_every_reply_and_adds_the_cost(run):
    _, server = judged(run, "VERDICT: correct", always=True)
    results = rulekeep.open_run(run).results()
    assert [result.signals["judge"] for result in results] == [True] * 4
    billed = [(usage.input + usage.output) / 1e6 for usage in server.usages]
    assert all(result.cost in map(pytest.approx, billed) for result in results if "solver" in result.model)


def test_a_bad_key_is_tried_once(run):
    found, server = judged(run, "VERDICT: correct", faults=["401"])
    assert (len(server.requests), found.missed.total()) == (1, 2)


def test_a_wrong_tree_verdict_is_mended(tmp_path):
    out = tmp_path / "run"
    rulekeep.run(
        out=out, report=False, model="builtin/noop", condition="zero-distance", samples=1, seed=1, workers=1
    )
    (result,) = rulekeep.open_run(out).results()
    with RunWriter(out) as writer:
        writer.add(result.model_copy(update={"status": "passed", "failure": None}))
    assert rulekeep.rescore(out).statuses == {("passed", "failed"): 1}
    assert rulekeep.open_run(out).results() == [result]


def test_a_folder_that_is_no_run_is_refused_and_left_alone(tmp_path):
    assert main(["rescore", str(tmp_path)]) == 2
    assert list(tmp_path.iterdir()) == []


def test_a_judge_that_votes_becomes_the_runs_own(run):
    def recorded():
        manifest = rulekeep.open_run(run).manifest
        return manifest.judge["name"], manifest.suite["judge"]["name"]

    judged(run, "VERDICT: correct")
    judged(run, "VERDICT: incorrect", "compat/mistyped", faults=["401"])
    assert recorded() == ("compat/judge", "compat/judge")
    opinions = iter(["VERDICT: incorrect"])
    with Server(lambda request: next(opinions, "Hm.")) as server:
        assert rulekeep.rescore(run, server.settings("compat/other"), concurrency=1).missed.total() == 1
        assert recorded() == ("compat/other", "compat/other")
        opinions = iter(["VERDICT: incorrect"])
        assert rulekeep.rescore(run).calls == 1
    assert {result.judge for result in rulekeep.open_run(run).results()} == {None, "compat/other"}


def test_one_result_is_singular(tmp_path, capsys):
    rulekeep.run(out=tmp_path, report=False, condition="zero-distance", samples=1, seed=1, workers=1)
    assert main(["rescore", str(tmp_path)]) == 0
    assert "Judged 1 result again, with 0 calls" in capsys.readouterr().out
