"""Every format, as commit 927cb80 wrote it, opens whole and works. See the fixtures' README."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import rulekeep
from support.server import Server

SIZES = {
    "finished": 14,
    "latent": 2,
    "unfinished": 2,
    "judged": 2,
    "served": 1,
    "inspected": 2,
    "checkout": 2,
}


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def load(path):
    return json.loads(Path(path).read_bytes())


def verdicts(run):
    return {(r.episode, r.model): r.status for r in rulekeep.open_run(run).results()}


def trimmed(new, old):
    """`new` without the fields that `old` lacks, since a later release may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: trimmed(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [trimmed(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    grid = {"domain": "numeric", "condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1}
    run = rulekeep.run(out=tmp_path_factory.mktemp("fresh"), report=False, **grid)
    return run.manifest.generator


@pytest.fixture(params=SIZES)
def run(request, stored):
    folder = stored(request.param)
    return folder / "run" if request.param == "checkout" else folder


def test_the_suite_gives_the_same_cells(stored):
    def cell(domain, task, condition, form):
        return f"{domain} {task} {condition} {form}"

    old = rows(stored("episodes.jsonl.gz"))
    new = rulekeep.generate(stored("suite.toml"), queries=2, workers=1)
    assert [cell(e.spec.domain, e.spec.task, e.spec.condition, e.problem.form) for e in new] == [
        cell(e["domain"], e["task"], e["condition"], e["form"]) for e in old
    ]


def test_the_episode_file_is_read_whole(stored):
    lines = rows(path := stored("episodes.jsonl.gz"))
    assert {line["form"] for line in lines} == {"files", "shell", "text", "completion"}
    assert {line["domain"] for line in lines} == {"fs", "numeric", "string", "set", "latent"}
    assert {line["query"] for line in lines} == {0, 1}
    for episode, line in zip(rulekeep.read_episodes(path), lines, strict=True):
        problem, key = episode.problem, episode.key
        for name in ("id", "pair", "history", "query", "seed", "index", "dials"):
            assert getattr(episode, name) == line[name]
        for name in ("form", "tokens", "max_turns", "max_output"):
            assert getattr(problem, name) == line[name]
        for name in ("answer", "goal_tree", "batch", "needle", "question"):
            assert getattr(key, name) == line["key"].get(name)
        assert key.certificate.determined == line["key"]["certificate"]["determined"]
        assert [(m.role, m.content, len(m.tool_calls)) for m in problem.messages] == [
            (m["role"], m["content"], len(m.get("tool_calls", ()))) for m in line["messages"]
        ]
        assert (len(problem.tools), list(problem.options)) == (len(line["tools"]), line["options"])


def test_the_episode_file_is_shown(stored, cli):
    for number, line in enumerate(rows(stored("episodes.jsonl.gz")), 1):
        if line["query"]:
            assert line["id"] in cli(f"show episodes.jsonl.gz {number}")
            assert line["messages"][-1]["content"] in cli(f"show episodes.jsonl.gz {number} --prompt")


def test_the_episode_file_replays(stored):
    lines = [line for line in rows(stored("episodes.jsonl.gz")) if line["form"] != "shell"]
    Path("some.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert [(one.episode, bool(one.calls), one.mismatch) for one in rulekeep.replay("some.jsonl")] == [
        (line["id"], line["form"] == "files", None) for line in lines
    ]


@pytest.mark.docker
def test_the_shell_episodes_replay_in_a_container(stored):
    assert [one.mismatch for one in rulekeep.replay(stored("episodes.jsonl.gz"), "docker")] == [None] * 18


def test_a_run_gives_its_results_episodes_and_transcripts(run):
    opened, old = rulekeep.open_run(run), rows(run / "results.jsonl")
    assert (opened.manifest.seed, opened.manifest.generator) == (1, 1)
    assert len(opened.results()) == len(old) == SIZES[run.parts[0]]
    by_attempt = {(row["episode"], row["model"]): row for row in old}
    for result in opened.results():
        row, episode = by_attempt[result.episode, result.model], opened.episode(result.episode)
        plain = {
            name: value for name, value in row.items() if not isinstance(value, dict) and name != "format"
        }
        assert {name: getattr(result, name) for name in plain} == plain
        assert (episode.id, episode.problem.tokens) == (row["episode"], row["tokens"])
        assert opened.rollout(result).ending == row["ending"]
        if row["form"] == "files":
            assert (opened.outcome(result) == episode.key.goal_tree) == (row["status"] == "passed")


def test_a_run_is_shown_reported_and_replayed(run, cli):
    [*_, row] = rows(run / "results.jsonl")
    assert row["status"] in cli(f"show {run} {row['episode']} --model '{row['model']}'")
    assert f"{SIZES[run.parts[0]]} of " in cli(f"report {run}")
    assert row["model"] in (run / "report.html").read_text(encoding="utf-8")
    cli(f"replay {run}")


@pytest.mark.parametrize("run", sorted(SIZES.keys() - {"judged"}), indirect=True)
def test_rescoring_changes_no_verdict(run):
    before = verdicts(run)
    rescored = rulekeep.rescore(run)
    assert (rescored.statuses.total(), rescored.calls, verdicts(run)) == (len(before), 0, before)


def test_a_judges_vote_is_kept_and_not_bought_again(stored, cli):
    before = verdicts(stored("judged"))
    assert [record["signal_judge"] for record in rulekeep.load_results("judged")] == [True, True]
    with Server(lambda request: "VERDICT: incorrect") as judge:
        cli(f"rescore judged --base-url {judge.url}")
    assert (judge.requests, verdicts("judged")) == ([], before)


@pytest.mark.parametrize("source", ["finished", "bundle.zip"])
def test_the_records_and_the_comparison_are_as_they_were(source, stored, cli):
    def in_order(records):
        return sorted(records, key=lambda record: (record["episode"], record["model"]))

    records, comparison = in_order(load(stored("records.json"))), load(stored("comparison.json"))
    cli(f"report {stored(source)} --json now.json")
    assert trimmed(in_order(load("now.json")), records) == records
    now = json.loads(cli(f"compare {source} --json --condition zero-distance"))
    [old], [new] = comparison["differences"], trimmed(now, comparison)["differences"]
    assert new.pop("estimate") == pytest.approx(old.pop("estimate"))
    assert (now["within"], new) == (comparison["within"], old)


@pytest.mark.parametrize("source", ["bundle.zip", "--episodes bundle.zip", "--episodes finished"])
def test_stored_episodes_run_again_and_pair_with_the_old_results(source, stored, cli):
    old = stored(source.split()[-1])
    cli(f"run {source} --model builtin/solver --workers 1 --out again")
    assert verdicts("again") == {k: v for k, v in verdicts(old).items() if k[1] == "builtin/solver"}
    differences = json.loads(cli(f"compare {old} again --json --condition zero-distance"))["differences"]
    assert [(one["episodes"], one["unpaired"]) for one in differences] == [(5, 0)] * 3


def test_the_bundle_is_checked_and_shown_and_its_run_is_exported_again(stored, cli):
    cli(f"replay {stored('bundle.zip')}")
    assert "Hidden rule" in cli("show bundle.zip --status failed")
    cli(f"export {stored('finished')} --out again.zip")
    cli("replay again.zip")
    assert verdicts("again.zip") == verdicts("bundle.zip") == verdicts("finished")


def test_the_unfinished_run_resumes_unless_the_generator_has_changed(stored, cli, generator):
    results = stored("unfinished") / "results.jsonl"
    before = results.read_bytes()
    printed = cli("run --out unfinished --workers 1", status=0 if generator == 1 else 2)
    if generator == 1:
        assert results.read_bytes().startswith(before)
        assert [row["status"] for row in rows(results)] == ["passed"] * 4
    else:
        assert "generator" in printed and results.read_bytes() == before


def test_serve_refuses_a_run_of_another_generator_by_name(stored, cli):
    before = (stored("served") / "run.json").read_bytes()
    assert "generator version was 1" in cli("serve --length 8k --samples 1 --out served", status=2)
    assert Path("served/run.json").read_bytes() == before


@pytest.mark.extra("inspect_ai")
def test_inspect_refuses_a_run_of_another_generator_by_name(stored):
    from rulekeep.adapters.inspect_task import make_task

    with pytest.raises(rulekeep.InputError, match="generator version was 1"):
        make_task(None, str(stored("inspected")), None, {"length": "8k", "samples": 1})


def test_the_batch_is_collected_unless_the_generator_has_changed(stored, cli, generator):
    [receipt] = (stored("batched") / "batches").iterdir()
    with Server() as host:
        files = [host.batches._store(stored("batch-results.jsonl").read_bytes()), None]
        host.batches.created["batch_0"] = {"path": "/v1/messages", "polls": 0, "files": files, "size": 2}
        printed = cli(f"run --out batched --base-url {host.url} --workers 1", 0 if generator == 1 else 2)
    assert (list(host.batches.created), host.usages) == (["batch_0"], [])
    if generator == 1:
        assert list(verdicts("batched").values()) == ["passed"] * 2 and not receipt.exists()
    else:
        assert "generator" in printed and receipt.exists()


def test_the_checkout_is_verified_before_and_after_the_work_is_done(stored, cli):
    before = verdicts(run := stored("checkout") / "run")
    cli(f"verify checkout/work --run {run} --agent first")
    assert verdicts(run) == before and len(rows(run / "results.jsonl")) == 2

    opened, [workspace] = rulekeep.open_run(run), Path("checkout/work").glob("*/workspace")
    [failed] = [result for result in opened.results() if result.status == "failed"]
    contents = {
        digest: (workspace / path).read_bytes() for path, digest in opened.outcome(failed).items() if digest
    }
    shutil.rmtree(workspace)
    for path, digest in opened.episode(failed.episode).key.goal_tree.items():
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        if digest:
            (workspace / path).write_bytes(contents[digest])
        else:
            (workspace / path).mkdir(exist_ok=True)
    cli(f"verify checkout/work --run {run} --agent second")
    assert verdicts(run) == before | {(episode, "second"): "passed" for episode, _ in before}


def test_runs_of_outside_agents_pair_with_each_other(stored, cli):
    printed = cli(f"compare {stored('served')} {stored('inspected')} --json --condition zero-distance")
    assert [(one["episodes"], one["ties"]) for one in json.loads(printed)["differences"]] == [(1, 1)]


def test_the_latent_run_gives_a_suite_of_hard_needles(stored, cli):
    cli(f"hard {stored('latent')} --count 1")
    assert "To run:" in cli("run hard.toml --model builtin/overlap --length 500 --workers 1 --dry-run")


def test_the_review_applies_and_no_reply_is_bought_again(stored, cli, monkeypatch):
    monkeypatch.chdir(stored("haystack"))
    command = "haystack books --needles needles.json"
    cli(f"{command} --apply again")
    assert Path("again/a tale.txt").read_bytes() == Path("clean/a tale.txt").read_bytes()
    with Server() as reader:
        printed = cli(f"{command} --no-words --reader compat/reader --base-url {reader.url}")
    assert "0 flagged, 0 unclear, 5 clean" in printed and reader.requests == []
