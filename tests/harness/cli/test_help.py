import re

import pytest

from rulekeep.cli import main


def test_the_common_flags_come_first_and_the_rest_by_where_they_are_declared(capsys):
    assert main(["run", "--help"]) == 0
    _, *parts = re.split(r"^(\w[\w ]+):\n", capsys.readouterr().out, flags=re.MULTILINE)
    flags = {
        title: re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
        for title, text in zip(parts[::2], parts[1::2], strict=True)
    }
    assert [*flags][:2] == ["Arguments", "Common options"]
    assert flags["Common options"][0] == "--model" and len(flags["Common options"]) <= 12
    assert "--split" in flags["What an episode holds"] and "--thinking" in flags["Models and agents"]
    assert "--concurrency" in flags["Budget and pace"]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("exp", "export"),
        ("run --spl", "--split"),
        ("run --task rev", "revision"),
        ("export x --format h", "harbor"),
    ],
)
def test_a_shell_completes_commands_flags_and_values(shell, typed, offered, monkeypatch, capsys):
    monkeypatch.setenv("_RULEKEEP_COMPLETE", f"complete_{shell}")
    monkeypatch.setenv("COMP_WORDS" if shell == "bash" else "_TYPER_COMPLETE_ARGS", f"rulekeep {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert main([]) == 0
    said = capsys.readouterr().out
    assert offered in said and "retention" not in said
