import io
import json
import shlex
import subprocess
import sys

import pytest

import rulekeep
from rulekeep.cli import COMMANDS, main
from rulekeep.tasks.lines import from_line, to_line
from support.runs import rows
from support.server import Server

TINY = ["--domain", "numeric", "--condition", "zero-distance", "--samples", "2", "--workers", "1"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "episodes.jsonl"
    assert main(["generate", "--length", "6k", "--samples", "2", "--seed", "1", "--out", str(path)]) == 0
    return path


def test_help_imports_nothing_heavy():
    code = "import sys; from rulekeep.cli import main; main(['--help']); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "replay" in output
    assert not {"pydantic", "rich", "openai", "anthropic", "scipy"} & set(output.splitlines()[-1].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert f"rulekeep {name}" in capsys.readouterr().out


def test_a_run_prints_its_seed_and_ends_with_a_table_and_a_report(tmp_path, capsys):
    assert main(["run", *TINY]) == 0
    [folder] = (tmp_path / "runs").iterdir()
    output = capsys.readouterr().out
    assert f"Seed {rulekeep.open_run(folder).manifest.seed}" in output and "2 of 2" in output
    assert (folder / "report.html").exists()


def test_a_budget_stop_exits_with_1_and_its_resume_command_keeps_the_budget(capsys):
    assert main(["run", *TINY, "--max-tokens", "10", "--out", "my run"]) == 1
    resume = shlex.split(capsys.readouterr().out.partition("To resume: ")[2])
    assert resume == ["rulekeep", "run", "--out", "my run", "--max-tokens=10"]
    assert main(resume[1:-1]) == 0 and len(rows("my run")) == 2


def test_a_dry_run_gives_tokens_and_a_price_and_calls_nothing(tmp_path, capsys):
    with Server() as server:
        flags = ["--model", "compat/x", "--base-url", server.url, "--price", "1,1", "--token-ratio", "1"]
        assert main(["run", "--domain", "numeric", "--length", "1M", *flags, "--dry-run"]) == 0
    output = capsys.readouterr().out
    assert "10 episodes, with 10,000,000 tokens" in output and "$10.0" in output
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])


def test_a_label_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert main(["run", *TINY, "--scaffold", "full:label=Zoë"]) == 0
    assert rb"Zo\xeb" in shown.getvalue()


def test_a_key_reaches_neither_the_folder_nor_the_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COMPAT_API_KEY", secret := "sk-made-up-for-this-test")
    with Server(key="another") as server:
        assert main(["run", *TINY, "--model", "compat/x", "--base-url", server.url]) == 1
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Incorrect API key" in stored and secret.encode() not in stored
    assert secret not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --domain numeric --samples 1 --length 10", "needs at least"),
        ("run --length 1B", "over the limit of 20,000,000"),
        ("run --model antropic/x", "Did you mean 'anthropic'"),
        ("run --scaffold windw --samples 1", "Did you mean 'window'"),
        ("run --domain numerik", "Did you mean 'numeric'"),
        ("run --price 3", "INPUT,OUTPUT"),
        ("run --option hops", "KEY=VALUE"),
        ("run --concurrency 0", "concurrency"),
        ("run --max-cost nan", "max_cost"),
        ("run nowhere.toml", "Cannot read nowhere.toml"),
        ("run \x1b[2J.toml", r"\x1b[2J"),
        ("run --lenght 8k", "--length"),
        ("replay nowhere.jsonl", "Cannot read nowhere.jsonl"),
        ("list suits", "Did you mean 'suites'"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(tmp_path, capsys, arguments, message):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_line_has_the_published_fields_and_reads_back(generated):
    line = json.loads(generated.read_text().splitlines()[0])
    published = {
        "format",
        "id",
        "domain",
        "task",
        "condition",
        "pair",
        "tokens",
        "messages",
        "tools",
        "start_tree",
    }
    assert published <= line.keys() and {"certificate", "goal_tree"} <= line["key"].keys()
    assert None in line["key"]["goal_tree"].values()
    assert json.loads(json.dumps(to_line(from_line(line)))) == line


def test_a_compressed_file_holds_the_same_episodes(generated):
    assert main(["generate", "--length", "6k", "--samples", "2", "--seed", "1", "--out", "e.jsonl.gz"]) == 0
    assert list(rulekeep.read_episodes("e.jsonl.gz")) == list(rulekeep.read_episodes(generated))


def test_replay_passes_a_true_history_and_names_a_forged_one(generated, tmp_path, capsys):
    assert main(["replay", str(generated)]) == 0
    honest, forged = map(json.loads, generated.read_text().splitlines())
    next(message for message in forged["messages"] if message["role"] == "tool")["content"] += "!"
    (tmp_path / "forged.jsonl").write_text(f"{json.dumps(honest)}\r\n\r\n{json.dumps(forged)}", "utf-8-sig")
    assert main(["replay", "forged.jsonl"]) == 1
    output = capsys.readouterr().out
    assert f"{forged['id']}: Call 1 of" in output and "1 of 2 histories replay exactly" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no episode"),
        ("{", "line 1 is not JSON"),
        ("[]", "not an episode"),
        ('{"format": 1}', "lacks"),
    ],
)
def test_replay_refuses_what_is_not_episodes(tmp_path, capsys, text, message):
    (tmp_path / "file.jsonl").write_text(text)
    assert main(["replay", "file.jsonl"]) == 2 and message in capsys.readouterr().err


def test_a_failed_generate_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(*arguments):
        raise rulekeep.InputError("no")

    (tmp_path / "e.jsonl").write_text("old")
    monkeypatch.setattr("rulekeep.store.episode_files.build", fail)
    assert main(["generate", *TINY, "--out", "e.jsonl"]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("e.jsonl", "old")]


def test_list_names_what_a_run_can_name(capsys):
    assert main(["list"]) == 0
    output = capsys.readouterr().out
    assert all(name in output for name in ("fs-small", "numeric", "route", "ANTHROPIC_API_KEY", "window"))


def test_an_option_that_is_given_twice_keeps_both_values():
    flags = ["--domain=latent", "--length=250", "--samples=1", "--option=hops=1", "--option=hops=2"]
    assert main(["run", *flags, "--workers=1", "--out=run"]) == 0
    assert {result.dials["hops"] for result in rulekeep.open_run("run").results()} == {1, 2}
