import pytest

import rulekeep
from rulekeep.cli import main
from rulekeep.report.steps import Step, clip_steps
from rulekeep.sandbox.tree import Tree
from support.saved import HOSTILE, RULE, TEXT, Attempt, attempts, save_run


@pytest.fixture
def show(capsys):
    def output(*arguments, status=0):
        assert main(["show", *map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return output


def test_an_attempt_shows_the_rule_its_evidence_the_steps_and_the_diff(tmp_path, show):
    tree = Tree({"in/old/a_draft.md": b"a", "in/b.md": b"changed", "in/reward.txt": b"1"})
    save_run(tmp_path, [Attempt("failed", tree=tree)])
    text = show(tmp_path)
    assert RULE in text and "tokens 10-90 of 8,000" in text
    assert "move_file …/a_draft.md → …/review  Moved." in text
    assert text.splitlines()[-8:] == [
        "  in/",
        "~   b.md  (content differs)",
        "-   old/",
        "-     a_draft.md  (belongs at review/)",
        "+   review/",
        "+     a_draft.md  (lies at old/)",
        "-   reward.txt  (extra)",
        "+ notes.txt  (missing)",
    ]


def test_a_text_answer_is_shown_with_the_key_and_its_signals(tmp_path, show):
    save_run(tmp_path, attempts("L", spec=TEXT))
    text = show(tmp_path)
    assert "passed: strict no; substring yes" in text and "Right answer\n  5" in text


def test_attempts_are_picked_by_number_id_and_filters(tmp_path, show):
    results = save_run(tmp_path, attempts("PF") + attempts("FE", model="other")).results()
    assert show(tmp_path, 2).startswith(f"{results[1].episode}: m + full")
    assert show(tmp_path, results[1].episode[-9:].upper(), "--model", "OTHER").splitlines()[2] == "error"
    assert [line.split()[2] for line in show(tmp_path, "--status", "failed", "--list").splitlines()] == [
        results[1].episode,
        results[2].episode,
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["9"], "'9' is not among the 2 results"),
        (["--scaffold", "ful"], "full"),
        (["--status", "error"], "No result"),
    ],
)
def test_a_miss_says_why(tmp_path, show, arguments, cause):
    save_run(tmp_path, attempts("PF"))
    assert cause in show(tmp_path, *arguments, status=2)


def test_escape_codes_and_markup_from_a_model_stay_text(tmp_path, show):
    name = HOSTILE.replace("/", "")
    save_run(tmp_path, [Attempt("failed", reply=HOSTILE, tree=Tree({f"in/{name}\n\udcff": b"a"}))])
    for flags in ([], ["--full"]):
        text = show(tmp_path, *flags)
        assert r"\x1b]0;title\x07[red]:smile:[/red]\u202e" in text and r"\n\udcff  (belongs at" in text
        assert text.replace("\n", "").isprintable()


def test_a_long_reply_keeps_its_end_and_full_cuts_nothing(tmp_path, show):
    save_run(tmp_path, [Attempt("failed", spec=TEXT, reply="word " * 2000 + "last")])
    assert show(tmp_path).count("word") < 500 and "last" in show(tmp_path)
    assert show(tmp_path, "--full").count("word") >= 2000


def test_runs_of_reads_are_folded_but_not_moves_or_failures():
    reads = [Step("calls", f"read_text_file {n}") for n in range(9)]
    rest = [Step("fails", "read_text_file x")] * 4 + [Step("calls", "move_file y")] * 4
    folded = [*reads[:2], Step("gap", "7 more calls of read_text_file"), *rest]
    assert clip_steps(reads + rest, 100, 100, None) == folded


def test_a_real_episode_reads_the_same_from_its_run_and_from_a_file(tmp_path, show, capsys):
    grid = {"condition": "zero-distance", "samples": 1, "seed": 1}
    run = rulekeep.run(out=tmp_path / "run", report=False, workers=1, **grid)
    flags = [f"--{name}={value}" for name, value in grid.items()]
    assert main(["generate", *flags, "--workers=1", f"--out={tmp_path / 'e.jsonl'}"]) == 0
    capsys.readouterr()
    episode = run.episode(run.results()[0].episode)
    text = show(tmp_path / "e.jsonl")
    assert text == show(run.path, "--examples")
    assert episode.key.evidence[0].rule in " ".join(text.split()) and "\nGoal (" in text
    assert show(run.path, "--prompt") == episode.problem.text
    assert "holds 1 episode, and none is '2'" in show(tmp_path / "e.jsonl", 2, status=2)
