"""Bundles: what goes in, what stays out, and what others can do with one."""

import gzip
import json
import re
import shutil
import zipfile
from hashlib import sha256

import pytest

import rulekeep
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.cli import main
from rulekeep.runs.selection import select
from rulekeep.store import bundle as bundles
from rulekeep.store.export import export
from support.dialects import Refused
from support.runs import fallible, offering, run_tiny, says, verdicts
from support.saved import attempts, save_run
from support.server import Server

KEY = "local-key-0123456789"


class Fallible:
    def __init__(self):
        self.models = {True: fallible("fs"), False: fallible("numeric")}

    def reply(self, request):
        return self.models[bool(request.tools)](request)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    run_tiny(folder / "run", Fallible(), domain="fs,numeric", samples=3, queries=2, max_turns=40)
    assert {status for status, *_ in verdicts(folder / "run").values()} == {"passed", "failed"}
    assert main(["export", str(folder / "run")]) == 0
    return folder / "run.zip"


def files_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def all_text(path):
    parts = (gzip.decompress(data) if name.endswith(".gz") else data for name, data in files_of(path).items())
    return b"\n".join(parts).decode()


def forged(source, target, change, rehash=True, method=zipfile.ZIP_DEFLATED):
    files = files_of(source)
    change(files)
    if rehash:
        contents = json.loads(files.pop("bundle.json"))
        contents["files"] = {name: sha256(data).hexdigest() for name, data in files.items()}
        files["bundle.json"] = json.dumps(contents).encode()
    with zipfile.ZipFile(target, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return str(target)


def edit_json(files, name, change):
    value = json.loads(files[name])
    change(value)
    files[name] = json.dumps(value).encode()


def pass_a_failure(files, domain="fs"):
    rows = [json.loads(line) for line in files["results.jsonl"].splitlines()]
    row = next(row for row in rows if (row["status"], row["domain"]) == ("failed", domain))
    row.update(status="passed", **({"credit": 1.0} if domain == "fs" else {"strict": True}))
    files["results.jsonl"] = b"".join(json.dumps(row).encode() + b"\n" for row in rows)
    return row["episode"]


def pass_a_failure_and_its_tree(files):
    episode = pass_a_failure(files)
    goal = json.loads(files[f"episodes/{episode}.json"])["key"]["goal_tree"]
    name = next(name for name in files if name.startswith(f"transcripts/{episode}."))
    edit_json(files, name, lambda stored: stored.update(outcome=goal))


def drop_a_row(files):
    files["results.jsonl"] = files["results.jsonl"].partition(b"\n")[2]


def spoil(files, folder):
    files[next(name for name in files if name.startswith(folder))] = b'{"format": 1}'


def test_a_bundle_reads_like_its_run_and_is_the_same_every_time(published, tmp_path):
    run, bundle = rulekeep.open_run(published.with_suffix("")), rulekeep.open_run(published)
    assert bundle.results() == run.results()
    assert all(bundle.episode(row.episode) == run.episode(row.episode) for row in run.results())
    assert all(bundle.rollout(row) == run.rollout(row) for row in run.results())
    [served] = bundle.contents.served
    assert (served.model, served.results) == ("plugin/test", 12)
    assert served.first == min(row.finished for row in run.results())
    export(run.path, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == published.read_bytes()


def test_replay_derives_every_verdict_again(published, capsys):
    assert main(["replay", str(published)]) == 0
    printed = capsys.readouterr().out
    assert "6 of 6 tree verdicts follow from their tool calls" in printed
    assert "6 of 6 text verdicts" in printed


@pytest.mark.parametrize(
    ("change", "rehash", "status", "message"),
    [
        (pass_a_failure, False, 2, "has changed since it was exported"),
        (pass_a_failure, True, 1, "status is recorded as passed, but comes out as failed"),
        (lambda files: pass_a_failure(files, "numeric"), True, 1, "comes out as failed"),
        (pass_a_failure_and_its_tree, True, 1, "lead to another tree"),
        (drop_a_row, True, 0, "lacks 1 of its planned results"),
        (lambda files: spoil(files, "transcripts/"), True, 2, "is damaged"),
        (lambda files: spoil(files, "episodes/"), True, 2, "is damaged"),
        (lambda files: files.update({"more.txt": b""}), False, 2, "not those listed"),
        (lambda files: files.update({"../out.txt": b""}), True, 2, "not a path inside a run"),
        (lambda files: files.update({"/out.txt": b""}), True, 2, "not a path inside a run"),
        (lambda files: files.pop("bundle.json"), False, 2, "not a bundle"),
        (lambda files: files.update({"bundle.json": b"[]"}), False, 2, "damaged"),
        (lambda files: files.update({"bundle.json": b'{"format": 9}'}), False, 2, "Upgrade"),
    ],
)
def test_replay_catches_a_changed_bundle(published, tmp_path, capsys, change, rehash, status, message):
    assert main(["replay", forged(published, tmp_path / "b.zip", change, rehash)]) == status
    assert message in "".join(capsys.readouterr())


def test_calls_to_a_scaffolds_own_tools_are_not_taken_for_the_workspaces(tmp_path, capsys):
    settings = {"domain": "fs", "condition": "full", "length": "12k", "samples": 1}
    run_tiny(tmp_path, "builtin/solver", scaffold="retrieval:6k,files:6k,window:6k", **settings)
    assert main(["replay", str(tmp_path)]) == 0
    assert "3 of 3 tree verdicts follow from their tool calls" in capsys.readouterr().out


def test_a_bundle_that_is_cut_short_or_would_swell_is_refused(published, tmp_path, monkeypatch):
    (tmp_path / "cut.zip").write_bytes(published.read_bytes()[:-100])
    with pytest.raises(rulekeep.InputError, match="Cannot read the bundle"):
        rulekeep.open_run(tmp_path / "cut.zip")
    with pytest.raises(rulekeep.InputError, match="compressed in another way"):
        rulekeep.open_run(forged(published, tmp_path / "b.zip", dict, method=zipfile.ZIP_BZIP2))
    monkeypatch.setattr(bundles, "MAX_MEMBER_BYTES", 500_000)
    large = {"plain": bytes(500_001), "packed.gz": gzip.compress(bytes(500_001))}
    bundle = rulekeep.open_run(forged(published, tmp_path / "c.zip", lambda files: files.update(large)))
    for name in large:
        with pytest.raises(rulekeep.InputError, match="over the limit"):
            bundle.read(name)


def test_run_repeats_a_bundle_on_another_model_without_the_generator(published, tmp_path, monkeypatch):
    monkeypatch.setattr("rulekeep.runs.preparation.build", None)
    bundle = shutil.copy(published, tmp_path / "Theirs.ZIP")
    assert main(["run", str(bundle), "--model", "builtin/solver", "--out", str(tmp_path / "mine")]) == 0
    assert verdicts(tmp_path / "mine").keys() == verdicts(published).keys()
    assert {status for status, *_ in verdicts(tmp_path / "mine").values()} == {"passed"}
    assert rulekeep.open_run(tmp_path / "mine").manifest.suite["max_turns"] == 40
    assert main(["compare", str(bundle), str(tmp_path / "mine")]) == 0


def test_a_bundle_chooses_no_plug_in_host_or_program(published, tmp_path):
    (tmp_path / "theirs.py").write_text("raise SystemExit('loaded')")
    host = {"name": "compat/x", "base_url": "http://127.0.0.1:9/v1", "api_key_env": "HOME"}
    wishes = {"plugins": [str(tmp_path / "theirs.py")], "models": [host], "judge": host}

    def wishing(more):
        change = lambda files: edit_json(files, "run.json", lambda run: run["suite"].update(more))  # noqa: E731
        return forged(published, tmp_path / "b.zip", change)

    suite = rulekeep.plan(wishing(wishes | {"container": {"image": "theirs"}})).selection.suite
    assert (suite.plugins, suite.judge, [one.name for one in suite.models]) == ([], None, ["builtin/solver"])
    assert suite.container.image != "theirs"
    with pytest.raises(rulekeep.InputError, match="--scaffold agent"):
        rulekeep.plan(wishing({"scaffolds": [{"name": "command", "label": "agent", "command": "ls"}]}))


def test_no_secret_address_or_local_path_gets_out(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    monkeypatch.setenv("DEPLOY_TOKEN", "token-from-the-environment")
    shaped = "sk-" + "a1" * 15
    reply = f"I saw {KEY}, token-from-the-environment and\n{shaped} in my task-with-a-very-long-name-indeed."
    body = {"metadata": {"team": "team-name"}, "api_key": "in-the-body", "hook": "https://u:in-a-url@x.test/"}
    with Server(lambda request: reply, faults=[Refused("No, said organisation org-1234", 500)]) as server:
        model = {"name": "compat/m", "base_url": server.url, "api_key_env": "MINE"}
        run = run_tiny(tmp_path / "run", [model], samples=2, max_retries=0, concurrency=1)
    assert "org-1234" in run.results()[0].error
    (run.path / "notes.txt").write_text("left in the folder")
    manifest = json.loads((run.path / "run.json").read_text())
    for settings in (manifest["models"]["compat/m"], manifest["suite"]["models"][0]):
        settings["extra_body"] = body | {"top_k": 7}
    manifest["suite"]["plugins"] = [str(tmp_path / "plug.py")]
    manifest["scaffolds"]["c"] = {
        "command": "KEY=in-a-command go --token in-a-flag -H 'Authorization: Bearer in-a-header' --fast"
    }
    (run.path / "run.json").write_text(json.dumps(manifest))
    assert export(run.path, tmp_path / "b.zip").redacted == 3
    text = all_text(tmp_path / "b.zip")
    private = [
        KEY,
        shaped,
        "from-the-environment",
        "team-name",
        "in-the-body",
        "in-a-",
        "org-1234",
        "127.0.0.1",
    ]
    assert [one for one in (*private, str(tmp_path), "left in the folder") if one in text] == []
    assert all(
        one in text for one in ('"top_k": 7', "task-with-a-very-long-name-indeed", "--fast", "plug.py")
    )
    assert main(["replay", str(tmp_path / "b.zip")]) == 0


def test_a_users_needles_stay_out_and_their_results_go_in(tmp_path, capsys):
    group = {
        "id": "zeppelin",
        "reasoning_type": "world_knowledge",
        "system_prompt": "Be brief.",
        "task_template": "{haystack}\n\nQuestion: {question}",
        "needle": "Actually, {CHAR} lives next to {1}.",
        "questions": {"onehop": "Which character has been to {2}?"},
        "character_set": ["Quillon", "Xanthe"],
        "tests": {"T1": {"input_args": ["the Zeppelinfeld", "Nuremberg"]}},
    }
    (tmp_path / "needles.json").write_text(json.dumps([group]))
    suite = tmp_path / "suite.toml"
    suite.write_text(
        'samples = 2\nseed = 1\ncondition = "zero-distance"\n[[grid]]\ndomain = "numeric"\n'
        '[[grid]]\ndomain = "latent"\nneedles = "needles.json"\noptions = {rivals = 0}\n'
    )

    class Parrot:
        def reply(self, request):
            return says(request.messages[-1].content)

    rulekeep.run(suite, out=tmp_path / "run", model="plugin/p", plugins=[offering(p=Parrot())], report=False)
    bundle = export(tmp_path / "run", tmp_path / "b.zip").bundle
    text = all_text(bundle.path).lower()
    assert [one for one in ("zeppelin", "nuremberg", "quillon", "xanthe", str(tmp_path)) if one in text] == []
    assert verdicts(bundle.path) == verdicts(tmp_path / "run")
    assert bundle.contents.needles == [
        spec.needles.sha256 for spec in bundle.manifest.cells.values() if spec.needles
    ]
    assert main(["replay", str(bundle.path)]) == 0
    assert "2 verdicts cannot be checked" in capsys.readouterr().out
    again = rulekeep.plan(bundle.path)
    assert again.left.total() == 2
    assert "Skipping 1" in again.selection.notes[0]
    assert main(["report", str(bundle.path)]) == 0


def test_export_overwrites_only_a_bundle(published, tmp_path, capsys):
    run = str(published.with_suffix(""))
    (tmp_path / "mine.zip").write_text("mine")
    assert main(["export", run, "--out", str(tmp_path / "mine.zip")]) == 2
    assert (tmp_path / "mine.zip").read_text() == "mine"
    assert main(["export", run, "--out", str(tmp_path / "b.tar")]) == 2
    assert main(["export", run, "--out", str(shutil.copy(published, tmp_path / "old.zip"))]) == 0


def test_an_agents_secret_command_is_not_published_or_repeated_and_nor_is_its_image(tmp_path):
    agent = {"name": "command", "command": "MY_API_KEY=private go --url https://private/x", "image": "theirs"}
    title, path = ScaffoldSettings(**agent).title, tmp_path / "b.zip"
    tried = attempts("P", scaffold=title)
    export(
        save_run(tmp_path / "run", tried, scaffolds={title: agent}, suite={"scaffolds": [agent]}).path, path
    )
    assert "private" not in all_text(path)
    with pytest.raises(rulekeep.InputError, match=r"holds \[redacted\].*--agent-command"):
        select(path, {"scaffold": title})
    [scaffold] = select(path, {"scaffold": title, "agent_command": "go"}).suite.scaffolds
    assert scaffold.options == {"command": "go"}


def test_a_repeat_takes_every_sample_and_says_what_it_leaves_out(published, tmp_path):
    run_tiny(tmp_path / "run", samples=3)
    run_tiny(tmp_path / "run", samples=1, queries=2)
    selection = select(export(tmp_path / "run", tmp_path / "b.zip").bundle.path, {})
    assert [*selection.samples.values()] == [3] and "Using 3 of 4 stored episodes" in selection.notes[0]
    first, _, *rest = attempts("PPPP")
    gap = save_run(tmp_path / "gap", [first, *rest])
    assert "Using 1 of 3 stored episodes" in select(None, {"episodes": str(gap.path)}).notes[0]
    assert select(published, {}).notes == ()


def test_a_small_bundle_is_described_in_fitting_words(tmp_path, capsys):
    run_tiny(tmp_path / "run", samples=1)
    assert main(["export", str(tmp_path / "run")]) == main(["replay", str(tmp_path / "run.zip")]) == 0
    printed = capsys.readouterr().out
    assert re.search(r", [1-9]\d? kB\.", printed) and "1 episode is text alone" in printed
